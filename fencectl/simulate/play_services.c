/* The verbs that change what the service manager finds on a node. */
#include "fencectl/simulate/play.h"

/* NULL, and the scenario's mistake, if no cluster file that is known names it. */
static struct pretended_service *known_service(struct play *play, const char *name)
{
    struct world *world = play->world;

    for (unsigned i = 0; i < world->machine_count; i++) {
        const struct daemon *daemon = world->machines[i].daemon;
        const struct config *config = daemon ? daemon->core->config : world->config;

        if (config_find_service(config, name) || config_find_family(config, name))
            return service_named(world, name);
    }
    play->bad_input = true;
    world_fail(world, "there is no service %s", name);
    return NULL;
}

static const enum operation_kind kinds[] = {OPERATION_START, OPERATION_STOP, OPERATION_MIGRATE_TO,
                                            OPERATION_CLEANUP};

/* The service may come with a later `apply`. */
void do_fail(struct play *play, const struct argument *arguments)
{
    struct pretended_service *service = service_named(play->world, arguments[0].words[0]);
    unsigned *failures = service->failures;

    if (arguments[3].words)
        failures = service->copies[play_machine(play, arguments[3].words[0])->index].failures;
    failures[kinds[arguments[1].number]] = (unsigned)arguments[2].number;
}

void do_takes(struct play *play, const struct argument *arguments)
{
    struct pretended_service *service = service_named(play->world, arguments[0].words[0]);
    enum operation_kind kind = kinds[arguments[1].number];

    service->takes_ns[kind] = arguments[2].number;
    if (kind == OPERATION_MIGRATE_TO)
        service->takes_ns[OPERATION_MIGRATE_FROM] = arguments[2].number;
}

void do_launch(struct play *play, const struct argument *arguments)
{
    struct pretended_service *service = service_named(play->world, arguments[0].words[0]);

    for (char **name = arguments[1].words; *name; name++) {
        struct machine *machine = play_machine(play, *name);

        if (machine->on)
            service_launch(machine, service);
    }
}

void do_die(struct play *play, const struct argument *arguments)
{
    struct world *world = play->world;
    const struct pretended_service *named = known_service(play, arguments[0].words[0]);
    unsigned index = (unsigned)arguments[1].number;
    bool died = false;

    if (!named)
        return;
    for (size_t i = 0; i < world->services.count; i++)
        for (unsigned at = 0; at < world->machine_count; at++)
            if (service_covers(named, world->services.all[i]))
                died |= service_die(&world->machines[at], world->services.all[i], index);
    if (!died)
        world_fail(world, "resource %u of %s is up nowhere", index, named->name);
}

void do_fitness(struct play *play, const struct argument *arguments)
{
    struct pretended_service *named = service_named(play->world, arguments[0].words[0]);

    for (char **name = arguments[1].words; *name; name++)
        service_set_fitness(play_machine(play, *name), named, (enum fitness)arguments[2].number);
}

enum vital {
    VITAL_LOAD,
    VITAL_FREE_MEMORY,
    VITAL_FREE_SWAP,
    VITAL_CPUS,
    VITAL_MEMORY,
};

static void set_vital(struct vitals *vitals, enum vital vital, uint64_t hundredths)
{
    uint64_t whole = hundredths / 100;

    switch (vital) {
    case VITAL_LOAD:
        vitals->load_hundredths = (uint32_t)hundredths;
        break;
    case VITAL_FREE_MEMORY:
        vitals->free_memory_percent = (uint8_t)whole;
        break;
    case VITAL_FREE_SWAP:
        vitals->free_swap_percent = (uint8_t)whole;
        break;
    case VITAL_CPUS:
        vitals->cpus = (uint32_t)whole;
        break;
    case VITAL_MEMORY:
        vitals->memory_bytes = whole << 20;
        break;
    }
}

void do_vitals(struct play *play, const struct argument *arguments)
{
    enum vital vital = (enum vital)arguments[1].number;

    if ((vital == VITAL_FREE_MEMORY || vital == VITAL_FREE_SWAP) &&
        arguments[2].number / 100 > 100) {
        play->bad_input = true;
        world_fail(play->world, "%s is a percentage, of at most 100", arguments[1].words[0]);
        return;
    }
    for (char **name = arguments[0].words; *name; name++) {
        struct machine *machine = play_machine(play, *name);

        set_vital(&machine->vitals, vital, arguments[2].number);
        if (machine->daemon)
            manager_thread_wake(machine);
    }
}
