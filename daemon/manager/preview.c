/* What a new cluster file would do: the real planner, run to its end on a copy of the ledger. */

#include <errno.h>

#include "daemon/manager/describe.h"
#include "daemon/manager/manager.h"

/* Each link of an `after` chain takes a round or two. */
#define MAX_ROUNDS 1000

static int rehearse(struct manager_input *input, struct table *ledger)
{
    for (unsigned round = 0; round < MAX_ROUNDS; round++) {
        struct manager_output output;

        input->version++;

        int r = manager_plan(input, &output);
        bool over = output.change.count == 0;

        if (r == 0)
            r = table_apply(ledger, &output.change);
        table_clear(&output.change);
        if (r < 0 || over)
            return r;
    }
    return 0;
}

/* False if that cluster file has no such service, or only as a spare instance. */
static bool load(const struct manager_input *input, const char *name, struct service_record *record)
{
    const struct config_service *service = config_find_service(input->config, name);

    if (service && record_load(table_get(input->ledger, service_key(name).text), input->config,
                               service, record))
        return record->state != SERVICE_SPARE;
    record_blank(record);
    return false;
}

static int running_on(const struct service_record *record)
{
    return record->incarnation != 0 && record->state != SERVICE_ERROR ? record->node : NO_NODE;
}

static const char *find_action(bool existed, const struct service_record *before,
                               const struct service_record *after)
{
    bool was_wanted = existed && record_aim(before) == TARGET_STARTED;
    int from = running_on(before);
    int to = running_on(after);

    if (after->state == SERVICE_IGNORED)
        return existed && before->state != SERVICE_IGNORED ? "ignore" : NULL;
    if (to != NO_NODE && to != from)
        return from == NO_NODE ? "start" : "move";
    if (to == NO_NODE && record_aim(after) == TARGET_STARTED && (from != NO_NODE || !was_wanted))
        return "wait";
    return to == NO_NODE && from != NO_NODE ? "stop" : NULL;
}

static void compare(const struct manager_input *now, const struct manager_input *then,
                    void (*tell)(void *context, const struct foreseen *foreseen), void *context)
{
    struct service_record before;
    struct service_record after;
    char reason[REASON_SIZE];

    for (size_t i = 0; i < now->config->service_count; i++) {
        const char *name = now->config->services[i].name;

        if (!config_find_service(then->config, name) && load(now, name, &before))
            tell(context, &(struct foreseen){name, "remove", running_on(&before), NO_NODE, ""});
    }
    for (size_t i = 0; i < then->config->service_count; i++) {
        const char *name = then->config->services[i].name;
        bool existed = load(now, name, &before);

        if (!load(then, name, &after) && after.state != SERVICE_SPARE)
            continue;

        const char *action = find_action(existed, &before, &after);

        if (!action)
            continue;
        describe_reason(then->config, &after, reason);
        tell(context,
             &(struct foreseen){name, action, running_on(&before), running_on(&after), reason});
    }
}

int manager_preview(const struct manager_input *input, const struct config *next, bool abandon,
                    void (*tell)(void *context, const struct foreseen *foreseen), void *context,
                    struct error *error)
{
    CLEANUP(table_clear) struct table change = {0};
    CLEANUP(table_clear) struct table ledger = {0};
    struct manager_input then = *input;
    int r = manager_apply(input, next, abandon, &change, error);

    if (r < 0)
        return r;
    then.config = next;
    then.config_generation++;
    then.ledger = &ledger;
    then.rehearsal = true;
    if (table_copy(&ledger, input->ledger) < 0 || table_apply(&ledger, &change) < 0 ||
        rehearse(&then, &ledger) < 0)
        return error_set(error, -ENOMEM, "out of memory");
    compare(input, &then, tell, context);
    return 0;
}
