/* The end of every random run: all faults cease, and the cluster must come back whole. */
#include "daemon/manager/manager.h"
#include "fencectl/simulate/trial.h"

/* A reset that was already due, the watch after it and a twin's: each a few timeouts long. */
#define PATIENCE_TIMEOUTS 40
/* The agent's backoffs do not scale with the timeout. */
#define PATIENCE_NS (120 * SECOND_NS)

static bool node_settled(const struct machine *machine, struct error *objection)
{
    const struct daemon *daemon = machine->daemon;
    const struct version *tip = witness_tip(machine->world);
    const struct roster_entry *entry = &tip->roster[machine->node];
    const char *lack = NULL;

    if (!daemon || daemon->leaving || !daemon_answers(machine))
        lack = "has no working daemon";
    else if (!member_leased(daemon->member, machine_clock_ns(machine)))
        lack = "has no lease";
    else if (entry->standing != STANDING_MEMBER || entry->incarnation != machine->life.incarnation)
        lack = "is not in the roster";
    else if (!stamp_equal(daemon->applied, tip->ledger.head.stamp))
        lack = "has not applied the newest ledger";
    else if (daemon->member->leader < 0 ||
             !stamp_equal(daemon->member->highest.stamp, tip->ledger.head.stamp) ||
             daemon->member->top_ballot != tip->ledger.head.stamp.ballot)
        lack = "sees an election or a commit under way";
    if (lack && objection)
        error_write(objection, "%s %s", machine->name, lack);
    return !lack;
}

static void retarget(struct trial *trial, enum target target)
{
    const struct config *config = trial->world->machines[0].daemon->core->config;

    for (unsigned i = 0; i < TRIAL_SERVICES; i++) {
        char name[] = {'s', 'v', 'c', (char)('0' + i), '\0'};

        trial->blueprint.services[i].listed = config_find_service(config, name);
        trial->blueprint.services[i].target = target;
    }
    trial_apply(trial, &trial->world->machines[0]);
}

/* As an operator would, it disables what is in error and then starts everything. */
static bool services_settled(struct trial *trial, struct error *objection)
{
    struct world *world = trial->world;
    const struct config *config = world->machines[0].daemon->core->config;
    const struct table *ledger = &witness_tip(world)->ledger.table;
    bool all_run = true;
    bool all_wanted = true;

    for (size_t i = 0; i < config->service_count; i++) {
        const struct config_service *service = &config->services[i];
        const struct copy *copies = service_named(world, service->name)->copies;
        struct service_status status;

        manager_service_status(config, ledger, service, &status);
        if (status.running && status.target == TARGET_STARTED &&
            strcmp(status.state, "started") == 0 &&
            copies[status.node].up == (1U << service->resource_count) - 1)
            continue;
        error_write(objection, "%s is %s and does not run (%s)", service->name, status.state,
                    status.reason);
        all_run = false;
        all_wanted &= status.target == TARGET_STARTED;
        if (strcmp(status.state, "error") != 0)
            continue;
        if (status.target != TARGET_DISABLED)
            retarget(trial, TARGET_DISABLED);
        return false;
    }
    if (!all_wanted)
        retarget(trial, TARGET_STARTED);
    return all_run;
}

static bool settled(struct trial *trial, struct error *objection, bool explain)
{
    struct world *world = trial->world;

    for (unsigned node = 0; node < world->config->node_count; node++)
        if (!node_settled(&world->machines[node], explain ? objection : NULL))
            return false;

    const struct errand *errand = errand_open(world);

    if (errand)
        return error_set(objection, false, "%s has not answered a request", errand->machine->name);
    return services_settled(trial, objection);
}

void trial_settle(struct trial *trial)
{
    struct world *world = trial->world;
    uint64_t patience_ns = PATIENCE_TIMEOUTS * world->config->timeout_ns + PATIENCE_NS;
    uint64_t deadline_ns = world->now_ns + patience_ns;
    struct error objection;

    while (!world->failed && !settled(trial, &objection, world->now_ns >= deadline_ns)) {
        if (world->now_ns >= deadline_ns)
            world_fail(world, "no recovery: after %s without faults, %s",
                       duration_format(patience_ns).text, objection.message);
        world_run_for(world, world->interval_ns);
    }
}

void trial_heal(struct trial *trial)
{
    struct world *world = trial->world;

    if (world->failed)
        return;
    timeline_say(world, NULL, "> the faults end");
    trial->healing = true;
    world->weather = (struct weather){.drift = world->weather.drift,
                                      .late_watchdogs = world->weather.late_watchdogs};
    machine_crash(world_spare(world));
    for (unsigned node = 0; node < world->config->node_count; node++) {
        struct machine *machine = &world->machines[node];

        machine->trap.kind = TRAP_NONE;
        network_mend(machine);
        for (unsigned store = 0; store < world->config->store_count; store++)
            disk_mend(machine, store);
        if (machine->on)
            daemon_start(machine);
        machine_boot(machine);
    }
    trial_settle(trial);
    if (!world->failed)
        timeline_say(world, NULL, "> all nodes are members, and all services run");
}
