/* What a node is to do about a service, by its record and by how the node stands. */

#include "base/clock.h"
#include "daemon/manager/turn.h"

/* How long a leaving node keeps a service running for a leader that says nothing. */
#define LINGER_TIMEOUTS 2

bool may_arrive(const struct turn *turn)
{
    const struct agent_input *input = turn->input;

    /* Once it has said that it is ready, the ledger may be further on than it knows. And what is
     * sent goes to the machine, whichever incarnation it has by then. */
    return turn->record.peer == (int)input->self && (input->incarnation != 0 || input->orphaned) &&
           (turn->record.migration == MIGRATION_PREPARE ||
            turn->record.migration == MIGRATION_SEND);
}

static bool leaves_in_order(const struct turn *turn)
{
    return turn->input->leaving && !turn->input->exposed && !turn->input->orphaned;
}

static enum on_shutdown leave_policy(const struct turn *turn)
{
    return departure_policy(turn->input->config, turn->input->departure);
}

bool awaits_leave(const struct turn *turn)
{
    return leaves_in_order(turn) && turn->owned && turn->record.state == SERVICE_STARTED &&
           leave_policy(turn) != ON_SHUTDOWN_FAILOVER &&
           !is_due(turn, turn->context->leaving_ns + turn->input->config->timeout_ns);
}

/* A migration is seen through, and under the migrate policy one is waited for. */
static bool lingers(const struct turn *turn)
{
    const struct config_service *config = turn->config;
    const struct service_record *record = &turn->record;
    uint64_t patience_ns = LINGER_TIMEOUTS * turn->input->config->timeout_ns;
    uint64_t since_ns =
        turn->local->request == record->request ? turn->local->request_ns : turn->input->now_ns;

    if (!leaves_in_order(turn) || (!turn->owned && !turn->is_peer))
        return false;
    if (record->state == SERVICE_MIGRATE)
        return !is_due(turn, MAX(since_ns, turn->context->leaving_ns) + patience_ns +
                                 config->resource_count * config->migrate_timeout_ns);
    return record->state == SERVICE_STARTED && config->migratable &&
           leave_policy(turn) == ON_SHUTDOWN_MIGRATE &&
           !is_due(turn, MAX(since_ns, turn->context->leaving_ns) + patience_ns);
}

static enum intent intent_in_migration(const struct turn *turn)
{
    enum migration phase = turn->record.migration;

    if (turn->owned)
        return phase == MIGRATION_SEND ? INTENT_SEND : INTENT_KEEP;
    if (phase == MIGRATION_PREPARE)
        return INTENT_PREPARE;
    if (phase == MIGRATION_SEND)
        return INTENT_KEEP;
    return phase == MIGRATION_RECEIVE ? INTENT_RECEIVE : INTENT_HALT;
}

/* A service that needs no proof runs on while its node is out of touch, up to the grace. */
static bool has_outstayed_grace(const struct turn *turn)
{
    uint64_t since_ns = turn->context->unleased_ns;

    return turn->config->needs_no_proof && since_ns != NEVER && !turn->paused &&
           turn->config->disconnect_grace_ns < NEVER - since_ns &&
           is_due(turn, since_ns + turn->config->disconnect_grace_ns);
}

static enum intent intent_of_bystander(const struct turn *turn)
{
    const struct service_record *record = &turn->record;
    int self = (int)turn->input->self;
    bool was_ours = record->incarnation != 0 && record->node == self;

    if (turn->config->needs_no_proof &&
        (record->origin == self || (was_ours && record->state == SERVICE_STARTED)))
        return INTENT_WATCH;
    return turn->paused && !was_ours ? INTENT_WATCH : INTENT_HALT;
}

/* Whether what runs of the resources that the instances share may be another's. One that needs no
 * proof can outlive its claim, and so can one that was ignored here. For those it takes another
 * with business on this node. */
