#pragma once

/* Where the daemon's notices go: the journal, the log that `fencectl events` reads, and the hooks.
 * Telling one never waits for any of them. */

#include <systemd/sd-event.h>

#include "daemon/control/varlink.h"
#include "daemon/core/core.h"

struct events;

int events_new(sd_event *loop, struct notice_sink journal, struct events **made);
struct notice_sink events_sink(struct events *events);

/* Before each step of the core. Hooks come from its cluster file, once that is a committed one. */
void events_observe(struct events *events, const struct core *core, bool leading);

/* The method Events. */
void events_serve(struct events *events, struct varlink_call *call, json_t *object);

json_t *events_hook_status(const struct events *events);

/* Once the loop has ended: answers the readers, and gives the hooks that long. */
void events_finish(struct events *events, uint64_t patience_ns);
