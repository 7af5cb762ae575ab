#include "tests/unit/protocol/rig.h"

#include "base/util.h"
#include "fence/protocol/bank.h"

struct rig *rig_new(unsigned store_count)
{
    static struct rig rig;

    rig = (struct rig){
        .setup = {0, RIG_NODES, store_count, {{1}}, TIMEOUT, 200 * MS, INTERVAL},
        .brief = {.watchdog = {1000 * MS, true}, .idle = true},
        .now_ns = 100 * SECOND_NS,
    };
    for (unsigned node = 0; node < RIG_NODES; node++) {
        for (unsigned store = 0; store < store_count; store++)
            for (unsigned count = 0; count < 2; count++)
                rig.stores[store].sectors[node][count] = bank_first_slot(node, count, BANK_UNIT);
        rig.peers[node] = (struct beat){.node = node,
                                        .phase = PHASE_MEMBER,
                                        .boot = {{node + 1}},
                                        .incarnation = 1,
                                        .timing = {TIMEOUT, TIMEOUT, 200 * MS}};
    }
    member_init(&rig.member, &rig.setup, NULL, false, rig.now_ns);
    return &rig;
}

static void step_once(struct rig *rig, struct event *event, bool *more)
{
    struct effects effects;

    member_step(&rig->member, event, rig->now_ns, &effects);
    rig->wake_ns = effects.wake_ns;
    if (effects.fence && !rig->fenced_ns)
        rig->fenced_ns = rig->now_ns;
    if (effects.watchdog == WATCHDOG_ARM || effects.watchdog == WATCHDOG_PET) {
        assert_true(rig->now_ns < effects.last_legal_ns);
        rig->petted_ns = rig->now_ns;
    }
    for (unsigned i = 0; i < rig->setup.store_count; i++) {
        if (!((effects.read_stores | effects.round_stores) >> i & 1))
            continue;
        assert_false(rig->stores[i].pending);
        rig->stores[i].pending = true;
        rig->stores[i].writes = effects.round_stores >> i & 1;
    }
    *more = effects.watchdog == WATCHDOG_ARM || effects.watchdog == WATCHDOG_DISARM;

    bool done = effects.watchdog == WATCHDOG_ARM ? !rig->arming_fails : !rig->nowayout;

    if (*more && done)
        rig->watchdog_runs = effects.watchdog == WATCHDOG_ARM;
    *event = (struct event){.kind = EVENT_WATCHDOG, .watchdog = {effects.watchdog, done}};
}

static bool serve_store(struct rig *rig, struct sectors *slots, struct event *event)
{
    for (unsigned i = 0; i < rig->setup.store_count; i++) {
        struct rig_store *store = &rig->stores[i];
        const struct slot *slot = &rig->member.stores[i].writing;

        if (!store->pending || store->hung)
            continue;
        store->pending = false;
        bool failing = store->failing || (store->takes_only_claims && store->writes &&
                                          slot->beat.phase != PHASE_CLAIMING);

        if (store->writes && !failing) {
            store->sectors[0][slot->count % 2] = *slot;
            store->torn[0][slot->count % 2] = false;
            store->write_count++;
        }
        for (unsigned node = 0; node < RIG_NODES; node++)
            for (unsigned which = 0; which < 2; which++)
                slots[node].at[which] =
                    store->torn[node][which] ? NULL : &store->sectors[node][which];
        *event = (struct event){.kind = EVENT_STORE,
                                .store = {i, failing ? STORE_IO_ERROR : STORE_OK, slots}};
        return true;
    }
    return false;
}

void rig_step(struct rig *rig, struct event event)
{
    struct sectors slots[RIG_NODES];
    bool more;

    do
        step_once(rig, &event, &more);
    while (more || serve_store(rig, slots, &event));
}

void rig_brief(struct rig *rig)
{
    rig->brief.composed_ns = rig->now_ns;
    rig_step(rig, (struct event){.kind = EVENT_BRIEF, .brief = &rig->brief});
}

