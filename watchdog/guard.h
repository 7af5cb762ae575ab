#pragma once

/* The late-pet guard. Testing the clock and then petting is not enough, since the thread may
 * stall in between for any time. So the action goes through a borrowed descriptor, and a timer
 * set for the last legal instant signals this thread, whose handler takes that descriptor away.
 * The kernel runs the handler before any further instruction of the thread. Only a late
 * kernel timer can still let a pet through, and the protocol's margin allows for that.
 *
 * A guard belongs to the thread that made it. Only guard_new() and guard_free() allocate. */

#include <signal.h>
#include <stdint.h>

/* Reserved for guards in the whole process. guard_new() unblocks it; don't block it again. */
#define GUARD_SIGNAL (SIGRTMIN + 1)

/* Results are one of these, or -errno. */
enum guard_outcome {
    GUARD_DONE = 0,
    GUARD_TOO_LATE = 1, /* nothing reached the device after last_legal_ns */
};

struct guard;

int guard_new(struct guard **guard);
void guard_free(struct guard *guard);

/* Calls action, which returns 0 or -errno, with a duplicate of fd. From last_legal_ns on
 * (CLOCK_BOOTTIME, or NEVER) every ioctl, write and openat on that duplicate fails. */
int guard_run(struct guard *guard, int fd, uint64_t last_legal_ns,
              int (*action)(int fd, void *context), void *context);

/* Closes *fd and sets it to -1, unless it is too late: then *fd stays open. */
int guard_close(struct guard *guard, int *fd, uint64_t last_legal_ns);
