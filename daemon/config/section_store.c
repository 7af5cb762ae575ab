#include <limits.h>
#include <string.h>

#include "daemon/config/sections.h"

static int check_new_path(struct parser *parser, const char *path)
{
    const struct config *config = parser_config(parser);

    if (path[strlen(path) - 1] == '/')
        return parser_refuse(parser, "path: '%.80s' names a folder, not a disk or a file", path);
    if (strstr(path, ", ") || strstr(path, ",/") || strstr(path, " /"))
        return parser_refuse(parser, "path: a store has one path; give each disk its own [store]");
    for (unsigned i = 0; i + 1 < config->store_count; i++)
        if (strcmp(config->stores[i].path, path) == 0)
            return parser_refuse(parser, "'%.200s' is already the path of store %s (line %u)", path,
                                 config->stores[i].name, config->stores[i].line);
    return 0;
}

static int read_path(struct parser *parser, const struct key *key, char *value, void *field)
{
    char path[PATH_MAX] = CONFIG_AUTO_PATH;

    if (strcasecmp(value, CONFIG_AUTO_PATH) != 0) {
        path_simplify(value);

        int r = value_path(parser, key, value, path);
        if (r == 0)
            r = check_new_path(parser, path);
        if (r < 0)
            return r;
    }
    *(char **)field = strdup(path);
    return *(char **)field ? 0 : parser_out_of_memory(parser);
}

static const struct key keys[] = {
    {"path", read_path, offsetof(struct config_store, path), .required = true},
    {.name = "arbitrator"},
    {.name = "etcd"},
};

static int open_store(struct parser *parser, const char *name, void **object)
{
    struct config *config = parser_config(parser);
    int first = config_find_store(config, name);

    if (first >= 0)
        return parser_refuse_repeat(parser, name, config->stores[first].line);
    if (config->store_count == MAX_STORES)
        return parser_refuse(parser, "too many stores: a cluster has 1, 3 or 5");

    struct config_store *store = &config->stores[config->store_count++];
    memcpy(store->name, name, strlen(name) + 1);
    store->line = parser->line;
    *object = store;
    return 0;
}

const struct section store_section = {
    .type = "store",
    .named = true,
    .keys = keys,
    .key_count = ARRAY_SIZE(keys),
    .open = open_store,
};

int stores_finish(struct parser *parser)
{
    const struct config *config = parser_config(parser);

    if (config->store_count == 0)
        return parser_refuse(
            parser, "the file has no [store NAME] section; a cluster has 1, 3 or 5 stores");
    if (config->store_count % 2 == 0)
        return parser_refuse_at(parser, config->stores[config->store_count - 1].line,
                                "a cluster has 1, 3 or 5 stores, not %u: an even number survives "
                                "no more losses than one fewer",
                                config->store_count);
    return 0;
}
