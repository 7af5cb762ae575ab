/* One handler for each state of a service.
 *
 * A service never has two owners because ownership ends in only two ways: the owning incarnation
 * is proven gone, or it answers a request to stop with a verified stop. What an agent says under a
 * request to run never frees a service, not even that it is down: the daemon could restart, forget
 * that, and obey the same request again. A request to stop is in the ledger, and a node never goes
 * back to an older ledger than one it acted on. */

#include <stdio.h>

#include "daemon/manager/pass.h"

/* Returns true, which is what a handler returns when it has entered a state. */
static bool enter(const struct pass *pass, struct service *service, enum service_state state)
{
    record_enter(&service->record, state, pass->input->version);
    return true;
}

static bool enter_because(const struct pass *pass, struct service *service,
                          enum service_state state, enum reason reason, const char *detail)
{
    enter(pass, service, state);
    record_explain(&service->record, reason, service->record.node, detail);
    return true;
}

/* Returns false, which is what a handler returns when it stays. */
static bool wait_because(struct service *service, enum reason reason, int node, const char *detail)
{
    record_explain(&service->record, reason, node, detail);
    return false;
}

static void assign(struct service *service, int node)
{
    service->record.node = node;
    service->record.file_node = service->config->node;
    service->record.added_live = false;
    service->record.restarts = 0;
}

static void give_to(const struct pass *pass, struct service *service, int node)
{
    assign(service, node);
    service->record.incarnation = pass->input->nodes[node].incarnation;
    service->record.token = pass->input->version;
}

static void release(struct service_record *record)
{
    record->incarnation = 0;
    record->running = false;
}

static enum presence owner_presence(const struct pass *pass, const struct service_record *record)
{
    const struct manager_node *node = &pass->input->nodes[record->node];

    return node->incarnation > record->incarnation ? PRESENCE_GONE : node->presence;
}

/* What the owner, a member, says to the current request. */
static void read_answer(const struct pass *pass, const struct service *service,
                        struct service_report *answer)
{
    report_get_service(pass->input->nodes[service->record.node].report, &service->key, answer);
    if (answer->request != service->record.request)
        answer->result = RESULT_NONE;
}

int find_copy(const struct manager_input *input, const struct service_key *key,
              struct service_report *report)
{
    for (unsigned i = 0; i < input->config->node_count; i++) {
        if (input->nodes[i].presence == PRESENCE_GONE)
            continue;
        report_get_service(input->nodes[i].report, key, report);
        if (report->result == RESULT_FOUND)
            return (int)i;
    }
    return NO_NODE;
}

static bool start_somewhere(struct pass *pass, struct service *service)
{
    struct service_report copy;
    int node = find_copy(pass->input, &service->key, &copy);

    if (node != NO_NODE)
        return wait_because(service, REASON_STRAY, node, copy.detail);
    if (placement_must_wait(pass, service))
        return false;
    node = placement_choose(pass, service);
    if (node == NO_NODE) {
        placement_explain_none(pass, &service->record);
        return false;
    }
    give_to(pass, service, node);
    return enter(pass, service, SERVICE_STARTED);
}

/* For a service that is known to run nowhere. */
static bool settle(struct pass *pass, struct service *service)
{
    struct service_record *record = &service->record;

    if (record->target == TARGET_STARTED)
        return start_somewhere(pass, service);
    record_forget_failures(record);
    if ((record->target != TARGET_DISABLED || record->node == NO_NODE) &&
        !placement_awaits_home(pass, service)) {
        int node = placement_choose(pass, service);

        if (node != NO_NODE)
            assign(service, node);
        /* Where it rests is no placement: `node =` has yet to be tried for a start. */
        if (record->token == 0)
            record->file_node = NO_NODE;
    }
    return enter(pass, service, SERVICE_STOPPED);
}

static bool follow_lost_owner(const struct pass *pass, struct service *service)
{
    struct service_record *record = &service->record;
    const struct manager_node *node = &pass->input->nodes[record->node];

    if (node->presence == PRESENCE_GONE &&
        (node->left_cleanly || pass->nodes[record->node].agent.leaving)) {
        release(record);
        return enter(pass, service, SERVICE_RECOVERY);
    }
    record->running = false;
    return enter(pass, service, SERVICE_FENCE);
}

static bool fail_to_stop(const struct pass *pass, struct service *service, const char *detail)
{
    service->record.running = true;
    return enter_because(pass, service, SERVICE_ERROR, REASON_STOP_FAILED, detail);
}

struct survey {
    enum reason gap; /* why it is incomplete, or REASON_NONE */
    int gap_node;
    unsigned found;
    int nodes[2];   /* the first that found it */
    bool protected; /* the first of them */
};

