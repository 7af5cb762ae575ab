#pragma once

/* The latest events, and what was last said of each subject. Pure. */

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/bounds.h"
#include "base/notice.h"

#define EVENT_LOG_SIZE 4096
#define EVENT_PAGE_SIZE 256
#define EVENT_SUBJECTS 8192

/* Shared by the log and the hooks' queues. */
struct logged_event {
    unsigned references;
    uint64_t time_us; /* since 1970 */
    bool leading;
    struct notice notice; /* valid UTF-8, which points into texts */
    char texts[];
};

/* Who tells of the events. Empty while unknown. */
struct event_observer {
    char cluster[NAME_SIZE], node[NAME_SIZE];
};

/* Zero-initialised, it is empty. Events are numbered from 0. */
struct event_log {
    struct logged_event *ring[EVENT_LOG_SIZE];
    uint64_t next;
    /* By a hash of the subject. A clash can only let a repeat through. */
    uint64_t last_said[EVENT_SUBJECTS];
};

/* Empty members match everything. */
struct event_filter {
    char node[NAME_SIZE];
    char service[NAME_SIZE]; /* a family's name matches its instances */
};

/* False if it repeats the last message about its service, or else its store, or else its node. */
bool event_log_is_news(struct event_log *log, const struct notice *notice);
/* Lends the event. NULL without memory. */
struct logged_event *event_log_add(struct event_log *log, const struct notice *notice,
                                   uint64_t time_us, bool leading);
uint64_t event_log_oldest(const struct event_log *log);
/* For a number from the oldest up to, but not including, next. */
struct logged_event *event_log_at(const struct event_log *log, uint64_t number);
void event_log_clear(struct event_log *log);

/* An array of up to a page of matching events from *position, which it moves on. Adds to *missed
 * how many the log no longer had. */
json_t *event_log_page(const struct event_log *log, const struct event_observer *observer,
                       const struct event_filter *filter, uint64_t *position, uint64_t *missed);

json_t *logged_event_json(const struct logged_event *event, const struct event_observer *observer);
struct logged_event *logged_event_ref(struct logged_event *event);
void logged_event_unref(struct logged_event *event);
