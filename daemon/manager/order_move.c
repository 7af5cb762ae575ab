/* An operator's move: relocate, migrate and giveback. */

#include <errno.h>

#include "daemon/manager/pass.h"

static int check_movable(struct pass *pass, const struct service *service, struct error *error)
{
    const struct service_record *record = &service->record;
    const char *name = service->config->name;

    if (record->surplus)
        return error_set(error, -EBUSY, "%s is scaled away", name);
    switch (record->state) {
    case SERVICE_ERROR:
        return error_set(error, -EBUSY, "%s is in error: first run `fencectl service clear %s`",
                         name, name);
    case SERVICE_IGNORED:
        return error_set(error, -EBUSY, "%s is ignored: first start, stop or disable it", name);
    case SERVICE_STARTED:
        if (record->target != TARGET_STARTED)
            return error_set(error, -EBUSY, "%s is about to stop: try again once it has", name);
        break;
    case SERVICE_STOPPED:
    case SERVICE_RECOVERY:
    case SERVICE_FREEZE:
    case SERVICE_DISCONNECTED:
        break;
    default:
        return error_set(error, -EBUSY, "%s is in state %s: try again once that is over", name,
                         service_state_name(record->state));
    }
    for (const struct config_service *other = service->config->next_with;
         other && other != service->config; other = other->next_with)
        if (census_of(pass, other)->destination != NO_NODE)
            return error_set(error, -EBUSY, "%s must be with %s, which is on the move", name,
                             other->name);

    const struct config_service *rooted = rooted_partner(pass, service);

    if (rooted)
        return error_set(error, -EBUSY,
                         "%s must be with %s, whose migration has failed: first run `fencectl "
                         "service clear %s`",
                         name, rooted->name, rooted->name);
    return 0;
}

static bool is_on(const struct service_record *record, int node)
{
    return record->node == node &&
           (record->state == SERVICE_STARTED ||
            (record->state == SERVICE_STOPPED && record->target != TARGET_STARTED));
}

/* A node to which its group would take it straight back, or NO_NODE. */
static int better_node(const struct pass *pass, const struct service *service,
                       const struct choice *choice)
{
    const struct config_group *group = placement_group(service->config);

    if (!group || !group->failback || is_held(pass, service->config, &service->record))
        return NO_NODE;
    for (unsigned i = 0; i < pass->input->config->node_count; i++)
        if (!choice->objections[i] && group->priority[i] > group->priority[choice->node])
            return (int)i;
    return NO_NODE;
}

static void send(struct pass *pass, struct service *service, const struct choice *choice, bool live)
{
    struct service_record *record = &service->record;

    record->return_node = NO_NODE;
    if (record->state == SERVICE_STARTED) {
        begin_move(pass, service, choice, live);
        wait_saying(service, REASON_MOVING, "on an operator's order");
        return;
    }
    placement_note(pass, service, choice);
    if (record_aim(record) == TARGET_STARTED || record->state != SERVICE_STOPPED) {
        record->destination = choice->node;
        record->permitted = true;
        return;
    }
    enter(pass, service, live && service->config->migratable ? SERVICE_MIGRATE : SERVICE_RELOCATE);
    assign(service, choice->node);
    come_to_rest(pass, service);
}

static void start_afresh(struct service_record *record)
{
    record_forget_failures(record);
    record->bounces = record->failed_migrations = 0;
}

int order_move(struct pass *pass, struct service *service, int node, bool live, struct error *error)
{
    const struct config_node *nodes = pass->input->config->nodes;
    const char *name = service->config->name;
    struct choice choice = {node, BASIS_OPERATOR, service->config->placement, {0}};
    int r = check_movable(pass, service, error);

    if (r < 0)
        return r;
    if (is_on(&service->record, node))
        return error_set(error, -EBUSY, "%s is on %s already", name, nodes[node].name);
    find_objections(pass, service, choice.objections);
    if (choice.objections[node])
        return error_set(error, -EBUSY, "%s cannot move: %s %s", name, nodes[node].name,
                         objection_text(choice.objections[node]));

    int better = better_node(pass, service, &choice);

    if (better != NO_NODE)
        return error_set(error, -EBUSY,
                         "%s would fail back at once: %s has a higher priority than %s in group %s",
                         name, nodes[better].name, nodes[node].name,
                         placement_group(service->config)->name);
    start_afresh(&service->record);
    send(pass, service, &choice, live);
    return 0;
}

int order_giveback(struct pass *pass, struct service *service, struct error *error)
{
    struct choice choice;
    struct error objections;
    int r = check_movable(pass, service, error);

    if (r < 0)
        return r;
    start_afresh(&service->record);
    placement_choose(pass, service, OCCASION_GIVEBACK, &choice);
    if (choice.node == NO_NODE && service->config->placement == PLACEMENT_NONE)
        return error_set(error, -EBUSY, "%s has placement = none: relocate it to a node",
                         service->config->name);
    if (choice.node == NO_NODE) {
        choice_objections(pass->input->config, &choice, &objections);
        return error_set(error, -EBUSY, "no node can take %s: %s", service->config->name,
                         objections.message);
    }
    if (is_on(&service->record, choice.node))
        placement_note(pass, service, &choice);
    else
        send(pass, service, &choice, true);
    return 0;
}
