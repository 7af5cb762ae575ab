#include "tests/unit/protocol/rig.h"

static struct rig *armed_member(unsigned store_count, unsigned roster_bits)
{
    struct rig *rig = rig_new(store_count);

    rig_join(rig, roster_bits);
    rig_arm(rig);
    assert_true(rig->watchdog_runs);
    assert_int_equal(rig->member.armed_for, rig->brief.arm_request);
    return rig;
}

static void cut_off_it_pets_to_the_limit_and_fences_at_the_timeout(void **state)
{
    (void)state;
    struct rig *rig = armed_member(1, 7);
    uint64_t last_beat_ns = rig->member.round_ns;

    rig->stores[0].hung = true;
    rig_run(rig, 2 * TIMEOUT);
    assert_int_equal(rig->fenced_ns, last_beat_ns + TIMEOUT - FENCE_LEAD);
    assert_int_equal(rig->petted_ns, last_beat_ns + 990 * MS);
    assert_int_equal(rig->member.life.fence_reason, FENCE_LEASE_ENDED);
}

static void a_late_answer_counts_from_when_its_beat_was_composed(void **state)
{
    (void)state;
    struct rig *rig = armed_member(1, 7);

    rig->stores[0].hung = true;
    rig_run(rig, TIMEOUT / 2);

    uint64_t composed_ns = rig->member.stores[0].writing.beat.composed_ns;
    struct sectors slots[RIG_NODES];
    rig->stores[0].sectors[0][rig->member.stores[0].writing.count % 2] =
        rig->member.stores[0].writing;
    for (unsigned node = 0; node < RIG_NODES; node++)
        slots[node] =
            (struct sectors){{&rig->stores[0].sectors[node][0], &rig->stores[0].sectors[node][1]}};
    rig->stores[0].pending = false;
    rig_step(rig, (struct event){.kind = EVENT_STORE, .store = {0, STORE_OK, slots}});
    assert_int_equal(rig->member.life.lease_until_ns, composed_ns + TIMEOUT);
}

static void an_answer_after_the_end_renews_nothing(void **state)
{
    (void)state;
    struct rig *rig = armed_member(1, 7);

    rig->now_ns += TIMEOUT;
    rig_brief(rig);
    assert_int_equal(rig->fenced_ns, rig->now_ns);
}

static void a_minority_of_stores_may_fail_and_a_majority_may_not(void **state)
{
    (void)state;
    struct rig *rig = armed_member(5, 7);

    rig->stores[0].hung = rig->stores[3].failing = true;
    rig_run(rig, 5 * TIMEOUT);
    assert_int_equal(rig->fenced_ns, 0);
    rig->stores[4].failing = true;
    rig_run(rig, TIMEOUT);
    assert_int_not_equal(rig->fenced_ns, 0);
}

static void vouches_hold_the_lease_only_if_every_member_gives_them(void **state)
{
    (void)state;
    struct rig *rig = armed_member(1, 7);

    rig->stores[0].hung = rig->vouching[1] = rig->vouching[2] = true;
    rig_run(rig, 5 * TIMEOUT);
    assert_int_equal(rig->fenced_ns, 0);
    rig->vouching[2] = false;
    rig_run(rig, TIMEOUT);
    assert_int_not_equal(rig->fenced_ns, 0);
}

static void vouches_under_another_roster_do_not_count(void **state)
{
    (void)state;
    struct rig *rig = armed_member(1, 3);

    rig->stores[0].hung = rig->vouching[1] = true;
    rig->peers[1].committed.roster_stamp.version--;
    rig_run(rig, TIMEOUT);
    assert_int_not_equal(rig->fenced_ns, 0);
}

static void a_replayed_vouch_gains_nothing(void **state)
{
    (void)state;
    struct rig *rig = armed_member(1, 3);
    struct beat beat = rig->member.beat;
    struct vouch vouch = {beat.incarnation, beat.sequence, beat.composed_ns,
                          beat.committed.roster_stamp};

    rig->stores[0].hung = true;
    while (!rig->fenced_ns) {
        rig_peer_sends(rig, 1, vouch);
        rig_run(rig, INTERVAL);
    }
    assert_int_equal(rig->fenced_ns, beat.composed_ns + TIMEOUT - FENCE_LEAD);
}

static void an_eviction_that_is_only_accepted_stops_renewal(void **state)
{
    (void)state;
    struct rig *rig = armed_member(1, 7);
    struct head eviction = rig_head(rig->peers[1].promised, 4, 6);
    uint64_t until_ns = rig->member.life.lease_until_ns;

    rig_peer_writes(rig, 1, &eviction);
    rig_run(rig, TIMEOUT);
    assert_int_equal(rig->fenced_ns, until_ns - FENCE_LEAD);
}

static void a_committed_eviction_fences_at_once(void **state)
{
    (void)state;
    struct rig *rig = armed_member(1, 7);

    rig->peers[1].committed = rig_head(rig->peers[1].promised, 4, 6);
    rig_peer_sends(rig, 1, (struct vouch){0});
    assert_int_equal(rig->fenced_ns, rig->now_ns);
}

