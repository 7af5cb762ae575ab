#include <errno.h>

#include "fencectl/simulate/world.h"

struct job {
    struct machine *machine;
    struct pretended_service *service;
    uint64_t id, daemon_serial;
    enum operation_kind kind;
    unsigned index;
    uint32_t order;
    bool fails;
};

struct pretended_service *service_named(struct world *world, const char *name)
{
    struct services *services = &world->services;
    size_t low = 0;

    for (size_t high = services->count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = strcmp(name, services->all[middle]->name);

        if (order == 0)
            return services->all[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }

    struct pretended_service *service =
        must_have(calloc(1, sizeof(*service) + world->machine_count * sizeof(struct copy)));

    snprintf(service->name, sizeof(service->name), "%s", name);
    services->all = must_have(reallocarray(services->all, services->count + 1, sizeof(void *)));
    memmove(&services->all[low + 1], &services->all[low],
            (services->count++ - low) * sizeof(void *));
    return services->all[low] = service;
}

static void tell_change(struct machine *machine, const struct pretended_service *service,
                        unsigned index)
{
    if (machine->daemon)
        manager_thread_complete(machine, (struct completion){.kind = COMPLETION_CHANGE,
                                                             .service = service->name,
                                                             .index = index});
}

static void remove_resource(struct machine *machine, struct pretended_service *service,
                            uint32_t bit)
{
    struct copy *copy = &service->copies[machine->index];

    if (copy->present == bit)
        TELL(machine, "%s has stopped", service->name);
    copy->present &= ~bit;
    copy->up &= ~bit;
}

static void take_effect(const struct job *job)
{
    struct copy *copy = &job->service->copies[job->machine->index];
    uint32_t bit = UINT32_C(1) << job->index;

    if (job->fails) {
        TELL(job->machine, "%s fails to %s", job->service->name,
             job->kind == OPERATION_START ? "start" : "stop");
        world_count(job->machine->world, TALLY_FAILED_OPERATIONS);
        copy->up &= ~bit;
    } else if (job->kind == OPERATION_STOP) {
        remove_resource(job->machine, job->service, bit);
    }
}

static void finish(void *subject, uint64_t boot_serial)
{
    CLEANUP(freep) struct job *job = subject;
    struct machine *machine = job->machine;
    const struct copy *copy = &job->service->copies[machine->index];
    uint32_t bit = UINT32_C(1) << job->index;
    bool probe = job->kind == OPERATION_PROBE;

    if (machine->boot_serial != boot_serial)
        return;
    if (!probe && job->order == copy->orders[job->index])
        take_effect(job);
    if (machine->daemon_serial != job->daemon_serial) {
        if (!probe)
            tell_change(machine, job->service, job->index);
        return;
    }

    enum outcome outcome = copy->up & bit        ? OUTCOME_RUNNING
                           : copy->present & bit ? OUTCOME_FAILED
                                                 : OUTCOME_STOPPED;

    manager_thread_complete(machine, (struct completion){
                                         .kind = COMPLETION_OPERATION,
                                         .id = job->id,
                                         .outcome = probe && job->fails ? OUTCOME_UNKNOWN : outcome,
                                         .result = job->fails ? -EIO : 0,
                                     });
}

static bool doomed(const struct job *job)
{
    struct world *world = job->machine->world;
    unsigned *here = &job->service->copies[job->machine->index].failures[job->kind];
    unsigned *left = *here ? here : &job->service->failures[job->kind];
    const unsigned percent[] = {[OPERATION_PROBE] = world->weather.probe_failed,
                                [OPERATION_START] = world->weather.start_failed,
                                [OPERATION_STOP] = world->weather.stop_failed};

    if (*left == 0)
        return dice_percent(&world->dice, percent[job->kind]);
    --*left;
    return true;
}

static void begin_start(struct machine *machine, struct pretended_service *service,
                        const struct operation *operation)
{
    struct copy *copy = &service->copies[machine->index];

    if (!copy->present) {
        TELL(machine, "%s starts", service->name);
        service->starts++;
        world_count(machine->world, TALLY_STARTS);
        if (service->last_machine && service->last_machine != machine)
            world_count(machine->world, TALLY_MOVES);
        service->last_machine = machine;
        world_moment(machine, MOMENT_START);
    }
    copy->present |= UINT32_C(1) << operation->index;
    copy->up |= UINT32_C(1) << operation->index;
    witness_start(machine, service, operation->token);
}

void service_begin_operation(void *context, const struct operation *operation)
{
    struct machine *machine = context;
    struct world *world = machine->world;
    struct pretended_service *service = service_named(world, operation->service);
    struct copy *copy = &service->copies[machine->index];
    struct job *job = must_have(malloc(sizeof(*job)));
    uint64_t end_ns = world->now_ns + world_latency_ns(world, world->pace.disk_ns);

    *job = (struct job){
        .machine = machine,
        .service = service,
        .id = operation->id,
        .daemon_serial = machine->daemon_serial,
        .kind = operation->kind,
        .index = operation->index,
    };
    job->fails = doomed(job);
    if (operation->kind == OPERATION_START)
        begin_start(machine, service, operation);
    else if (operation->kind == OPERATION_STOP)
        copy->up &= ~(UINT32_C(1) << operation->index);
    if (operation->kind != OPERATION_PROBE) {
        job->order = ++copy->orders[operation->index];
        end_ns = MAX(world->now_ns, copy->settles_ns) +
                 world_latency_ns(world, world->pace.operation_ns);
        copy->settles_ns = end_ns;
    }
    agenda_add(&world->agenda, end_ns, finish, job, machine->boot_serial);
}

void service_collapse(struct machine *machine)
{
    const struct services *services = &machine->world->services;

    for (size_t i = 0; i < services->count; i++) {
        struct pretended_service *service = services->all[i];
        const struct copy *copy = &service->copies[machine->index];

        if (!copy->up)
            continue;

        unsigned index = (unsigned)__builtin_ctz(copy->up);

        TELL(machine, "a resource of %s dies", service->name);
        remove_resource(machine, service, UINT32_C(1) << index);
        tell_change(machine, service, index);
        return;
    }
}

const struct pretended_service *service_on(const struct machine *machine)
{
    const struct services *services = &machine->world->services;

    for (size_t i = 0; i < services->count; i++)
        if (services->all[i]->copies[machine->index].present && !services->all[i]->let_go)
            return services->all[i];
    return NULL;
}

void services_lose_machine(struct machine *machine)
{
    const struct services *services = &machine->world->services;

    for (size_t i = 0; i < services->count; i++) {
        struct copy *copy = &services->all[i]->copies[machine->index];

        copy->present = copy->up = 0;
        copy->settles_ns = 0;
    }
}

void services_clear(struct world *world)
{
    for (size_t i = 0; i < world->agenda.count; i++)
        if (world->agenda.heap[i].run == finish)
            free(world->agenda.heap[i].subject);
    for (size_t i = 0; i < world->services.count; i++)
        free(world->services.all[i]);
    free(world->services.all);
    world->services = (struct services){0};
}