static struct survey take_survey(const struct pass *pass, const struct service *service)
{
    struct survey survey = {.gap = REASON_NONE};

    for (unsigned i = 0; i < pass->input->config->node_count; i++) {
        const struct manager_node *node = &pass->input->nodes[i];
        struct service_report report;

        if (node->presence == PRESENCE_GONE)
            continue;
        if (node->presence == PRESENCE_EVICTED)
            return (struct survey){.gap = REASON_AWAITS_PROOF, .gap_node = (int)i};
        if (pass->nodes[i].agent.surveyed < service->record.request)
            return (struct survey){.gap = REASON_AWAITS_PROBE, .gap_node = (int)i};
        report_get_service(node->report, &service->key, &report);
        if (report.result == RESULT_NONE)
            continue;
        if (survey.found == 0)
            survey.protected = report.protected;
        if (survey.found < ARRAY_SIZE(survey.nodes))
            survey.nodes[survey.found] = (int)i;
        survey.found++;
    }
    return survey;
}

static bool refuse_duplicate(const struct pass *pass, struct service *service,
                             const struct survey *survey)
{
    const struct config_node *nodes = pass->input->config->nodes;
    char names[DETAIL_SIZE];

    snprintf(names, sizeof(names), "%s and %s%s", nodes[survey->nodes[0]].name,
             nodes[survey->nodes[1]].name, survey->found > 2 ? ", among others" : "");
    service->record.node = NO_NODE;
    service->record.running = true;
    return enter_because(pass, service, SERVICE_ERROR, REASON_DUPLICATE, names);
}

static bool adopt(struct pass *pass, struct service *service, int node, bool protected)
{
    struct service_record *record = &service->record;
    bool wanted = record->target == TARGET_STARTED;
    bool has_watchdog = pass->input->nodes[node].has_watchdog;
    uint64_t token = record->node == node ? record->token : 0;

    /* A node's silence proves a service dead only if the node was armed. */
    if (wanted && !protected && has_watchdog)
        return wait_because(service, REASON_AWAITS_ARMING, node, NULL);
    if (wanted && !protected && placement_choose(pass, service) == NO_NODE)
        return wait_because(service, REASON_NO_WATCHDOG, node, NULL);

    give_to(pass, service, node);
    if (token != 0) /* the copy that was found still holds it */
        record->token = token;
    if (wanted && protected)
        return enter(pass, service, SERVICE_STARTED);
    record->running = true;
    if (wanted)
        return enter_because(pass, service, SERVICE_RELOCATE, REASON_NO_WATCHDOG, NULL);
    return enter(pass, service, SERVICE_REQUEST_STOP);
}

static bool handle_new(struct pass *pass, struct service *service)
{
    struct survey survey = take_survey(pass, service);

    if (survey.gap != REASON_NONE)
        return wait_because(service, survey.gap, survey.gap_node, NULL);
    if (survey.found > 1)
        return refuse_duplicate(pass, service, &survey);
    if (survey.found == 1)
        return adopt(pass, service, survey.nodes[0], survey.protected);
    return settle(pass, service);
}

static bool handle_stopped(struct pass *pass, struct service *service)
{
    struct service_record *record = &service->record;

    if (record->target == TARGET_STARTED)
        return start_somewhere(pass, service);
    if (record->target == TARGET_STOPPED && record->node != NO_NODE &&
        pass->input->nodes[record->node].presence == PRESENCE_EVICTED &&
        pass->input->nodes[record->node].incarnation != 0) {
        record->incarnation = pass->input->nodes[record->node].incarnation;
        return enter(pass, service, SERVICE_FENCE);
    }

    struct service_report copy;
    int node = find_copy(pass->input, &service->key, &copy);

    /* A stray that goes quietly is not worth a commit. */
    if (node != NO_NODE && copy.detail[0] != '\0')
        return wait_because(service, REASON_STRAY, node, copy.detail);
    return wait_because(service, REASON_NONE, NO_NODE, NULL);
}

static bool retry(const struct pass *pass, struct service *service, const char *detail)
{
    struct service_record *record = &service->record;
    enum service_state next = SERVICE_STARTED;

    record->running = false;
    if (record->restarts < service->config->max_restart) {
        record->restarts++;
    } else {
        record->failed_nodes[record->node / 8] |= (uint8_t)(1U << (record->node % 8));
        next =
            record->relocations < service->config->max_relocate ? SERVICE_RELOCATE : SERVICE_ERROR;
        if (record->relocations < UINT32_MAX)
            record->relocations++;
    }
    return enter_because(pass, service, next, REASON_FAILED, detail);
}

