/* The two ends of a live migration. Resources leave in reverse order, and arrive in order. */

#include "daemon/manager/turn.h"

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
    if (local->attempt != ATTEMPT_STARTING)
        return;
    for (unsigned i = local->resource_count; i-- > 0;) {
        enum condition condition = local->resources[i].condition;

        if (is_standby(turn, i) || condition == CONDITION_STOPPED)
            continue;
        if (condition != CONDITION_RUNNING)
            fail_attempt(turn, i, "is not running as it should", "");
        else if (turn->record.destination == NO_NODE)
            fail_attempt(turn, i, "did not migrate", "that node was lost");
        else if (may_start(turn))
            begin(turn, OPERATION_MIGRATE_TO, i);
        return;
    }
    local->attempt = ATTEMPT_UP;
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
