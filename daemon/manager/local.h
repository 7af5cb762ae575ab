#pragma once

/* One service as one node's agent knows it, and the work of bringing it into line. */

#include "daemon/manager/agent.h"
#include "daemon/manager/report.h"

enum condition {
    CONDITION_UNPROBED,
    CONDITION_STOPPED,
    CONDITION_RUNNING,
    CONDITION_BROKEN, /* not running as it should, and not verified stopped */
};

struct local_resource {
    enum condition condition;
    bool stale; /* it has to be probed before the condition is relied on */
};

/* How far the current request to run has come. */
enum attempt {
    ATTEMPT_FRESH,
    ATTEMPT_STARTING,
    ATTEMPT_UP,
    ATTEMPT_FAILED,
    ATTEMPT_INTERRUPTED,
};

struct backoff {
    unsigned failures;
    uint64_t until_ns;
};

struct local {
    char name[NAME_SIZE];
    uint64_t definition; /* a hash of its resources */

    struct {
        uint64_t id; /* 0 if there is none; a service has one at a time */
        enum operation_kind kind;
        unsigned index;
        bool answered; /* and the next step has yet to take it in */
        enum outcome outcome;
        char detail[DETAIL_SIZE];
    } operation;

    uint64_t request;
    enum attempt attempt;
    uint64_t attempt_since_ns;
    unsigned started; /* how many of its resources this attempt has seen through their start */
    bool stop_failed; /* under this request */
    bool stray;       /* it has been announced as one */
    struct backoff probes, stops;
    char failure[DETAIL_SIZE], blocker[DETAIL_SIZE];

    unsigned resource_count;
    struct local_resource resources[];
};

/* What the services of one agent share. */
struct local_context {
    struct resource_driver driver;
    struct notice_sink sink;
    uint64_t last_operation_id;

    /* For one step. */
    const struct agent_input *input;
    bool may_start;
    bool may_discover; /* probe what has never been probed */
    uint64_t wake_ns;
};

struct local_verdict {
    struct service_report report;
    bool active;     /* something of it runs, may run or is about to */
    bool unverified; /* a probe is due */
    bool at_stake;   /* the leader may believe, or be about to, that it runs here */
    uint64_t survey; /* the request under which it is surveyed, or 0 */
};

/* stored is its record in the ledger, or NULL. */
void local_step(struct local *local, struct local_context *context,
                const struct config_service *config, const struct record *stored,
                struct local_verdict *verdict);
