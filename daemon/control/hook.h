#pragma once

/* One hook's settings and queue. Pure; hooks.c does the running. */

#include "daemon/control/hooks.h"

struct hook_queue {
    struct logged_event *events[HOOK_QUEUE_SIZE];
    unsigned first, count;
    uint64_t dropped;
};

/* Replaces *copy, which is zero or an earlier copy. Returns 0 or -ENOMEM. */
int hook_copy(struct config_hook *copy, const struct config_hook *hook);
void hook_copy_clear(struct config_hook *copy);
bool hook_wants(const struct config_hook *hook, const struct logged_event *event);

/* A full queue drops the newcomer. */
void hook_queue_push(struct hook_queue *queue, struct logged_event *event);
/* Hands over the reference. NULL if it is empty. */
struct logged_event *hook_queue_pop(struct hook_queue *queue);
void hook_queue_drop_all(struct hook_queue *queue);
