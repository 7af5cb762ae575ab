#pragma once

/* A server of the interface org.test, in a temporary folder. */

#include <sys/un.h>

#include "daemon/control/varlink.h"
#include "tests/unit/test.h"

struct bed {
    char folder[32];
    struct sockaddr_un address;
    sd_event *loop;
    struct varlink_options options;
    struct varlink_limits limits;
    struct varlink_server *server;
    struct varlink_call *kept; /* by Keep */
    unsigned changes;          /* calls of Change */
    unsigned gone;
};

extern struct bed bed;

int set_up(void **state);
int tear_down(void **state);

/* Applies bed.limits. */
void bed_restart(void);
/* Runs the loop until it has nothing to do. */
void bed_settle(void);
