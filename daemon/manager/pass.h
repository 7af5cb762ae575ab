#pragma once

/* One planning pass, as the state handlers and placement share it. */

#include "daemon/manager/manager.h"
#include "daemon/manager/report.h"

struct pass_node {
    bool reported;
    struct agent_report agent;
    unsigned usage; /* its active services, once pass.usage_known */
};

struct pass {
    const struct manager_input *input;
    struct manager_output *output;
    struct pass_node nodes[MAX_NODES];
    bool usage_known; /* counted when first needed, and kept up to date from then on */
};

/* The service in hand. */
struct service {
    const struct config_service *config;
    struct service_key key;
    struct service_record record;
};

/* Runs the handler of the service's state. True if it entered a state. */
bool service_advance(struct pass *pass, struct service *service);

/* The first node that says that something of the service may run there, or NO_NODE. */
int find_copy(const struct manager_input *input, const struct service_key *key,
              struct service_report *report);

/* The node that it would go to unless something speaks against it, or NO_NODE. */
int placement_home(const struct config_service *config, const struct service_record *record);

/* The best node, or NO_NODE. */
int placement_choose(struct pass *pass, const struct service *service);
void placement_explain_none(const struct pass *pass, struct service_record *record);

/* After a cold start: whether the service's home is missing, and its grace has not run out. */
bool placement_awaits_home(const struct pass *pass, const struct service *service);
/* Whether a cold start holds the service back. If so, notes the reason and when to plan again. */
bool placement_must_wait(struct pass *pass, struct service *service);

/* The node whose usage the service counts in, or NO_NODE. */
int placement_counted_on(const struct pass *pass, const struct config_service *config,
                         const struct service_record *record);
void placement_recount(struct pass *pass, int from, int to);
