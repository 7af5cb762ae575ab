#include <unistd.h>

#include "daemon/config/json.h"
#include "daemon/config/warnings.h"
#include "daemon/control/agent_check.h"
#include "fencectl/cluster_file.h"
#include "fencectl/commands.h"
#include "fencectl/output.h"

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static void print_warning(const char *message, void *context)
{
    (void)context;
    fprintf(stderr, "%s\n", message);
}

static size_t count_without_spares(const struct config *config)
{
    size_t count = config->service_count;

    for (size_t i = 0; i < config->family_count; i++)
        count -= config->families[i].max_instances - config->families[i].instances;
    return count;
}

int command_check(struct invocation *invocation)
{
    CLEANUP(cluster_file_clear) struct cluster_file file = {0};
    int status = cluster_file_load(invocation, &file);

    if (status != EXIT_DONE)
        return status;

    const struct config *config = file.config;
    size_t services = count_without_spares(config);
    struct error missing;

    /* A machine with no agents at all, such as a workstation, cannot tell a wrong name. */
    if (agent_check(AGENT_FOLDER, config, NULL, file.name, &missing) < 0) {
        if (access(AGENT_FOLDER, F_OK) == 0)
            return fail(invocation, EXIT_USAGE, "%s", missing.message);
        fprintf(stderr, "fencectl: warning: %s\n", missing.message);
    }
    if (config_warnings(config, file.name, print_warning, NULL) < 0)
        print_warning("out of memory; there may be more to warn of", NULL);
    if (given(invocation, OPTION_JSON))
        print_json(config_to_json(config));
    else
        printf("%s is valid: cluster %s has %u node%s, %u store%s and %zu service%s.\n", file.name,
               config->name, config->node_count, plural(config->node_count), config->store_count,
               plural(config->store_count), services, plural(services));
    return EXIT_DONE;
}
