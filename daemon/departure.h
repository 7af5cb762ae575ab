#pragma once

/* Asks systemd whether the machine is going down, and how. A signal does not say, but the jobs of
 * a shutdown stay queued until the daemon is gone, so any daemon can find out at any time. */

#include <systemd/sd-bus.h>

#include "daemon/manager/agent.h"

struct departure_query {
    sd_event *loop;
    const char *address; /* of systemd, in D-Bus form */
    uint64_t patience_ns;
    /* With DEPARTURE_STOP, failure is -errno if systemd has not said. */
    void (*answered)(void *context, enum departure departure, int failure);
    void *context;

    sd_bus *bus; /* while it waits */
    sd_event_source *deadline;
};

/* It is answered once, and at once if systemd cannot be reached. Drops any earlier question. */
void departure_ask(struct departure_query *query);
