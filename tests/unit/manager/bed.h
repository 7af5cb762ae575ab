#pragma once

/* Three nodes (alpha, beta, gamma) with real agents, one real manager, and pretended resources.
 * Tests move it by single steps or let it settle, and read what happened in the trace. */

#include "base/clock.h"
#include "daemon/manager/agent.h"
#include "daemon/manager/manager.h"
#include "tests/unit/test.h"

enum {
    ALPHA,
    BETA,
    GAMMA,
    BED_NODES
};

#define BED_UNITS 26 /* resources are the units a.service to z.service */
#define BED_OPERATIONS 64
#define BED_MACHINE 'v' /* the one unit that moves while it runs */

struct bed_unit {
    bool running;
    unsigned failing_starts, failing_stops, blind_probes;
    unsigned failing_sends, late_failing_sends; /* the latter deliver it all the same */
    char service[NAME_SIZE];                    /* whom the driver tells of a change */
    unsigned index;
};

struct bed_operation {
    uint64_t id; /* 0 once its daemon is gone */
    enum operation_kind kind;
    char unit;
    unsigned destination; /* of a migration, and the incarnation that it connects to */
    uint64_t incarnation;
};

struct bed_node {
    struct bed *bed;
    struct agent *agent; /* NULL while it is off */
    struct agent_input input;
    struct agent_output output;
    struct config *config;
    struct table ledger, report, published;
    bool deaf;    /* it gets no newer ledger */
    bool mute;    /* the leader gets no newer report */
    bool slow;    /* its starts and stops do not finish */
    bool unarmed; /* it never becomes protected */
    struct bed_unit units[BED_UNITS];
    struct bed_operation operations[BED_OPERATIONS];
    unsigned operation_count;
};

struct bed {
    struct manager_input input;
    struct manager_node roster[BED_NODES];
    struct bed_node nodes[BED_NODES];
    struct config *config;
    char text[2048];
    struct table ledger;
    uint64_t wake_ns;
    unsigned commits;
    struct error error;
    char trace[32768];
};

/* All nodes are off. The text follows the [cluster] header. */
struct bed *bed_new(const char *text);
/* All nodes are members, everything has settled, and the trace is empty. */
struct bed *bed_running(const char *text);
void bed_freep(struct bed **bed);

void bed_boot(struct bed *bed, unsigned index);
void bed_crash(struct bed *bed, unsigned index);
void bed_restart_daemon(struct bed *bed, unsigned index);
int bed_apply(struct bed *bed, const char *text, bool abandon);
/* The node may be NULL. */
int bed_order(struct bed *bed, enum order_kind kind, const char *service, const char *node);
/* As if by hand, or by dying. */
void bed_set_unit(struct bed *bed, unsigned node, char name, bool running);
struct bed_unit *bed_unit(struct bed *bed, unsigned node, char unit);

/* Single steps. Each returns whether it changed anything. */
bool bed_plan(struct bed *bed);
bool bed_deliver_ledger(struct bed *bed, unsigned index);
bool bed_publish_report(struct bed *bed, unsigned index);
bool bed_step_agent(struct bed *bed, unsigned index);
bool bed_finish_operation(struct bed *bed, unsigned index, unsigned which);

void bed_settle(struct bed *bed);
/* Lets time pass, waking the manager and the agents only when they asked for it. */
void bed_wait(struct bed *bed, uint64_t duration_ns);

struct service_status bed_status(const struct bed *bed, const char *service);

#define BED CLEANUP(bed_freep) struct bed

/* Compares the trace since the last call. */
#define assert_trace(bed, expected)                    \
    do {                                               \
        bed_settle(bed);                               \
        assert_string_equal((bed)->trace, (expected)); \
        (bed)->trace[0] = '\0';                        \
    } while (0)

#define assert_service(bed, service, expected_state, expected_node) \
    do {                                                            \
        struct service_status actual = bed_status(bed, service);    \
        assert_string_equal(actual.state, expected_state);          \
        assert_int_equal(actual.node, expected_node);               \
    } while (0)

#define assert_reason(bed, service, part)                        \
    do {                                                         \
        struct service_status actual = bed_status(bed, service); \
        assert_contains(actual.reason, part);                    \
    } while (0)
