/* How far the services have come with an order, from the ledger alone. */

#include "daemon/manager/describe.h"
#include "daemon/manager/pass.h"

#define say(text, progress, ...) (error_write((text), __VA_ARGS__), (progress))

struct inquiry {
    const struct config *config;
    const struct table *ledger;
    const struct order *order;
    int node; /* that the order names, or NO_NODE */
};

static bool load(const struct inquiry *inquiry, const struct config_service *service,
                 struct service_record *record)
{
    return record_load(table_get(inquiry->ledger, service_key(service->name).text), inquiry->config,
                       service, record);
}

static enum progress tell(const struct inquiry *inquiry, const struct config_service *service,
                          const struct service_record *record, enum progress progress,
                          const char *what, struct error *text)
{
    char reason[REASON_SIZE];

    describe_reason(inquiry->config, record, reason);
    return say(text, progress, "%s %s (%s%s%s)", service->name, what,
               service_state_name(record->state), reason[0] ? ": " : "", reason);
}

static enum progress tell_pending(const struct inquiry *inquiry,
                                  const struct config_service *service,
                                  const struct service_record *record, struct error *text)
{
    const struct config_node *nodes = inquiry->config->nodes;
    bool plain = record->reason == REASON_NONE && record->node != NO_NODE;
    struct error what = {"is on its way"};

    if (plain && record->state == SERVICE_STARTED && !record->running)
        return say(text, PROGRESS_PENDING, "%s is starting on %s", service->name,
                   nodes[record->node].name);
    if (plain && record->state == SERVICE_REQUEST_STOP)
        return say(text, PROGRESS_PENDING, "%s is stopping on %s", service->name,
                   nodes[record->node].name);
    if (record_aim(record) != TARGET_STARTED)
        error_write(&what, "is not yet %s", target_name(record_aim(record)));
    else if (record->destination != NO_NODE)
        error_write(&what, "is on its way to %s", nodes[record->destination].name);
    return tell(inquiry, service, record, PROGRESS_PENDING, what.message, text);
}

static bool contradicts(enum order_kind kind, enum target target)
{
    if (kind == ORDER_START || kind == ORDER_IGNORE)
        return target != (kind == ORDER_START ? TARGET_STARTED : TARGET_IGNORED);
    return (kind == ORDER_STOP || kind == ORDER_DISABLE) && target != TARGET_STOPPED &&
           target != TARGET_DISABLED;
}

static enum progress judge_service(const struct inquiry *inquiry,
                                   const struct config_service *service, struct error *text)
{
    struct service_record record;

    if (!load(inquiry, service, &record))
        return say(text, PROGRESS_FAILED, "this release cannot read the record of %s",
                   service->name);

    enum target aim = record_aim(&record);
    const char *node = record.node == NO_NODE ? NULL : inquiry->config->nodes[record.node].name;
    bool up = record.state == SERVICE_STARTED && record.running;

    if (contradicts(inquiry->order->kind, record.target))
        return say(text, PROGRESS_FAILED, "the target of %s has since been set to %s",
                   service->name, target_name(record.target));
    if (!record_is_settled(&record))
        return tell_pending(inquiry, service, &record, text);
    if (aim == TARGET_STARTED && !up)
        return tell(inquiry, service, &record, PROGRESS_FAILED, "is not running", text);
    if (aim != TARGET_STARTED && aim != TARGET_IGNORED && (record.incarnation || record.running))
        return tell(inquiry, service, &record, PROGRESS_FAILED, "has not stopped", text);
    if (inquiry->node != NO_NODE && record.node != inquiry->node) {
        tell(inquiry, service, &record, PROGRESS_FAILED, "has not moved there", text);
        return say(text, PROGRESS_FAILED, "%s; it is on %s", text->message, node ?: "no node");
    }
    if (up)
        return say(text, PROGRESS_DONE, "%s is running on %s", service->name, node);
    if (record.state == SERVICE_ERROR)
        return say(text, PROGRESS_DONE, "%s is down, and remains in error", service->name);
    return say(text, PROGRESS_DONE, "%s is %s%s%s", service->name, target_name(aim),
               node ? " on " : "", node ?: "");
}

/* What is pending outranks what has failed, and the first of each is the one told. */
static void merge(enum progress *all, struct error *text, enum progress one,
                  const struct error *said)
{
    if (one == PROGRESS_DONE || *all == PROGRESS_PENDING || *all == one)
        return;
    *all = one;
    *text = *said;
}

