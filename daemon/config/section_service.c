#include <string.h>

#include "daemon/config/command.h"
#include "daemon/config/sections.h"
#include "daemon/config/spelling.h"
#include "daemon/config/unit_name.h"

#define LONGEST_OPERATION_NS (86400 * SECOND_NS)
#define MOST_RETRIES 1000
#define FIELD(name) offsetof(struct config_service, name)

const struct choices target_choices = {
    .supported = WORDS([TARGET_STARTED] = "started", [TARGET_STOPPED] = "stopped",
                       [TARGET_DISABLED] = "disabled", [TARGET_IGNORED] = "ignored"),
};
const struct choices proof_choices = {WORDS("reset"), WORDS("gate", "none")};

/* Takes argv, also on failure. */
static int add_resource(struct parser *parser, struct config_service *service,
                        enum resource_kind kind, const char *text, char **argv)
{
    CLEANUP(freep) char **words = argv;

    if (service->resource_count == CONFIG_MAX_RESOURCES)
        return parser_refuse(parser, "a service has at most %d resources", CONFIG_MAX_RESOURCES);

    struct config_resource *resources =
        reallocarray(service->resources, service->resource_count + 1, sizeof(*resources));
    if (!resources)
        return parser_out_of_memory(parser);
    service->resources = resources;

    char *copy = strdup(text);
    if (!copy)
        return parser_out_of_memory(parser);
    resources[service->resource_count++] =
        (struct config_resource){kind, copy, TAKE_PTR(words), parser->line};
    return 0;
}

static int read_unit(struct parser *parser, const struct key *key, char *value, void *service)
{
    char name[UNIT_NAME_SIZE];
    struct error cause;

    if (unit_name_complete(value, name, &cause) < 0)
        return parser_refuse(parser, "%s: %s", key->name, cause.message);
    return add_resource(parser, service, RESOURCE_UNIT, name, NULL);
}

static int read_command(struct parser *parser, const struct key *key, char *value, void *service)
{
    char **argv = NULL;
    struct error cause;

    if (strlen(value) > CONFIG_MAX_COMMAND)
        return parser_refuse(parser, "%s: longer than %d bytes", key->name, CONFIG_MAX_COMMAND);

    int r = command_split(value, &argv, &cause);
    if (r == -ENOMEM)
        return parser_out_of_memory(parser);
    if (r < 0)
        return parser_refuse(parser, "%s: %s", key->name, cause.message);
    return add_resource(parser, service, RESOURCE_COMMAND, value, argv);
}

static int read_node(struct parser *parser, const struct key *key, char *value, void *service)
{
    struct draft *draft = parser->context;
    struct node_reference reference = {
        .line = parser->line,
        .service = (size_t)((struct config_service *)service - draft->config->services),
    };
    int r = value_name(parser, key, value, reference.name);

    if (r < 0)
        return r;
    write_bytes(&draft->node_references, &reference, sizeof(reference));
    return draft->node_references.failed ? parser_out_of_memory(parser) : 0;
}

static const struct key keys[] = {
    {"unit", read_unit, .form = KEY_LIST},
    {"command", read_command, .form = KEY_VERBATIM},
    {"state", value_choice, FIELD(target), .choices = &target_choices},
    {"node", read_node, .form = KEY_SCALAR},
    {"placement", value_choice, FIELD(placement), .choices = &placement_choices},
    {"proof", value_only_choice, .choices = &proof_choices},
    {"max_restart", value_count, FIELD(max_restart), .max = MOST_RETRIES},
    {"max_relocate", value_count, FIELD(max_relocate), .max = MOST_RETRIES},
    {"start_timeout", value_duration, FIELD(start_timeout_ns), .min = MILLISECOND_NS,
     .max = LONGEST_OPERATION_NS},
    {"stop_timeout", value_duration, FIELD(stop_timeout_ns), .min = MILLISECOND_NS,
     .max = LONGEST_OPERATION_NS},
    {"cpus", value_count, FIELD(cpus), .max = MAX_CPUS},
    {"memory", value_size, .offset = FIELD(memory_bytes)},
    {.name = "address"},
    {.name = "after"},
    {.name = "apart"},
    {.name = "cleanup"},
    {.name = "critical"},
    {.name = "disconnect_grace"},
    {.name = "group"},
    {.name = "instances"},
    {.name = "labels"},
    {.name = "max_instances"},
    {.name = "migratable"},
    {.name = "min_instances"},
    {.name = "mount"},
    {.name = "ocf"},
    {.name = "on_stop_failure"},
    {.name = "per_node"},
    {.name = "restart"},
    {.name = "standby"},
    {.name = "with"},
};
_Static_assert(ARRAY_SIZE(keys) <= MAX_KEYS, "raise MAX_KEYS");