static bool handle_started(struct pass *pass, struct service *service)
{
    struct service_record *record = &service->record;
    const struct pass_node *owner = &pass->nodes[record->node];
    struct service_report answer;

    if (owner_presence(pass, record) != PRESENCE_MEMBER)
        return follow_lost_owner(pass, service);
    read_answer(pass, service, &answer);
    if (answer.result == RESULT_STOP_FAILED)
        return fail_to_stop(pass, service, answer.detail);
    if (record->target != TARGET_STARTED)
        return enter(pass, service, SERVICE_REQUEST_STOP);
    if (owner->agent.leaving)
        return enter_because(pass, service, SERVICE_RELOCATE, REASON_LEAVING, NULL);

    switch (answer.result) {
    case RESULT_RUNNING:
        record->running = true;
        if (answer.held)
            record_forget_failures(record);
        return wait_because(service, REASON_NONE, NO_NODE, NULL);
    case RESULT_FAILED:
        return retry(pass, service, answer.detail);
    case RESULT_INTERRUPTED:
        record->running = false;
        return enter(pass, service, SERVICE_STARTED);
    default:
        if (!record->running && owner->reported && !pass->input->nodes[record->node].has_watchdog)
            return enter_because(pass, service, SERVICE_RELOCATE, REASON_NO_WATCHDOG, NULL);
        return false;
    }
}

/* Both request_stop and relocate wait for the owner's verified stop. */
static bool handle_stopping(struct pass *pass, struct service *service)
{
    struct service_record *record = &service->record;
    struct service_report answer;

    if (owner_presence(pass, record) != PRESENCE_MEMBER)
        return follow_lost_owner(pass, service);
    read_answer(pass, service, &answer);
    if (answer.result == RESULT_STOP_FAILED)
        return fail_to_stop(pass, service, answer.detail);
    if (answer.result != RESULT_STOPPED)
        return false;

    release(record);
    if (record->state == SERVICE_RELOCATE && record->target == TARGET_STARTED)
        return start_somewhere(pass, service) || enter(pass, service, SERVICE_RECOVERY);
    record_forget_failures(record);
    return enter(pass, service, SERVICE_STOPPED);
}

static bool handle_fence(struct pass *pass, struct service *service)
{
    if (owner_presence(pass, &service->record) != PRESENCE_GONE)
        return wait_because(service, REASON_AWAITS_PROOF, service->record.node, NULL);
    release(&service->record);
    return enter(pass, service, SERVICE_RECOVERY);
}

static bool handle_recovery(struct pass *pass, struct service *service)
{
    return settle(pass, service);
}

/* The owner of a service in error keeps trying to stop it. */
static void follow_stop_in_error(const struct pass *pass, struct service *service)
{
    struct service_record *record = &service->record;
    struct service_report answer;

    if (owner_presence(pass, record) == PRESENCE_GONE) {
        release(record);
        return;
    }
    read_answer(pass, service, &answer);
    if (answer.result == RESULT_STOPPED) {
        release(record);
    } else if (answer.result == RESULT_STOP_FAILED) {
        record->running = true;
        record_explain(record, REASON_STOP_FAILED, record->node, answer.detail);
    }
}

static bool handle_error(struct pass *pass, struct service *service)
{
    struct service_record *record = &service->record;

    if (record->incarnation != 0)
        follow_stop_in_error(pass, service);
    if (record->target != TARGET_DISABLED || record->incarnation != 0)
        return false;
    if (record_is_surveyed(record)) {
        struct survey survey = take_survey(pass, service);

        if (survey.gap != REASON_NONE || survey.found > 0)
            return false;
    }
    record->running = false;
    record_forget_failures(record);
    return enter(pass, service, SERVICE_STOPPED);
}

static bool handle_ignored(struct pass *pass, struct service *service)
{
    return service->record.target != TARGET_IGNORED && enter(pass, service, SERVICE_NEW);
}

bool service_advance(struct pass *pass, struct service *service)
{
    static bool (*const handlers[SERVICE_STATE_COUNT])(struct pass *, struct service *) = {
        [SERVICE_NEW] = handle_new,           [SERVICE_STOPPED] = handle_stopped,
        [SERVICE_STARTED] = handle_started,   [SERVICE_REQUEST_STOP] = handle_stopping,
        [SERVICE_RELOCATE] = handle_stopping, [SERVICE_FENCE] = handle_fence,
        [SERVICE_RECOVERY] = handle_recovery, [SERVICE_ERROR] = handle_error,
        [SERVICE_IGNORED] = handle_ignored,
    };
    struct service_record *record = &service->record;

    if (record->target == TARGET_IGNORED && record->state != SERVICE_IGNORED) {
        release(record);
        record_forget_failures(record);
        return enter(pass, service, SERVICE_IGNORED);
    }
    return handlers[record->state](pass, service);
}
