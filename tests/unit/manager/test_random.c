/* Seeded interleavings of lagging ledgers, old reports, restarts, leaves, crashes, failures,
 * orders and live migrations.
 * No unit may ever run on two nodes, or on one that is not armed; and once healed, all run. */

#include <stdio.h>

#include "tests/unit/manager/bed.h"

#define STEPS 1500
#define UNITS "abcvw"

struct run {
    struct bed *bed;
    uint64_t seed, random;
    struct table old_reports[BED_NODES];
};

static unsigned pick(struct run *run, unsigned count)
{
    run->random = run->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (unsigned)(run->random >> 33) % count;
}

static int apply(struct run *run, const char *target, bool swapped)
{
    static const char *const policies[] = {"conditional", "failover", "migrate"};
    char text[512];

    snprintf(text, sizeof(text),
             "on_shutdown = %s\n"
             "[service vm]\nunit = v.service\nunit = w.service\nmigratable = yes\nrestart = 1\n"
             "[service db]\nunit = a.service\nunit = %c.service\nstate = %s\nmax_relocate = 3\n"
             "[service web]\nunit = %c.service\nstate = %s\nmax_restart = 0\nmax_relocate = 5\n",
             policies[run->seed % ARRAY_SIZE(policies)], swapped ? 'c' : 'b', target,
             swapped ? 'b' : 'c', target);
    return bed_apply(run->bed, text, false);
}

static void boot(struct run *run, unsigned node)
{
    bed_boot(run->bed, node);
    table_clear(&run->old_reports[node]);
}

static void advance_absent_node(struct run *run, unsigned node)
{
    struct manager_node *entry = &run->bed->roster[node];

    if (pick(run, 2) == 0)
        boot(run, node);
    else
        entry->presence = entry->presence == PRESENCE_MEMBER ? PRESENCE_EVICTED : PRESENCE_GONE;
}

static void inject_fault(struct run *run, unsigned index)
{
    static const char *const targets[] = {"started", "started", "started", "stopped", "disabled"};
    struct bed *bed = run->bed;
    struct bed_node *node = &bed->nodes[index];
    char unit = UNITS[pick(run, strlen(UNITS))];

    switch (pick(run, 12)) {
    case 0:
        bed_crash(bed, index);
        break;
    case 1:
    case 2:
        bed_restart_daemon(bed, index);
        break;
    case 3:
        if (!node->input.leaving)
            node->input.departure = pick(run, 3);
        node->input.leaving = true;
        break;
    case 4:
        bed_set_unit(bed, index, unit, false);
        break;
    case 5:
        bed_unit(bed, index, unit)->failing_starts = 1;
        bed_unit(bed, index, BED_MACHINE)->failing_sends = pick(run, 2);
        bed_unit(bed, index, BED_MACHINE)->late_failing_sends = pick(run, 2);
        break;
    case 6:
        bed_unit(bed, index, unit)->failing_stops = pick(run, 2);
        bed_unit(bed, index, unit)->blind_probes = pick(run, 2);
        break;
    case 7:
        table_clear(&run->old_reports[index]);
        assert_int_equal(table_apply(&run->old_reports[index], &node->report), 0);
        break;
    case 8:
        table_clear(&node->published);
        assert_int_equal(table_apply(&node->published, &run->old_reports[index]), 0);
        break;
    case 9:
        bed->roster[index].report = NULL;
        break;
    default:
        apply(run, targets[pick(run, ARRAY_SIZE(targets))], pick(run, 4) == 0);
    }
}

static void give_order(struct run *run, unsigned node)
{
    static const enum order_kind kinds[] = {
        ORDER_MIGRATE,     ORDER_MIGRATE,     ORDER_MIGRATE, ORDER_MIGRATE, ORDER_MIGRATE,
        ORDER_RELOCATE,    ORDER_GIVEBACK,    ORDER_STOP,    ORDER_START,   ORDER_START,
        ORDER_CLEAR,       ORDER_FREEZE,      ORDER_THAW,    ORDER_THAW,    ORDER_DRAIN_NODE,
        ORDER_RESUME_NODE, ORDER_RESUME_NODE,
    };

    bed_order(run->bed, kinds[pick(run, ARRAY_SIZE(kinds))], "vm",
              run->bed->config->nodes[node].name);
}