void rig_peer_writes(struct rig *rig, unsigned node, const struct head *accepted)
{
    rig->peers[node].sequence++;
    for (unsigned i = 0; i < rig->setup.store_count; i++) {
        struct slot *sectors = rig->stores[i].sectors[node];
        struct slot slot = sectors[sectors[1].count > sectors[0].count];

        slot.count++;
        slot.beat = rig->peers[node];
        if (accepted)
            slot.holdings.accepted = *accepted;
        sectors[slot.count % 2] = slot;
    }
}

void rig_peer_sends(struct rig *rig, unsigned node, struct vouch vouch)
{
    rig->peers[node].sequence++;

    struct message message = {rig->peers[node], vouch};
    rig_step(rig, (struct event){.kind = EVENT_MESSAGE, .message = {&message, 0}});
}

static void peers_beat(struct rig *rig)
{
    const struct beat *own = &rig->member.beat;

    for (unsigned node = 1; node < RIG_NODES; node++) {
        if (rig->writing[node])
            rig_peer_writes(rig, node, NULL);
        if (rig->vouching[node])
            rig_peer_sends(rig, node,
                           (struct vouch){own->incarnation, own->sequence, own->composed_ns,
                                          rig->peers[node].committed.roster_stamp});
    }
}

void rig_run(struct rig *rig, uint64_t duration_ns)
{
    uint64_t end_ns = rig->now_ns + duration_ns;

    rig_brief(rig);
    while (rig->now_ns < end_ns && !rig->fenced_ns) {
        rig->now_ns = MIN(rig->wake_ns, end_ns);
        if (rig->now_ns % INTERVAL == 0)
            peers_beat(rig);
        rig_brief(rig);
    }
}

void rig_restart(struct rig *rig)
{
    struct life saved = rig->member.life;

    member_init(&rig->member, &rig->setup, &saved, false, rig->now_ns);
    for (unsigned i = 0; i < rig->setup.store_count; i++)
        rig->stores[i].pending = false;
}

struct head rig_head(uint64_t ballot, uint64_t version, unsigned roster_bits)
{
    return (struct head){{ballot, version}, {ballot, version}, {{roster_bits}}};
}

void rig_join(struct rig *rig, unsigned roster_bits)
{
    struct head head = rig_head(ballot_above(0, 1), 3, roster_bits);

    rig->peers[1].promised = head.stamp.ballot;
    rig->peers[1].role = ROLE_LEADER;
    rig->writing[1] = true;
    rig->writing[2] = roster_bits & 4;
    rig_run(rig, 5 * INTERVAL);
    assert_int_equal(rig->member.life.phase, PHASE_JOINING);

    rig->peers[1].committed = rig->peers[2].committed = rig->brief.applied = head;
    rig_peer_writes(rig, 1, &head);
    rig->brief.listed.incarnation = rig->member.life.incarnation;
    rig->brief.listed.member = true;
    rig_run(rig, INTERVAL);
    assert_int_equal(rig->member.life.phase, PHASE_MEMBER);
}

void rig_arm(struct rig *rig)
{
    rig->brief.idle = false;
    rig->brief.arm_request = rig->now_ns;
    rig->brief.arm_incarnation = rig->member.life.incarnation;
    rig_brief(rig);
}

void rig_propose(struct rig *rig, const struct head *extends, unsigned roster_bits)
{
    struct head head = rig_head(rig->member.life.promised, extends->stamp.version + 1, roster_bits);

    if (nodeset_equal(&head.roster, &extends->roster))
        head.roster_stamp = extends->roster_stamp;
    rig->brief.extends = *extends;
    rig->brief.proposal = head;
    for (unsigned i = 0; i < rig->setup.store_count; i++)
        rig->brief.ledger[i] = (struct offer){head, {0, head.stamp.version * BANK_UNIT}};
    rig_brief(rig);
}

bool rig_vouches_for(struct rig *rig, unsigned node)
{
    struct message message;

    rig_peer_sends(rig, node, (struct vouch){0});
    member_message(&rig->member, node, &message);
    return message.vouch.incarnation != 0;
}
