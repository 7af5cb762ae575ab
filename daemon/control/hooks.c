/* The connection to systemd is open only while a hook has work, since systemd sends every signal
 * about every unit down each one. */
#include "daemon/control/hooks.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/control/hook.h"
#include "daemon/control/hook_unit.h"
#include "daemon/resource/unit.h"

#define RETRY_NS (100 * MILLISECOND_NS)
#define DROPS_INTERVAL_NS (10 * SECOND_NS)
/* Beyond a hook's timeout, systemd has this long to say how it ended. */
#define PATIENCE_NS (30 * SECOND_NS)

struct hook {
    struct hook *next;
    struct hooks *hooks;
    struct config_hook config;
    bool removed; /* from the cluster file */
    struct hook_queue queue;

    /* The run in hand waits for retry_ns, then for the answer to its call, then for its job. */
    struct logged_event *event;
    sd_bus_slot *call;
    char *job;
    uint64_t began_ns, retry_ns;

    uint64_t runs, failed, drops_told, drops_due_ns;
    struct error failure; /* of the last run */
};

struct hooks {
    struct hooks_setup setup;
    sd_event *loop; /* NULL once it has ended */
    sd_event_source *timer;
    sd_bus *bus;
    struct hook *first;
    const struct hook *subject; /* of the notice that is being told */
    bool muted;
};

