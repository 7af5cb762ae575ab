/* What the manager promises about services, beyond their having one owner. */
#include "daemon/manager/record.h"
#include "fencectl/simulate/world.h"

static bool read_record(const struct world *world, const struct record *stored,
                        struct service_record *record)
{
    return stored && record_decode(stored, world->config->node_count, record);
}

/* NULL if that incarnation's machine has gone down since. */
static struct copy *copy_on(struct world *world, const struct version *version, int node,
                            uint64_t incarnation, struct pretended_service *service)
{
    if (incarnation == 0 || version->roster[node].incarnation != incarnation)
        return NULL;

    const struct machine *machine =
        witness_machine(world, (unsigned)node, &version->roster[node].boot);

    return machine ? &service->copies[machine->index] : NULL;
}

static void let_go(struct world *world, const struct version *version,
                   const struct service_record *record, struct pretended_service *service)
{
    struct copy *copy = copy_on(world, version, record->node, record->incarnation, service);
    struct copy *other = copy_on(world, version, record->peer, record->peer_incarnation, service);

    if (other)
        other->let_go = true;
    service->unmanaged = true;
    service->dirty = false;
    if (!copy)
        return;
    copy->let_go = true;
    world_count(world, TALLY_LET_GO);
}

static void take_back(struct copy *copy)
{
    if (copy)
        copy->let_go = copy->lost = false;
}

static void follow_service(struct world *world, const struct version *version, const char *key,
                           const struct service_record *before, const struct service_record *after)
{
    struct pretended_service *service = service_named(world, key + strlen(SERVICE_PREFIX));

    if (!after || after->state == SERVICE_IGNORED) {
        let_go(world, version->parent, before, service);
        return;
    }
    if (after->state == SERVICE_STARTED)
        take_back(copy_on(world, version, after->node, after->incarnation, service));
    if (after->migration == MIGRATION_SEND)
        take_back(copy_on(world, version, after->peer, after->peer_incarnation, service));
    if (after->state == SERVICE_FREEZE && before->state != SERVICE_FREEZE)
        world_count(world, TALLY_FREEZES);
}

static void lose_sight(struct world *world, const struct machine *machine)
{
    for (size_t i = 0; machine && i < world->services.count; i++) {
        struct copy *copy = &world->services.all[i]->copies[machine->index];

        copy->lost |= copy->let_go;
    }
}

void witness_services(struct world *world, const struct version *version)
{
    const struct table *old = &version->parent->ledger.table;
    struct table_range range = table_with_prefix(old, SERVICE_PREFIX);

    for (size_t i = range.first; i < range.end; i++) {
        const char *key = old->records[i]->key;
        const struct record *stored = table_get(&version->ledger.table, key);
        struct service_record before;
        struct service_record after;

        if (!same_record(stored, old->records[i]) && read_record(world, old->records[i], &before))
            follow_service(world, version, key, &before,
                           read_record(world, stored, &after) ? &after : NULL);
    }
    for (unsigned node = 0; node < world->config->node_count; node++) {
        const struct roster_entry *was = &version->parent->roster[node];
        const struct roster_entry *is = &version->roster[node];

        if (is->standing == STANDING_GONE || is->incarnation != was->incarnation)
            lose_sight(world, witness_machine(world, node, &was->boot));
    }
}

static bool read_newest(const struct world *world, const struct pretended_service *service,
                        struct service_record *record)
{
    const struct table *ledger = &witness_tip(world)->ledger.table;

    return read_record(world, table_get(ledger, service_key(service->name).text), record);
}

bool witness_assigned(const struct machine *machine, const struct pretended_service *service)
{
    struct service_record record;

    return read_newest(machine->world, service, &record) && record.state == SERVICE_STARTED &&
           record.node == (int)machine->node;
}

void witness_lost_copy(const struct machine *machine, struct pretended_service *service)
{
    struct world *world = machine->world;
    struct service_record record;

    if (!read_newest(world, service, &record))
        return;
    if (record.state == SERVICE_MIGRATE)
        world_count(world, TALLY_MIGRATIONS_CUT_SHORT);
    else if (!service->copies[machine->index].let_go && record.node == (int)machine->node &&
             record.incarnation == machine->life.incarnation)
        service->dirty = true;
}

static void check_apart(const struct machine *machine, const struct config_service *config)
{
    struct world *world = machine->world;
    const struct config_service *all = machine->daemon->core->config->services;

    for (size_t i = 0; i < config->apart.count; i++) {
        for (unsigned j = 0; j < config->apart.at[i].count; j++) {
            const char *name = all[config->apart.at[i].first + j].name;
            const struct pretended_service *rival = service_named(world, name);

            if (!rival->unmanaged && copy_owned(&rival->copies[machine->index]))
                world_fail(world, "%s started %s beside %s, which it must be apart from",
                           machine->name, config->name, name);
        }
    }
}

void witness_fresh_start(const struct machine *machine, struct pretended_service *service)
{
    struct world *world = machine->world;
    const struct config_service *config = service_config(machine, service);
    bool dirty = TAKE(service->dirty, false);

    for (unsigned i = 0; config->needs_no_proof && i < world->machine_count; i++)
        if (i != machine->index && copy_active(&service->copies[i]))
            world_count(world, TALLY_SECOND_COPIES);
    if (world->witness.rules_changed || service->unmanaged)
        return;
    if (dirty && config->cleanup)
        world_fail(world, "%s started %s, which had crashed, without its cleanup", machine->name,
                   service->name);
    if (config->group && config->group->restricted &&
        config->group->priority[machine->node] == GROUP_OUTSIDER)
        world_fail(world, "%s started %s, and is outside its group", machine->name, service->name);
    check_apart(machine, config);
}
