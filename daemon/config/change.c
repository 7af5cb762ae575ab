#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/config/config.h"
#include "daemon/config/parser.h"

#define CANNOT_CHANGE "this version cannot change %s in a running cluster: "

struct fixed_setting {
    const char *key;
    uint64_t running, next;
    unsigned line;
    struct duration_text (*format)(uint64_t value);
};

static struct duration_text count_format(uint64_t count)
{
    struct duration_text out;

    snprintf(out.text, sizeof(out.text), "%" PRIu64, count);
    return out;
}

static int check_settings(const struct config *running, const struct config *next,
                          const char *file_name, struct error *error)
{
    const struct config_lines *lines = &next->lines;
    const struct fixed_setting settings[] = {
        {"timeout", running->timeout_ns, next->timeout_ns, lines->timeout, duration_format},
        {"margin", running->margin_ns, next->margin_ns, lines->margin, duration_format},
        {"watchdog_timeout", running->watchdog_timeout_ns, next->watchdog_timeout_ns,
         lines->watchdog_timeout, duration_format},
        {"max_beats_per_second", running->max_beats_per_second, next->max_beats_per_second,
         lines->max_beats_per_second, count_format},
        {"max_nodes", running->max_nodes, next->max_nodes, lines->max_nodes, count_format},
        {"port", running->port, next->port, lines->port, count_format},
    };

    for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
        const struct fixed_setting *setting = &settings[i];

        if (setting->running != setting->next)
            return refuse_at(error, file_name, setting->line,
                             CANNOT_CHANGE "it is %s, and the file makes it %s", setting->key,
                             setting->format(setting->running).text,
                             setting->format(setting->next).text);
    }
    return 0;
}

static int check_nodes(const struct config *running, const struct config *next,
                       const char *file_name, struct error *error)
{
    for (unsigned i = 0; i < next->node_count; i++)
        if (config_find_node(running, next->nodes[i].name) < 0)
            return refuse_at(error, file_name, next->nodes[i].line, CANNOT_CHANGE "node %s is new",
                             "the nodes", next->nodes[i].name);
    for (unsigned i = 0; i < running->node_count; i++)
        if (config_find_node(next, running->nodes[i].name) < 0)
            return refuse_at(error, file_name, next->lines.section,
                             CANNOT_CHANGE "node %s is missing", "the nodes",
                             running->nodes[i].name);
    for (unsigned i = 0; i < next->node_count; i++)
        if (strcasecmp(running->nodes[i].name, next->nodes[i].name) != 0)
            return refuse_at(error, file_name, next->nodes[i].line,
                             CANNOT_CHANGE "%s must come before %s", "the order of the nodes",
                             running->nodes[i].name, next->nodes[i].name);
    return 0;
}

static int check_stores(const struct config *running, const struct config *next,
                        const char *file_name, struct error *error)
{
    for (unsigned i = 0; i < next->store_count; i++)
        if (config_find_store(running, next->stores[i].name) < 0)
            return refuse_at(error, file_name, next->stores[i].line,
                             CANNOT_CHANGE "store %s is new", "the stores", next->stores[i].name);
    for (unsigned i = 0; i < running->store_count; i++)
        if (config_find_store(next, running->stores[i].name) < 0)
            return refuse_at(error, file_name, next->lines.section,
                             CANNOT_CHANGE "store %s is missing", "the stores",
                             running->stores[i].name);
    for (unsigned i = 0; i < next->store_count; i++)
        if (strcasecmp(running->stores[i].name, next->stores[i].name) != 0)
            return refuse_at(error, file_name, next->stores[i].line,
                             CANNOT_CHANGE "%s must come before %s", "the order of the stores",
                             running->stores[i].name, next->stores[i].name);
    return 0;
}

int config_check_change(const struct config *running, const struct config *next,
                        const char *file_name, struct error *error)
{
    if (strcmp(running->name, next->name) != 0)
        return refuse_at(error, file_name, next->lines.name,
                         CANNOT_CHANGE "it is %s, and the file makes it %s", "the name",
                         running->name, next->name);

    /* The nodes come before the settings, as the default of max_nodes follows from them. */
    int r = check_nodes(running, next, file_name, error);
    if (r == 0)
        r = check_stores(running, next, file_name, error);
    if (r == 0)
        r = check_settings(running, next, file_name, error);
    return r;
}
