#include <errno.h>

#include "tests/unit/manager/bed.h"

#define DB "[service db]\nunit = a.service\n"
#define WEB "[service web]\nunit = w.service\n"

static void starts_in_order_and_stops_in_reverse(void **state)
{
    (void)state;
    BED *bed = bed_running("");

    assert_int_equal(bed_apply(bed, DB "unit = b.service\n", false), 0);
    assert_false(bed_status(bed, "db").settled);
    assert_trace(bed, "db: new\n"
                      "db: new -> started on alpha\n"
                      "  alpha starts a\n"
                      "  alpha starts b\n"
                      "db: running on alpha\n");
    assert_true(bed_status(bed, "db").running && bed_status(bed, "db").settled);

    assert_int_equal(bed_apply(bed, DB "unit = b.service\nstate = stopped\n", false), 0);
    assert_false(bed_status(bed, "db").settled);
    assert_trace(bed, "db: started -> request_stop on alpha\n"
                      "  alpha stops b\n"
                      "  alpha stops a\n"
                      "db: request_stop -> stopped on alpha\n");
    assert_true(!bed_status(bed, "db").running && bed_status(bed, "db").settled);
    assert_true(bed->nodes[ALPHA].output.idle && !bed->nodes[ALPHA].output.wants_arming);
    assert_int_equal(bed->nodes[ALPHA].report.count, 1);
}

static void spreads_by_active_services(void **state)
{
    (void)state;
    BED *bed = bed_running("[service a]\nunit = a.service\n"
                           "[service b]\nunit = b.service\nstate = stopped\n"
                           "[service c]\nunit = c.service\n"
                           "[service d]\nunit = d.service\n"
                           "[service e]\nunit = e.service\nnode = alpha\n");

    assert_service(bed, "a", "started", BETA);
    assert_service(bed, "b", "stopped", GAMMA);
    assert_service(bed, "c", "started", GAMMA);
    assert_service(bed, "d", "started", ALPHA);
    assert_service(bed, "e", "started", ALPHA);
}

static void recovers_in_the_change_that_holds_the_proof(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);
    uint64_t token = bed_status(bed, "db").token;

    bed_crash(bed, ALPHA);
    bed->roster[ALPHA].presence = PRESENCE_EVICTED;
    bed_wait(bed, 3600 * SECOND_NS);
    assert_trace(bed, "db: started -> fence (waiting until alpha is proven fenced)\n");

    bed->roster[ALPHA].presence = PRESENCE_GONE;
    bed->roster[BETA].report = bed->roster[GAMMA].report = NULL; /* a new leader */
    assert_true(bed_plan(bed));
    assert_service(bed, "db", "started", BETA);
    assert_true(bed_status(bed, "db").token > token);
    assert_trace(bed, "db: fence -> recovery\n"
                      "db: recovery -> started on beta\n"
                      "  beta starts a\n"
                      "db: running on beta\n");
}

static void a_later_clean_leave_does_not_hide_a_crash(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);

    bed_crash(bed, ALPHA);
    bed->roster[ALPHA] = (struct manager_node){.incarnation = 2, .left_cleanly = true};
    bed_settle(bed);
    assert_contains(bed->trace, "db: started -> fence\n");
}

static void a_later_incarnation_is_proof(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);

    bed_crash(bed, ALPHA);
    bed_boot(bed, ALPHA);
    assert_trace(bed,
                 "db: started -> fence\n"
                 "db: fence -> recovery (waiting for alpha to say whether it already runs there)\n"
                 "db: recovery -> started on alpha\n"
                 "  alpha starts a\n"
                 "db: running on alpha\n");
}

static void a_stopped_service_moves_and_a_disabled_one_stays(void **state)
{
    (void)state;
    BED *bed =
        bed_running(DB "node = alpha\nstate = stopped\n" WEB "node = alpha\nstate = disabled\n");

    bed_crash(bed, ALPHA);
    bed->roster[ALPHA].presence = PRESENCE_EVICTED;
    assert_trace(bed, "db: stopped -> fence (waiting until alpha is proven fenced)\n");
    bed->roster[ALPHA].presence = PRESENCE_GONE;
    assert_trace(bed, "db: fence -> recovery\n"
                      "db: recovery -> stopped on beta\n");
    assert_service(bed, "web", "stopped", ALPHA);
}

