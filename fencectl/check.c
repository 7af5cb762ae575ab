#include <limits.h>
#include <unistd.h>

#include "daemon/config/json.h"
#include "daemon/control/agent_check.h"
#include "fencectl/cluster_file.h"
#include "fencectl/commands.h"
#include "fencectl/output.h"

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static size_t count_without_spares(const struct config *config)
{
    size_t count = config->service_count;

    for (size_t i = 0; i < config->family_count; i++)
        count -= config->families[i].max_instances - config->families[i].instances;
    return count;
}

static int check_agents(struct invocation *invocation, const struct cluster_file *file)
{
    const char *root = getenv("OCF_ROOT");
    char folder[PATH_MAX] = AGENT_FOLDER;
    struct error missing;

    if (root && root[0])
        snprintf(folder, sizeof(folder), "%s/resource.d", root);
    if (agent_check(folder, file->config, NULL, file->name, &missing) == 0)
        return EXIT_DONE;
    if (access(folder, F_OK) == 0)
        return fail(invocation, EXIT_USAGE, "%s", missing.message);
    /* Such as a workstation, which cannot tell a wrong name from a right one. */
    fprintf(stderr, "%s: warning: the OCF agents are not checked, as this machine has no %s\n",
            file->name, folder);
    return EXIT_DONE;
}

int command_check(struct invocation *invocation)
{
    CLEANUP(cluster_file_clear) struct cluster_file file = {0};
    int status = cluster_file_load(invocation, &file);

    if (status == EXIT_DONE)
        status = check_agents(invocation, &file);
    if (status != EXIT_DONE)
        return status;

    const struct config *config = file.config;
    size_t services = count_without_spares(config);

    if (given(invocation, OPTION_JSON))
        print_json(config_to_json(config));
    else
        printf("%s is valid: cluster %s has %u node%s, %u store%s and %zu service%s.\n", file.name,
               config->name, config->node_count, plural(config->node_count), config->store_count,
               plural(config->store_count), services, plural(services));
    return EXIT_DONE;
}
