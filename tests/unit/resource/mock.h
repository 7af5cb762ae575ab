#pragma once

/* A pretended systemd with one unit, on a socket of its own in the test's event loop. */

#include <stdbool.h>
#include <systemd/sd-bus.h>

#include "tests/unit/test.h"

struct mock {
    sd_event *loop;
    char folder[64], address[128];
    int listener;
    sd_event_source *accepting;
    sd_bus *bus;

    /* The unit. */
    const char *id; /* NULL: whatever name it is asked by */
    const char *active, *result;
    bool loaded, remains_after_exit, stop_command_fails;
    uint32_t job;
    uint32_t leftover; /* a process that stays when it stops */
    int fatal_signal;  /* the weakest that ends that process, or 0 */
    bool keeps_cgroup;

    bool holds_jobs; /* until mock_end_job() */
    bool silent;     /* it answers only Subscribe */
    const char *refusal;

    char name[256];
    uint32_t last_job;
    uint64_t stop_began_us;
    unsigned unanswered;
    char calls[2048];     /* every call but Subscribe, one a line */
    char transient[2048]; /* the strings among the last transient unit's properties */
};

void mock_start(struct mock *mock, sd_event *loop);
void mock_stop(struct mock *mock);
void mock_hang_up(struct mock *mock);
void mock_set_state(struct mock *mock, const char *active);
void mock_end_job(struct mock *mock, const char *active, const char *result);