static void restarts_then_relocates_then_gives_up(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);

    bed_unit(bed, ALPHA, 'a')->failing_starts = 9;
    bed_unit(bed, BETA, 'a')->failing_starts = 9;
    bed_set_unit(bed, ALPHA, 'a', false);
    assert_trace(
        bed, "db: started -> started on alpha (failed on alpha: a.service stopped by itself)\n"
             "  alpha starts a\n"
             "  alpha stops a\n"
             "db: started -> relocate from alpha to beta (failed on alpha: a.service did not "
             "start: exit 1)\n"
             "db: relocate -> started on beta\n"
             "  beta starts a\n"
             "  beta stops a\n"
             "db: started -> started on beta (failed on beta: a.service did not start: exit 1)\n"
             "  beta starts a\n"
             "  beta stops a\n"
             "db: started -> error (failed on beta: a.service did not start: exit 1)\n");
    assert_true(bed_status(bed, "db").settled && bed->nodes[BETA].output.idle);

    assert_int_equal(bed_apply(bed, DB "state = stopped\n", false), 0);
    assert_trace(bed, "");
    assert_int_equal(bed_apply(bed, DB "state = disabled\n", false), 0);
    assert_trace(bed, "db: error -> stopped on beta\n");
}

static void only_a_start_that_holds_clears_the_counts(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);

    for (unsigned i = 0; i < 3; i++) {
        bed_set_unit(bed, ALPHA, 'a', false);
        bed_wait(bed, 11 * SECOND_NS);
        assert_service(bed, "db", "started", ALPHA);
    }
    for (unsigned i = 0; i < 2; i++) {
        bed_set_unit(bed, ALPHA, 'a', false);
        bed_wait(bed, 9 * SECOND_NS);
    }
    assert_service(bed, "db", "started", BETA);
}

static void repeated_restarts_back_off(void **state)
{
    (void)state;
    BED *bed = bed_running(DB "max_restart = 9\n");

    bed_unit(bed, ALPHA, 'a')->failing_starts = 2;
    bed_set_unit(bed, ALPHA, 'a', false);
    bed_wait(bed, 1499 * MILLISECOND_NS);
    assert_false(bed_status(bed, "db").running);
    bed_wait(bed, MILLISECOND_NS);
    assert_true(bed_status(bed, "db").running);
}

static void a_failed_stop_is_never_believed(void **state)
{
    (void)state;
    BED *bed = bed_running(DB "unit = b.service\n");

    bed_unit(bed, ALPHA, 'b')->failing_stops = 2;
    bed->nodes[ALPHA].input.leaving = true;
    assert_trace(bed, "  alpha stops b\n"
                      "db: started -> error (cannot be stopped on alpha: "
                      "b.service did not stop: pid 7 remains)\n");
    assert_int_equal(bed_apply(bed, DB "unit = b.service\nstate = disabled\n", false), 0);
    bed_wait(bed, SECOND_NS);
    assert_trace(bed, "  alpha stops b\n");
    assert_true(bed->nodes[ALPHA].output.wants_arming && !bed->nodes[ALPHA].output.idle);

    bed_wait(bed, SECOND_NS);
    assert_trace(bed, "  alpha stops b\n"
                      "  alpha stops a\n"
                      "db: error -> stopped on alpha\n");
    assert_true(bed->nodes[ALPHA].output.idle);
}

static void an_answer_counts_only_for_its_request(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);

    assert_int_equal(bed_apply(bed, DB "state = stopped\n", false), 0);
    bed_plan(bed);
    assert_int_equal(bed_apply(bed, DB, false), 0);
    while (bed_deliver_ledger(bed, ALPHA) || bed_finish_operation(bed, ALPHA, 0))
        bed_step_agent(bed, ALPHA);
    bed_publish_report(bed, ALPHA);
    bed->nodes[ALPHA].mute = true; /* the leader goes on seeing that verified stop */
    bed_settle(bed);
    assert_true(bed_unit(bed, ALPHA, 'a')->running);

    bed->nodes[ALPHA].deaf = true;
    assert_int_equal(bed_apply(bed, DB "state = stopped\n", false), 0);
    bed_settle(bed);
    assert_service(bed, "db", "request_stop", ALPHA);
}

static void a_new_service_is_kept_where_it_runs(void **state)
{
    (void)state;
    BED *bed = bed_running("");

    bed_set_unit(bed, GAMMA, 'a', true);
    bed->nodes[BETA].mute = bed->nodes[GAMMA].unarmed = true;
    assert_int_equal(bed_apply(bed, DB "node = alpha\n", false), 0);
    assert_trace(bed, "db: new\n");
    assert_reason(bed, "db", "waiting for beta");

    bed->nodes[BETA].mute = false;
    assert_trace(bed, "db: it already runs on gamma, which has yet to arm its watchdog\n");
    bed->nodes[GAMMA].unarmed = false;
    assert_trace(bed, "db: new -> started on gamma\n"
                      "db: running on gamma\n");
}

