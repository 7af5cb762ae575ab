#include "daemon/manager/local.h"

#include <stdio.h>

#include "base/clock.h"

#define PROBE_TIMEOUT_NS (30 * SECOND_NS)
#define HOLD_NS (10 * SECOND_NS) /* a start that lasts this long has held */
#define FIRST_BACKOFF_NS (500 * MILLISECOND_NS)
#define LONGEST_BACKOFF_NS (30 * SECOND_NS)

enum intent {
    INTENT_IGNORE,
    INTENT_WATCH, /* know whether it runs, and change nothing */
    INTENT_RUN,
    INTENT_HALT,
};

/* One service, in one step. */
struct turn {
    struct local *local;
    struct local_context *context;
    const struct config_service *config;
    struct service_record record;
    bool readable;
    bool owned; /* by this incarnation */
    enum intent intent;
};

static enum intent find_intent(const struct turn *turn)
{
    const struct agent_input *input = turn->context->input;
    const struct service_record *record = &turn->record;

    if (record->state == SERVICE_IGNORED)
        return INTENT_IGNORE;
    /* Even a service that is still new: the leader may have given it to us by now. */
    if (input->leaving || input->orphaned)
        return INTENT_HALT;
    if (record->state == SERVICE_NEW)
        return INTENT_WATCH;
    if (record_is_surveyed(record))
        return record->target == TARGET_DISABLED ? INTENT_HALT : INTENT_WATCH;
    if (record->state != SERVICE_STARTED || record->node != (int)input->self)
        return INTENT_HALT;
    /* A restarted daemon may not know yet that it is still a member. */
    if (input->incarnation == 0)
        return INTENT_WATCH;
    return turn->owned ? INTENT_RUN : INTENT_HALT;
}

static uint64_t backoff_ns(unsigned failures)
{
    return failures == 0 ? 0 : MIN(FIRST_BACKOFF_NS << MIN(failures - 1, 16U), LONGEST_BACKOFF_NS);
}

static void back_off(const struct turn *turn, struct backoff *backoff)
{
    backoff->until_ns = turn->context->input->now_ns + backoff_ns(++backoff->failures);
}

/* If it is not, asks to be woken then. */
static bool is_due(const struct turn *turn, uint64_t when_ns)
{
    if (turn->context->input->now_ns >= when_ns)
        return true;
    turn->context->wake_ns = MIN(turn->context->wake_ns, when_ns);
    return false;
}

static const char *own_name(const struct turn *turn)
{
    return turn->context->input->config->nodes[turn->context->input->self].name;
}

static void warn(const struct turn *turn, const char *id, const char *what)
{
    struct notice notice = {id, LOG_WARNING, .node = own_name(turn), .service = turn->local->name};

    notice_emit(&turn->context->sink, notice, "%s: %s", turn->local->name, what);
}

/* Such as "db.service did not start: exit status 1". */
static void describe(const struct turn *turn, unsigned index, const char *what, const char *why,
                     char *detail)
{
    const struct config_resource *resource = &turn->config->resources[index];
    char text[2 * DETAIL_SIZE];

    snprintf(text, sizeof(text), "%s %s%s%s", resource->argv ? resource->argv[0] : resource->text,
             what, why[0] != '\0' ? ": " : "", why);
    detail_copy(detail, text);
}

static void fail_attempt(const struct turn *turn, unsigned index, const char *what, const char *why)
{
    turn->local->attempt = ATTEMPT_FAILED;
    describe(turn, index, what, why, turn->local->failure);
    warn(turn, "resource-failed", turn->local->failure);
}

static void take_probe(const struct turn *turn, struct local_resource *resource)
{
    struct local *local = turn->local;
    unsigned index = local->operation.index;
    enum outcome outcome = local->operation.outcome;

    if (outcome == OUTCOME_UNKNOWN) {
        char text[DETAIL_SIZE];

        resource->stale = true;
        back_off(turn, &local->probes);
        if (local->probes.failures == 1) {
            describe(turn, index, "cannot be probed", local->operation.detail, text);
            warn(turn, "probe-failed", text);
        }
        return;
    }
    local->probes = (struct backoff){0};
    if (outcome == OUTCOME_RUNNING) {
        resource->condition = CONDITION_RUNNING;
        return;
    }
    if (outcome == OUTCOME_STOPPED && resource->condition != CONDITION_STOPPED)
        local->stops = (struct backoff){0};
    resource->condition = outcome == OUTCOME_STOPPED ? CONDITION_STOPPED : CONDITION_BROKEN;
    if (turn->intent != INTENT_HALT && index < local->started &&
        (local->attempt == ATTEMPT_STARTING || local->attempt == ATTEMPT_UP))
        fail_attempt(turn, index, "stopped by itself", local->operation.detail);
}

static void take_start(const struct turn *turn, struct local_resource *resource)
{
    struct local *local = turn->local;

    if (local->operation.outcome == OUTCOME_RUNNING) {
        resource->condition = CONDITION_RUNNING;
        local->started = local->operation.index + 1;
        return;
    }
    if (local->operation.outcome == OUTCOME_STOPPED)
        resource->condition = CONDITION_STOPPED;
    fail_attempt(turn, local->operation.index, "did not start", local->operation.detail);
}

