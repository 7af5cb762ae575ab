#pragma once

/* Ending this node at once: no sync, no allocation, no waiting on I/O. */

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum self_fence_method {
    SELF_FENCE_BY_REBOOT,
    SELF_FENCE_BY_CRASH,
    SELF_FENCE_BY_POWEROFF,
};

struct self_fencer {
    bool whole_machine;    /* false in a container, where only its PID namespace is ended */
    int sysrq_fd, kmsg_fd; /* or -1 */
};

/* Opens what self_fence() needs. The fencer is always usable: -errno and error say, for status,
 * that it will have to take a worse way. */
int self_fencer_prepare(struct self_fencer *fencer, struct error *error);
void self_fencer_close(struct self_fencer *fencer);

/* Leaves reason in the kernel's log and ends the node. A power-off can hang, so one that has not
 * happened within patience_ns becomes a reboot: pass what is left of reset_after plus half of the
 * margin. Returns, with the last -errno, only if every way failed: never pet again. */
int self_fence(const struct self_fencer *fencer, enum self_fence_method method, const char *reason,
               uint64_t patience_ns);