static enum progress judge_one(const struct inquiry *inquiry, const struct config_service *service,
                               struct error *text)
{
    enum progress all = judge_service(inquiry, service, text);
    enum order_kind kind = inquiry->order->kind;

    if (kind != ORDER_RELOCATE && kind != ORDER_MIGRATE && kind != ORDER_GIVEBACK)
        return all;
    for (const struct config_service *other = service->next_with; other && other != service;
         other = other->next_with) {
        struct service_record record;
        struct error said;

        if (load(inquiry, other, &record) && !record_is_settled(&record))
            merge(&all, text, tell_pending(inquiry, other, &record, &said), &said);
    }
    return all;
}

static enum progress judge_family(const struct inquiry *inquiry, const struct config_family *family,
                                  struct error *text)
{
    struct family_status status =
        manager_family_status(inquiry->config, inquiry->ledger, NULL, family);
    enum progress all = say(text, PROGRESS_DONE, "%s: %u of %u instances running", family->name,
                            status.running, status.instances);

    for (unsigned i = 0; all != PROGRESS_PENDING && i < family->span.count; i++) {
        struct error said;

        merge(&all, text,
              judge_service(inquiry, &inquiry->config->services[family->span.first + i], &said),
              &said);
    }
    return all;
}

static enum progress judge_departure(const struct inquiry *inquiry,
                                     const struct config_service *service, struct error *text)
{
    struct service_record record;

    if (!load(inquiry, service, &record))
        return PROGRESS_DONE;

    bool there =
        (record.incarnation != 0 && record.node == inquiry->node) || record.peer == inquiry->node;
    bool up = record.state == SERVICE_STARTED && record.running;
    bool settled = record_is_settled(&record);

    if (there && (record.reason == REASON_STAYS || (settled && !up)))
        return tell(inquiry, service, &record, PROGRESS_FAILED, "is still there", text);
    if (there || (record.return_node == inquiry->node && !settled))
        return tell_pending(inquiry, service, &record, text);
    if (record.return_node == inquiry->node && !up && record_aim(&record) == TARGET_STARTED)
        return tell(inquiry, service, &record, PROGRESS_FAILED, "has left, but is down", text);
    return PROGRESS_DONE;
}

static enum progress judge_drain(const struct inquiry *inquiry, struct error *text)
{
    const char *name = inquiry->config->nodes[inquiry->node].name;
    enum progress all = say(text, PROGRESS_DONE, "%s is drained", name);
    struct modes modes;

    modes_get(inquiry->ledger, &modes);
    if (!nodeset_has(&modes.drained, (unsigned)inquiry->node))
        return say(text, PROGRESS_FAILED, "%s has since been resumed", name);
    for (size_t i = 0; all != PROGRESS_PENDING && i < inquiry->config->service_count; i++) {
        struct error said;

        merge(&all, text, judge_departure(inquiry, &inquiry->config->services[i], &said), &said);
    }
    return all == PROGRESS_FAILED ? say(text, all, "%s is draining, but %s", name, text->message)
                                  : all;
}

enum progress manager_order_progress(const struct config *config, const struct table *ledger,
                                     const struct order *order, struct error *text)
{
    const struct config_family *family = config_find_family(config, order->service);
    struct inquiry inquiry = {config, ledger, order, config_find_node(config, order->node)};

    if (order->kind == ORDER_REMOVE)
        return say(text, PROGRESS_DONE, "%s is removed; whatever ran of it is left running",
                   order->service);
    if (manager_check_order(config, order, text) < 0)
        return PROGRESS_FAILED;
    switch (order->kind) {
    case ORDER_FREEZE:
    case ORDER_THAW:
        return say(text, PROGRESS_DONE, "%s is %s", order->service,
                   order->kind == ORDER_FREEZE ? "frozen" : "thawed");
    case ORDER_FREEZE_NODE:
    case ORDER_THAW_NODE:
        return say(text, PROGRESS_DONE, "%s is %s", config->nodes[inquiry.node].name,
                   order->kind == ORDER_FREEZE_NODE ? "frozen" : "thawed");
    case ORDER_DISARM:
    case ORDER_ARM:
        return say(text, PROGRESS_DONE, "the cluster is %s",
                   order->kind == ORDER_DISARM ? "disarmed" : "armed");
    case ORDER_RESUME_NODE:
        return say(text, PROGRESS_DONE, "%s takes services again",
                   config->nodes[inquiry.node].name);
    case ORDER_DRAIN_NODE:
        return judge_drain(&inquiry, text);
    default:
        return family ? judge_family(&inquiry, family, text)
                      : judge_one(&inquiry, config_find_service(config, order->service), text);
    }
}