static void take_stop(const struct turn *turn, struct local_resource *resource)
{
    struct local *local = turn->local;

    if (local->operation.outcome == OUTCOME_STOPPED) {
        resource->condition = CONDITION_STOPPED;
        local->stops = (struct backoff){0};
        return;
    }

    bool first = local->blocker[0] == '\0';

    local->stop_failed = true;
    local->attempt = ATTEMPT_FAILED;
    back_off(turn, &local->stops);
    describe(turn, local->operation.index, "did not stop", local->operation.detail, local->blocker);
    if (first)
        warn(turn, "stop-failed", local->blocker);
}

static void take_answer(const struct turn *turn)
{
    struct local *local = turn->local;
    struct local_resource *resource = &local->resources[local->operation.index];

    if (local->operation.kind == OPERATION_PROBE)
        take_probe(turn, resource);
    else if (local->operation.kind == OPERATION_START)
        take_start(turn, resource);
    else
        take_stop(turn, resource);
    local->operation.id = 0;
    local->operation.answered = false;
}

static void begin(const struct turn *turn, enum operation_kind kind, unsigned index)
{
    struct local *local = turn->local;
    struct operation operation = {
        .id = ++turn->context->last_operation_id,
        .kind = kind,
        .node = own_name(turn),
        .service = local->name,
        .index = index,
        .resource = &turn->config->resources[index],
        .token = turn->record.token,
        .timeout_ns = PROBE_TIMEOUT_NS,
        .stop_timeout_ns = turn->config->stop_timeout_ns,
    };

    if (kind != OPERATION_PROBE) {
        operation.timeout_ns = kind == OPERATION_START ? turn->config->start_timeout_ns
                                                       : turn->config->stop_timeout_ns;
        local->resources[index].condition = CONDITION_BROKEN;
    }
    local->resources[index].stale = false;
    local->operation.id = operation.id;
    local->operation.kind = kind;
    local->operation.index = index;
    turn->context->driver.begin(turn->context->driver.context, &operation);
}

/* False if nothing needs a probe. */
static bool probe_next(const struct turn *turn)
{
    struct local *local = turn->local;

    for (unsigned i = 0; i < local->resource_count; i++) {
        struct local_resource *resource = &local->resources[i];

        if (!resource->stale)
            continue;
        /* A stop is owed: if it fails too, the leader learns why. */
        if (local->probes.failures > 0 && turn->intent == INTENT_HALT && turn->owned) {
            *resource = (struct local_resource){CONDITION_BROKEN, false};
            continue;
        }
        if ((resource->condition != CONDITION_UNPROBED || turn->context->may_discover) &&
            is_due(turn, local->probes.until_ns))
            begin(turn, OPERATION_PROBE, i);
        return true;
    }
    local->probes = (struct backoff){0};
    return false;
}

/* Works on the last resource, from floor up, that is not stopped. False if there is none. */
static bool stop_next(const struct turn *turn, unsigned floor)
{
    for (unsigned i = turn->local->resource_count; i-- > floor;) {
        if (turn->local->resources[i].condition != CONDITION_STOPPED) {
            if (is_due(turn, turn->local->stops.until_ns))
                begin(turn, OPERATION_STOP, i);
            return true;
        }
    }
    return false;
}

/* The first retry on a node is immediate. */
static uint64_t start_delay_ns(const struct turn *turn)
{
    uint32_t retries = turn->record.restarts;

    if (record_failed_on(&turn->record, turn->context->input->self))
        retries += turn->record.relocations;
    return retries > 1 ? backoff_ns(retries - 1) : 0;
}

static void start_next(const struct turn *turn, unsigned next)
{
    struct local *local = turn->local;

    /* Whatever was found running out of order makes way first. */
    if (local->started == 0 && stop_next(turn, next))
        return;
    if (!is_due(turn, local->attempt_since_ns + start_delay_ns(turn)) || !turn->context->may_start)
        return;
    /* One that was only found running may still be starting, and the next must wait for it. */
    begin(turn, OPERATION_START, next > local->started ? next - 1 : next);
}

static void run(const struct turn *turn)
{
    struct local *local = turn->local;
    unsigned next = 0;

    while (next < local->resource_count && local->resources[next].condition == CONDITION_RUNNING)
        next++;
    if (local->attempt == ATTEMPT_FRESH) {
        /* It went down while no daemon watched, perhaps stopped by one that was leaving. */
        bool lapsed = turn->record.running && next < local->resource_count;

        local->attempt = lapsed ? ATTEMPT_INTERRUPTED : ATTEMPT_STARTING;
        local->attempt_since_ns = turn->context->input->now_ns;
        local->started = 0;
    }
    if (local->attempt != ATTEMPT_FAILED && next < local->started)
        local->attempt = ATTEMPT_INTERRUPTED;
    if (local->attempt == ATTEMPT_STARTING && next == local->resource_count) {
        local->attempt = ATTEMPT_UP;
        local->attempt_since_ns = turn->context->input->now_ns;
        local->started = next;
    }
    if (local->attempt == ATTEMPT_STARTING)
        start_next(turn, next);
    else if (local->attempt != ATTEMPT_UP)
        stop_next(turn, 0);
}

