/* A reader asks for one page at a time, from its cursor. So a slow one holds a page at most, and
 * learns how many events the log dropped meanwhile. */
#include "daemon/control/events.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

#include "base/clock.h"
#include "daemon/control/hooks.h"
#include "daemon/control/parameters.h"

struct reader_call {
    LIST_ENTRY(reader_call) link;
    struct varlink_call *call;
    struct event_filter filter;
    uint64_t position;
};

struct events {
    struct notice_sink journal;
    struct event_log log;
    char life[24]; /* begins each cursor, so that one from an earlier daemon is known */
    LIST_HEAD(, reader_call) readers;
    sd_event_source *serving;

    struct hooks *hooks;
    const struct core *core;
    uint64_t config_generation; /* that the hooks are from */
    struct event_observer observer;
    bool leading;
};

static uint64_t wall_clock_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void follow_config(struct events *events)
{
    const struct core *core = events->core;

    if (!core || core->config_generation == events->config_generation ||
        hooks_configure(events->hooks, core->config) < 0)
        return;
    if (TAKE(events->config_generation, core->config_generation) != 0)
        return;
    /* What went wrong as the daemon started is worth a hook too. */
    for (uint64_t i = event_log_oldest(&events->log); i < events->log.next; i++)
        hooks_offer(events->hooks, event_log_at(&events->log, i));
}

void events_observe(struct events *events, const struct core *core, bool leading)
{
    memcpy(events->observer.cluster, core->config->name, NAME_SIZE);
    memcpy(events->observer.node, core->config->nodes[core->setup.self].name, NAME_SIZE);
    events->core = core;
    events->leading = leading;
    follow_config(events);
}

static void emit(void *context, const struct notice *notice)
{
    struct events *events = context;

    if (!event_log_is_news(&events->log, notice))
        return;
    follow_config(events);

    struct logged_event *event =
        event_log_add(&events->log, notice, wall_clock_us(), events->leading);

    events->journal.emit(events->journal.context, event ? &event->notice : notice);
    if (event && events->config_generation)
        hooks_offer(events->hooks, event);
    if (!LIST_EMPTY(&events->readers))
        sd_event_source_set_enabled(events->serving, SD_EVENT_ONESHOT);
}

struct notice_sink events_sink(struct events *events)
{
    return (struct notice_sink){emit, events};
}

/* Returns whether it has ended the call. */
static bool answer(const struct events *events, struct reader_call *reader, bool even_if_empty)
{
    uint64_t missed = 0;
    json_t *page = event_log_page(&events->log, &events->observer, &reader->filter,
                                  &reader->position, &missed);

    if (!even_if_empty && missed == 0 && json_array_size(page) == 0) {
        json_decref(page);
        return false;
    }
    varlink_reply(reader->call,
                  json_pack("{so sI so sb}", "events", page, "missed", (json_int_t)missed, "cursor",
                            json_sprintf("%s%" PRIu64, events->life, reader->position), "caught_up",
                            reader->position == events->log.next));
    return true;
}

static void forget_reader(struct varlink_call *call, void *context)
{
    struct reader_call *reader = context;

    (void)call;
    LIST_REMOVE(reader, link);
    free(reader);
}

/* False if all have caught up. */
static bool serve_a_reader(struct events *events)
{
    struct reader_call *reader = LIST_FIRST(&events->readers);

    while (reader && reader->position == events->log.next)
        reader = LIST_NEXT(reader, link);
    if (!reader)
        return false;
    if (answer(events, reader, false))
        forget_reader(NULL, reader);
    return true;
}

static int on_serving(sd_event_source *source, void *context)
{
    return serve_a_reader(context) ? sd_event_source_set_enabled(source, SD_EVENT_ONESHOT) : 0;
}

static uint64_t read_cursor(const struct events *events, struct parameters *parameters)
{
    const char *cursor = parameter_text(parameters, "cursor", "");
    size_t length = strlen(events->life);
    char *end;

    if (!cursor[0])
        return event_log_oldest(&events->log);
    if (strncmp(cursor, events->life, length) != 0)
        return 0;

    uint64_t position = strtoull(cursor + length, &end, 10);
    if (*end || position > events->log.next)
        parameter_refuse(parameters, "cursor");
    return position;
}

static void read_filter(struct parameters *parameters, const char *key, char name[NAME_SIZE])
{
    if (snprintf(name, NAME_SIZE, "%s", parameter_text(parameters, key, "")) >= NAME_SIZE)
        parameter_refuse(parameters, key);
}

void events_serve(struct events *events, struct varlink_call *call, json_t *object)
{
    struct parameters parameters = {.object = object};
    struct reader_call asked = {.call = call, .position = read_cursor(events, &parameters)};
    bool wait = parameter_flag(&parameters, "wait", false);

    read_filter(&parameters, "node", asked.filter.node);
    read_filter(&parameters, "service", asked.filter.service);
    if (parameters_fault(&parameters)) {
        varlink_reply_invalid_parameter(call, parameters_fault(&parameters));
        return;
    }

    CLEANUP(freep) struct reader_call *reader = wait ? malloc(sizeof(*reader)) : NULL;
    if (answer(events, &asked, !reader) || !reader)
        return;
    *reader = asked;
    LIST_INSERT_HEAD(&events->readers, reader, link);
    varlink_call_defer(call, forget_reader, TAKE_PTR(reader));
}

json_t *events_hook_status(const struct events *events)
{
    return hooks_status(events->hooks);
}

void events_finish(struct events *events, uint64_t patience_ns)
{
    hooks_finish(events->hooks, patience_ns);
    while (serve_a_reader(events))
        continue;
}

int events_new(sd_event *loop, struct notice_sink journal, struct events **made)
{
    CLEANUP(freep) struct events *events = calloc(1, sizeof(*events));

    if (!events)
        return -ENOMEM;
    events->journal = journal;
    snprintf(events->life, sizeof(events->life), "%" PRIx64 "-", clock_now_ns());

    struct hooks_setup setup = {"unix:path=/run/systemd/private", &events->observer,
                                events_sink(events)};
    int r = sd_event_add_defer(loop, &events->serving, on_serving, events);

    if (r >= 0)
        r = sd_event_source_set_priority(events->serving, SD_EVENT_PRIORITY_IDLE);
    if (r >= 0)
        r = hooks_new(loop, &setup, &events->hooks);
    if (r < 0) {
        sd_event_source_disable_unref(events->serving);
        return r;
    }
    *made = TAKE_PTR(events);
    return 0;
}
