/* Service records in words: for status, and for the journal. */

#include <stdio.h>
#include <string.h>

#include "daemon/manager/manager.h"
#include "daemon/manager/record.h"

#define REASON_SIZE sizeof(((struct service_status *)NULL)->reason)

static const char *node_name(const struct config *config, int node)
{
    return node == NO_NODE ? NULL : config->nodes[node].name;
}

/* Returns what snprintf() does. */
static int format_reason(const struct config *config, const struct service_record *record,
                         char *text, size_t size)
{
    const char *node = node_name(config, record->reason_node) ?: "a node";
    const char *colon = record->detail[0] != '\0' ? ": " : "";

    switch (record->reason) {
    case REASON_AWAITS_PROBE:
        return snprintf(text, size, "waiting for %s to say whether it already runs there", node);
    case REASON_AWAITS_PROOF:
        return snprintf(text, size, "waiting until %s is proven fenced", node);
    case REASON_AWAITS_ARMING:
        return snprintf(text, size, "it already runs on %s, which has yet to arm its watchdog",
                        node);
    case REASON_AWAITS_HOME:
        return snprintf(text, size, "waiting up to rejoin_grace for %s after a cold start", node);
    case REASON_AWAITS_NODES:
        return snprintf(text, size, "waiting up to one timeout for more nodes after a cold start");
    case REASON_NO_NODE:
        return snprintf(text, size, "no node can take it: each is offline, suspect or leaving");
    case REASON_NO_WATCHDOG:
        return snprintf(text, size, "%s%s has no usable watchdog",
                        record->incarnation == 0 ? "no node can take it: " : "", node);
    case REASON_STRAY:
        return snprintf(text, size, "a stray copy on %s has yet to stop%s%s", node, colon,
                        record->detail);
    case REASON_LEAVING:
        return snprintf(text, size, "%s is leaving", node);
    case REASON_FAILED:
        return snprintf(text, size, "failed on %s%s%s", node, colon, record->detail);
    case REASON_STOP_FAILED:
        return snprintf(text, size, "%s on %s%s%s",
                        record->incarnation != 0 ? "cannot be stopped"
                                                 : "down now, after a failed stop",
                        node, colon, record->detail);
    case REASON_DUPLICATE:
        return snprintf(text, size, "found running on %s; state = disabled stops every copy",
                        record->detail);
    default:
        return snprintf(text, size, "%s", record->detail);
    }
}

static void describe_reason(const struct config *config, const struct service_record *record,
                            char text[REASON_SIZE])
{
    size_t length = REASON_SIZE - 1;

    if (format_reason(config, record, text, REASON_SIZE) < (int)REASON_SIZE)
        return;
    /* The cut may have split a character, and JSON takes only whole ones. */
    while (length > 0 && (unsigned char)text[length - 1] >= 0x80U)
        text[--length] = '\0';
}

static bool has_nowhere_to_go(const struct service_record *record)
{
    return record->incarnation == 0 &&
           (record->reason == REASON_NO_NODE || record->reason == REASON_NO_WATCHDOG);
}

static bool is_settled(const struct service_record *record)
{
    if (record->target == TARGET_IGNORED || record->state == SERVICE_IGNORED)
        return record->target == TARGET_IGNORED && record->state == SERVICE_IGNORED;
    if (record->state == SERVICE_ERROR)
        return record->target != TARGET_DISABLED ||
               (record->incarnation != 0 && record->reason == REASON_STOP_FAILED);
    if (record->target != TARGET_STARTED)
        return record->state == SERVICE_STOPPED;
    return (record->state == SERVICE_STARTED && record->running) || has_nowhere_to_go(record) ||
           (record->reason == REASON_STRAY && record->detail[0] != '\0');
}

void manager_service_status(const struct config *config, const struct table *ledger,
                            const struct config_service *service, struct service_status *status)
{
    const struct record *stored = table_get(ledger, service_key(service->name).text);
    struct service_record record;

    if (!record_load(stored, config, service, &record)) {
        *status = (struct service_status){
            .state = "unknown",
            .target = service->target,
            .node = NO_NODE,
            .settled = true,
            .reason = "this release cannot read its record in the ledger, and leaves it alone",
        };
        return;
    }
    *status = (struct service_status){
        .state = service_state_name(record.state),
        .target = record.target,
        .node = record.node,
        .running = record.running,
        .settled = is_settled(&record),
        .token = record.token,
    };
    describe_reason(config, &record, status->reason);
}

struct narration {
    const struct config *config;
    const struct notice_sink *sink;
    const char *service;
    struct service_record before, after;
    char reason[REASON_SIZE];
};

