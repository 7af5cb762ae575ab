/* Where every service is, and what each node carries. */

#include "daemon/manager/pass.h"

static size_t index_of(const struct pass *pass, const struct config_service *config)
{
    return (size_t)(config - pass->input->config->services);
}

static struct family_count *counts_of(const struct pass *pass, const struct config_family *family)
{
    const struct config *config = pass->input->config;

    return &pass->census.families[(size_t)(family - config->families) * config->node_count];
}

/* An instance that was ignored keeps its place until the survey is done. A sibling that took it
 * would share the running resources, and stop them as it made way. */
static bool may_be_found_again(const struct config_service *config,
                               const struct service_record *record)
{
    return config->family && config->family->shares_resources && record->state == SERVICE_NEW &&
           (record->reason == REASON_AWAITS_PROBE || record->reason == REASON_AWAITS_PROOF ||
            record->reason == REASON_AWAITS_ARMING);
}

static struct census_entry summarise(const struct pass *pass, const struct config_service *config,
                                     const struct service_record *record)
{
    enum presence presence = record->incarnation ? owner_presence(pass, record) : PRESENCE_GONE;
    bool wanted = record_aim(record) == TARGET_STARTED;
    bool started = record->state == SERVICE_STARTED && presence == PRESENCE_MEMBER &&
                   !pass->nodes[record->node].agent.leaving;
    bool running = started && wanted && record->running;
    bool stuck = !running && record_is_settled(record);
    bool held = is_held(pass, config, record);
    struct census_entry entry = {
        .owner = (int16_t)(presence != PRESENCE_GONE ? record->node : NO_NODE),
        .destination = (int16_t)record->destination,
        .origin = (int16_t)record->origin,
        .home = NO_NODE,
        .wanted = wanted,
        .staying = started && wanted,
        .running = running,
        .stopping = !wanted && presence == PRESENCE_MEMBER && !stuck,
        .stuck = stuck,
        .troubled = record->restarts > 0 || record->relocations > 0,
        .held = held,
        /* One that is held does not try again by itself. */
        .rooted =
            started && wanted && record->failed_migrations >= (held ? 1 : MAX_FAILED_MIGRATIONS),
        .permitted = record->permitted,
        .moving_unasked = record->unasked && !running && !stuck,
    };
    int home = placement_home(config, record);

    /* After a failed migration, the end that is being cleaned. */
    if (entry.destination == NO_NODE && record->peer != NO_NODE)
        entry.origin = (int16_t)record->peer;
    /* While it waits for its node, no sibling or rival may take its place there. */
    if (record->state == SERVICE_FREEZE && entry.owner == NO_NODE && wanted)
        entry.origin = (int16_t)record->node;
    if (may_be_found_again(config, record))
        entry.origin = (int16_t)record->node;
    /* One that is about to start at home counts already, or others would crowd in before it. */
    if (entry.owner == NO_NODE && entry.destination == NO_NODE && wanted &&
        record->state != SERVICE_ERROR && home != NO_NODE &&
        pass->nodes[home].objection == OBJECTION_NONE)
        entry.home = (int16_t)home;
    return entry;
}

static void add_usage(struct pass *pass, const struct config_service *config, int index, int sign)
{
    if (index == NO_NODE)
        return;

    struct pass_node *node = &pass->nodes[index];

    node->usage.services += (unsigned)sign;
    node->usage.cpus += (uint64_t)sign * (config->cpus ?: node->cpus);
    node->usage.memory_bytes += (uint64_t)sign * config->memory_bytes;
}

static void add_instance(struct family_count *counts, int node, bool staying, int sign)
{
    if (node == NO_NODE)
        return;
    counts[node].present = (uint16_t)(counts[node].present + sign);
    counts[node].staying = (uint16_t)(counts[node].staying + (staying ? sign : 0));
}

static void count(struct pass *pass, const struct config_service *config, int sign)
{
    const struct census_entry *entry = &pass->census.services[index_of(pass, config)];
    int destination = entry->destination != entry->owner ? entry->destination : NO_NODE;

    add_usage(pass, config, entry->owner, sign);
    add_usage(pass, config, destination, sign);
    add_usage(pass, config, entry->home, sign);
    if (entry->moving_unasked)
        pass->census.moving_unasked += (unsigned)sign;
    if (config->family) {
        struct family_count *counts = counts_of(pass, config->family);

        add_instance(counts, entry->owner, entry->staying, sign);
        add_instance(counts, destination, false, sign);
        add_instance(counts, entry->origin != destination ? entry->origin : NO_NODE, false, sign);
    }
}

static void take(struct pass *pass)
{
    const struct config *config = pass->input->config;
    struct service_cursor ledger = service_cursor(pass->input->ledger);
    struct service_cursor change = service_cursor(&pass->output->change);

    pass->census.taken = true;
    for (size_t i = 0; i < config->service_count; i++) {
        const struct config_service *service = &config->services[i];
        const struct record *stored = service_cursor_seek(&change, service->name);
        struct service_record record;

        if (!stored)
            stored = service_cursor_seek(&ledger, service->name);
        if (!record_load(stored, config, service, &record)) {
            record_blank(&record);
            record.target = TARGET_IGNORED;
        }
        pass->census.services[i] = summarise(pass, service, &record);
        count(pass, service, 1);
    }
}

const struct census_entry *census_of(struct pass *pass, const struct config_service *config)
{
    if (!pass->census.taken)
        take(pass);
    return &pass->census.services[index_of(pass, config)];
}

const struct family_count *census_family(struct pass *pass, const struct config_family *family)
{
    if (!pass->census.taken)
        take(pass);
    return counts_of(pass, family);
}

void census_count(struct pass *pass, const struct config_service *config, int sign)
{
    if (!pass->census.taken)
        take(pass);
    count(pass, config, sign);
}

void census_update(struct pass *pass, const struct service *service)
{
    if (!pass->census.taken)
        return;
    count(pass, service->config, -1);
    pass->census.services[index_of(pass, service->config)] =
        summarise(pass, service->config, &service->record);
    count(pass, service->config, 1);
}
