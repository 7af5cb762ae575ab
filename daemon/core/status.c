/* The JSON of `fencectl status`. Its keys are a promise: add, and never rename or remove. */
#include <arpa/inet.h>

#include "daemon/core/core_parts.h"

json_t *status_seconds(uint64_t duration_ns)
{
    uint64_t whole_us = duration_ns / MICROSECOND_NS;

    return json_real((double)whole_us / 1e6);
}

/* A reason may have been cut in the middle of a character. */
json_t *status_text(const char *text)
{
    json_t *value = NULL;

    for (size_t length = strlen(text); !value && length > 0; length--)
        value = json_stringn(text, length);
    return value ? value : json_null();
}

static json_t *links_of(const struct core *core, const struct member *view, unsigned node)
{
    const struct address_list *addresses = &core->config->nodes[node].addresses;
    const struct beat *beat = member_newest_beat(view, node);
    bool current = core->roster[node].standing == STANDING_MEMBER || node == core->setup.self;
    struct link_bits bits = node == core->setup.self ? view->brief.links : beat->links;
    json_t *links = json_array();

    for (unsigned i = 0; i < addresses->count; i++) {
        char text[INET6_ADDRSTRLEN];
        const char *state = bits.up >> i & 1 ? "up" : bits.configured >> i & 1 ? "down" : "missing";

        inet_ntop(addresses->at[i].family, addresses->at[i].bytes, text, sizeof(text));
        json_array_append_new(
            links, json_pack("{ss ss}", "address", text, "state", current ? state : "unknown"));
    }
    return links;
}

static json_t *stores_reached(const struct core *core, const struct beat *beat)
{
    json_t *names = json_array();

    for (unsigned store = 0; store < core->config->store_count; store++)
        if (beat->reaches >> store & 1)
            json_array_append_new(names, json_string(core->config->stores[store].name));
    return names;
}

static json_t *node_status(const struct core *core, const struct member *view, unsigned node,
                           uint64_t now_ns)
{
    const struct roster_entry *entry = &core->roster[node];
    const struct beat *beat = member_newest_beat(view, node);
    const struct peer *peer = &view->peers[node];
    json_t *status =
        json_pack("{ss sI so}", "state", core_node_state(core, view, node), "incarnation",
                  (json_int_t)entry->incarnation, "links", links_of(core, view, node));

    if (entry->cause != CAUSE_NONE)
        json_object_set_new(status, "last_exit",
                            json_pack("{ss ss ss}", "cause", cause_name(entry->cause), "proof",
                                      proof_name(entry->proof), "by",
                                      core_node_name(core, entry->evicted_by)));
    if (entry->standing != STANDING_MEMBER)
        return status;

    json_object_update_new(status,
                           json_pack("{sb sb so so}", "watchdog", beat->flags & BEAT_HAS_WATCHDOG,
                                     "armed", beat->flags & BEAT_ARMED, "reset_after_s",
                                     status_seconds(entry->timing.reset_after_ns), "stores",
                                     stores_reached(core, beat)));
    if (node == core->setup.self)
        return status;

    json_t *paths = json_array();
    for (unsigned i = 0; i < core->config->nodes[core->setup.self].addresses.count; i++)
        json_array_append_new(paths, json_boolean(member_hears(view, peer->path_ns[i], now_ns)));
    json_object_update_new(status,
                           json_pack("{so sb so}", "silent_s",
                                     status_seconds(elapsed_ns(peer->heard_ns, now_ns)), "network",
                                     member_hears(view, peer->network_ns, now_ns), "paths", paths));
    return status;
}

static json_t *store_status(const struct core *core, const struct member *view, unsigned store,
                            uint64_t now_ns)
{
    json_t *status = json_pack("{ss}", "state", store_state(view, store, now_ns));
    struct error reason;

    if (member_store_answers(view, store, now_ns)) {
        json_object_set_new(status, "round_s", status_seconds(view->stores[store].answer.took_ns));
    } else {
        store_reason(core, view, store, now_ns, &reason);
        json_object_set_new(status, "reason", status_text(reason.message));
    }
    return status;
}

static json_t *service_json(const struct core *core, const struct config_service *service)
{
    struct service_status status;

    manager_service_status(core->config, &core->replica.applied.table, service, &status);
    return json_pack(
        "{ss ss ss? sb sI so}", "state", status.state, "target", target_name(status.target), "node",
        status.node < 0 ? NULL : core_node_name(core, (unsigned)status.node), "running",
        status.running, "token", (json_int_t)status.token, "reason", status_text(status.reason));
}

static json_t *lease_status(const struct member *view, uint64_t now_ns)
{
    if (!member_leased(view, now_ns))
        return json_null();

    bool by_stores = elapsed_ns(view->round_ns, now_ns) <= member_patience_ns(view);
    return json_pack("{ss so}", "by", view->vouched && !by_stores ? "vouches" : "stores",
                     "headroom_s", status_seconds(view->life.lease_until_ns - now_ns));
}

json_t *core_status(const struct core *core, const struct member *view, uint64_t now_ns)
{
    const struct config *config = core->config;
    json_t *nodes = json_object();
    json_t *stores = json_object();
    json_t *services = json_object();
    struct error summary;

    for (unsigned i = 0; i < config->node_count; i++)
        json_object_set_new(nodes, config->nodes[i].name, node_status(core, view, i, now_ns));
    for (unsigned i = 0; i < config->store_count; i++)
        json_object_set_new(stores, config->stores[i].name, store_status(core, view, i, now_ns));
    for (size_t i = 0; i < config->service_count; i++)
        json_object_set_new(services, config->services[i].name,
                            service_json(core, &config->services[i]));
    core_summary(core, view, now_ns, &summary);

    return json_pack("{ss ss ss? sb so ss so so so so so}", "cluster", config->name, "node",
                     core_node_name(core, core->setup.self), "leader",
                     view->leader < 0 ? NULL : core_node_name(core, (unsigned)view->leader),
                     "quorum", member_leased(view, now_ns), "summary", status_text(summary.message),
                     "phase", phase_name(view->life.phase), "timeout_s",
                     status_seconds(config->timeout_ns), "lease", lease_status(view, now_ns),
                     "nodes", nodes, "stores", stores, "services", services);
}
