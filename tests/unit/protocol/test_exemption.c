#include "base/util.h"
#include "fence/protocol/roster.h"
#include "tests/unit/protocol/rig.h"

static void list(struct rig *rig, enum exemption exemption, uint64_t grant)
{
    rig->brief.listed.exemption = exemption;
    rig->brief.listed.grant = grant;
    rig_brief(rig);
}

static struct rig *exempt_member(bool nowayout)
{
    struct rig *rig = rig_new(1);

    rig->nowayout = nowayout;
    rig_join(rig, 7);
    rig_arm(rig);
    list(rig, EXEMPTION_GRANTED, 1);
    rig_run(rig, INTERVAL);
    assert_int_equal(rig->member.beat.flags & (BEAT_EXEMPT | BEAT_ARMED), BEAT_EXEMPT);
    assert_int_equal(rig->watchdog_runs, nowayout);
    return rig;
}

static void cut_off(struct rig *rig, uint64_t duration_ns)
{
    rig->stores[0].hung = true;
    rig_run(rig, duration_ns);
    rig->stores[0].hung = false;
}

static void it_outlives_its_lease_and_a_restart_and_renews_it(void **state)
{
    (void)state;
    struct rig *rig = exempt_member(false);

    cut_off(rig, 3 * TIMEOUT);
    assert_false(member_leased(&rig->member, rig->now_ns));
    rig_restart(rig);

    struct brief informed = TAKE(rig->brief, ((struct brief){.watchdog = rig->brief.watchdog}));

    cut_off(rig, 3 * TIMEOUT);
    rig->brief = informed;
    rig_run(rig, 2 * INTERVAL);
    assert_int_equal(rig->fenced_ns, 0);
    assert_false(rig->watchdog_runs);
    assert_true(member_leased(&rig->member, rig->now_ns));
    assert_int_equal(rig->member.life.incarnation, 1);
}

static void a_watchdog_that_cannot_stop_is_petted_without_a_lease(void **state)
{
    (void)state;
    struct rig *rig = exempt_member(true);

    cut_off(rig, 3 * TIMEOUT);
    assert_int_equal(rig->fenced_ns, 0);
    assert_true(rig->petted_ns >= rig->now_ns - INTERVAL);
}

static void a_watchdog_that_comes_late_is_stopped_then(void **state)
{
    (void)state;
    struct rig *rig = exempt_member(false);
    struct watchdog_terms terms = rig->brief.watchdog;

    rig_restart(rig);
    rig->brief.watchdog = (struct watchdog_terms){0};
    rig->nowayout = true; /* with no device, a stop fails */
    rig_run(rig, TIMEOUT);
    rig->nowayout = false;
    rig->brief.watchdog = terms;
    rig_brief(rig);
    assert_int_equal(rig->member.watchdog, WATCHDOG_STOPPED);
}

static void it_may_start_a_service_and_arms_for_it_when_revoked(void **state)
{
    (void)state;
    struct rig *rig = rig_new(1);

    rig_join(rig, 7);
    list(rig, EXEMPTION_GRANTED, 1);
    rig_arm(rig);
    assert_int_equal(rig->member.armed_for, rig->brief.arm_request);
    assert_false(rig->watchdog_runs);

    list(rig, EXEMPTION_REVOKED, 1);
    rig_run(rig, 2 * INTERVAL);
    assert_true(rig->watchdog_runs);
    assert_int_equal(rig->member.armed_for, rig->brief.arm_request);
    assert_int_equal(rig->member.beat.grant_returned, 1);
    cut_off(rig, TIMEOUT);
    assert_int_not_equal(rig->fenced_ns, 0);
}

static void revoked_it_stays_exempt_until_it_has_a_fresh_lease(void **state)
{
    (void)state;
    struct rig *rig = exempt_member(false);

    cut_off(rig, 2 * INTERVAL);
    rig->stores[0].hung = true;
    list(rig, EXEMPTION_REVOKED, 1);
    assert_true(member_leased(&rig->member, rig->now_ns));
    cut_off(rig, 3 * TIMEOUT);
    assert_false(rig->watchdog_runs);
    assert_int_equal(rig->member.beat.grant_returned, 0);

    while (!rig->member.beat.grant_returned)
        rig_run(rig, INTERVAL / 10);
    cut_off(rig, TIMEOUT - 2 * INTERVAL);
    rig_run(rig, TIMEOUT);
    assert_int_equal(rig->fenced_ns, 0);
}

static void it_acknowledges_only_with_the_watchdog_that_it_declared(void **state)
{
    (void)state;
    struct rig *rig = exempt_member(false);

    rig->arming_fails = true;
    list(rig, EXEMPTION_REVOKED, 1);
    rig_run(rig, TIMEOUT);
    assert_true(rig->member.life.exempt);

    rig->arming_fails = rig->brief.watchdog.kept = false;
    rig_run(rig, TIMEOUT);
    assert_true(rig->member.life.exempt);

    rig->brief.watchdog.kept = true;
    rig_run(rig, 2 * INTERVAL);
    assert_int_equal(rig->member.beat.grant_returned, 1);
}

static void an_older_ledger_neither_grants_again_nor_revokes(void **state)
{
    (void)state;
    struct rig *rig = exempt_member(false);

    list(rig, EXEMPTION_REVOKED, 1);
    rig_run(rig, 2 * INTERVAL);
    rig_restart(rig);
    list(rig, EXEMPTION_GRANTED, 1);
    assert_false(rig->member.life.exempt);
    assert_true(rig->watchdog_runs);

    list(rig, EXEMPTION_GRANTED, 2);
    rig_restart(rig);
    list(rig, EXEMPTION_REVOKED, 1);
    rig_run(rig, TIMEOUT);
    assert_true(rig->member.life.exempt);
    assert_false(rig->watchdog_runs);
}

