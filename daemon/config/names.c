/* Names that one section gives and another refers to. */
#include <string.h>

#include "daemon/config/sections.h"
#include "daemon/config/spelling.h"

_Static_assert(offsetof(struct config_service, name) == 0 &&
                   offsetof(struct config_family, name) == 0 &&
                   offsetof(struct config_group, name) == 0 &&
                   offsetof(struct config_node, name) == 0 &&
                   offsetof(struct service_draft, service) == 0,
               "an item is taken for its name");

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

void *find_by_name(const char *name, const void *items, size_t count, size_t size)
{
    return count > 0 ? bsearch(name, items, count, size, compare_names) : NULL;
}

void sort_by_name(void *items, size_t count, size_t size)
{
    if (count > 0)
        qsort(items, count, size, compare_names);
}

int refuse_unknown(struct parser *parser, const char *type, const struct reference *reference,
                   const void *items, size_t count, size_t size)
{
    struct spelling spelling = {.typed = reference->name};

    for (size_t i = 0; i < count; i++)
        spelling_offer(&spelling, (const char *)items + i * size);
    if (spelling.nearest)
        return parser_refuse_at(parser, reference->line, "unknown %s '%s'; did you mean '%s'?",
                                type, reference->name, spelling.nearest);
    return parser_refuse_at(parser, reference->line, "unknown %s '%s'; there is no [%s %s]", type,
                            reference->name, type, reference->name);
}

int resolve_node(struct parser *parser, const struct reference *reference)
{
    const struct config *config = parser_config(parser);
    int node = config_find_node(config, reference->name);

    return node >= 0 ? node
                     : refuse_unknown(parser, "node", reference, config->nodes, config->node_count,
                                      sizeof(*config->nodes));
}

int config_check_subject(const struct config *config, const char *name, struct error *error)
{
    struct spelling spelling = {.typed = name};

    if (config_find_service(config, name) || config_find_family(config, name) ||
        config_find_node(config, name) >= 0)
        return 0;
    for (size_t i = 0; i < config->family_count; i++)
        spelling_offer(&spelling, config->families[i].name);
    for (size_t i = 0; i < config->service_count; i++)
        spelling_offer(&spelling, config->services[i].name);
    for (unsigned i = 0; i < config->node_count; i++)
        spelling_offer(&spelling, config->nodes[i].name);
    error_write(error, "cluster %s has no service or node '%.80s'", config->name, name);
    if (spelling.nearest)
        error_write(error, "%s; did you mean '%s'?", error->message, spelling.nearest);
    return -EINVAL;
}

int reference_read(struct parser *parser, const char *type, const char *name,
                   struct reference *reference)
{
    int r = parser_check_name(parser, type, name);

    if (r < 0)
        return r;
    *reference = (struct reference){arena_text(&parser_draft(parser)->scratch, name), parser->line};
    return reference->name ? 0 : parser_out_of_memory(parser);
}
