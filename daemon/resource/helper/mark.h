#pragma once

/* An empty file that says that the resource may be running on this node. It outlasts helpers, their
 * units and the daemon, but not the boot. The daemon names it, in the environment. */

#include <stdbool.h>

#define MARK_VARIABLE "FENCED_MARK"
#define MARK_FOLDER "/run/fenced-resources"

bool mark_is_set(void);
/* Returns 0 or -errno. */
int mark_set(void);
void mark_clear(void);
