/* Service records in words, for status. */

#include "daemon/manager/describe.h"

#include <stdio.h>

static const char *node_name(const struct config *config, int node)
{
    return node == NO_NODE ? NULL : config->nodes[node].name;
}

static int format_no_node(const struct config *config, const struct service_record *record,
                          char *text, size_t size)
{
    struct error objections = {0};
    struct choice choice;

    if (choice_unpack(&record->choice, config->node_count, &choice))
        choice_objections(config, &choice, &objections);
    return snprintf(text, size, "no node can take it%s%s", objections.message[0] ? ": " : "",
                    objections.message);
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
        return format_no_node(config, record, text, size);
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
    case REASON_CRITICAL:
        return snprintf(text, size, "a critical resource failed on %s%s%s", node, colon,
                        record->detail);
    case REASON_MIGRATION_FAILED:
        return snprintf(text, size, "its migration to %s failed%s%s", node, colon, record->detail);
    case REASON_DUPLICATE:
        return snprintf(text, size, "found running on %s; state = disabled stops every copy",
                        record->detail);
    default:
        return snprintf(text, size, "%s", record->detail);
    }
}

void describe_reason(const struct config *config, const struct service_record *record,
                     char text[REASON_SIZE])
{
    size_t length = REASON_SIZE - 1;

    if (format_reason(config, record, text, REASON_SIZE) < (int)REASON_SIZE)
        return;
    /* The cut may have split a character, and JSON takes only whole ones. */
    while (length > 0 && (unsigned char)text[length - 1] >= 0x80U)
        text[--length] = '\0';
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
            .destination = NO_NODE,
            .return_node = NO_NODE,
            .origin = NO_NODE,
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
        .destination = record.destination,
        .return_node = record.return_node,
        .origin = record.origin,
        .settled = record_is_settled(&record),
        .frozen = record.frozen,
        .surplus = record.surplus,
        .spare = record.state == SERVICE_SPARE,
        .restarts = record.restarts,
        .relocations = record.relocations,
        .choice = record.choice,
        .token = record.token,
    };
    describe_reason(config, &record, status->reason);
}

bool manager_fence_reason(const struct config *config, const struct table *ledger, unsigned node,
                          struct error *text)
{
    struct service_cursor cursor = service_cursor(ledger);

    for (size_t i = 0; i < config->service_count; i++) {
        const struct config_service *service = &config->services[i];
        struct service_record record;
        char reason[REASON_SIZE];

        if (!record_load(service_cursor_seek(&cursor, service->name), config, service, &record) ||
            record.reason_node != (int)node ||
            (record.reason != REASON_CRITICAL && record.reason != REASON_STOP_FAILED) ||
            (record.state != SERVICE_FENCE &&
             !(record.state == SERVICE_MIGRATE && service->fence_on_stop_failure)))
            continue;
        describe_reason(config, &record, reason);
        error_write(text, "service %s: %s", service->name, reason);
        return true;
    }
    return false;
}

struct family_status manager_family_status(const struct config *config, const struct table *ledger,
                                           const struct table *change,
                                           const struct config_family *family)
{
    struct family_status status = {0};
    unsigned wanted = 0;

    for (unsigned i = 0; i < family->span.count; i++) {
        const struct config_service *service = &config->services[family->span.first + i];
        struct service_key key = service_key(service->name);
        const struct record *stored = change ? table_get(change, key.text) : NULL;
        struct service_record record;

        if (!record_load(stored ?: table_get(ledger, key.text), config, service, &record) ||
            record.surplus)
            continue;
        status.instances++;
        wanted += record.target == TARGET_STARTED;
        status.running += record.running && record.state != SERVICE_ERROR;
    }
    status.degraded = wanted > 0 && status.running < (family->min_instances ?: wanted);
    return status;
}
