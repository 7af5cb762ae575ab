#pragma once

/* One member, node 0, with its stores and peers played by the test. Timeout 2 s, a beat every
 * 100 ms, a watchdog of 1 s. */

#include "fence/protocol/member.h"
#include "tests/unit/test.h"

#define MS MILLISECOND_NS
#define RIG_NODES 3
#define TIMEOUT (2000 * MS)
#define INTERVAL (100 * MS)
#define FENCE_LEAD (20 * MS) /* how long before its lease ends a node fences itself */

struct rig_store {
    struct slot sectors[RIG_NODES][2];
    bool torn[RIG_NODES][2];
    bool hung, failing;
    bool takes_only_claims;
    bool pending, writes;
    unsigned write_count;
};

struct rig {
    struct member member;
    struct member_setup setup;
    struct brief brief;
    struct rig_store stores[MAX_STORES];
    struct beat peers[RIG_NODES];
    bool writing[RIG_NODES], vouching[RIG_NODES]; /* what each peer does at every beat */
    uint64_t now_ns, wake_ns;
    uint64_t fenced_ns, petted_ns; /* 0 if never */
    bool watchdog_runs, nowayout, arming_fails;
};

struct rig *rig_new(unsigned store_count);
void rig_step(struct rig *rig, struct event event);
void rig_brief(struct rig *rig);
void rig_run(struct rig *rig, uint64_t duration_ns);
void rig_restart(struct rig *rig);

/* That peer writes its beat, and what it has accepted, on every store. */
void rig_peer_writes(struct rig *rig, unsigned node, const struct head *accepted);
void rig_peer_sends(struct rig *rig, unsigned node, struct vouch vouch);

struct head rig_head(uint64_t ballot, uint64_t version, unsigned roster_bits);

/* Node 1 leads, and admits node 0 to that roster. Node 0 then arms for a service. */
void rig_join(struct rig *rig, unsigned roster_bits);
void rig_arm(struct rig *rig);

/* Plays the replica: the banks of that proposal are complete on every store. */
void rig_propose(struct rig *rig, const struct head *extends, unsigned roster_bits);
bool rig_vouches_for(struct rig *rig, unsigned node);