static void a_new_service_waits_for_a_fence(void **state)
{
    (void)state;
    BED *bed = bed_running("");

    bed->roster[GAMMA].presence = PRESENCE_EVICTED;
    assert_int_equal(bed_apply(bed, DB, false), 0);
    assert_trace(bed, "db: new\n"
                      "db: waiting until gamma is proven fenced\n");
}

static void found_twice_is_an_error_until_disabled(void **state)
{
    (void)state;
    BED *bed = bed_running("");

    bed_set_unit(bed, ALPHA, 'a', true);
    bed_set_unit(bed, GAMMA, 'a', true);
    assert_int_equal(bed_apply(bed, DB, false), 0);
    assert_trace(bed, "db: new\n"
                      "db: new -> error (found running on alpha and gamma; "
                      "state = disabled stops every copy)\n");
    assert_int_equal(bed_apply(bed, DB "state = disabled\n", false), 0);
    assert_trace(bed, "  alpha stops a\n"
                      "  gamma stops a\n"
                      "db: error -> stopped\n");
}

static void a_node_without_a_watchdog_is_no_candidate(void **state)
{
    (void)state;
    BED *bed = bed_new(DB);

    bed_boot(bed, BETA);
    bed->roster[BETA].has_watchdog = false;
    bed_settle(bed);
    assert_service(bed, "db", "new", -1);
    assert_reason(bed, "db", "no node can take it: beta has no usable watchdog");
    assert_true(bed_status(bed, "db").settled);

    bed_set_unit(bed, BETA, 'a', true);
    bed_boot(bed, GAMMA);
    bed_settle(bed);
    assert_service(bed, "db", "started", GAMMA);
    assert_false(bed_unit(bed, BETA, 'a')->running);
}

static void a_leaving_node_hands_over_with_no_fence(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);

    bed->nodes[ALPHA].input.leaving = bed->nodes[BETA].input.leaving = true;
    assert_trace(bed, "  alpha stops a\n"
                      "db: started -> relocate on alpha (alpha is leaving)\n"
                      "db: relocate -> started on gamma\n"
                      "  gamma starts a\n"
                      "db: running on gamma\n");
    assert_true(bed->nodes[ALPHA].output.idle);

    bed_crash(bed, GAMMA);
    bed->roster[GAMMA].presence = PRESENCE_GONE;
    bed->roster[GAMMA].left_cleanly = true;
    assert_trace(bed,
                 "db: started -> recovery "
                 "(no node can take it: alpha is leaving, beta is leaving, gamma is offline)\n");
}

static struct bed *cold_bed(void)
{
    struct bed *bed = bed_new(DB "node = gamma\n" WEB);

    bed->input.cold_start_ns = 0;
    bed_boot(bed, BETA);
    return bed;
}

static void a_cold_start_waits_for_missing_nodes(void **state)
{
    (void)state;
    BED *bed = cold_bed();

    bed_wait(bed, 5 * SECOND_NS - 1);
    assert_service(bed, "web", "new", -1);
    bed_wait(bed, 1);
    assert_service(bed, "web", "started", BETA);

    assert_int_equal(
        bed_apply(bed, DB "node = gamma\n" WEB "[service x]\nunit = x.service\nnode = gamma\n",
                  false),
        0);
    bed_wait(bed, 85 * SECOND_NS - 1);
    assert_service(bed, "x", "started", BETA);
    assert_reason(bed, "db", "rejoin_grace for gamma");
    bed_wait(bed, 1);
    assert_service(bed, "db", "started", BETA);
}

static void a_cold_start_ends_when_every_node_is_accounted_for(void **state)
{
    (void)state;
    BED *bed = cold_bed();

    bed_boot(bed, ALPHA);
    bed->roster[GAMMA].accounted_for = true;
    bed_settle(bed);
    assert_service(bed, "db", "started", ALPHA);
    assert_service(bed, "web", "started", BETA);
}

static void a_cold_start_waits_for_a_home_that_misses_beats(void **state)
{
    (void)state;
    BED *bed = cold_bed();

    bed_boot(bed, ALPHA);
    bed_boot(bed, GAMMA);
    bed->roster[GAMMA].suspect = true;
    bed_settle(bed);
    assert_service(bed, "db", "new", -1);
    bed->roster[GAMMA].suspect = false;
    bed_settle(bed);
    assert_service(bed, "db", "started", GAMMA);
}

static void a_cold_start_keeps_a_service_for_its_last_owner(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);

    bed_crash(bed, ALPHA);
    bed->roster[ALPHA] = (struct manager_node){.incarnation = 1};
    bed->input.cold_start_ns = 0;
    bed_wait(bed, 60 * SECOND_NS);
    assert_service(bed, "db", "recovery", ALPHA);
    bed_boot(bed, ALPHA);
    bed_settle(bed);
    assert_service(bed, "db", "started", ALPHA);
}

