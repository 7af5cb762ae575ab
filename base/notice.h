#pragma once

#include <syslog.h>

#include "base/util.h"

/* A decision or an observation, told to the operator. Pure code hands these to a sink: the
 * daemon's writes them to the journal, the simulator's to its timeline. */
struct notice {
    const char *id;                     /* stable, such as "service-recovered" */
    int priority;                       /* LOG_ERR to LOG_DEBUG */
    const char *node, *service, *store; /* what it concerns, or NULL */
    const char *resource;
    const char *message;
};

struct notice_sink {
    void (*emit)(void *context, const struct notice *notice);
    void *context;
};

/* Fills in notice.message and emits it. A sink without an emit function drops it. */
void notice_emit(const struct notice_sink *sink, struct notice notice, const char *format, ...)
    PRINTF_LIKE(3, 4);
