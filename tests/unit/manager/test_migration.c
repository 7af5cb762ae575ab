/* Live migration, step by step. test_random.c interleaves it with everything else. */

#include "tests/unit/manager/bed.h"

#define VM "[service vm]\nunit = v.service\nunit = w.service\nmigratable = yes\n"

static bool runs(struct bed *bed, unsigned node)
{
    return bed_unit(bed, node, BED_MACHINE)->running;
}

/* Up to the point at which alpha is slowly stopping w, with the machine still to be sent. */
static struct bed *sending(void)
{
    struct bed *bed = bed_running(VM);

    bed->nodes[ALPHA].slow = true;
    assert_int_equal(bed_order(bed, ORDER_MIGRATE, "vm", "beta"), 0);
    assert_trace(bed, "vm: started -> migrate from alpha to beta (on an operator's order)\n"
                      "  alpha stops w\n");
    bed->nodes[ALPHA].slow = false;
    return bed;
}

static void leaves_last_first_and_arrives_in_order(void **state)
{
    (void)state;
    BED *bed = sending();
    uint64_t token = bed_status(bed, "vm").token;

    assert_trace(bed, "  alpha sends v\n"
                      "  beta receives v\n"
                      "  beta starts w\n"
                      "  alpha stops w\n"
                      "  alpha stops v\n"
                      "vm: migrate -> started on beta\n");
    assert_true(bed_status(bed, "vm").running && bed_status(bed, "vm").token > token);
    assert_false(bed->nodes[ALPHA].output.wants_arming);
}

static void nothing_is_sent_to_an_unarmed_node(void **state)
{
    (void)state;
    BED *bed = bed_running(VM);

    bed->nodes[BETA].unarmed = true;
    assert_int_equal(bed_order(bed, ORDER_MIGRATE, "vm", "beta"), 0);
    assert_trace(bed, "vm: started -> migrate from alpha to beta (on an operator's order)\n");
}

static void a_send_that_fails_late_leaves_one_copy(void **state)
{
    (void)state;
    BED *bed = sending();

    bed_unit(bed, ALPHA, BED_MACHINE)->late_failing_sends = 1;
    bed->nodes[BETA].slow = true;
    bed_settle(bed);
    assert_true(runs(bed, BETA) && !runs(bed, ALPHA));
    bed->nodes[BETA].slow = false;
    bed_settle(bed);
    assert_true(runs(bed, ALPHA) && !runs(bed, BETA));
    assert_service(bed, "vm", "started", ALPHA);
    assert_reason(bed, "vm", "its migration to beta failed");
}

static void a_restarted_daemon_sends_nothing(void **state)
{
    (void)state;
    BED *bed = sending();

    bed_restart_daemon(bed, ALPHA);
    bed_settle(bed);
    assert_null(strstr(bed->trace, "sends"));
    assert_true(runs(bed, ALPHA) && bed_status(bed, "vm").running);
}

static void nothing_is_sent_to_a_lost_node(void **state)
{
    (void)state;
    BED *bed = sending();

    bed_crash(bed, BETA);
    bed_boot(bed, BETA);
    assert_true(bed_plan(bed) && bed_deliver_ledger(bed, ALPHA));
    bed_settle(bed);
    assert_null(strstr(bed->trace, "sends"));
    assert_contains(bed->trace, "  beta stops v\n");
    assert_true(runs(bed, ALPHA) && bed_status(bed, "vm").running);
}

static void a_destination_does_not_leave_while_it_may_be_sent_to(void **state)
{
    (void)state;
    BED *bed = sending();

    bed->nodes[ALPHA].slow = true;
    bed->nodes[BETA].input.leaving = bed->nodes[BETA].input.exposed = true;
    bed_wait(bed, 3600 * SECOND_NS);
    assert_true(!bed->nodes[BETA].output.idle && bed->nodes[BETA].output.wants_arming);
    bed->nodes[ALPHA].slow = false;
    bed_settle(bed);
    assert_true(bed->nodes[BETA].output.idle && runs(bed, ALPHA) && !runs(bed, BETA));
}

