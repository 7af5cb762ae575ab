#include <errno.h>

#include "tests/unit/manager/bed.h"

#define DB "[service db]\nunit = a.service\n"

static void a_restarted_daemon_disturbs_nothing(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);
    struct bed_node *alpha = &bed->nodes[ALPHA];
    unsigned commits = bed->commits;

    bed_restart_daemon(bed, ALPHA);
    alpha->input.protected = false;
    alpha->input.incarnation = 0;
    bed_step_agent(bed, ALPHA);
    assert_true(alpha->output.wants_arming && !alpha->output.idle);
    alpha->mute = true;
    assert_trace(bed, "");

    alpha->input.incarnation = 1;
    alpha->mute = false;
    assert_trace(bed, "");
    assert_int_equal(bed->commits, commits);
}

static void a_node_is_idle_only_once_it_has_probed(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);
    struct bed_node *beta = &bed->nodes[BETA];

    bed_restart_daemon(bed, BETA);
    bed_step_agent(bed, BETA);
    assert_true(!beta->output.wants_arming && !beta->output.idle);
    bed_settle(bed);
    assert_true(!beta->output.wants_arming && beta->output.idle);
    assert_null(table_get(&beta->report, "service/db"));
}

static void a_restart_finishes_a_start_in_order(void **state)
{
    (void)state;
    BED *bed = bed_running("");

    bed->nodes[ALPHA].slow = true;
    assert_int_equal(bed_apply(bed, DB "unit = b.service\n", false), 0);
    bed_settle(bed);
    bed->trace[0] = '\0';
    bed_restart_daemon(bed, ALPHA);
    assert_trace(bed, "  alpha starts a\n"); /* which only joins the start under way */
    bed->nodes[ALPHA].slow = false;
    assert_trace(bed, "  alpha starts b\n"
                      "db: running on alpha\n");
}

static void nothing_starts_unprotected(void **state)
{
    (void)state;
    BED *bed = bed_running("");

    bed->nodes[ALPHA].unarmed = true;
    assert_int_equal(bed_apply(bed, DB, false), 0);
    assert_trace(bed, "db: new\n"
                      "db: new -> started on alpha\n");
    assert_true(bed->nodes[ALPHA].output.wants_arming);
    bed->nodes[ALPHA].unarmed = false;
    bed->nodes[ALPHA].input.incarnation = 0;
    assert_trace(bed, "");
    bed->nodes[ALPHA].input.incarnation = 1;
    assert_trace(bed, "  alpha starts a\n"
                      "db: running on alpha\n");
}

static void a_daemon_killed_in_mid_leave_keeps_its_service(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);
    struct bed_node *alpha = &bed->nodes[ALPHA];

    alpha->input.leaving = alpha->mute = true;
    assert_trace(bed, "  alpha stops a\n");
    bed_restart_daemon(bed, ALPHA);
    alpha->mute = false;
    bed_publish_report(bed, ALPHA);
    assert_trace(bed, "db: started -> started on alpha\n"
                      "  alpha starts a\n"
                      "db: running on alpha\n");
}

static void a_report_from_before_a_restart_frees_nothing(void **state)
{
    (void)state;
    BED *bed = bed_running(DB "max_restart = 0\n");
    struct bed_node *alpha = &bed->nodes[ALPHA];

    alpha->deaf = true;
    bed_set_unit(bed, ALPHA, 'a', false);
    assert_trace(bed, "db: started -> relocate from alpha to beta (failed on alpha: a.service "
                      "stopped by itself)\n");
    bed_restart_daemon(bed, ALPHA);
    assert_trace(bed, "");
    alpha->deaf = false;
    assert_trace(bed, "db: relocate -> started on beta\n"
                      "  beta starts a\n"
                      "db: running on beta\n");
}

static void a_stray_is_stopped_and_holds_up_a_start(void **state)
{
    (void)state;
    BED *bed = bed_running(DB "state = stopped\n");

    bed_unit(bed, GAMMA, 'a')->failing_stops = 1;
    bed_set_unit(bed, GAMMA, 'a', true);
    assert_trace(bed, "  gamma stops a\n"
                      "db: a stray copy on gamma has yet to stop: "
                      "a.service did not stop: pid 7 remains\n");
    assert_true(bed->nodes[GAMMA].output.wants_arming);
    assert_int_equal(bed_apply(bed, DB, false), 0);
    assert_trace(bed, "");
    bed_wait(bed, SECOND_NS);
    assert_trace(bed, "  gamma stops a\n"
                      "db: stopped -> started on alpha\n"
                      "  alpha starts a\n"
                      "db: running on alpha\n");

    bed_set_unit(bed, BETA, 'a', true);
    assert_trace(bed, "  beta stops a\n");
}

static void a_blind_probe_disturbs_nothing(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);

    bed_unit(bed, ALPHA, 'a')->blind_probes = 3;
    bed_restart_daemon(bed, ALPHA);
    bed_wait(bed, 10 * SECOND_NS);
    assert_int_equal(bed_unit(bed, ALPHA, 'a')->blind_probes, 0);
    assert_trace(bed, "");
    assert_true(bed->nodes[ALPHA].output.wants_arming);
}