static void step(struct run *run)
{
    struct bed *bed = run->bed;
    unsigned index = pick(run, BED_NODES);
    struct bed_node *node = &bed->nodes[index];
    unsigned choice = pick(run, 32);

    bed->input.now_ns += 20 * MILLISECOND_NS;
    if (choice < 4) {
        bed_plan(bed);
    } else if (!node->agent) {
        if (choice < 7)
            advance_absent_node(run, index);
    } else if (choice < 8) {
        bed_deliver_ledger(bed, index);
    } else if (choice < 12) {
        bed_publish_report(bed, index);
    } else if (choice < 22) {
        bed_finish_operation(bed, index, pick(run, 2));
    } else if (choice < 31) {
        bed_step_agent(bed, index);
        if (node->input.leaving && node->output.idle && pick(run, 8) == 0) {
            for (unsigned i = 0; i < BED_UNITS; i++)
                assert_false(node->units[i].running);
            bed_crash(bed, index);
            bed->roster[index].presence = PRESENCE_GONE;
        }
    } else if (pick(run, 4) < run->seed % 4) {
        give_order(run, index);
    } else {
        inject_fault(run, index);
    }
}

static unsigned count_copies(const struct run *run, char unit)
{
    unsigned copies = 0;

    for (unsigned i = 0; i < BED_NODES; i++) {
        if (!bed_unit(run->bed, i, unit)->running)
            continue;
        if (++copies > 1 || !run->bed->nodes[i].input.protected)
            fail_msg("seed %llu: %c runs twice, or unarmed:\n%s", (unsigned long long)run->seed,
                     unit, run->bed->trace);
    }
    return copies;
}

static void heal(struct run *run)
{
    struct bed *bed = run->bed;

    for (unsigned i = 0; i < BED_NODES; i++) {
        if (!bed->nodes[i].agent)
            boot(run, i);
        else if (bed->nodes[i].input.leaving)
            bed_restart_daemon(bed, i);
        for (unsigned unit = 0; unit < BED_UNITS; unit++)
            bed->nodes[i].units[unit].failing_starts = bed->nodes[i].units[unit].failing_stops = 0;
        assert_int_equal(bed_order(bed, ORDER_RESUME_NODE, NULL, bed->config->nodes[i].name), 0);
    }
    assert_int_equal(bed_order(bed, ORDER_THAW, "vm", NULL), 0);
    bed_wait(bed, 60 * SECOND_NS);
    assert_int_equal(bed_order(bed, ORDER_CLEAR, "vm", NULL), 0);
    bed_wait(bed, 60 * SECOND_NS);
    assert_int_equal(bed_order(bed, ORDER_START, "vm", NULL), 0);
    bed_wait(bed, 60 * SECOND_NS);

    bool in_error = strcmp(bed_status(bed, "db").state, "error") == 0 ||
                    strcmp(bed_status(bed, "web").state, "error") == 0;

    if (!in_error && bed_status(bed, "db").target == TARGET_STARTED)
        return;
    if (apply(run, "disabled", false) < 0)
        assert_int_equal(apply(run, "disabled", true), 0);
    bed_wait(bed, 60 * SECOND_NS);
    assert_int_equal(apply(run, "started", false), 0);
    bed_wait(bed, 60 * SECOND_NS);
}

static void run_seed(uint64_t seed)
{
    BED *bed = bed_running("");
    struct run run = {.bed = bed, .seed = seed, .random = seed};

    assert_int_equal(apply(&run, "started", false), 0);
    for (unsigned i = 0; i < STEPS; i++) {
        step(&run);
        for (const char *unit = UNITS; *unit; unit++)
            count_copies(&run, *unit);
    }
    heal(&run);
    for (const char *unit = UNITS; *unit; unit++)
        if (count_copies(&run, *unit) != 1)
            fail_msg("seed %llu: %c never runs:\n%s", (unsigned long long)seed, *unit, bed->trace);
    assert_true(bed_status(bed, "db").running && bed_status(bed, "web").running &&
                bed_status(bed, "vm").running);
    for (unsigned i = 0; i < BED_NODES; i++)
        table_clear(&run.old_reports[i]);
}

static void never_two_owners(void **state)
{
    (void)state;
    const char *seeds = getenv("SEEDS");

    for (uint64_t seed = seeds ? strtoull(seeds, NULL, 10) : 1000; seed > 0; seed--)
        run_seed(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(never_two_owners),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
