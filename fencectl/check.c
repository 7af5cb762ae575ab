#include "daemon/config/json.h"
#include "fencectl/cluster_file.h"
#include "fencectl/commands.h"
#include "fencectl/output.h"

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

int command_check(struct invocation *invocation)
{
    CLEANUP(cluster_file_clear) struct cluster_file file = {0};
    int status = cluster_file_load(invocation, &file);

    if (status != EXIT_DONE)
        return status;

    const struct config *config = file.config;
    if (given(invocation, OPTION_JSON))
        print_json(config_to_json(config));
    else
        printf("%s is valid: cluster %s has %u node%s, %u store%s and %zu service%s.\n", file.name,
               config->name, config->node_count, plural(config->node_count), config->store_count,
               plural(config->store_count), config->service_count, plural(config->service_count));
    return EXIT_DONE;
}
