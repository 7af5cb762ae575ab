#pragma once

/* Runs the cluster file's hooks. Each has a bounded queue, and one run at a time. */

#include <systemd/sd-event.h>

#include "daemon/config/config.h"
#include "daemon/control/event_log.h"

#define HOOK_QUEUE_SIZE 1024

struct hooks;

struct hooks_setup {
    const char *address; /* of systemd's socket */
    const struct event_observer *observer;
    struct notice_sink notices; /* may call hooks_offer() */
};

int hooks_new(sd_event *loop, const struct hooks_setup *setup, struct hooks **made);
void hooks_free(struct hooks *hooks);

/* Copies what it needs. A hook that keeps its name keeps its queue. Returns 0 or -ENOMEM. */
int hooks_configure(struct hooks *hooks, const struct config *config);

/* Only queues it. */
void hooks_offer(struct hooks *hooks, struct logged_event *event);

/* Once the loop has ended: goes on starting runs for that long, and tells what is left. */
void hooks_finish(struct hooks *hooks, uint64_t patience_ns);

/* {NAME: {"queued", "runs", "failed", "dropped", "failure"}} */
json_t *hooks_status(const struct hooks *hooks);