static bool yields_to_sibling(const struct turn *turn)
{
    const struct agent_input *input = turn->input;
    struct config_span span = turn->config->family->span;
    int self = (int)input->self;
    bool surveyed = record_is_surveyed(&turn->record);

    if (surveyed ? turn->record.node != self : !turn->config->needs_no_proof)
        return true;
    for (unsigned i = 0; i < span.count; i++) {
        const struct config_service *sibling = &input->config->services[span.first + i];
        struct service_record record;

        if (sibling == turn->config)
            continue;
        if (!record_load(table_get(input->ledger, service_key(sibling->name).text), input->config,
                         sibling, &record))
            return true;

        bool unmanaged = record.state == SERVICE_NEW || record.state == SERVICE_IGNORED;

        if ((unmanaged && (!surveyed || record.node == self)) || record.origin == self ||
            record.destination == self || (record.incarnation != 0 && record.node == self))
            return true;
    }
    return false;
}

/* Most spare instances have never run, and are not worth a probe. One that has been scaled away may
 * have left standby resources, or a copy on a node that was out of touch. */
static bool may_have_remains(const struct turn *turn)
{
    bool may = turn->config->needs_no_proof;

    for (unsigned i = 0; i < turn->config->resource_count; i++)
        may |= is_standby(turn, i);
    return may && turn->record.request != 0 && turn->record.target != TARGET_IGNORED;
}

static enum intent find_intent(const struct turn *turn)
{
    const struct agent_input *input = turn->input;
    const struct service_record *record = &turn->record;
    bool lingering = lingers(turn);

    if (record->state == SERVICE_IGNORED ||
        (record->state == SERVICE_SPARE && !may_have_remains(turn)))
        return INTENT_IGNORE;
    /* Even a service that is still new: the leader may have given it to us by now. */
    if ((input->leaving || input->orphaned) && !lingering)
        return INTENT_HALT;
    if (record->state == SERVICE_NEW)
        return INTENT_WATCH;
    if (record_is_surveyed(record))
        return record->target == TARGET_DISABLED || record->surplus ? INTENT_HALT : INTENT_WATCH;
    if (has_outstayed_grace(turn))
        return INTENT_HALT;
    if (!turn->claimed)
        return intent_of_bystander(turn);
    /* A restarted daemon may not know yet that it is still a member. */
    if (input->incarnation == 0)
        return record->state == SERVICE_STARTED || record->peer != NO_NODE ? INTENT_WATCH
                                                                           : INTENT_HALT;
    if (record->state == SERVICE_MIGRATE)
        return intent_in_migration(turn);
    /* The owner of a migration is lost, and may still be sending. */
    if (turn->is_peer)
        return INTENT_KEEP;
    if (record->state != SERVICE_STARTED)
        return INTENT_HALT;
    return lingering ? INTENT_KEEP : INTENT_RUN;
}

void turn_open(struct turn *turn, struct local_context *context,
               const struct config_service *config, const struct record *stored)
{
    const struct agent_input *input = context->input;
    const struct service_record *record = &turn->record;
    int self = (int)input->self;

    turn->local = context->services[config - input->config->services];
    turn->context = context;
    turn->input = input;
    turn->config = config;
    turn->readable = record_load(stored, input->config, config, &turn->record);
    if (!turn->readable)
        record_blank(&turn->record);

    bool listed = record->incarnation != 0 && record->node == self;
    bool member = input->incarnation != 0;

    turn->owned = listed && record->incarnation == input->incarnation;
    turn->is_peer =
        member && record->peer == self && record->peer_incarnation == input->incarnation;
    turn->claimed = turn->owned || turn->is_peer || (!member && (listed || record->peer == self));
    turn->paused = record->frozen || modes_pause(&context->modes, input->self);
    turn->aside = config->family && config->family->shares_resources && turn->readable &&
                  !turn->claimed && !input->orphaned && yields_to_sibling(turn);
    turn->intent = find_intent(turn);
}
