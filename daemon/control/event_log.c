#include "daemon/control/event_log.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <xxhash.h>

#include "daemon/config/utf8.h"
#include "daemon/control/event_kinds.h"

#define LONGEST_TEXT 1023

static uint64_t hash_on(uint64_t hash, const char *text)
{
    return text ? XXH64(text, strlen(text) + 1, hash) : XXH64("", 0, hash);
}

static uint64_t subject_of(const struct notice *notice)
{
    if (notice->service)
        return hash_on(1, notice->service);
    return notice->store ? hash_on(2, notice->store) : hash_on(3, notice->node);
}

bool event_log_is_news(struct event_log *log, const struct notice *notice)
{
    const struct event_kind *kind = event_kind_find(notice->id);
    const char *parts[] = {notice->id, notice->message, notice->node, notice->resource};
    uint64_t said = subject_of(notice);
    uint64_t *last = &log->last_said[said % EVENT_SUBJECTS];

    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        said = hash_on(said, parts[i]);
    return TAKE(*last, said) != said || (kind && kind->always_news);
}

struct logged_event *event_log_add(struct event_log *log, const struct notice *notice,
                                   uint64_t time_us, bool leading)
{
    struct notice copy = *notice;
    const char **texts[] = {&copy.id,    &copy.node,     &copy.service,
                            &copy.store, &copy.resource, &copy.message};
    size_t size = 0;

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        size += *texts[i] ? strnlen(*texts[i], LONGEST_TEXT) + 1 : 0;

    struct logged_event *event = calloc(1, sizeof(*event) + size);
    if (!event)
        return NULL;

    char *room = event->texts;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        if (!*texts[i])
            continue;

        size_t length = strnlen(*texts[i], LONGEST_TEXT);
        *texts[i] = memcpy(room, *texts[i], length);
        utf8_repair(room);
        room += length + 1;
    }
    event->references = 1;
    event->time_us = time_us;
    event->leading = leading;
    event->notice = copy;

    struct logged_event **place = &log->ring[log->next++ % EVENT_LOG_SIZE];
    logged_event_unref(TAKE(*place, event));
    return event;
}

uint64_t event_log_oldest(const struct event_log *log)
{
    return log->next - MIN(log->next, EVENT_LOG_SIZE);
}

struct logged_event *event_log_at(const struct event_log *log, uint64_t number)
{
    return log->ring[number % EVENT_LOG_SIZE];
}

void event_log_clear(struct event_log *log)
{
    for (size_t i = 0; i < EVENT_LOG_SIZE; i++)
        logged_event_unref(log->ring[i]);
    memset(log, 0, sizeof(*log));
}

static bool matches(const struct event_filter *filter, const struct notice *notice)
{
    size_t length = strlen(filter->service);
    const char *service = notice->service;

    if (filter->node[0] && !(notice->node && strcasecmp(notice->node, filter->node) == 0))
        return false;
    return length == 0 || (service && strncmp(service, filter->service, length) == 0 &&
                           (service[length] == '\0' || service[length] == '@'));
}

json_t *event_log_page(const struct event_log *log, const struct event_observer *observer,
                       const struct event_filter *filter, uint64_t *position, uint64_t *missed)
{
    uint64_t oldest = event_log_oldest(log);
    json_t *page = json_array();

    if (*position < oldest)
        *missed += oldest - TAKE(*position, oldest);
    for (; *position < log->next && json_array_size(page) < EVENT_PAGE_SIZE; ++*position) {
        const struct logged_event *event = event_log_at(log, *position);

        if (matches(filter, &event->notice) &&
            json_array_append_new(page, logged_event_json(event, observer)) < 0)
            ++*missed;
    }
    return page;
}

json_t *logged_event_json(const struct logged_event *event, const struct event_observer *observer)
{
    static const char *const priorities[] = {"emerg",   "alert",  "crit", "err",
                                             "warning", "notice", "info", "debug"};
    const struct notice *notice = &event->notice;
    time_t seconds = (time_t)(event->time_us / 1000000);
    struct tm parts = {0};
    char stamp[48];

    gmtime_r(&seconds, &parts);

    size_t length = strftime(stamp, sizeof(stamp), "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(stamp + length, sizeof(stamp) - length, ".%06uZ",
             (unsigned)(event->time_us % 1000000));
    return json_pack("{ss ss ss ss ss? ss? ss? ss? ss? ss? sb}", "id", notice->id, "time", stamp,
                     "priority", priorities[LOG_PRI(notice->priority)], "message", notice->message,
                     "node", notice->node, "service", notice->service, "resource", notice->resource,
                     "store", notice->store, "cluster",
                     observer->cluster[0] ? observer->cluster : NULL, "observer",
                     observer->node[0] ? observer->node : NULL, "leading", event->leading);
}

struct logged_event *logged_event_ref(struct logged_event *event)
{
    event->references++;
    return event;
}

void logged_event_unref(struct logged_event *event)
{
    if (event && --event->references == 0)
        free(event);
}
