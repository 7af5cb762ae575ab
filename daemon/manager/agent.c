#include "daemon/manager/agent.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "daemon/manager/local.h"

struct agent {
    struct local_context context;
    bool configured;
    uint64_t config_generation;
    struct local **services; /* as in config->services */
    size_t service_count;

    /* Operations on services that have since left the file, or changed. Their resources may be
     * another service's now, so nothing new is probed until they have been answered. */
    uint64_t *retired;
    size_t retired_count;

    uint64_t surveyed;
    bool knows_all; /* at some time since it began, nothing was left to probe */
    bool wants_arming;
};

struct agent *agent_new(struct resource_driver driver, struct notice_sink sink)
{
    struct agent *agent = calloc(1, sizeof(*agent));

    if (agent)
        agent->context = (struct local_context){.driver = driver, .sink = sink};
    return agent;
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;
    for (size_t i = 0; i < agent->service_count; i++)
        free(agent->services[i]);
    free(agent->services);
    free(agent->retired);
    free(agent);
}

static int compare_name(const void *name, const void *entry)
{
    return strcmp(name, (*(struct local *const *)entry)->name);
}

static struct local *find_local(struct local **services, size_t count, const char *name)
{
    struct local **entry =
        count > 0 ? bsearch(name, services, count, sizeof(void *), compare_name) : NULL;

    return entry ? *entry : NULL;
}

static uint64_t hash_resources(const struct config_service *service)
{
    uint64_t hash = service->resource_count;

    for (size_t i = 0; i < service->resource_count; i++) {
        const struct config_resource *resource = &service->resources[i];

        hash = XXH64(resource->text, strlen(resource->text), hash + resource->kind);
    }
    return hash;
}

/* What is known of the service if its resources are the same; otherwise a blank. */
static struct local *carry_over(const struct agent *agent, const struct config_service *service)
{
    struct local *local = find_local(agent->services, agent->service_count, service->name);
    uint64_t definition = hash_resources(service);

    if (local && local->definition == definition &&
        local->resource_count == service->resource_count)
        return local;
    local = calloc(1, sizeof(*local) + service->resource_count * sizeof(local->resources[0]));
    if (!local)
        return NULL;
    memcpy(local->name, service->name, sizeof(local->name));
    local->definition = definition;
    local->resource_count = (unsigned)service->resource_count;
    for (unsigned i = 0; i < local->resource_count; i++)
        local->resources[i].stale = true;
    return local;
}

/* Frees those of services that are not among kept, and notes their unanswered operations. */
static void retire(struct agent *agent, struct local **services, size_t count, struct local **kept,
                   size_t kept_count)
{
    for (size_t i = 0; i < count; i++) {
        struct local *local = services[i];

        if (find_local(kept, kept_count, local->name) == local)
            continue;
        if (local->operation.id != 0 && !local->operation.answered)
            agent->retired[agent->retired_count++] = local->operation.id;
        free(local);
    }
    free(services);
}

static int reconfigure(struct agent *agent, const struct agent_input *input, struct table *report)
{
    const struct config *config = input->config;
    uint64_t *retired = reallocarray(
        agent->retired, agent->retired_count + agent->service_count + 1, sizeof(*retired));

    if (!retired)
        return -ENOMEM;
    agent->retired = retired;

    struct local **services = calloc(config->service_count + 1, sizeof(void *));
    if (!services)
        return -ENOMEM;
    for (size_t i = 0; i < config->service_count; i++) {
        services[i] = carry_over(agent, &config->services[i]);
        if (!services[i]) {
            retire(agent, services, i, agent->services, agent->service_count);
            return -ENOMEM;
        }
    }
    retire(agent, agent->services, agent->service_count, services, config->service_count);
    agent->services = services;
    agent->service_count = config->service_count;
    agent->config_generation = input->config_generation;
    agent->configured = true;

    struct table_range range = table_with_prefix(report, SERVICE_PREFIX);
    for (size_t i = range.end; i-- > range.first;) {
        const char *key = report->records[i]->key;

        if (!config_find_service(config, key + strlen(SERVICE_PREFIX)))
            table_remove(report, key);
    }
    return 0;
}