static void an_order_resets_it(void **state)
{
    (void)state;
    struct rig *rig = exempt_member(false);

    rig->peers[1].committed = rig_head(rig->peers[1].promised, 4, 6);
    rig_peer_sends(rig, 1, (struct vouch){0});
    assert_int_equal(rig->fenced_ns, rig->now_ns);
}

/* Node 0 leads, and decides about node 1. */
struct bench {
    struct member *view;
    struct beat *beat;
    struct roster_orders orders;
    struct roster_entry entries[RIG_NODES], *entry;
    struct roster_plan plan;
};

static void decide(struct bench *bench, bool exempt, enum standing standing,
                   enum exemption exemption)
{
    nodeset_put(&bench->orders.exempt, 1, exempt);
    roster_decide(bench->view, &bench->orders, bench->view->now_ns, bench->entries, &bench->plan);
    assert_int_equal(bench->entry->standing, standing);
    assert_int_equal(bench->entry->exemption, exemption);
}

static void bench_init(struct bench *bench)
{
    struct rig *rig = rig_new(1);

    rig_join(rig, 7);
    *bench = (struct bench){.view = &rig->member, .beat = &rig->member.peers[1].beat};
    bench->entry = &bench->entries[1];
    *bench->entry = (struct roster_entry){.standing = STANDING_MEMBER,
                                          .incarnation = 1,
                                          .boot = bench->beat->boot,
                                          .timing = bench->beat->timing};
}

static void silence_evicts_only_once_this_grant_is_returned(void **state)
{
    (void)state;
    struct bench bench;

    bench_init(&bench);
    decide(&bench, true, STANDING_MEMBER, EXEMPTION_GRANTED);
    assert_true(nodeset_has(&bench.plan.changed, 1));
    assert_false(bench.plan.members_changed);
    nodeset_put(&bench.view->silent, 1, true);
    decide(&bench, true, STANDING_MEMBER, EXEMPTION_GRANTED);
    assert_false(nodeset_has(&bench.plan.changed, 1));
    decide(&bench, false, STANDING_MEMBER, EXEMPTION_REVOKED);
    decide(&bench, true, STANDING_MEMBER, EXEMPTION_GRANTED);

    bench.beat->grant_returned = 1;
    decide(&bench, false, STANDING_MEMBER, EXEMPTION_REVOKED);
    decide(&bench, false, STANDING_MEMBER, EXEMPTION_REVOKED);
    bench.beat->grant_returned = 2;
    decide(&bench, false, STANDING_MEMBER, EXEMPTION_NONE);
    decide(&bench, false, STANDING_EVICTED, EXEMPTION_NONE);
}

static void waiting_does_not_prove_an_ordered_fence(void **state)
{
    (void)state;
    struct bench bench;

    bench_init(&bench);
    decide(&bench, true, STANDING_MEMBER, EXEMPTION_GRANTED);
    nodeset_put(&bench.orders.fence, 1, true);
    decide(&bench, true, STANDING_EVICTED, EXEMPTION_GRANTED);
    decide(&bench, true, STANDING_EVICTED, EXEMPTION_GRANTED);
    assert_int_equal(bench.plan.wake_ns, NEVER);
    decide(&bench, false, STANDING_EVICTED, EXEMPTION_REVOKED);
    decide(&bench, false, STANDING_EVICTED, EXEMPTION_REVOKED);
    nodeset_put(&bench.orders.already_off, 1, true);
    decide(&bench, false, STANDING_GONE, EXEMPTION_NONE);
}

static void a_grant_waits_for_a_fence_in_progress(void **state)
{
    (void)state;
    struct bench bench;

    bench_init(&bench);
    nodeset_put(&bench.view->silent, 1, true);
    decide(&bench, true, STANDING_EVICTED, EXEMPTION_NONE);
    decide(&bench, true, STANDING_GONE, EXEMPTION_GRANTED);
    assert_int_equal(bench.entry->proof, PROOF_RESET);
}

static void a_new_incarnation_inherits_a_grant_and_no_revocation(void **state)
{
    (void)state;
    struct bench bench;

    bench_init(&bench);
    decide(&bench, true, STANDING_MEMBER, EXEMPTION_GRANTED);
    bench.beat->phase = PHASE_JOINING;
    bench.beat->incarnation = 2;
    decide(&bench, true, STANDING_MEMBER, EXEMPTION_GRANTED);
    assert_int_equal(bench.entry->incarnation, 2);
    decide(&bench, false, STANDING_MEMBER, EXEMPTION_REVOKED);
    bench.beat->incarnation = 3;
    decide(&bench, false, STANDING_MEMBER, EXEMPTION_NONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_outlives_its_lease_and_a_restart_and_renews_it),
        cmocka_unit_test(a_watchdog_that_cannot_stop_is_petted_without_a_lease),
        cmocka_unit_test(a_watchdog_that_comes_late_is_stopped_then),
        cmocka_unit_test(it_may_start_a_service_and_arms_for_it_when_revoked),
        cmocka_unit_test(revoked_it_stays_exempt_until_it_has_a_fresh_lease),
        cmocka_unit_test(it_acknowledges_only_with_the_watchdog_that_it_declared),
        cmocka_unit_test(an_older_ledger_neither_grants_again_nor_revokes),
        cmocka_unit_test(an_order_resets_it),
        cmocka_unit_test(silence_evicts_only_once_this_grant_is_returned),
        cmocka_unit_test(waiting_does_not_prove_an_ordered_fence),
        cmocka_unit_test(a_grant_waits_for_a_fence_in_progress),
        cmocka_unit_test(a_new_incarnation_inherits_a_grant_and_no_revocation),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
