#include "base/clock.h"
#include "daemon/vitals.h"
#include "tests/unit/test.h"

#define LOAD "0.52 1.58 12.07 3/467 8191\n"
#define MEMORY "MemTotal:        2000000 kB\nMemFree:  1 kB\nMemAvailable:     519999 kB\n"
#define SWAP "SwapCached: 7 kB\nSwapTotal:  1000 kB\nSwapFree:   99 kB\nHugePages_Total:  0\n"

static void the_figures_are_read_and_rounded_down(void **state)
{
    (void)state;
    struct vitals vitals = vitals_parse(LOAD, MEMORY SWAP, 8);

    assert_true(vitals.known);
    assert_int_equal(vitals.load_hundredths, 1207);
    assert_int_equal(vitals.free_memory_percent, 25);
    assert_int_equal(vitals.free_swap_percent, 9);
    assert_int_equal(vitals.memory_bytes, 2048000000);
    assert_int_equal(vitals.cpus, 8);
}

static void a_node_without_swap_is_never_short_of_it(void **state)
{
    (void)state;
    assert_int_equal(
        vitals_parse(LOAD, MEMORY "SwapTotal: 0 kB\nSwapFree: 0 kB\n", 1).free_swap_percent, 100);
}

static void absurd_figures_are_capped(void **state)
{
    (void)state;
    struct vitals vitals =
        vitals_parse("0.00 0.00 99999999999.00", "MemTotal: 1 kB\nMemAvailable: 9 kB\n" SWAP, 1);

    assert_int_equal(vitals.load_hundredths, UINT32_MAX);
    assert_int_equal(vitals.free_memory_percent, 100);
}

static void what_is_not_understood_is_unknown(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", MEMORY SWAP},
        {"0.52 1.58", MEMORY SWAP},
        {"0.52 1.58 12", MEMORY SWAP},
        {"0.52 1.58 12.7", MEMORY SWAP},
        {"0.52 1.58 -1.00", MEMORY SWAP},
        {LOAD, ""},
        {LOAD, MEMORY},
        {LOAD, "MemTotal: 5 kB\n" SWAP},
        {LOAD, "MemTotal: 5 kB\nNotMemAvailable: 5 kB\n" SWAP},
        {LOAD, "MemTotal: 0 kB\nMemAvailable: 0 kB\n" SWAP},
        {LOAD, "MemTotal: 5 MB\nMemAvailable: 5 kB\n" SWAP},
        {LOAD, "MemTotal: 99999999999999999999999 kB\nMemAvailable: 5 kB\n" SWAP},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct vitals vitals = vitals_parse(cases[i][0], cases[i][1], 4);

        assert_false(vitals.known || vitals.cpus || vitals.memory_bytes || vitals.load_hundredths);
    }
}

static void this_kernel_is_understood_and_asked_every_5_seconds(void **state)
{
    (void)state;
    struct vitals_sampler sampler = {0};

    assert_true(vitals_sample(&sampler, SECOND_NS).known);
    sampler.latest.known = false;
    assert_false(vitals_sample(&sampler, 6 * SECOND_NS - 1).known);
    assert_true(vitals_sample(&sampler, 6 * SECOND_NS).known);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_figures_are_read_and_rounded_down),
        cmocka_unit_test(a_node_without_swap_is_never_short_of_it),
        cmocka_unit_test(absurd_figures_are_capped),
        cmocka_unit_test(what_is_not_understood_is_unknown),
        cmocka_unit_test(this_kernel_is_understood_and_asked_every_5_seconds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