static void halt(const struct turn *turn)
{
    const struct agent_input *input = turn->context->input;
    struct local *local = turn->local;

    if (local->attempt != ATTEMPT_FAILED)
        local->attempt = ATTEMPT_INTERRUPTED;
    if (!stop_next(turn, 0) || turn->owned || input->leaving || input->orphaned || local->stray)
        return;
    local->stray = true;
    warn(turn, "service-stray", "it runs here but should not, so it is being stopped");
}

static void forget(struct local *local)
{
    for (unsigned i = 0; i < local->resource_count; i++)
        local->resources[i] = (struct local_resource){CONDITION_UNPROBED, true};
    local->blocker[0] = '\0';
}

static void act(const struct turn *turn)
{
    if (turn->intent == INTENT_IGNORE)
        forget(turn->local);
    else if (probe_next(turn))
        return;
    else if (turn->intent == INTENT_RUN)
        run(turn);
    else if (turn->intent == INTENT_HALT)
        halt(turn);
}

static void answer_request(const struct turn *turn, bool down, struct service_report *report)
{
    const struct local *local = turn->local;
    const struct service_record *record = &turn->record;

    /* A failed stop is told until the leader has heard it, even if a retry has worked since. */
    if (local->stop_failed && !(down && record->state == SERVICE_ERROR)) {
        report->result = RESULT_STOP_FAILED;
        detail_copy(report->detail, local->blocker);
    } else if (record->state != SERVICE_STARTED) {
        report->result = down ? RESULT_STOPPED : RESULT_NONE;
    } else if (local->attempt == ATTEMPT_UP) {
        report->result = RESULT_RUNNING;
        report->held = (record->restarts > 0 || record->relocations > 0) &&
                       is_due(turn, local->attempt_since_ns + HOLD_NS);
    } else if (down && local->attempt == ATTEMPT_FAILED) {
        report->result = RESULT_FAILED;
        detail_copy(report->detail, local->failure);
    } else if (down && local->attempt == ATTEMPT_INTERRUPTED) {
        report->result = RESULT_INTERRUPTED;
    }
}

static void judge(const struct turn *turn, struct local_verdict *verdict)
{
    const struct agent_input *input = turn->context->input;
    const struct service_record *record = &turn->record;
    struct local *local = turn->local;
    bool surveyed = record_is_surveyed(record);
    bool present = false;

    verdict->unverified = local->operation.id != 0 && local->operation.kind == OPERATION_PROBE;
    for (unsigned i = 0; i < local->resource_count; i++) {
        present |= local->resources[i].condition == CONDITION_RUNNING ||
                   local->resources[i].condition == CONDITION_BROKEN;
        verdict->unverified |= local->resources[i].stale;
    }
    verdict->active = present || (turn->intent == INTENT_RUN && local->attempt != ATTEMPT_FAILED &&
                                  local->attempt != ATTEMPT_INTERRUPTED);
    verdict->at_stake =
        turn->owned || !turn->readable ||
        (input->incarnation == 0 && record->incarnation != 0 && record->node == (int)input->self);
    verdict->survey = surveyed ? record->request : 0;

    if (turn->owned) {
        verdict->report.request = record->request;
        answer_request(turn, !present && !verdict->unverified, &verdict->report);
    } else if (present) {
        verdict->report.result = RESULT_FOUND;
        verdict->report.protected = surveyed && turn->context->may_start;
        detail_copy(verdict->report.detail, local->blocker);
    }
    if (!present && !(turn->owned && local->stop_failed)) {
        local->stray = false;
        local->blocker[0] = '\0';
    }
}

void local_step(struct local *local, struct local_context *context,
                const struct config_service *config, const struct record *stored,
                struct local_verdict *verdict)
{
    const struct agent_input *input = context->input;
    struct turn turn = {.local = local, .context = context, .config = config};

    turn.readable = record_load(stored, input->config, config, &turn.record);
    if (!turn.readable)
        turn.record = (struct service_record){.state = SERVICE_NEW, .node = NO_NODE};
    turn.owned = input->incarnation != 0 && turn.record.incarnation == input->incarnation &&
                 turn.record.node == (int)input->self;
    turn.intent = find_intent(&turn);

    if (local->operation.answered)
        take_answer(&turn);
    if (local->request != turn.record.request) {
        local->request = turn.record.request;
        local->attempt = ATTEMPT_FRESH;
        local->stop_failed = false;
    }
    if (local->operation.id == 0)
        act(&turn);

    *verdict = (struct local_verdict){0};
    if (turn.intent != INTENT_IGNORE)
        judge(&turn, verdict);
}
