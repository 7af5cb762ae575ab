#include <string.h>

#include "daemon/config/sections.h"

#define HIGHEST_PRIORITY 1000000
#define FIELD(name) offsetof(struct config_group, name)

/* Makes "a : 2" one item of the list. */
static void close_up_colons(char *text)
{
    char *out = text;

    for (const char *at = text; *at;) {
        const char *next = at;

        for (size_t length; (length = ini_blank_length(next)) > 0;)
            next += length;
        if (next == at)
            *out++ = *at++;
        else if (*next != ':' && (out == text || out[-1] != ':'))
            *out++ = ' ';
        at = MAX(at, next);
    }
    *out = '\0';
}

static int read_member(struct parser *parser, char *item)
{
    static const struct key priority = {.name = "a node's priority", .max = HIGHEST_PRIORITY};
    struct draft *draft = parser_draft(parser);
    struct member_draft member = {.group = (unsigned)draft->config->group_count - 1};
    char *colon = strchr(item, ':');

    if (colon == item || strchr(item, '='))
        return parser_refuse(parser, "nodes: write '%.80s' as NODE or NODE:PRIORITY", item);
    if (colon)
        *colon = '\0';

    int r = reference_read(parser, "node", item, &member.node);
    if (r == 0 && colon)
        r = value_count(parser, &priority, colon + 1, &member.priority);
    if (r < 0)
        return r;
    write_bytes(&draft->members, &member, sizeof(member));
    return draft->members.failed ? parser_out_of_memory(parser) : 0;
}

static int read_nodes(struct parser *parser, const struct key *key, char *value, void *field)
{
    (void)field;
    close_up_colons(value);

    char *item = ini_next_item(&value);
    int r = item ? 0 : parser_refuse(parser, "'%s' names no node", key->name);

    for (; r == 0 && item; item = ini_next_item(&value))
        r = read_member(parser, item);
    return r;
}

static const struct key keys[] = {
    {"nodes", read_nodes, .form = KEY_WORDS, .required = true},
    {"restricted", value_bool, .offset = FIELD(restricted)},
    {"failback", value_bool, .offset = FIELD(failback)},
};

static int open_group(struct parser *parser, const char *name, void **object)
{
    struct draft *draft = parser_draft(parser);
    struct config *config = draft->config;

    if (config->group_count == CONFIG_MAX_GROUPS)
        return parser_refuse(parser, "a cluster has at most %d groups", CONFIG_MAX_GROUPS);
    if (config->group_count == draft->group_capacity) {
        size_t capacity = draft->group_capacity * 2 + 4;
        struct config_group *groups = reallocarray(config->groups, capacity, sizeof(*groups));

        if (!groups)
            return parser_out_of_memory(parser);
        config->groups = groups;
        draft->group_capacity = capacity;
    }

    struct config_group *group = &config->groups[config->group_count++];
    *group = (struct config_group){.line = parser->line, .failback = true};
    memcpy(group->name, name, strlen(name) + 1);
    for (unsigned i = 0; i < MAX_NODES; i++)
        group->priority[i] = GROUP_OUTSIDER;
    *object = group;
    return 0;
}

const struct section group_section = {
    .type = "group",
    .named = true,
    .keys = keys,
    .key_count = ARRAY_SIZE(keys),
    .open = open_group,
};

static int resolve_members(struct parser *parser)
{
    const struct draft *draft = parser_draft(parser);
    const struct config *config = draft->config;
    const struct member_draft *members = (const struct member_draft *)draft->members.data;
    size_t count = draft->members.size / sizeof(*members);
    size_t next = 0;

    for (size_t i = 0; i < config->group_count; i++) {
        struct config_group *group = &config->groups[i];
        uint8_t place = 0;

        for (; next < count && members[next].group == i; next++) {
            const struct member_draft *member = &members[next];
            int node = resolve_node(parser, &member->node);

            if (node < 0)
                return node;
            if (group->priority[node] != GROUP_OUTSIDER)
                return parser_refuse_at(parser, member->node.line, "node %s is in group %s twice",
                                        member->node.name, group->name);
            group->priority[node] = (int)member->priority;
            group->order[node] = place++;
        }
        for (unsigned node = 0; node < config->node_count; node++)
            if (group->priority[node] == GROUP_OUTSIDER)
                group->order[node] = place++;
    }
    return 0;
}

int groups_finish(struct parser *parser)
{
    const struct config *config = parser_config(parser);
    int r = resolve_members(parser);

    if (r < 0)
        return r;
    sort_by_name(config->groups, config->group_count, sizeof(*config->groups));
    for (size_t i = 1; i < config->group_count; i++) {
        const struct config_group *a = &config->groups[i - 1];
        const struct config_group *b = &config->groups[i];

        if (strcmp(a->name, b->name) == 0)
            return parser_refuse_at(parser, MAX(a->line, b->line),
                                    "[group %s] is repeated; the first is on line %u", a->name,
                                    MIN(a->line, b->line));
    }
    return 0;
}
