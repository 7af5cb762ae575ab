#pragma once

/* The real resource driver: it runs operations through systemd, concurrently, and never blocks. */

#include <systemd/sd-event.h>

#include "daemon/manager/agent.h"

struct runner_callbacks {
    void (*done)(void *context, uint64_t id, enum outcome outcome, const char *detail);
    void (*changed)(void *context, const char *service, unsigned index);
    void *context;
};

struct runner;

int runner_new(sd_event *loop, struct runner_callbacks callbacks, struct runner **runner);
/* Leaves whatever runs running. */
void runner_free(struct runner *runner);

struct resource_driver runner_driver(struct runner *runner);