/* The verdicts on all services. */
struct tally {
    bool active, unverified;
    bool risky; /* something is unverified that the leader may count on our watchdog for */
    uint64_t newest_survey, oldest_open_survey;
};

static void add_verdict(const struct agent *agent, const struct local_verdict *verdict,
                        struct tally *tally)
{
    /* The daemon before this one may have reported a new service as running here. */
    bool maybe_adopted =
        verdict->survey != 0 && !agent->knows_all && agent->context.input->incarnation != 0;

    tally->active |= verdict->active;
    tally->unverified |= verdict->unverified;
    tally->risky |= verdict->unverified && (verdict->at_stake || maybe_adopted);
    tally->newest_survey = MAX(tally->newest_survey, verdict->survey);
    if (verdict->survey != 0 && verdict->unverified && !verdict->active)
        tally->oldest_open_survey = MIN(tally->oldest_open_survey, verdict->survey);
}

static int step_services(struct agent *agent, struct table *report, struct tally *tally)
{
    const struct agent_input *input = agent->context.input;
    struct service_cursor cursor = service_cursor(input->ledger);
    int result = 0;

    for (size_t i = 0; i < agent->service_count; i++) {
        const struct config_service *service = &input->config->services[i];
        struct local_verdict verdict;

        local_step(agent->services[i], &agent->context, service,
                   service_cursor_seek(&cursor, service->name), &verdict);
        add_verdict(agent, &verdict, tally);

        int r = report_put_service(report, service->name, &verdict.report);
        if (r < 0)
            result = r;
    }
    return result;
}

int agent_step(struct agent *agent, const struct agent_input *input, struct table *report,
               struct agent_output *output)
{
    struct tally tally = {.oldest_open_survey = UINT64_MAX};
    bool was_armed = agent->wants_arming || input->protected;
    int r = 0;

    /* With no way to tell what runs, what is armed stays so. */
    *output = (struct agent_output){.wants_arming = was_armed, .wake_ns = NEVER};
    if (!input->config || !input->ledger)
        return 0;
    if (!agent->configured || agent->config_generation != input->config_generation ||
        agent->service_count != input->config->service_count)
        r = reconfigure(agent, input, report);
    if (r < 0) {
        output->wake_ns = input->now_ns + SECOND_NS;
        return r;
    }

    agent->context.input = input;
    agent->context.may_start = input->protected && agent->wants_arming;
    agent->context.may_discover = agent->retired_count == 0;
    agent->context.wake_ns = NEVER;
    r = step_services(agent, report, &tally);
    agent->context.input = NULL;
    agent->knows_all |= !tally.unverified;

    output->idle = !tally.active && !tally.unverified;
    output->wants_arming = tally.active || tally.risky || (tally.unverified && was_armed) ||
                           (input->config->always_armed && !input->leaving && !input->orphaned);
    output->wake_ns = agent->context.wake_ns;
    /* Protection counts only once it has been asked for, so look again at once. */
    if (output->wants_arming && !agent->wants_arming && input->protected)
        output->wake_ns = input->now_ns;
    agent->wants_arming = output->wants_arming;

    if (r >= 0) {
        agent->surveyed =
            MAX(agent->surveyed, MIN(tally.newest_survey, tally.oldest_open_survey - 1));
        r = report_put_agent(
            report, &(struct agent_report){input->leaving || input->orphaned, agent->surveyed});
    }
    if (r < 0)
        output->wake_ns = MIN(output->wake_ns, input->now_ns + SECOND_NS);
    return r;
}

void agent_operation_done(struct agent *agent, uint64_t id, enum outcome outcome,
                          const char *detail)
{
    for (size_t i = 0; i < agent->retired_count; i++) {
        if (agent->retired[i] == id) {
            agent->retired[i] = agent->retired[--agent->retired_count];
            return;
        }
    }
    for (size_t i = 0; id != 0 && i < agent->service_count; i++) {
        struct local *local = agent->services[i];

        if (local->operation.id == id) {
            local->operation.answered = true;
            local->operation.outcome = outcome;
            detail_copy(local->operation.detail, detail);
            return;
        }
    }
}

void agent_resource_changed(struct agent *agent, const char *service, unsigned index)
{
    struct local *local = find_local(agent->services, agent->service_count, service);

    if (local && index < local->resource_count)
        local->resources[index].stale = true;
}
