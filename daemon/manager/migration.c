/* A live migration, during which two nodes may each hold part of a service.
 *
 *   prepare   the peer arms, since the service runs there as soon as it is sent
 *   send      the owner runs migrate_to
 *   receive   the peer runs migrate_from
 *   clean     the end that keeps it becomes the owner, and the other verifies a stop
 *
 * The peer's stop counts only once nothing more can arrive. So sending ends only by the owner's
 * answer or by its proven death, whatever happens to the peer meanwhile. */

#include "daemon/manager/pass.h"

static bool enter_phase(const struct pass *pass, struct service *service, enum migration phase)
{
    struct service_record *record = &service->record;
    bool first = record->request != pass->input->version;

    /* A fresh request, and the same story. */
    record->migration = phase;
    record->request = pass->input->version;
    if (first)
        record->step_count = 0;
    return true;
}

static bool finish(const struct pass *pass, struct service *service)
{
    struct service_record *record = &service->record;
    bool failed = record->failed_migrations > 0;
    char detail[DETAIL_SIZE];
    int peer = record->peer;

    detail_copy(detail, record->reason == REASON_MIGRATION_FAILED ? record->detail : "");
    if (record->reason == REASON_AWAITS_PROOF)
        detail_copy(detail, "that node was lost");
    drop_peer(record);
    record->destination = NO_NODE;
    record->permitted = false;
    enter(pass, service,
          record_aim(record) == TARGET_STARTED ? SERVICE_STARTED : SERVICE_REQUEST_STOP);
    if (failed)
        record_explain(record, REASON_MIGRATION_FAILED, peer, detail);
    return true;
}

static void note_failure(struct service *service, const char *detail)
{
    struct service_record *record = &service->record;

    record->failed_migrations = (uint8_t)MIN(record->failed_migrations + 1, UINT8_MAX);
    record->destination = NO_NODE;
    record->unasked = false;
    record_explain(record, REASON_MIGRATION_FAILED, record->peer, detail);
}

static bool turn_back(const struct pass *pass, struct service *service, const char *detail)
{
    /* The peer may have used the newer token. */
    if (service->record.migration == MIGRATION_RECEIVE)
        service->record.token = pass->input->version;
    service->record.running = false;
    /* What was sent may have reached a later boot of the peer. */
    service->record.peer_incarnation = pass->input->nodes[service->record.peer].incarnation;
    note_failure(service, detail);
    return enter_phase(pass, service, MIGRATION_CLEAN);
}

/* That end cannot stop its part, and goes on trying. The reason is committed before any fence. */
static bool await_stop(const struct pass *pass, struct service *service, int node,
                       const struct service_report *answer)
{
    const struct service_record *record = &service->record;

    if (service->config->fence_on_stop_failure && record->reason == REASON_STOP_FAILED &&
        !why_paused(pass, record) && !modes_pause(&pass->modes, (unsigned)node))
        nodeset_put(&pass->output->fence, (unsigned)node, true);
    return wait_because(service, REASON_STOP_FAILED, node, answer->detail);
}

/* Silence does not evict a frozen or disarmed node. */
static bool is_lost_unevicted(const struct pass *pass, int node)
{
    return pass->input->nodes[node].suspect && modes_pause(&pass->modes, (unsigned)node);
}

static bool await_arming(const struct pass *pass, struct service *service, enum presence peer)
{
    struct service_record *record = &service->record;
    const struct pass_node *node = &pass->nodes[record->peer];
    struct service_report answer;

    /* Nothing has been sent, so there is nothing to see through. */
    if (record_aim(record) != TARGET_STARTED)
        return finish(pass, service);
    if (peer != PRESENCE_MEMBER || node->agent.leaving || is_lost_unevicted(pass, record->peer) ||
        (!pass->input->nodes[record->peer].has_watchdog && !service->config->needs_no_proof)) {
        note_failure(service, "that node is no longer fit for it");
        return finish(pass, service);
    }
    read_answer(pass, service, record->peer, &answer);
    if (answer.result == RESULT_FAILED) {
        note_failure(service, answer.detail);
        return finish(pass, service);
    }
    return answer.result == RESULT_READY && enter_phase(pass, service, MIGRATION_SEND);
}

static bool await_sending(const struct pass *pass, struct service *service, enum presence peer)
{
    struct service_report answer;

    /* This tells the owner to send no more: the peer's next boot would take it in unarmed. */
    if (peer != PRESENCE_MEMBER)
        service->record.destination = NO_NODE;
    read_answer(pass, service, service->record.node, &answer);
    if (answer.result == RESULT_FAILED)
        return turn_back(pass, service, answer.detail);
    if (answer.result == RESULT_STOP_FAILED)
        return await_stop(pass, service, service->record.node, &answer);
    if (answer.result != RESULT_SENT)
        return false;
    if (service->record.reason == REASON_STOP_FAILED)
        record_explain(&service->record, REASON_NONE, NO_NODE, NULL);
    service->record.token = pass->input->version;
    return enter_phase(pass, service, MIGRATION_RECEIVE);
}

static bool await_arrival(const struct pass *pass, struct service *service, enum presence peer)
{
    struct service_record *record = &service->record;
    struct service_report answer;

    if (peer != PRESENCE_MEMBER) {
        record->needs_cleanup = service->config->cleanup != NULL;
        return turn_back(pass, service, "that node was lost");
    }
    read_answer(pass, service, record->peer, &answer);
    if (answer.result == RESULT_FAILED)
        return turn_back(pass, service, answer.detail);
    if (answer.result != RESULT_RUNNING)
        return false;

    int source = record->node;
    uint64_t source_incarnation = record->incarnation;

    assign(service, record->peer);
    record->incarnation = record->peer_incarnation;
    record->peer = source;
    record->peer_incarnation = source_incarnation;
    return enter_phase(pass, service, MIGRATION_CLEAN);
}

static bool await_cleaning(const struct pass *pass, struct service *service, enum presence peer)
{
    struct service_record *record = &service->record;
    struct service_report answer;

    if (peer == PRESENCE_GONE || (peer == PRESENCE_EVICTED && service->config->needs_no_proof))
        return finish(pass, service);
    if (peer == PRESENCE_EVICTED)
        return wait_because(service, REASON_AWAITS_PROOF, record->peer, NULL);
    read_answer(pass, service, record->peer, &answer);
    if (answer.result == RESULT_STOPPED)
        return finish(pass, service);
    return answer.result == RESULT_STOP_FAILED && await_stop(pass, service, record->peer, &answer);
}

bool handle_migrate(struct pass *pass, struct service *service)
{
    struct service_record *record = &service->record;
    enum presence peer = presence_of(pass, record->peer, record->peer_incarnation);

    if (owner_presence(pass, record) != PRESENCE_MEMBER) {
        if (record->migration == MIGRATION_PREPARE)
            drop_peer(record);
        return follow_lost_owner(pass, service);
    }
    switch (record->migration) {
    case MIGRATION_PREPARE:
        return await_arming(pass, service, peer);
    case MIGRATION_SEND:
        return await_sending(pass, service, peer);
    case MIGRATION_RECEIVE:
        return await_arrival(pass, service, peer);
    default:
        return await_cleaning(pass, service, peer);
    }
}
