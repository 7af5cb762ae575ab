#pragma once

/* What the files behind struct core call of each other. */

#include "daemon/core/core.h"
#include "daemon/manager/manager.h"

static inline const char *core_node_name(const struct core *core, unsigned node)
{
    return node < core->config->node_count ? core->config->nodes[node].name : "?";
}

/* Whether the node was seen to beat after that time. */
static inline bool beat_since(const struct member *view, unsigned node, uint64_t since_ns)
{
    return node == view->setup.self || view->peers[node].moved_ns > since_ns;
}

/* lead.c */
struct lead *lead_new(unsigned node_count);
void lead_free(struct lead *lead);
int lead_step(struct core *core, const struct core_input *input, struct core_output *output);

/* answer.c */
int answer_requests(const struct core *core, const struct member *view,
                    const struct manager_input *input, struct roster_orders *orders,
                    struct table *change);

/* desk.c: the side of the node that was asked */
struct desk *desk_new(void);
void desk_free(struct desk *desk);
int desk_step(struct core *core, const struct core_input *input, struct core_output *output);

/* narrate.c */
struct narrator *narrator_new(void);
void narrate_view(struct core *core, const struct member *view, uint64_t now_ns);
void narrate_roster(const struct core *core, unsigned node, const struct roster_entry *before,
                    const struct roster_entry *after);

/* describe.c */
const char *store_state(const struct member *view, unsigned store, uint64_t now_ns);
void store_reason(const struct core *core, const struct member *view, unsigned index,
                  uint64_t now_ns, struct error *reason);
void node_names(const struct core *core, const struct nodeset *nodes, struct error *names);
/* Nobody leads, and this node may not, being outside a roster of two or more. */
bool core_barred(const struct member *view);
