/* The labels that nodes have and services need. */
#include <string.h>

#include "daemon/config/sections.h"
#include "daemon/config/spelling.h"

#define LABEL_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.=:/+@"
#define LONGEST_LABEL 255
#define MOST_WORDS 128

struct label {
    const char *text;
    struct nodeset nodes;
};

struct labels {
    struct label *at; /* sorted */
    size_t count;
};

int word_list_read(struct parser *parser, const struct key *key, const char *word, char ***list)
{
    struct arena *arena = &parser_config(parser)->arena;
    size_t count = 0;

    for (; *list && (*list)[count]; count++)
        if (strcmp((*list)[count], word) == 0)
            return 0;
    if (count == MOST_WORDS)
        return parser_refuse(parser, "%s: a section has at most %d", key->name, MOST_WORDS);
    /* The list is full whenever its length is 0 or a power of two. */
    if ((count & (count - 1)) == 0) {
        char **longer = arena_alloc(arena, 2 * count + 2, sizeof(char *));

        if (!longer)
            return parser_out_of_memory(parser);
        for (size_t i = 0; i < count; i++)
            longer[i] = (*list)[i];
        *list = longer;
    }
    (*list)[count] = arena_text(arena, word);
    return (*list)[count] ? 0 : parser_out_of_memory(parser);
}

int value_label(struct parser *parser, const struct key *key, char *value, void *field)
{
    size_t length = strlen(value);

    if (value[strspn(value, LABEL_LETTERS)])
        return parser_refuse(parser, "the label '%.80s' may hold only letters, digits and -_.=:/+@",
                             value);
    if (length > LONGEST_LABEL)
        return parser_refuse(parser, "the label '%.80s' is longer than %d characters", value,
                             LONGEST_LABEL);
    if (value[0] == '=' || value[length - 1] == '=')
        return parser_refuse(parser, "a label is one word; write it like rack=2, without spaces "
                                     "or quotes around the =");
    return word_list_read(parser, key, value, field);
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const struct label *)a)->text, ((const struct label *)b)->text);
}

static const struct label *find_label(const struct labels *labels, const char *text)
{
    return bsearch(&(struct label){.text = text}, labels->at, labels->count, sizeof(*labels->at),
                   compare_labels);
}

static int index_labels(struct parser *parser, struct labels *labels)
{
    const struct config *config = parser_config(parser);
    size_t count = 0;

    for (unsigned i = 0; i < config->node_count; i++)
        for (char **text = config->nodes[i].labels; text && *text; text++)
            count++;

    struct label *all = arena_alloc(&parser_draft(parser)->scratch, count, sizeof(*all));
    if (!all)
        return parser_out_of_memory(parser);
    count = 0;
    for (unsigned i = 0; i < config->node_count; i++)
        for (char **text = config->nodes[i].labels; text && *text; text++) {
            all[count].text = *text;
            nodeset_put(&all[count++].nodes, i, true);
        }
    qsort(all, count, sizeof(*all), compare_labels);

    *labels = (struct labels){.at = all};
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_labels(&all[labels->count - 1], &all[i]) != 0)
            all[labels->count++] = all[i];
        for (size_t j = 0; j < ARRAY_SIZE(all[i].nodes.words); j++)
            all[labels->count - 1].nodes.words[j] |= all[i].nodes.words[j];
    }
    return 0;
}

static int refuse_unknown_label(struct parser *parser, const struct labels *labels,
                                const char *text, unsigned line)
{
    struct spelling spelling = {.typed = text};

    for (size_t i = 0; i < labels->count; i++)
        spelling_offer(&spelling, labels->at[i].text);
    if (spelling.nearest)
        return parser_refuse_at(parser, line, "no node has the label '%.80s'; did you mean '%s'?",
                                text, spelling.nearest);
    return parser_refuse_at(
        parser, line, "no node has the label '%.80s'; add it to 'labels =' in a [node]", text);
}

static int confine(struct parser *parser, const struct labels *labels, const struct nodeset *all,
                   struct service_draft *draft)
{
    struct config_service *service = &draft->service;
    const struct config_group *group = service->group;

    draft->allowed = *all;
    for (char **text = service->labels; text && *text; text++) {
        const struct label *label = find_label(labels, *text);

        if (!label)
            return refuse_unknown_label(parser, labels, *text, draft->lines.labels);

        struct nodeset lacking = nodeset_without(all, &label->nodes);
        draft->allowed = nodeset_without(&draft->allowed, &lacking);
    }
    service->lacking_labels = nodeset_without(all, &draft->allowed);
    if (nodeset_empty(&draft->allowed))
        return parser_refuse_at(parser, draft->lines.labels,
                                "no node has all the labels of service %s", service->name);
    if (!group || !group->restricted)
        return 0;
    for (unsigned i = 0; i < parser_config(parser)->node_count; i++)
        if (group->priority[i] == GROUP_OUTSIDER)
            nodeset_put(&draft->allowed, i, false);
    if (nodeset_empty(&draft->allowed))
        return parser_refuse_at(parser, draft->lines.labels,
                                "no node of the restricted group %s has all the labels of "
                                "service %s",
                                group->name, service->name);
    return 0;
}

int labels_finish(struct parser *parser)
{
    size_t count;
    struct service_draft *drafts = service_drafts(parser, &count);
    struct nodeset all = {0};
    struct labels labels;
    int r = index_labels(parser, &labels);

    for (unsigned i = 0; i < parser_config(parser)->node_count; i++)
        nodeset_put(&all, i, true);
    for (size_t i = 0; r == 0 && i < count; i++)
        r = confine(parser, &labels, &all, &drafts[i]);
    return r;
}