static struct notice notice_of_step(enum service_state from, enum service_state to)
{
    static const struct notice notices[SERVICE_STATE_COUNT] = {
        [SERVICE_NEW] = {.id = "service-new", .priority = LOG_INFO},
        [SERVICE_STOPPED] = {.id = "service-stopped", .priority = LOG_NOTICE},
        [SERVICE_STARTED] = {.id = "service-started", .priority = LOG_NOTICE},
        [SERVICE_REQUEST_STOP] = {.id = "service-stopping", .priority = LOG_INFO},
        [SERVICE_RELOCATE] = {.id = "service-relocating", .priority = LOG_NOTICE},
        [SERVICE_FENCE] = {.id = "service-fence", .priority = LOG_WARNING},
        [SERVICE_RECOVERY] = {.id = "service-recovery", .priority = LOG_NOTICE},
        [SERVICE_ERROR] = {.id = "service-error", .priority = LOG_ERR},
        [SERVICE_IGNORED] = {.id = "service-ignored", .priority = LOG_NOTICE},
    };

    if (to == SERVICE_STARTED && from == SERVICE_RECOVERY)
        return (struct notice){.id = "service-recovered", .priority = LOG_NOTICE};
    if (to == SERVICE_STARTED && from == SERVICE_STARTED)
        return (struct notice){.id = "service-restarting", .priority = LOG_WARNING};
    return notices[to < SERVICE_STATE_COUNT ? to : SERVICE_NEW];
}

static void narrate_steps(const struct narration *story)
{
    enum service_state from = story->before.state;

    for (unsigned i = 0; i < story->after.step_count; i++) {
        enum service_state to = story->after.steps[i];
        bool last = i + 1 == story->after.step_count;
        bool explained = last && story->reason[0] != '\0';
        bool placed = to == SERVICE_STARTED || to == SERVICE_REQUEST_STOP ||
                      to == SERVICE_RELOCATE || (to == SERVICE_STOPPED && last);
        bool added = i == 0 && story->before.request == 0;
        struct notice notice = notice_of_step(from, to);

        notice.service = story->service;
        notice.node = node_name(story->config, last ? story->after.node : story->before.node);
        placed = placed && notice.node;
        notice_emit(story->sink, notice, "%s: %s%s%s%s%s%s%s%s", story->service,
                    added ? "" : service_state_name(from), added ? "" : " -> ",
                    service_state_name(to), placed ? " on " : "", placed ? notice.node : "",
                    explained ? " (" : "", explained ? story->reason : "", explained ? ")" : "");
        from = to;
    }
}

static void narrate_progress(const struct narration *story)
{
    const struct service_record *after = &story->after;
    struct notice notice = {.service = story->service,
                            .node = node_name(story->config, after->node)};
    char old_reason[REASON_SIZE];

    describe_reason(story->config, &story->before, old_reason);
    if (after->state == SERVICE_STARTED && after->running && !story->before.running) {
        notice.id = "service-running";
        notice.priority = LOG_NOTICE;
        notice_emit(story->sink, notice, "%s: running on %s", story->service, notice.node);
    } else if (story->reason[0] != '\0' && strcmp(story->reason, old_reason) != 0) {
        notice.id = "service-waiting";
        notice.priority = is_settled(after) ? LOG_WARNING : LOG_INFO;
        if (after->reason == REASON_AWAITS_PROBE)
            notice.priority = LOG_DEBUG;
        notice_emit(story->sink, notice, "%s: %s", story->service, story->reason);
    }
}

void manager_narrate(const struct config *config, const struct table *ledger,
                     const struct table *change, const struct notice_sink *sink)
{
    struct table_range range = table_with_prefix(change, SERVICE_PREFIX);

    if (!config || !sink || !sink->emit)
        return;
    for (size_t i = range.first; i < range.end; i++) {
        const struct record *changed = change->records[i];
        const struct record *stored = table_get(ledger, changed->key);
        struct narration story = {
            .config = config,
            .sink = sink,
            .service = changed->key + strlen(SERVICE_PREFIX),
            .before = {.node = NO_NODE, .reason_node = NO_NODE},
        };

        if (changed->removed) {
            struct notice notice = {"service-removed", LOG_NOTICE, .service = story.service};

            notice_emit(sink, notice, "%s: removed", story.service);
            continue;
        }
        if ((stored && !record_decode(stored, config->node_count, &story.before)) ||
            !record_decode(changed, config->node_count, &story.after))
            continue;
        describe_reason(config, &story.after, story.reason);
        if (story.after.request != story.before.request)
            narrate_steps(&story);
        else
            narrate_progress(&story);
    }
}