static void an_orphaned_node_stops_everything(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);
    struct bed_node *alpha = &bed->nodes[ALPHA];

    alpha->mute = alpha->input.orphaned = true;
    alpha->input.incarnation = 0;
    assert_trace(bed, "  alpha stops a\n");
    assert_true(alpha->output.idle && !alpha->output.wants_arming);
}

static void always_armed_ends_with_a_leave(void **state)
{
    (void)state;
    BED *bed = bed_running("always_armed = yes\n");

    assert_true(bed->nodes[ALPHA].output.wants_arming);
    bed->nodes[ALPHA].input.leaving = true;
    bed_settle(bed);
    assert_false(bed->nodes[ALPHA].output.wants_arming);
}

/* Its instances share a, and each has a b of its own. */
#define WEB                                                  \
    "[service web]\nunit = a.service\nunit = b-%i.service\n" \
    "instances = 1\nmax_instances = 2\n"

static void an_instance_that_shares_is_found_by_what_it_does_not(void **state)
{
    (void)state;
    BED *bed = bed_running(WEB);

    assert_int_equal(bed_order(bed, ORDER_IGNORE, "web@0", NULL), 0);
    assert_int_equal(bed_order(bed, ORDER_DRAIN_NODE, NULL, "alpha"), 0);
    bed_settle(bed);
    assert_int_equal(bed_order(bed, ORDER_START, "web@0", NULL), 0);
    bed_settle(bed);
    assert_service(bed, "web@0", "started", BETA);
    assert_false(bed_unit(bed, ALPHA, 'a')->running || bed_unit(bed, ALPHA, 'b')->running);

    bed_set_unit(bed, GAMMA, 'a', true);
    bed_set_unit(bed, GAMMA, 'b', true);
    bed_settle(bed);
    assert_true(bed_unit(bed, GAMMA, 'a')->running && !bed_unit(bed, GAMMA, 'b')->running);
}

static void an_instance_that_shares_waits_for_a_fence(void **state)
{
    (void)state;
    BED *bed = bed_running(WEB);

    bed->nodes[ALPHA].deaf = true;
    bed->roster[ALPHA].presence = PRESENCE_EVICTED;
    assert_int_equal(bed_order(bed, ORDER_IGNORE, "web@0", NULL), 0);
    assert_int_equal(bed_order(bed, ORDER_START, "web@0", NULL), 0);
    bed_settle(bed);
    assert_service(bed, "web@0", "new", ALPHA);
}

/* Nothing signals the start of an OCF resource. */
static void what_was_started_by_hand_is_stopped_before_a_move(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);

    assert_int_equal(bed_order(bed, ORDER_FREEZE, "db", NULL), 0);
    bed_set_unit(bed, ALPHA, 'a', false);
    bed_settle(bed);
    bed_unit(bed, ALPHA, 'a')->running = true;
    assert_int_equal(bed_order(bed, ORDER_RELOCATE, "db", "beta"), 0);
    bed_settle(bed);
    assert_true(!bed_unit(bed, ALPHA, 'a')->running && bed_unit(bed, BETA, 'a')->running);
}

static void what_was_moved_by_hand_is_found_before_a_thaw(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);

    assert_int_equal(bed_order(bed, ORDER_FREEZE, "db", NULL), 0);
    bed_set_unit(bed, ALPHA, 'a', false);
    bed_settle(bed);
    bed_unit(bed, BETA, 'a')->running = true;
    bed_wait(bed, 11 * SECOND_NS);
    bed->nodes[BETA].slow = true;
    assert_int_equal(bed_order(bed, ORDER_THAW, "db", NULL), 0);
    bed_settle(bed);
    assert_false(bed_unit(bed, ALPHA, 'a')->running);
    bed->nodes[BETA].slow = false;
    bed_settle(bed);
    assert_true(bed_unit(bed, ALPHA, 'a')->running && !bed_unit(bed, BETA, 'a')->running);
}

static void a_copy_started_during_a_freeze_is_stopped_after_it(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);

    assert_int_equal(bed_order(bed, ORDER_FREEZE, "db", NULL), 0);
    bed_settle(bed);
    bed_unit(bed, BETA, 'a')->running = true;
    assert_int_equal(bed_order(bed, ORDER_THAW, "db", NULL), 0);
    bed_settle(bed);
    assert_false(bed_unit(bed, BETA, 'a')->running);
}

static void a_survey_is_not_answered_from_memory(void **state)
{
    (void)state;
    BED *bed = bed_running(DB);

    bed->nodes[BETA].deaf = true;
    assert_int_equal(bed_order(bed, ORDER_IGNORE, "db", NULL), 0);
    bed_settle(bed);
    bed_unit(bed, ALPHA, 'a')->running = false;
    bed_unit(bed, BETA, 'a')->running = true;
    assert_int_equal(bed_order(bed, ORDER_START, "db", NULL), 0);
    bed->nodes[BETA].deaf = false;
    bed_settle(bed);
    assert_service(bed, "db", "started", BETA);
}

