/* What says where a service may run: groups, labels, with, apart and after. */
#include "base/clock.h"
#include "tests/unit/config/parse.h"

#define SECTION(name) "[service " name "]\ncommand = x\n"
/* Eight lines. */
#define A BASE SECTION("a")
#define ONLY(node) "[group only-" node "]\nnodes = " node "\nrestricted = yes\n"

static void assert_spans(const struct config *config, const struct config_spans *spans,
                         const char *expected)
{
    struct error names = {0};

    for (size_t i = 0; i < spans->count; i++)
        for (unsigned j = 0; j < spans->at[i].count; j++)
            error_write(&names, "%s%s ", names.message,
                        config->services[spans->at[i].first + j].name);
    assert_string_equal(names.message, expected);
}

static void services_inherit_from_a_later_cluster_section(void **state)
{
    CLEANUP(config_freep)
    struct config *config = parse(
        "[service a]\nunit = a\n[service b]\nunit = b\nplacement = basic\ndisconnect_grace = 0\n"
        "proof = none\non_stop_failure = fence\nmigratable = yes\nmigrate_timeout = 7\n" BASE
        "placement = spread\ndisconnect_grace = 9\nmaintenance_grace = 8\nready_period = 0\n"
        "min_free_memory = 7 %\nmin_free_swap = 100\non_shutdown = migrate\n");
    const struct config_service *a = &config->services[0];
    const struct config_service *b = &config->services[1];

    (void)state;
    assert_true(a->placement == PLACEMENT_SPREAD && a->disconnect_grace_ns == 9 * SECOND_NS);
    assert_true(b->placement == PLACEMENT_BASIC && b->disconnect_grace_ns == 0);
    assert_true(b->needs_no_proof && b->fence_on_stop_failure && b->migratable);
    assert_int_equal(b->migrate_timeout_ns, 7 * SECOND_NS);
    assert_true(config->maintenance_grace_ns == 8 * SECOND_NS && config->ready_period_ns == 0);
    assert_true(config->min_free_memory_percent == 7 && config->min_free_swap_percent == 100);
    assert_int_equal(config->on_shutdown, ON_SHUTDOWN_MIGRATE);
    assert_string_equal(placement_name(PLACEMENT_NONE), "none");
    assert_refused(BASE "min_free_swap = 101%", "f:7: min_free_swap: '101' is not a whole number");
}

static void groups_rank_and_labels_exclude(void **state)
{
    CLEANUP(config_freep)
    struct config *config =
        parse(A "group = west\nlabels = ssd\nlabels = rack=2\n"
                "[group west]\nnodes = D : 2,\nnodes = beta\n"
                "[group east]\nnodes = 'c:1'\nrestricted = yes\nfailback = no\n"
                "[node c]\nlabels = ssd rack=22\n[node d]\nlabels = rack=2, ssd, ssd\n");
    const struct config_group *west = config->services[0].group;
    const int priorities[] = {GROUP_OUTSIDER, 0, GROUP_OUTSIDER, 2, GROUP_OUTSIDER};
    const uint8_t order[] = {2, 1, 3, 0};

    (void)state;
    assert_string_equal(west->name, "west");
    assert_memory_equal(west->priority, priorities, sizeof(priorities));
    assert_memory_equal(west->order, order, sizeof(order));
    assert_true(!west->restricted && west->failback);
    assert_true(config->groups[0].restricted && !config->groups[0].failback);
    assert_true(nodeset_equal(&config->services[0].lacking_labels, &(struct nodeset){{7, 0}}));
    assert_null(config->nodes[3].labels[2]);
}

static void with_makes_rings(void **state)
{
    CLEANUP(config_freep)
    struct config *config =
        parse(BASE ONLY("beta") "[service a]\nunit = a\nwith = e\n[service b]\nunit = b\n"
                                "[service c]\nunit = c\nwith = e, a\ngroup = only-beta\n"
                                "[service d]\nunit = d\n[service e]\nunit = e\ngroup = only-beta\n"
                                "[service f]\nunit = f\nwith = d\n");
    const struct config_service *at = config->services;
    static const int next[] = {2, -1, 4, 5, 0, 3};
    static const int head[] = {2, -1, 2, 3, 2, 3};

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(next); i++) {
        assert_ptr_equal(at[i].next_with, next[i] < 0 ? NULL : &at[next[i]]);
        assert_ptr_equal(at[i].with_head, head[i] < 0 ? NULL : &at[head[i]]);
    }
}

static void apart_and_after_reach_both_sides(void **state)
{
    CLEANUP(config_freep)
    struct config *config =
        parse(A "instances = 2\napart = a-b\nafter = c\n"
                "[service a-b]\nunit = b\napart = a c\nafter = a\nafter = c, a\n"
                "[service c]\nunit = c\n");
    const struct config_service *instance = config_find_service(config, "a@1");
    const struct config_service *b = config_find_service(config, "a-b");
    const struct config_service *c = config_find_service(config, "c");

    (void)state;
    assert_spans(config, &instance->apart, "a-b ");
    assert_spans(config, &instance->after, "c ");
    assert_spans(config, &instance->before, "a-b ");
    assert_spans(config, &b->apart, "a@0 a@1 c ");
    assert_spans(config, &b->after, "a@0 a@1 c ");
    assert_spans(config, &b->before, "");
    assert_spans(config, &c->apart, "a-b ");
    assert_spans(config, &c->before, "a@0 a@1 a-b ");
}

