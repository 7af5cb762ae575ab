/* The scenario language. */
#include "fencectl/simulate/scenario.h"

#include "tests/fuzz/fuzz.h"

static const char cluster_file[] = "[cluster]\nname=c\n[store lun1]\npath=auto\n[node alpha]\n"
                                   "[node beta]\n[node gamma]\n[service web]\ncommand=/x\n";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct config *config;
    CLEANUP(freep) char *text = strndup((const char *)data, size);
    struct scenario scenario = {0};
    struct error error = {0};

    if (!config)
        REQUIRE(config_parse("c", cluster_file, strlen(cluster_file), &config, NULL) == 0);
    if (scenario_parse("file", text, config, &scenario, &error) < 0) {
        REQUIRE(strncmp(error.message, "file:", 5) == 0);
    } else {
        for (size_t i = 0; i < scenario.count; i++)
            REQUIRE(scenario.steps[i].verb && scenario.steps[i].partner < scenario.count);
        REQUIRE(scenario_store_size(&scenario, config) > 0);
    }
    scenario_clear(&scenario);
    return 0;
}