static void duplicates_of_an_instance_go_when_it_is_scaled_away(void **state)
{
    (void)state;
    BED *bed = bed_running("");

    bed_unit(bed, ALPHA, 'b')->running = bed_unit(bed, BETA, 'b')->running = true;
    assert_int_equal(bed_apply(bed, "[service web]\nunit = b-%i.service\ninstances = 1\n", false),
                     0);
    bed_settle(bed);
    assert_service(bed, "web@0", "error", NO_NODE);
    assert_int_equal(bed_order(bed, ORDER_SCALE, "web", NULL), 0);
    bed_settle(bed);
    assert_service(bed, "web@0", "spare", NO_NODE);
}

static void an_instance_that_shares_all_is_found_where_it_was_ignored(void **state)
{
    (void)state;
    BED *bed = bed_running("[service web]\nunit = a.service\ninstances = 2\n");

    assert_int_equal(bed_order(bed, ORDER_IGNORE, "web", NULL), 0);
    assert_int_equal(bed_order(bed, ORDER_DRAIN_NODE, NULL, "alpha"), 0);
    bed_settle(bed);
    assert_int_equal(bed_order(bed, ORDER_START, "web", NULL), 0);
    bed_settle(bed);
    assert_service(bed, "web@0", "started", GAMMA);
    assert_service(bed, "web@1", "started", BETA);
    assert_false(bed_unit(bed, ALPHA, 'a')->running);
}

struct asked {
    uint64_t ids[500];
    size_t count;
};

static void note_operation(void *context, const struct operation *operation)
{
    struct asked *asked = context;

    assert_true(asked->count < ARRAY_SIZE(asked->ids));
    asked->ids[asked->count++] = operation->id;
}

static void many_services_are_probed_a_few_at_a_time(void **state)
{
    (void)state;
    CLEANUP(config_freep) struct config *config = NULL;
    CLEANUP(table_clear) struct table report = {0};
    static const char text[] = "[cluster]\nname = c\n[store s]\npath = auto\n[node n]\n"
                               "[service s]\ninstances = 500\nper_node = 500\nunit = s@.service\n";
    struct asked asked = {0};
    struct agent *agent =
        agent_new((struct resource_driver){note_operation, &asked}, (struct notice_sink){0});
    struct agent_output output;
    struct table ledger = {0};
    struct error error;

    assert_int_equal(config_parse("test.conf", text, strlen(text), &config, &error), 0);

    struct agent_input input = {.config = config, .ledger = &ledger};

    assert_int_equal(agent_step(agent, &input, &report, &output), 0);
    for (size_t answered = 0; answered < ARRAY_SIZE(asked.ids); answered++) {
        assert_false(output.idle);
        assert_in_range(asked.count - answered, 1, 64);
        agent_operation_done(agent, asked.ids[answered], OUTCOME_STOPPED, NULL);
        assert_int_equal(agent_step(agent, &input, &report, &output), 0);
    }
    assert_true(output.idle);
    agent_free(agent);
}

static void a_disconnected_original_keeps_its_proof(void **state)
{
    (void)state;
    BED *bed = bed_running(
        "[service db]\nunit = a.service\nproof = none\nplacement = none\nnode = alpha\n");

    bed->nodes[ALPHA].deaf = true;
    bed->roster[ALPHA].presence = PRESENCE_EVICTED;
    bed_settle(bed);
    assert_service(bed, "db", "disconnected", ALPHA);
    assert_int_equal(bed_apply(bed, "[service db]\nunit = a.service\n", false), -EBUSY);
    assert_contains(bed->error.message, "may be running on alpha");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_restarted_daemon_disturbs_nothing),
        cmocka_unit_test(a_node_is_idle_only_once_it_has_probed),
        cmocka_unit_test(a_restart_finishes_a_start_in_order),
        cmocka_unit_test(nothing_starts_unprotected),
        cmocka_unit_test(a_daemon_killed_in_mid_leave_keeps_its_service),
        cmocka_unit_test(a_report_from_before_a_restart_frees_nothing),
        cmocka_unit_test(a_stray_is_stopped_and_holds_up_a_start),
        cmocka_unit_test(a_blind_probe_disturbs_nothing),
        cmocka_unit_test(an_orphaned_node_stops_everything),
        cmocka_unit_test(always_armed_ends_with_a_leave),
        cmocka_unit_test(many_services_are_probed_a_few_at_a_time),
        cmocka_unit_test(a_disconnected_original_keeps_its_proof),
        cmocka_unit_test(an_instance_that_shares_is_found_by_what_it_does_not),
        cmocka_unit_test(an_instance_that_shares_waits_for_a_fence),
        cmocka_unit_test(what_was_started_by_hand_is_stopped_before_a_move),
        cmocka_unit_test(what_was_moved_by_hand_is_found_before_a_thaw),
        cmocka_unit_test(a_copy_started_during_a_freeze_is_stopped_after_it),
        cmocka_unit_test(a_survey_is_not_answered_from_memory),
        cmocka_unit_test(duplicates_of_an_instance_go_when_it_is_scaled_away),
        cmocka_unit_test(an_instance_that_shares_all_is_found_where_it_was_ignored),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
