#pragma once

/* One run of a hook as a transient service. systemd forks it, so it inherits nothing from the
 * daemon, and systemd enforces its timeout even if the daemon is gone. */

#include <systemd/sd-bus.h>

#include "daemon/config/config.h"

/* The unit of a service's command ends in a number, so the two never clash. */
#define HOOK_UNIT_FORMAT "fenced-%s.hook.service"
#define HOOK_KILL_GRACE_NS (2 * SECOND_NS)

/* The call that starts it. Its job ends when the hook does. While an earlier run of that hook
 * lasts, systemd answers UnitExists. */
int hook_unit_compose(sd_bus *bus, const struct config_hook *hook, const char *input,
                      sd_bus_message **message);
