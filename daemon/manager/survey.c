/* The states in which a service may be running anywhere: new, and error. */

#include <stdio.h>

#include "daemon/manager/pass.h"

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

    if (pass->input->rehearsal)
        return survey;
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
    bool wanted = record_aim(record) == TARGET_STARTED;
    uint64_t token = record->node == node ? record->token : 0;
    struct choice choice;

    /* A node's silence proves a service dead only if the node was armed. */
    protected |= service->config->needs_no_proof;
    if (wanted && !protected && pass->input->nodes[node].has_watchdog)
        return wait_because(service, REASON_AWAITS_ARMING, node, NULL);
    placement_choose(pass, service, OCCASION_START, &choice);
    if (wanted && !protected && choice.node == NO_NODE)
        return wait_because(service, REASON_NO_WATCHDOG, node, NULL);

    choice.node = node;
    choice.basis = BASIS_FOUND;
    placement_note(pass, service, &choice);
    give_to(pass, service, node);
    if (token != 0) /* the copy that was found still holds it */
        record->token = token;
    if (wanted && protected)
        return enter(pass, service, SERVICE_STARTED);
    record->running = true;
    record->permitted = wanted;
    if (wanted)
        return enter_because(pass, service, SERVICE_RELOCATE, REASON_NO_WATCHDOG, NULL);
    return enter(pass, service, SERVICE_REQUEST_STOP);
}

bool handle_new(struct pass *pass, struct service *service)
{
    struct survey survey = take_survey(pass, service);

    if (survey.gap != REASON_NONE)
        return wait_because(service, survey.gap, survey.gap_node, NULL);
    if (survey.found > 1)
        return refuse_duplicate(pass, service, &survey);
    if (survey.found == 1)
        return adopt(pass, service, survey.nodes[0], survey.protected);
    if (settle(pass, service))
        return true;
    /* It may wait for an operator for good, and is not left unmanaged meanwhile. */
    return service->config->placement == PLACEMENT_NONE &&
           service->record.reason == REASON_BLOCKED && come_to_rest(pass, service);
}

/* The owner of a service in error keeps trying to stop it. */
static void follow_stop_in_error(const struct pass *pass, struct service *service)
{
    struct service_record *record = &service->record;
    struct service_report answer;

    if (owner_presence(pass, record) == PRESENCE_GONE) {
        record->needs_cleanup = service->config->cleanup != NULL;
        release(record);
        return;
    }
    read_answer(pass, service, record->node, &answer);
    if (answer.result == RESULT_STOPPED) {
        release(record);
    } else if (answer.result == RESULT_STOP_FAILED) {
        record->running = true;
        record_explain(record, REASON_STOP_FAILED, record->node, answer.detail);
    }
}

bool handle_error(struct pass *pass, struct service *service)
{
    struct service_record *record = &service->record;
    bool ends = record->target == TARGET_DISABLED || record->cleared || record->surplus;

    if (record->incarnation != 0)
        follow_stop_in_error(pass, service);
    if (!ends || record->incarnation != 0)
        return false;
    if (record_is_surveyed(record) && record->target != TARGET_DISABLED && !record->surplus) {
        record->cleared = record->running = false;
        return enter(pass, service, SERVICE_NEW);
    }
    if (record_is_surveyed(record)) {
        struct survey survey = take_survey(pass, service);

        if (survey.gap != REASON_NONE || survey.found > 0)
            return false;
    }
    return come_to_rest(pass, service);
}
