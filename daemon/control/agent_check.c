#include "daemon/control/agent_check.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/config/spelling.h"

static bool is_program(const char *path)
{
    struct stat facts;

    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode) && (facts.st_mode & 0111);
}

static bool is_installed(const char *folder, const char *agent)
{
    char path[PATH_MAX];
    int provider = (int)strcspn(agent, ":");

    snprintf(path, sizeof(path), "%s/%.*s/%s", folder, provider, agent,
             agent + provider + (agent[provider] != '\0'));
    return is_program(path);
}

static void suggest(const char *folder, const char *agent, struct error *error)
{
    struct spelling spelling = {.typed = agent};
    const char *elsewhere = NULL; /* the same agent, from another provider */
    const char *colon = strchr(agent, ':');
    char pattern[PATH_MAX];
    glob_t found = {0};

    snprintf(pattern, sizeof(pattern), "%s/*/*", folder);
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *name = found.gl_pathv[i] + strlen(folder) + 1;
        char *slash = strchr(name, '/');

        if (!slash || !is_program(found.gl_pathv[i]))
            continue;
        *slash = ':';
        spelling_offer(&spelling, name);
        if (colon && strcmp(slash, colon) == 0)
            elsewhere = name;
    }
    if (elsewhere || spelling.nearest)
        error_write(error, "%s; did you mean '%s'?", error->message, elsewhere ?: spelling.nearest);
    globfree(&found);
}

static bool had_agent(const struct config *running, const struct config_service *service,
                      const char *agent)
{
    const struct config_family *family =
        service->family ? config_find_family(running, service->family->name) : NULL;
    const struct config_service *before = config_find_service(running, service->name);

    if (!before && family && family->span.count > 0)
        before = &running->services[family->span.first];
    for (size_t i = 0; before && i < before->resource_count; i++)
        if (before->resources[i].kind == RESOURCE_OCF &&
            strcmp(before->resources[i].argv[0], agent) == 0)
            return true;
    return false;
}

int agent_check(const char *folder, const struct config *config, const struct config *running,
                const char *file_name, struct error *error)
{
    const char *last_found = "";

    for (size_t i = 0; i < config->service_count; i++) {
        const struct config_service *service = &config->services[i];

        for (size_t j = 0; j < service->resource_count; j++) {
            const struct config_resource *resource = &service->resources[j];
            const char *agent = resource->kind == RESOURCE_OCF ? resource->argv[0] : NULL;

            if (!agent || strcmp(agent, last_found) == 0 ||
                (running && had_agent(running, service, agent)))
                continue;
            if (!is_installed(folder, agent)) {
                error_write(error, "%s:%u: the agent '%s' is not installed in %s on this node",
                            file_name, resource->line, agent, folder);
                suggest(folder, agent, error);
                return -EINVAL;
            }
            last_found = agent;
        }
    }
    return 0;
}
