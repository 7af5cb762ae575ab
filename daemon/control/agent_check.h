#pragma once

/* Whether the OCF agents that a cluster file names are installed on this machine. */

#include "daemon/config/config.h"

#define AGENT_FOLDER "/usr/lib/ocf/resource.d"

/* Returns 0, or -EINVAL with "FILE:LINE: cause" for the first that is missing. An agent that the
 * service already has in `running`, which may be NULL, is not looked for: not every node needs it.
 */
int agent_check(const char *folder, const struct config *config, const struct config *running,
                const char *file_name, struct error *error);