static void an_idle_node_takes_a_new_incarnation_and_cannot_arm_the_old(void **state)
{
    (void)state;
    struct rig *rig = rig_new(1);

    rig_join(rig, 7);
    rig->stores[0].hung = true;
    rig_run(rig, 2 * TIMEOUT);
    assert_int_equal(rig->fenced_ns, 0);
    assert_int_equal(rig->member.life.phase, PHASE_WATCHING);

    rig->brief.arm_request = rig->brief.arm_incarnation = 1;
    rig->stores[0].hung = false;
    rig_run(rig, TIMEOUT);
    assert_false(rig->watchdog_runs);
    assert_int_equal(rig->member.life.incarnation, 2);
    assert_int_equal(rig->member.life.phase, PHASE_JOINING);
}

static void an_order_resets_even_an_idle_node(void **state)
{
    (void)state;
    struct rig *rig = rig_new(1);

    rig_join(rig, 7);
    rig->brief.applied = rig_head(rig->peers[1].promised, 4, 6);
    rig->brief.listed.member = false;
    rig->brief.listed.ordered_out = true;
    rig_brief(rig);
    assert_int_equal(rig->member.life.fence_reason, FENCE_ORDERED);
}

static void a_restart_continues_the_incarnation_and_stays_armed(void **state)
{
    (void)state;
    struct rig *rig = armed_member(3, 7);
    uint64_t sequence = rig->member.life.sequence;

    rig->now_ns += 800 * MS;
    rig_restart(rig);
    rig->brief.arm_request = 0; /* the new agent has not probed yet */
    rig_run(rig, 2 * TIMEOUT);
    assert_int_equal(rig->fenced_ns, 0);
    assert_true(rig->watchdog_runs);
    assert_int_equal(rig->member.life.incarnation, 1);
    assert_true(rig->member.beat.sequence > sequence);

    rig->brief.idle = true;
    rig_brief(rig);
    assert_false(rig->watchdog_runs);
}

static void a_restart_past_the_last_legal_pet_does_not_pet(void **state)
{
    (void)state;
    struct rig *rig = armed_member(1, 7);
    uint64_t petted_ns = rig->petted_ns;

    rig->stores[0].hung = true;
    rig->now_ns += 1500 * MS;
    rig_restart(rig);
    rig_run(rig, TIMEOUT);
    assert_int_equal(rig->petted_ns, petted_ns);
    assert_int_not_equal(rig->fenced_ns, 0);
}

static void the_rounds_of_a_claim_earn_no_lease(void **state)
{
    (void)state;
    struct rig *rig = rig_new(1);

    rig->stores[0].takes_only_claims = true;
    rig_join(rig, 7);
    assert_false(member_leased(&rig->member, rig->now_ns));
    rig->stores[0].takes_only_claims = false;
    rig_run(rig, 2 * INTERVAL);
    assert_true(member_leased(&rig->member, rig->now_ns));
}

static void timing_follows_the_watchdog(void **state)
{
    (void)state;
    assert_int_equal(timing_default_watchdog_s(5 * SECOND_NS), 3);
    assert_int_equal(timing_default_watchdog_s(500 * MS), 1);
    assert_int_equal(timing_declare(5 * SECOND_NS, 500 * MS, 3 * SECOND_NS, true).reset_after_ns,
                     5 * SECOND_NS);
    assert_int_equal(timing_declare(5 * SECOND_NS, 500 * MS, 3 * SECOND_NS, false).reset_after_ns,
                     8500 * MS);
    assert_int_equal(timing_declare(5 * SECOND_NS, 500 * MS, 60 * SECOND_NS, true).reset_after_ns,
                     62 * SECOND_NS);
    assert_int_equal(timing_beat_interval_ns(5 * SECOND_NS, 3, 500), 250 * MS);
    assert_int_equal(timing_beat_interval_ns(2 * SECOND_NS, 128, 500), 256 * MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cut_off_it_pets_to_the_limit_and_fences_at_the_timeout),
        cmocka_unit_test(a_late_answer_counts_from_when_its_beat_was_composed),
        cmocka_unit_test(an_answer_after_the_end_renews_nothing),
        cmocka_unit_test(a_minority_of_stores_may_fail_and_a_majority_may_not),
        cmocka_unit_test(vouches_hold_the_lease_only_if_every_member_gives_them),
        cmocka_unit_test(vouches_under_another_roster_do_not_count),
        cmocka_unit_test(a_replayed_vouch_gains_nothing),
        cmocka_unit_test(an_eviction_that_is_only_accepted_stops_renewal),
        cmocka_unit_test(a_committed_eviction_fences_at_once),
        cmocka_unit_test(an_idle_node_takes_a_new_incarnation_and_cannot_arm_the_old),
        cmocka_unit_test(an_order_resets_even_an_idle_node),
        cmocka_unit_test(a_restart_continues_the_incarnation_and_stays_armed),
        cmocka_unit_test(a_restart_past_the_last_legal_pet_does_not_pet),
        cmocka_unit_test(the_rounds_of_a_claim_earn_no_lease),
        cmocka_unit_test(timing_follows_the_watchdog),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
