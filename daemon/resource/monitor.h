#pragma once

/* Tells the agent when an address, mount or agent is worth another probe: the kernel has reported
 * a change to it, or its monitor_interval has passed. Only a probe that finds it running sets the
 * next interval, so a service that the cluster has let go of is left alone. */

#include "daemon/resource/launch.h"
#include "daemon/resource/ruling.h"
#include "daemon/resource/runner.h"

struct monitor;
struct subject; /* one resource; it lasts as long as the monitor */

int monitor_new(sd_event *loop, struct runner_callbacks callbacks, struct monitor **monitor);
void monitor_free(struct monitor *monitor);

/* For the length of an operation, whose own changes are no news. Units and commands get NULL. */
int monitor_hold(struct monitor *monitor, const struct assignment *assignment,
                 struct subject **subject);
void monitor_release(struct subject *subject, enum outcome outcome, bool is_starting);

/* Since it was last known to be stopped. */
bool monitor_saw_running(const struct subject *subject);
/* Also tells its fitness. */
struct ruling monitor_look_at_address(struct subject *subject);
