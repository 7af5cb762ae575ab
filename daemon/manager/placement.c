/* Choosing a node: find the candidates, stay at home if that is one, and otherwise rank them. */

#include <string.h>

#include "base/clock.h"
#include "daemon/manager/pass.h"

enum objection {
    OBJECTION_NONE,
    OBJECTION_OFFLINE,
    OBJECTION_LEAVING,
    OBJECTION_SUSPECT,
    OBJECTION_NO_WATCHDOG,
};

struct candidates {
    unsigned nodes[MAX_NODES];
    unsigned count;
};

/* A missing report is no objection: a new leader has to recover services before it has read any. */
static enum objection objection_to(const struct pass *pass, unsigned index)
{
    const struct manager_node *node = &pass->input->nodes[index];

    if (node->presence != PRESENCE_MEMBER || node->incarnation == 0)
        return OBJECTION_OFFLINE;
    if (pass->nodes[index].agent.leaving)
        return OBJECTION_LEAVING;
    if (node->suspect)
        return OBJECTION_SUSPECT;
    return node->has_watchdog ? OBJECTION_NONE : OBJECTION_NO_WATCHDOG;
}

static void find_candidates(const struct pass *pass, const struct service_record *record,
                            bool skip_failed, struct candidates *candidates)
{
    candidates->count = 0;
    for (unsigned i = 0; i < pass->input->config->node_count; i++)
        if (objection_to(pass, i) == OBJECTION_NONE &&
            !(skip_failed && record_failed_on(record, i)))
            candidates->nodes[candidates->count++] = i;
}

int placement_home(const struct config_service *config, const struct service_record *record)
{
    return config->node != NO_NODE && config->node != record->file_node ? config->node
                                                                        : record->node;
}

int placement_counted_on(const struct pass *pass, const struct config_service *config,
                         const struct service_record *record)
{
    int home = placement_home(config, record);

    if (record->incarnation != 0)
        return record->node;
    /* One that is about to start at home counts already, or others would crowd in before it. */
    if (record->target == TARGET_STARTED && record->state != SERVICE_ERROR && home != NO_NODE &&
        objection_to(pass, (unsigned)home) == OBJECTION_NONE)
        return home;
    return NO_NODE;
}

void placement_recount(struct pass *pass, int from, int to)
{
    if (!pass->usage_known)
        return;
    if (from != NO_NODE)
        pass->nodes[from].usage--;
    if (to != NO_NODE)
        pass->nodes[to].usage++;
}

static void count_usage(struct pass *pass)
{
    const struct config *config = pass->input->config;
    struct service_cursor ledger = service_cursor(pass->input->ledger);
    struct service_cursor change = service_cursor(&pass->output->change);

    pass->usage_known = true;
    for (size_t i = 0; i < config->service_count; i++) {
        const struct config_service *service = &config->services[i];
        const struct record *stored = service_cursor_seek(&change, service->name);
        struct service_record record;

        if (!stored)
            stored = service_cursor_seek(&ledger, service->name);
        if (record_load(stored, config, service, &record))
            placement_recount(pass, NO_NODE, placement_counted_on(pass, service, &record));
    }
}

/* Lower is better. */
static uint64_t rank(const struct pass *pass, const struct service *service, unsigned node)
{
    switch (service->config->placement) {
    case PLACEMENT_BASIC:
        return pass->nodes[node].usage;
    default:
        break;
    }
    return 0;
}

static int best_ranked(struct pass *pass, const struct service *service,
                       const struct candidates *candidates)
{
    const struct config_node *nodes = pass->input->config->nodes;
    int best = NO_NODE;
    uint64_t best_rank = 0;

    if (candidates->count > 0 && !pass->usage_known)
        count_usage(pass);
    for (unsigned i = 0; i < candidates->count; i++) {
        unsigned node = candidates->nodes[i];
        uint64_t node_rank = rank(pass, service, node);

        if (best == NO_NODE || node_rank < best_rank ||
            (node_rank == best_rank && strcmp(nodes[node].name, nodes[best].name) < 0)) {
            best = (int)node;
            best_rank = node_rank;
        }
    }
    return best;
}

int placement_choose(struct pass *pass, const struct service *service)
{
    int home = placement_home(service->config, &service->record);
    struct candidates candidates;

    find_candidates(pass, &service->record, true, &candidates);
    if (candidates.count == 0)
        find_candidates(pass, &service->record, false, &candidates);
    for (unsigned i = 0; i < candidates.count; i++)
        if ((int)candidates.nodes[i] == home)
            return home;
    return best_ranked(pass, service, &candidates);
}

void placement_explain_none(const struct pass *pass, struct service_record *record)
{
    for (unsigned i = 0; i < pass->input->config->node_count; i++) {
        if (objection_to(pass, i) == OBJECTION_NO_WATCHDOG) {
            record_explain(record, REASON_NO_WATCHDOG, (int)i, NULL);
            return;
        }
    }
    record_explain(record, REASON_NO_NODE, NO_NODE, NULL);
}

static bool is_missing(const struct manager_input *input, int node)
{
    return node != NO_NODE && input->nodes[node].presence != PRESENCE_MEMBER &&
           !input->nodes[node].accounted_for;
}

static bool within_cold_start(const struct manager_input *input, uint64_t period_ns)
{
    return input->cold_start_ns != NEVER &&
           elapsed_ns(input->cold_start_ns, input->now_ns) < period_ns;
}

bool placement_awaits_home(const struct pass *pass, const struct service *service)
{
    int home = placement_home(service->config, &service->record);

    if (!within_cold_start(pass->input, pass->input->config->rejoin_grace_ns) ||
        service->record.added_live || home == NO_NODE)
        return false;
    /* A node that is still booting misses beats. It is soon heard again, or evicted. */
    return is_missing(pass->input, home) || objection_to(pass, (unsigned)home) == OBJECTION_SUSPECT;
}

static void wait_for(struct pass *pass, struct service *service, enum reason reason, int node,
                     uint64_t period_ns)
{
    uint64_t since_ns = pass->input->cold_start_ns;

    if (period_ns < NEVER - since_ns)
        pass->output->wake_ns = MIN(pass->output->wake_ns, since_ns + period_ns);
    record_explain(&service->record, reason, node, NULL);
}

bool placement_must_wait(struct pass *pass, struct service *service)
{
    const struct config *config = pass->input->config;
    uint64_t gather_ns = MIN(config->timeout_ns, config->rejoin_grace_ns);
    int home = placement_home(service->config, &service->record);

    if (placement_awaits_home(pass, service)) {
        wait_for(pass, service, REASON_AWAITS_HOME, home, config->rejoin_grace_ns);
        return true;
    }
    if (!within_cold_start(pass->input, gather_ns))
        return false;
    /* More nodes would not change where it goes; but a new service may be running on one. */
    if (service->record.state != SERVICE_NEW && home != NO_NODE &&
        objection_to(pass, (unsigned)home) == OBJECTION_NONE)
        return false;
    for (unsigned i = 0; i < config->node_count; i++) {
        if (is_missing(pass->input, (int)i)) {
            wait_for(pass, service, REASON_AWAITS_NODES, NO_NODE, gather_ns);
            return true;
        }
    }
    return false;
}