static void unknown_names_get_the_nearest(void **state)
{
    static const char *const cases[][2] = {
        {BASE "[group g]\nnodes = alpah:1", "f:8: unknown node 'alpah'; did you mean 'alpha'?"},
        {BASE "[group g]\nnode = alpha", "did you mean 'nodes'?"},
        {BASE "[group g]\nnodes = ,", "f:8: 'nodes' names no node"},
        {BASE "[group g]\nnodes = alpha=2", "NODE:PRIORITY"},
        {BASE "[group g]\nnodes = alpha:-1", "f:8: a node's priority: '-1'"},
        {BASE "[group g]\nnodes = alpha, ALPHA:1", "f:8: node ALPHA is in group g twice"},
        {BASE ONLY("beta") ONLY("beta"), "f:10: [group only-beta] is repeated"},
        {A "group = only-bta\n" ONLY("beta"), "f:9: unknown group 'only-bta'; did you mean"},
        {A "group = g", "there is no [group g]"},
        {A "after = wbe\n" SECTION("web"), "f:9: unknown service 'wbe'; did you mean 'web'?"},
        {A "after = web@0", "f:9: after: a rule cannot name one instance; write 'web'"},
        {A "labels = sdd\n[node n]\nlabels = ssd", "f:9: no node has the label 'sdd'; did you"},
        {A "labels = rack = 2", "f:9: a label is one word"},
        {A "labels = a*", "may hold only"},
    };

    (void)state;
    assert_all_refused(cases);
}

static void contradictions_are_located(void **state)
{
    static const char *const cases[][2] = {
        {A "with = a", "f:9: with: service a names itself"},
        {A "apart = a", "f:9: apart: service a names itself"},
        {A "after = b\n" SECTION("b") "after = c\n" SECTION("c") "after = b",
         "f:15: 'after' forms a cycle: c after b after c"},
        {A "with = b\napart = c\n" SECTION("b") SECTION("c") "with = b",
         "f:10: a and c cannot be apart, as 'with' ties them"},
        {A "with = b\n" SECTION("b") "instances = 1", "f:9: with: b has instances"},
        {A "with = b\n" SECTION("b") "proof = none", "f:9: a and b cannot move together"},
        {A "group = only-alpha\nwith = b\n" SECTION("b")
             SECTION("c") "with = b\ngroup = only-beta\n" ONLY("alpha") ONLY("beta"),
         "f:15: restricted groups and labels leave no node for c together with b and"},
        {A "labels = x y\n[node m]\nlabels = x\n[node n]\nlabels = y",
         "f:9: no node has all the labels of service a"},
        {A "labels = x\ngroup = only-beta\n[node n]\nlabels = x\n" ONLY("beta"),
         "f:9: no node of the restricted group only-beta"},
        {A "node = alpha\ngroup = only-beta\n" ONLY("beta"), "f:9: node alpha is outside"},
        {A "apart = b\nlabels = x\n" SECTION("b") "with = c\n" SECTION(
             "c") "group = only-n\n[node n]\nlabels = x\n" ONLY("n"),
         "f:9: a and b cannot be apart, as both can run only on node n"},
    };

    (void)state;
    assert_all_refused(cases);
    config_free(parse(A "apart = b\ngroup = only-beta\n" SECTION("b") ONLY("beta")));
}

static void long_chains_need_no_stack(void **state)
{
    static const char link[] = SECTION("s%1$u") "after = s%2$u\nwith = s%2$u\n";
    CLEANUP(freep) char *chain = repeat(BASE SECTION("s60001"), link, 60000);
    CLEANUP(freep) char *cycle = repeat(BASE SECTION("s60001") "after = s1\n", link, 60000);
    CLEANUP(config_freep) struct config *config = parse(chain);
    const struct config_service *service = config_find_service(config, "s500");

    (void)state;
    assert_spans(config, &service->before, "s499 ");
    assert_ptr_equal(service->with_head, &config->services[0]);
    assert_refused(cycle, "f:9: 'after' forms a cycle: s60001 after s1 after s2 after s3 after "
                          "59997 more after s60001");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(services_inherit_from_a_later_cluster_section),
        cmocka_unit_test(groups_rank_and_labels_exclude),
        cmocka_unit_test(with_makes_rings),
        cmocka_unit_test(apart_and_after_reach_both_sides),
        cmocka_unit_test(unknown_names_get_the_nearest),
        cmocka_unit_test(contradictions_are_located),
        cmocka_unit_test(long_chains_need_no_stack),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