static void wake_at(struct hooks *hooks, uint64_t wake_ns)
{
    if (!hooks->loop)
        return;
    sd_event_source_set_time(hooks->timer, wake_ns / MICROSECOND_NS + 1);
    sd_event_source_set_enabled(hooks->timer, wake_ns == NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

void hooks_offer(struct hooks *hooks, struct logged_event *event)
{
    for (struct hook *hook = hooks->first; hook && !hooks->muted; hook = hook->next) {
        if (hook->removed || hook == hooks->subject || !hook_wants(&hook->config, event))
            continue;
        hook_queue_push(&hook->queue, event);
        wake_at(hooks, 0);
    }
}

/* Other hooks hear of one's trouble, unless it was itself handling such news: that ends any loop.
 */
static void tell(struct hook *hook, const char *id, const struct error *text)
{
    struct hooks *hooks = hook->hooks;

    hooks->subject = hook;
    hooks->muted = hook->event && strncmp(hook->event->notice.id, "hook-", strlen("hook-")) == 0;
    notice_emit(&hooks->setup.notices, (struct notice){.id = id, .priority = LOG_WARNING},
                "Hook %s %s", hook->config.name, text->message);
    hooks->subject = NULL;
    hooks->muted = false;
}

static void tell_drops(struct hook *hook)
{
    uint64_t count = hook->queue.dropped - TAKE(hook->drops_told, hook->queue.dropped);
    struct error text;

    error_write(&text, "was not given %" PRIu64 " event%s, since it had not finished earlier ones",
                count, count == 1 ? "" : "s");
    if (count > 0)
        tell(hook, "hook-dropped", &text);
}

static void forget_run(struct hook *hook)
{
    hook->call = sd_bus_slot_unref(hook->call);
    free(TAKE_PTR(hook->job));
    logged_event_unref(TAKE_PTR(hook->event));
    wake_at(hook->hooks, 0);
}

/* The same failure is told once, until a run ends otherwise. */
PRINTF_LIKE(2, 3) static void fail_run(struct hook *hook, const char *format, ...)
{
    struct error failure;
    struct error text;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(failure.message, sizeof(failure.message), format, arguments);
    va_end(arguments);
    error_write(&text, "failed on event %s: %s", hook->event->notice.id, failure.message);
    if (strcmp(failure.message, hook->failure.message) != 0)
        tell(hook, "hook-failed", &text);
    hook->failure = failure;
    hook->failed++;
    forget_run(hook);
}

static void end_job(struct hook *hook, const char *result)
{
    if (strcmp(result, "done") == 0) {
        hook->failure.message[0] = '\0';
        forget_run(hook);
    } else if (elapsed_ns(hook->began_ns, clock_now_ns()) >= hook->config.timeout_ns) {
        fail_run(hook, "it timed out after %s", duration_format(hook->config.timeout_ns).text);
    } else {
        fail_run(hook, "it ended with an error; see `journalctl -u " HOOK_UNIT_FORMAT "`",
                 hook->config.name);
    }
}

static int on_message(sd_bus_message *message, void *context, sd_bus_error *error)
{
    struct hooks *hooks = context;
    const char *job = NULL;
    const char *result = NULL;

    (void)error;
    if (sd_bus_message_is_signal(message, "org.freedesktop.DBus.Local", "Disconnected") > 0)
        wake_at(hooks, 0);
    if (sd_bus_message_is_signal(message, SYSTEMD_MANAGER, "JobRemoved") <= 0 ||
        sd_bus_message_read(message, "uoss", NULL, &job, NULL, &result) <= 0)
        return 0;
    for (struct hook *hook = hooks->first; hook; hook = hook->next)
        if (hook->job && strcmp(hook->job, job) == 0)
            end_job(hook, result);
    return 0;
}

static int on_answer(sd_bus_message *reply, void *context, sd_bus_error *error)
{
    struct hook *hook = context;
    const sd_bus_error *refusal = sd_bus_message_get_error(reply);
    const char *job = NULL;

    (void)error;
    hook->call = sd_bus_slot_unref(hook->call);
    wake_at(hook->hooks, 0);
    /* As it closes, sd-bus makes up an error for each call. */
    if (refusal && (sd_bus_is_open(hook->hooks->bus) <= 0 ||
                    sd_bus_error_has_name(refusal, SYSTEMD_NAME ".UnitExists")))
        return 0;
    if (refusal) {
        fail_run(hook, "systemd refused it: %s", refusal->message ?: refusal->name);
        return 0;
    }
    hook->began_ns = hook->retry_ns - RETRY_NS; /* its time runs from the call that was taken */
    if (sd_bus_message_read(reply, "o", &job) > 0)
        hook->job = strdup(job);
    if (!hook->job)
        forget_run(hook);
    return 0;
}

/* systemd drops its connections when it re-executes. A run that it has taken goes on unwatched,
 * and one that it has not acknowledged is asked for again. */
static void disconnect(struct hooks *hooks)
{
    for (struct hook *hook = hooks->first; hook; hook = hook->next) {
        hook->call = sd_bus_slot_unref(hook->call);
        if (hook->job)
            forget_run(hook);
    }
    hooks->bus = sd_bus_close_unref(hooks->bus);
}

static int connect_once(struct hooks *hooks)
{
    if (hooks->bus)
        return 0;

    int r = sd_bus_new(&hooks->bus);
    if (r >= 0)
        r = sd_bus_set_address(hooks->bus, hooks->setup.address);
    /* Or the end of the loop would wait for systemd to read. */
    if (r >= 0)
        r = sd_bus_set_close_on_exit(hooks->bus, false);
    if (r >= 0)
        r = sd_bus_add_filter(hooks->bus, NULL, on_message, hooks);
    if (r >= 0)
        r = sd_bus_start(hooks->bus);
    if (r >= 0 && hooks->loop)
        r = sd_bus_attach_event(hooks->bus, hooks->loop, SD_EVENT_PRIORITY_NORMAL + 1);
    if (r < 0)
        hooks->bus = sd_bus_close_unref(hooks->bus);
    return r;
}

/* If anything fails, it is tried again until the run's deadline. */
static void call_systemd(struct hook *hook)
{
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *message = NULL;
    struct hooks *hooks = hook->hooks;
    json_t *event = logged_event_json(hook->event, hooks->setup.observer);
    CLEANUP(freep) char *text = json_dumps(event, 0);
    CLEANUP(freep) char *line = NULL;

    json_decref(event);
    if (text && asprintf(&line, "%s\n", text) < 0)
        line = NULL;
    if (line && connect_once(hooks) >= 0 &&
        hook_unit_compose(hooks->bus, &hook->config, line, &message) >= 0)
        sd_bus_call_async(hooks->bus, &hook->call, message, on_answer, hook, UINT64_MAX);
}

static uint64_t deadline_of(const struct hook *hook)
{
    return hook->began_ns + hook->config.timeout_ns + PATIENCE_NS;
}

/* Returns when it is next due. */
static uint64_t step_run(struct hook *hook, uint64_t now_ns)
{
    if (hook->event && now_ns >= deadline_of(hook))
        fail_run(hook, "systemd did not %s it in time", hook->job ? "end" : "start");
    if (!hook->event) {
        hook->event = hook_queue_pop(&hook->queue);
        hook->runs += hook->event != NULL;
        hook->began_ns = hook->retry_ns = now_ns;
    }
    if (!hook->event)
        return NEVER;
    if (!hook->call && !hook->job && now_ns >= hook->retry_ns) {
        hook->retry_ns = now_ns + RETRY_NS;
        call_systemd(hook);
    }
    return hook->call || hook->job ? deadline_of(hook) : hook->retry_ns;
}

static void free_hook(struct hook *hook)
{
    forget_run(hook);
    hook_queue_drop_all(&hook->queue);
    hook_copy_clear(&hook->config);
    free(hook);
}

static void free_removed(struct hooks *hooks)
{
    for (struct hook **link = &hooks->first; *link;) {
        if ((*link)->removed)
            free_hook(TAKE(*link, (*link)->next));
        else
            link = &(*link)->next;
    }
}

static void step(struct hooks *hooks)
{
    uint64_t now_ns = clock_now_ns();
    uint64_t wake_ns = NEVER;
    bool busy = false;

    free_removed(hooks);
    if (hooks->bus && sd_bus_is_open(hooks->bus) <= 0)
        disconnect(hooks);
    for (struct hook *hook = hooks->first; hook; hook = hook->next) {
        if (hook->queue.dropped > hook->drops_told && now_ns >= hook->drops_due_ns) {
            hook->drops_due_ns = now_ns + DROPS_INTERVAL_NS;
            tell_drops(hook);
        }

        uint64_t due_ns = step_run(hook, now_ns);
        wake_ns = MIN(wake_ns, due_ns);
    }
    /* Apart, since what one hook told may have given an earlier one work. */
    for (struct hook *hook = hooks->first; hook; hook = hook->next) {
        if (hook->queue.dropped > hook->drops_told)
            wake_ns = MIN(wake_ns, hook->drops_due_ns);
        if (!hook->event && hook->queue.count > 0)
            wake_ns = 0;
        busy |= hook->event != NULL;
    }
    if (!busy)
        disconnect(hooks);
    wake_at(hooks, wake_ns);
}

static int on_timer(sd_event_source *source, uint64_t now_us, void *context)
{
    (void)source, (void)now_us;
    step(context);
    return 0;
}

static bool has_unstarted(const struct hooks *hooks)
{
    for (const struct hook *hook = hooks->first; hook; hook = hook->next)
        if (hook->queue.count > 0 || (hook->event && !hook->job))
            return true;
    return false;
}

void hooks_finish(struct hooks *hooks, uint64_t patience_ns)
{
    uint64_t deadline_ns = clock_now_ns() + patience_ns;

    hooks->loop = NULL;
    if (hooks->bus)
        sd_bus_detach_event(hooks->bus);
    while (has_unstarted(hooks) && clock_now_ns() < deadline_ns) {
        step(hooks);
        if (!hooks->bus || sd_bus_process(hooks->bus, NULL) <= 0)
            usleep(1000);
    }
    for (struct hook *hook = hooks->first; hook; hook = hook->next) {
        hook->queue.dropped += hook->event && !hook->job && !hook->call;
        hook_queue_drop_all(&hook->queue);
        hook->removed = true;
    }
    for (struct hook *hook = hooks->first; hook; hook = hook->next)
        tell_drops(hook);
}

/* This may be called from within a notice, so it frees no hook itself. */
int hooks_configure(struct hooks *hooks, const struct config *config)
{
    for (struct hook *hook = hooks->first; hook; hook = hook->next)
        hook->removed = true;
    wake_at(hooks, 0);
    for (size_t i = 0; i < config->hook_count; i++) {
        struct hook **link = &hooks->first;

        while (*link && strcmp((*link)->config.name, config->hooks[i].name) != 0)
            link = &(*link)->next;
        if (!*link)
            *link = calloc(1, sizeof(**link));
        if (!*link)
            return -ENOMEM;
        (*link)->hooks = hooks;
        (*link)->removed = hook_copy(&(*link)->config, &config->hooks[i]) < 0;
        if ((*link)->removed)
            return -ENOMEM;
    }
    return 0;
}

json_t *hooks_status(const struct hooks *hooks)
{
    json_t *status = json_object();

    for (const struct hook *hook = hooks->first; hook; hook = hook->next)
        if (!hook->removed)
            json_object_set_new(
                status, hook->config.name,
                json_pack("{si sI sI sI so?}", "queued", (int)hook->queue.count, "runs",
                          (json_int_t)hook->runs, "failed", (json_int_t)hook->failed, "dropped",
                          (json_int_t)hook->queue.dropped, "failure",
                          hook->failure.message[0] ? json_string(hook->failure.message) : NULL));
    return status;
}

int hooks_new(sd_event *loop, const struct hooks_setup *setup, struct hooks **made)
{
    CLEANUP(freep) struct hooks *hooks = calloc(1, sizeof(*hooks));

    if (!hooks)
        return -ENOMEM;
    hooks->setup = *setup;
    hooks->loop = loop;

    int r = sd_event_add_time(loop, &hooks->timer, CLOCK_BOOTTIME, NEVER, 1, on_timer, hooks);
    if (r >= 0)
        r = sd_event_source_set_priority(hooks->timer, SD_EVENT_PRIORITY_NORMAL + 1);
    if (r < 0)
        return r;
    *made = TAKE_PTR(hooks);
    return 0;
}

void hooks_free(struct hooks *hooks)
{
    while (hooks->first)
        free_hook(TAKE(hooks->first, hooks->first->next));
    sd_bus_close_unref(hooks->bus);
    sd_event_source_disable_unref(hooks->timer);
    free(hooks);
}
