/* The two ends of a live migration. Resources leave in reverse order, and arrive in order. */

#include "daemon/manager/turn.h"

/* The last resource that has not left, or -1. Only that one can be on its way. */
static int next_to_leave(const struct turn *turn)
{
    for (unsigned i = turn->local->resource_count; i-- > 0;)
        if (!is_standby(turn, i) && turn->local->resources[i].condition != CONDITION_STOPPED)
            return (int)i;
    return -1;
}

bool may_be_sending(const struct turn *turn)
{
    int next = next_to_leave(turn);

    return next >= 0 && turn->local->resources[next].condition != CONDITION_RUNNING;
}

void send_next(const struct turn *turn)
{
    struct local *local = turn->local;

    /* An earlier daemon may have reported a failure, on which the peer is being cleaned: nothing
     * more may be sent. It may also have left a transfer under way, which only a stop ends. */
    if (local->inherited && (local->attempt == ATTEMPT_INTERRUPTED || is_present(turn))) {
        local->attempt = ATTEMPT_INTERRUPTED;
        stop_next(turn, 0);
        return;
    }
    if (local->attempt == ATTEMPT_FRESH)
        local->attempt = ATTEMPT_STARTING;

    int next = next_to_leave(turn);

    if (local->attempt == ATTEMPT_STARTING) {
        if (next < 0)
            local->attempt = ATTEMPT_UP;
        else if (may_be_sending(turn))
            fail_attempt(turn, (unsigned)next, "is not running as it should", "");
        else if (turn->record.destination == NO_NODE)
            fail_attempt(turn, (unsigned)next, "did not migrate", "that node was lost");
        else if (may_start(turn))
            begin(turn, OPERATION_MIGRATE_TO, (unsigned)next);
    }
    if (local->attempt == ATTEMPT_FAILED && may_be_sending(turn))
        stop_next(turn, (unsigned)next);
}

void receive_next(const struct turn *turn)
{
    struct local *local = turn->local;

    if (local->attempt == ATTEMPT_FRESH)
        local->attempt = ATTEMPT_STARTING;
    if (local->attempt != ATTEMPT_STARTING)
        return;
    if (local->started == local->resource_count)
        local->attempt = ATTEMPT_UP;
    else if (may_start(turn))
        begin(turn, is_standby(turn, local->started) ? OPERATION_START : OPERATION_MIGRATE_FROM,
              local->started);
}
