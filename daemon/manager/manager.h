#pragma once

/* The leader's half of service management: from the committed ledger and the nodes' reports to
 * the next change. Pure. It owns the ledger keys "service/..." and "manager/...". */

#include "base/notice.h"
#include "base/table.h"
#include "daemon/config/config.h"

/* A node, as the roster in the same ledger has it. */
enum presence {
    PRESENCE_GONE, /* never seen, left cleanly or proven fenced: it runs nothing */
    PRESENCE_MEMBER,
    PRESENCE_EVICTED, /* out of the roster, and not yet proven dead */
};

struct manager_node {
    enum presence presence;
    uint64_t incarnation; /* the latest admitted, or 0; every earlier one is proven dead */
    bool suspect;         /* a member that has missed beats */
    bool has_watchdog;
    const struct table *report; /* the newest read from that incarnation, or NULL */
    bool accounted_for; /* declared off, or admitted since the cold start: nothing waits for it */
    bool left_cleanly;  /* gone without a fence; this only words the narration */
};

struct manager_input {
    uint64_t now_ns;
    const struct config *config;
    uint64_t config_generation; /* rises with each apply */
    const struct table *ledger;
    uint64_t version; /* of the ledger that this change will make; it only ever rises */
    const struct manager_node *nodes; /* as in config->nodes */
    /* When this leader found itself the first node up, or NEVER if it joined a live cluster. */
    uint64_t cold_start_ns;
};

struct manager_output {
    struct table change; /* empty if there is nothing to do */
    uint64_t wake_ns;    /* when to plan again even if nothing changes, or NEVER */
};

/* Returns 0 or -errno. The change may never be committed, so nothing is remembered of it. */
int manager_plan(const struct manager_input *input, struct manager_output *output);

/* Tells what a committed change did to the services. Every node calls it, before applying. */
void manager_narrate(const struct config *config, const struct table *ledger,
                     const struct table *change, const struct notice_sink *sink);

/* Refuses next, with -EBUSY and the reason, if it would drop a running service without abandon,
 * or lose track of something that runs. Otherwise adds to change what has to be committed
 * together with next, whose generation will be input->config_generation + 1. */
int manager_apply(const struct manager_input *input, const struct config *next, bool abandon,
                  struct table *change, struct error *error);

/* One service, for `fencectl status`. From the ledger alone, so that every node shows the same. */
struct service_status {
    const char *state; /* "new", "started", "fence", ... */
    enum target target;
    int node; /* or -1 */
    bool running;
    bool settled; /* it has reached its target, or will get no further unaided */
    uint64_t token;
    char reason[256]; /* why it waits or failed, or empty */
};

void manager_service_status(const struct config *config, const struct table *ledger,
                            const struct config_service *service, struct service_status *status);