static void a_lost_source_is_proven_before_the_destination_stops(void **state)
{
    (void)state;
    BED *bed = sending();

    bed->nodes[ALPHA].slow = true;
    bed->roster[ALPHA].presence = PRESENCE_EVICTED;
    bed_settle(bed);
    assert_service(bed, "vm", "fence", ALPHA);
    assert_null(strstr(bed->trace, "beta stops"));
    assert_true(bed->nodes[BETA].output.wants_arming);

    bed_crash(bed, ALPHA);
    bed->roster[ALPHA].presence = PRESENCE_GONE;
    bed_settle(bed);
    assert_contains(bed->trace, "  beta stops v\n");
    assert_true(bed_status(bed, "vm").running);
}

/* As when systemd stops answering: the driver gives up, and its helper sends on. */
static void a_failed_send_is_told_only_once_it_has_ended(void **state)
{
    (void)state;
    BED *bed = sending();

    bed_unit(bed, ALPHA, BED_MACHINE)->failing_sends = 1;
    bed_unit(bed, ALPHA, BED_MACHINE)->blind_probes = 1;
    bed_settle(bed);
    assert_true(bed->nodes[BETA].output.wants_arming);

    bed_unit(bed, ALPHA, BED_MACHINE)->running = false;
    bed_unit(bed, BETA, BED_MACHINE)->running = true;
    bed_wait(bed, SECOND_NS);
    assert_true(runs(bed, ALPHA) && !runs(bed, BETA));
}

static void a_send_that_will_not_end_is_named(void **state)
{
    (void)state;
    BED *bed = sending();

    bed_unit(bed, ALPHA, BED_MACHINE)->failing_stops = 1;
    bed_restart_daemon(bed, ALPHA);
    bed_settle(bed);
    assert_service(bed, "vm", "migrate", ALPHA);
    assert_reason(bed, "vm", "cannot be stopped on alpha");
    assert_true(bed_status(bed, "vm").settled && bed->nodes[BETA].output.wants_arming);
    bed_wait(bed, SECOND_NS);
    assert_true(runs(bed, ALPHA) && bed_status(bed, "vm").running);
}

static void a_stop_does_not_wait_for_the_destination_to_arm(void **state)
{
    (void)state;
    BED *bed = bed_running(VM);

    bed->nodes[BETA].unarmed = true;
    assert_int_equal(bed_order(bed, ORDER_MIGRATE, "vm", "beta"), 0);
    assert_int_equal(bed_order(bed, ORDER_STOP, "vm", NULL), 0);
    bed_settle(bed);
    assert_service(bed, "vm", "stopped", ALPHA);
}

/* Silence does not evict a frozen node. */
static void a_frozen_destination_that_is_silent_is_given_up(void **state)
{
    (void)state;
    BED *bed = bed_running(VM);

    assert_int_equal(bed_order(bed, ORDER_MIGRATE, "vm", "beta"), 0);
    assert_int_equal(bed_order(bed, ORDER_FREEZE_NODE, NULL, "beta"), 0);
    bed_crash(bed, BETA);
    bed->roster[BETA].suspect = true;
    bed_settle(bed);
    assert_service(bed, "vm", "started", ALPHA);
    assert_null(strstr(bed->trace, "alpha stops"));
}

static void a_new_cleanup_command_does_not_cut_it_short(void **state)
{
    (void)state;
    BED *bed = sending();

    assert_int_equal(bed_apply(bed, VM "cleanup = c\n", false), 0);
    bed_settle(bed);
    assert_contains(bed->trace, "  alpha sends v\n");
    assert_service(bed, "vm", "started", BETA);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaves_last_first_and_arrives_in_order),
        cmocka_unit_test(nothing_is_sent_to_an_unarmed_node),
        cmocka_unit_test(a_send_that_fails_late_leaves_one_copy),
        cmocka_unit_test(a_restarted_daemon_sends_nothing),
        cmocka_unit_test(nothing_is_sent_to_a_lost_node),
        cmocka_unit_test(a_destination_does_not_leave_while_it_may_be_sent_to),
        cmocka_unit_test(a_lost_source_is_proven_before_the_destination_stops),
        cmocka_unit_test(a_failed_send_is_told_only_once_it_has_ended),
        cmocka_unit_test(a_send_that_will_not_end_is_named),
        cmocka_unit_test(a_stop_does_not_wait_for_the_destination_to_arm),
        cmocka_unit_test(a_frozen_destination_that_is_silent_is_given_up),
        cmocka_unit_test(a_new_cleanup_command_does_not_cut_it_short),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