static int open_service(struct parser *parser, const char *name, void **object)
{
    struct draft *draft = parser->context;
    struct config *config = draft->config;

    if (config->service_count == CONFIG_MAX_SERVICES)
        return parser_refuse(parser, "a cluster has at most %d services", CONFIG_MAX_SERVICES);
    if (config->service_count == draft->service_capacity) {
        size_t capacity = draft->service_capacity * 2 + 8;
        struct config_service *services =
            reallocarray(config->services, capacity, sizeof(*services));

        if (!services)
            return parser_out_of_memory(parser);
        config->services = services;
        draft->service_capacity = capacity;
    }

    struct config_service *service = &config->services[config->service_count++];
    *service = (struct config_service){
        .line = parser->line,
        .node = -1,
        .max_restart = 1,
        .max_relocate = 1,
        .start_timeout_ns = 90 * SECOND_NS,
        .stop_timeout_ns = 300 * SECOND_NS,
    };
    memcpy(service->name, name, strlen(name) + 1);
    *object = service;
    return 0;
}

const struct section service_section = {
    .type = "service",
    .named = true,
    .keys = keys,
    .key_count = ARRAY_SIZE(keys),
    .open = open_service,
};

static int refuse_unknown_node(struct parser *parser, const struct node_reference *reference)
{
    const struct config *config = parser_config(parser);
    struct spelling spelling = {.typed = reference->name};

    for (unsigned i = 0; i < config->node_count; i++)
        spelling_offer(&spelling, config->nodes[i].name);
    if (spelling.nearest)
        return parser_refuse_at(parser, reference->line, "unknown node '%s'; did you mean '%s'?",
                                reference->name, spelling.nearest);
    return parser_refuse_at(parser, reference->line, "unknown node '%s'; there is no [node %s]",
                            reference->name, reference->name);
}

static int resolve_nodes(struct parser *parser)
{
    struct draft *draft = parser->context;
    struct reader in = reader_over(draft->node_references.data, draft->node_references.size);

    while (in.left > 0) {
        struct node_reference reference;

        read_bytes(&in, &reference, sizeof(reference));

        int node = config_find_node(draft->config, reference.name);
        if (node < 0)
            return refuse_unknown_node(parser, &reference);
        draft->config->services[reference.service].node = node;
    }
    return 0;
}

static int compare_places(const char *a, unsigned a_line, const char *b, unsigned b_line)
{
    int order = strcmp(a, b);

    return order != 0 ? order : (a_line > b_line) - (a_line < b_line);
}

static int compare_services(const void *left, const void *right)
{
    const struct config_service *a = left;
    const struct config_service *b = right;

    return compare_places(a->name, a->line, b->name, b->line);
}

struct unit_use {
    const char *unit, *service;
    unsigned line;
};

static int compare_uses(const void *left, const void *right)
{
    const struct unit_use *a = left;
    const struct unit_use *b = right;

    return compare_places(a->unit, a->line, b->unit, b->line);
}

/* Two services with one unit could run it on two nodes at once. */
static int check_units(struct parser *parser)
{
    const struct config *config = parser_config(parser);
    CLEANUP(writer_clear) struct writer list = {0};

    for (size_t i = 0; i < config->service_count; i++) {
        const struct config_service *service = &config->services[i];

        for (size_t j = 0; j < service->resource_count; j++) {
            const struct config_resource *resource = &service->resources[j];
            struct unit_use use = {resource->text, service->name, resource->line};

            if (resource->kind == RESOURCE_UNIT)
                write_bytes(&list, &use, sizeof(use));
        }
    }
    if (list.failed)
        return parser_out_of_memory(parser);
    if (!list.data)
        return 0;

    struct unit_use *uses = (struct unit_use *)list.data;
    size_t count = list.size / sizeof(*uses);

    qsort(uses, count, sizeof(*uses), compare_uses);
    for (size_t i = 1; i < count; i++)
        if (strcmp(uses[i - 1].unit, uses[i].unit) == 0)
            return parser_refuse_at(parser, uses[i].line,
                                    "the unit %.100s already belongs to service %s (line %u)",
                                    uses[i].unit, uses[i - 1].service, uses[i - 1].line);
    return 0;
}

int services_finish(struct parser *parser)
{
    const struct config *config = parser_config(parser);
    struct config_service *services = config->services;
    int r = resolve_nodes(parser);

    if (r < 0 || config->service_count == 0)
        return r;
    qsort(services, config->service_count, sizeof(*services), compare_services);
    for (size_t i = 1; i < config->service_count; i++)
        if (strcmp(services[i - 1].name, services[i].name) == 0)
            return parser_refuse_at(parser, services[i].line,
                                    "[service %s] is repeated; the first is on line %u",
                                    services[i].name, services[i - 1].line);
    for (size_t i = 0; i < config->service_count; i++)
        if (services[i].resource_count == 0)
            return parser_refuse_at(parser, services[i].line,
                                    "service %s has no resource; add 'unit =' or 'command ='",
                                    services[i].name);
    return check_units(parser);
}
