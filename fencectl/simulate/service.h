#pragma once

/* Pretended resources, and the truth about where they run. */

#include "fencectl/simulate/machine.h"

/* A service on one machine: a bit for each resource. */
struct copy {
    uint32_t present; /* something of it may run, if only because it is starting or stopping */
    uint32_t up;      /* a probe finds it running */
    uint64_t settles_ns;
    uint32_t orders[CONFIG_MAX_RESOURCES]; /* starts and stops begun: the latest decides */
    unsigned failures[3];                  /* still to come here, by enum operation_kind */
};

struct pretended_service {
    char name[NAME_SIZE];
    unsigned failures[3]; /* still to come, anywhere */
    unsigned starts;
    uint64_t token;
    const struct machine *last_machine;
    bool let_go; /* it was ignored or abandoned, so it may run with no watchdog behind it */
    struct copy copies[]; /* by machine */
};

struct services {
    struct pretended_service **all; /* by name */
    size_t count;
};

/* Makes it, if it is new. */
struct pretended_service *service_named(struct world *world, const char *name);
void service_begin_operation(void *context, const struct operation *operation);
/* A resource that is up there stops by itself. */
void service_collapse(struct machine *machine);
/* One that the cluster answers for and that is present there, or NULL. */
const struct pretended_service *service_on(const struct machine *machine);
void services_lose_machine(struct machine *machine);
void services_clear(struct world *world);
