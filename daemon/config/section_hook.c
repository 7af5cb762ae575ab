#include <string.h>

#include "daemon/config/sections.h"

#define FIELD(name) offsetof(struct config_hook, name)

static int read_command(struct parser *parser, const struct key *key, char *value, void *object)
{
    struct config_hook *hook = object;

    if (hook->argv)
        return parser_refuse(parser, "a hook has one command; give the second its own [hook]");
    return command_read(parser, key, value, &hook->text, &hook->argv);
}

static int read_event(struct parser *parser, const struct key *key, char *value, void *field)
{
    int r = parser_check_name(parser, "event", value);

    for (char *at = value; *at; at++)
        if (*at >= 'A' && *at <= 'Z')
            *at = (char)(*at - 'A' + 'a');
    return r < 0 ? r : word_list_read(parser, key, value, field);
}

static const struct key keys[] = {
    {"events", read_event, FIELD(events), .form = KEY_LIST},
    {"event", read_event, FIELD(events), .form = KEY_LIST},
    {"command", read_command, .form = KEY_VERBATIM, .required = true},
    {"timeout", value_duration, FIELD(timeout_ns), .min = MILLISECOND_NS, .max = DAY_NS},
    {"leader_only", value_bool, .offset = FIELD(leader_only)},
};

static int open_hook(struct parser *parser, const char *name, void **object)
{
    struct config *config = parser_config(parser);

    for (size_t i = 0; i < config->hook_count; i++)
        if (strcmp(config->hooks[i].name, name) == 0)
            return parser_refuse_repeat(parser, name, config->hooks[i].line);
    if (config->hook_count == CONFIG_MAX_HOOKS)
        return parser_refuse(parser, "a cluster has at most %d hooks", CONFIG_MAX_HOOKS);

    struct config_hook *hooks = reallocarray(config->hooks, config->hook_count + 1, sizeof(*hooks));
    if (!hooks)
        return parser_out_of_memory(parser);
    config->hooks = hooks;

    struct config_hook *hook = &hooks[config->hook_count++];
    *hook = (struct config_hook){.line = parser->line, .timeout_ns = 30 * SECOND_NS};
    memcpy(hook->name, name, strlen(name) + 1);
    *object = hook;
    return 0;
}

static int close_hook(struct parser *parser)
{
    struct config_hook *hook = parser->object;
    char name[NAME_SIZE];

    memcpy(name, hook->name, sizeof(name));

    int r = hook->events ? 0 : read_event(parser, &keys[0], name, &hook->events);
    for (char **event = hook->events; r == 0 && event && *event; event++)
        if (strcmp(*event, "all") == 0)
            hook->events = NULL;
    return r;
}

const struct section hook_section = {
    .type = "hook",
    .named = true,
    .keys = keys,
    .key_count = ARRAY_SIZE(keys),
    .open = open_hook,
    .close = close_hook,
};
