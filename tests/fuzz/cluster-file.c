/* The cluster file and node.conf. */
#include "daemon/config/json.h"
#include "daemon/config/node_conf.h"
#include "tests/fuzz/fuzz.h"

static void try_node_conf(const char *text, size_t size)
{
    static struct node_conf conf;
    static struct node_conf again;
    CLEANUP(writer_clear) struct writer out = {0};

    if (node_conf_parse("file", text, size, &conf, NULL) < 0)
        return;
    node_conf_format(&conf, &out);
    if (out.failed)
        return;
    REQUIRE(node_conf_parse("file", (char *)out.data, out.size, &again, NULL) == 0);
    REQUIRE(strcmp(conf.watchdog, again.watchdog) == 0 && conf.store_count == again.store_count);
    for (unsigned i = 0; i < conf.store_count; i++)
        REQUIRE(strcmp(conf.stores[i].path, again.stores[i].path) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(config_freep) struct config *config = NULL;
    struct error error = {0};

    try_node_conf((const char *)data, size);
    if (config_parse("file", (const char *)data, size, &config, &error) < 0) {
        REQUIRE(strncmp(error.message, "file:", 5) == 0);
        return 0;
    }
    /* What the protocol relies on. */
    REQUIRE(config->node_count >= 1 && config->node_count <= config->max_nodes);
    REQUIRE(config->max_nodes <= MAX_NODES && config->store_count % 2 == 1);
    REQUIRE(config->margin_ns > 0 && config->watchdog_timeout_ns >= SECOND_NS);
    REQUIRE(config->timeout_ns >=
            timing_shortest_timeout_ns(config->node_count, config->max_beats_per_second));
    REQUIRE(config_check_change(config, config, "file", &error) == 0);

    json_t *json = config_to_json(config);
    REQUIRE(json);
    json_decref(json);
    return 0;
}