static void an_ignored_service_is_left_alone(void **state)
{
    (void)state;
    BED *bed = bed_running(DB "node = beta\n");
    uint64_t token = bed_status(bed, "db").token;

    assert_int_equal(bed_apply(bed, DB "node = beta\nstate = ignored\n", false), 0);
    assert_trace(bed, "db: started -> ignored\n");
    bed->nodes[BETA].input.leaving = true;
    assert_trace(bed, "");
    assert_true(bed->nodes[BETA].output.idle);

    bed_restart_daemon(bed, BETA);
    assert_int_equal(bed_apply(bed, DB "node = beta\n", false), 0);
    bed_settle(bed);
    assert_null(strstr(bed->trace, "starts"));
    assert_service(bed, "db", "started", BETA);
    assert_int_equal(bed_status(bed, "db").token, token);
}

static void resources_change_only_at_rest(void **state)
{
    (void)state;
    BED *bed = bed_running(DB WEB);
    const char *swapped = "[service db]\nunit = b.service\n[service web]\nunit = a.service\n";

    assert_int_equal(bed_apply(bed, swapped, true), -EBUSY);
    assert_contains(bed->error.message,
                    "service db cannot change while it may be running on alpha");
    assert_int_equal(bed_apply(bed, DB "state = stopped\n" WEB "state = stopped\n", false), 0);
    bed_plan(bed);
    assert_int_equal(bed_apply(bed, swapped, false), -EBUSY);

    bed_settle(bed);
    bed->trace[0] = '\0';
    assert_int_equal(bed_apply(bed, swapped, false), 0);
    bed_settle(bed);
    assert_contains(bed->trace, "  alpha starts b\n  beta starts a\n");
}

static void an_abandoned_start_is_found_by_the_next_service(void **state)
{
    (void)state;
    BED *bed = bed_running("");
    const char *renamed = "[service sql]\nunit = a.service\n";

    bed->nodes[BETA].slow = true;
    assert_int_equal(bed_apply(bed, DB "node = beta\n", false), 0);
    assert_trace(bed, "db: new\n"
                      "db: new -> started on beta\n"
                      "  beta starts a\n");
    assert_int_equal(bed_apply(bed, renamed, false), -EBUSY);
    assert_contains(bed->error.message, "--abandon");
    assert_int_equal(bed_apply(bed, renamed, true), 0);
    assert_trace(bed, "db: removed\n"
                      "sql: new\n");
    assert_true(bed->nodes[BETA].output.wants_arming);

    bed->nodes[BETA].slow = false;
    assert_trace(bed, "sql: new -> started on beta\n"
                      "sql: running on beta\n");
    assert_null(table_get(&bed->nodes[BETA].report, "service/db"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(starts_in_order_and_stops_in_reverse),
        cmocka_unit_test(spreads_by_active_services),
        cmocka_unit_test(recovers_in_the_change_that_holds_the_proof),
        cmocka_unit_test(a_later_incarnation_is_proof),
        cmocka_unit_test(a_later_clean_leave_does_not_hide_a_crash),
        cmocka_unit_test(a_stopped_service_moves_and_a_disabled_one_stays),
        cmocka_unit_test(restarts_then_relocates_then_gives_up),
        cmocka_unit_test(only_a_start_that_holds_clears_the_counts),
        cmocka_unit_test(repeated_restarts_back_off),
        cmocka_unit_test(a_failed_stop_is_never_believed),
        cmocka_unit_test(an_answer_counts_only_for_its_request),
        cmocka_unit_test(a_new_service_is_kept_where_it_runs),
        cmocka_unit_test(a_new_service_waits_for_a_fence),
        cmocka_unit_test(found_twice_is_an_error_until_disabled),
        cmocka_unit_test(a_node_without_a_watchdog_is_no_candidate),
        cmocka_unit_test(a_leaving_node_hands_over_with_no_fence),
        cmocka_unit_test(a_cold_start_waits_for_missing_nodes),
        cmocka_unit_test(a_cold_start_ends_when_every_node_is_accounted_for),
        cmocka_unit_test(a_cold_start_waits_for_a_home_that_misses_beats),
        cmocka_unit_test(a_cold_start_keeps_a_service_for_its_last_owner),
        cmocka_unit_test(an_ignored_service_is_left_alone),
        cmocka_unit_test(resources_change_only_at_rest),
        cmocka_unit_test(an_abandoned_start_is_found_by_the_next_service),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
