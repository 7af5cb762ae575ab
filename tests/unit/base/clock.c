#include "base/clock.h"

#include <time.h>

#include "tests/unit/test.h"

static uint64_t boot_time_ns(void)
{
    struct timespec now;

    assert_int_equal(clock_gettime(CLOCK_BOOTTIME, &now), 0);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

static void now_is_boot_time(void **state)
{
    uint64_t before_ns = boot_time_ns();
    uint64_t now_ns = clock_now_ns();

    (void)state;
    assert_in_range(now_ns, before_ns, boot_time_ns());
}

static void elapsed_is_never_negative(void **state)
{
    (void)state;
    assert_int_equal(elapsed_ns(3, 10), 7);
    assert_int_equal(elapsed_ns(10, 3), 0);
    assert_int_equal(elapsed_ns(NEVER, 3), 0);
}

static void durations_read_as_people_write_them(void **state)
{
    (void)state;
    assert_string_equal(duration_format(0).text, "0s");
    assert_string_equal(duration_format(250 * MICROSECOND_NS).text, "0.25ms");
    assert_string_equal(duration_format(500 * MILLISECOND_NS).text, "500ms");
    assert_string_equal(duration_format(SECOND_NS - 1).text, "1s");
    assert_string_equal(duration_format(1500 * MILLISECOND_NS).text, "1.5s");
    assert_string_equal(duration_format(90 * SECOND_NS).text, "90s");
    assert_string_equal(duration_format(86400 * SECOND_NS).text, "86400s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(now_is_boot_time),
        cmocka_unit_test(elapsed_is_never_negative),
        cmocka_unit_test(durations_read_as_people_write_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
