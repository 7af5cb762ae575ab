/* On a made-up sysfs and procfs. No device is opened. */

#include "tests/unit/test.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "tests/unit/watchdog/scratch.h"
#include "watchdog/survey.h"

static const struct survey_roots roots = {.sys = "sys", .proc = "proc"};
static char folder[64];
static struct error error;

static const char *with_parents(const char *path)
{
    char parent[256];

    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(parent, sizeof(parent), "%.*s", (int)(slash - path), path);
        mkdir(parent, 0700);
    }
    return path;
}

static void put(const char *path, const char *text)
{
    assert_int_equal(file_replace(with_parents(path), text, strlen(text), 0600), 0);
}

static int set_up(void **state)
{
    (void)state;
    snprintf(folder, sizeof(folder), "/tmp/fenced-survey-XXXXXX");
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int tear_down(void **state)
{
    (void)state;
    return remove_tree(folder);
}

static void says_what_there_is_instead(void **state)
{
    struct survey_device device;

    (void)state;
    assert_int_equal(survey_explain(roots, "/dev/watchdog1", -ENOENT, &error), -ENOENT);
    assert_contains(error.message, "modprobe softdog");
    assert_false(survey_find(roots, makedev(10, 130), &device));

    put("sys/class/watchdog/watchdog0/dev", "247:0\n");
    put("sys/class/watchdog/watchdog0/identity", "iTCO_wdt\n");
    put("sys/class/watchdog/watchdog0/nowayout", "1\n");
    put("sys/class/watchdog/watchdog0/timeout", "30\n");
    put("sys/class/watchdog/watchdog2/dev", "247:2\n");
    survey_explain(roots, "/dev/watchdog1", -ENOENT, &error);
    assert_contains(error.message, "/dev/watchdog0 (iTCO_wdt) or /dev/watchdog2 (unnamed)");

    assert_true(survey_find(roots, makedev(10, 130), &device));
    assert_true(device.nowayout && device.timeout_s == 30);
    assert_true(survey_find(roots, makedev(247, 2), &device));
    assert_true(device.index == 2 && !device.nowayout);
}

static void names_the_holder(void **state)
{
    (void)state;
    survey_explain(roots, "/dev/watchdog", -EBUSY, &error);
    assert_contains(error.message, "cannot be seen");

    put("proc/1/comm", "systemd\n");
    assert_int_equal(symlink("/dev/watchdog0", with_parents("proc/1/fd/9")), 0);
    put("proc/40/comm", "other\n");
    assert_int_equal(symlink("/dev/watchdog1", with_parents("proc/40/fd/3")), 0);
    survey_explain(roots, "/dev/watchdog", -EBUSY, &error);
    assert_contains(error.message, "systemd (pid 1): set RuntimeWatchdogSec=off");

    put("proc/812/comm", "wdmd\n");
    assert_int_equal(symlink("/dev/watchdog", with_parents("proc/812/fd/3")), 0);
    survey_explain(roots, "/dev/watchdog", -EBUSY, &error);
    assert_contains(error.message, "wdmd (pid 812)");
}

static void refuses_a_harmless_ipmi_watchdog(void **state)
{
    (void)state;
    put("sys/module/ipmi_watchdog/parameters/action", "reset\n");
    assert_int_equal(survey_check_action(roots, "IPMI", &error), 0);
    put("sys/module/ipmi_watchdog/parameters/action", "none\n");
    assert_int_equal(survey_check_action(roots, "IPMI", &error), -ENOTSUP);
    assert_int_equal(survey_check_action(roots, "iTCO_wdt", &error), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(says_what_there_is_instead),
        TEST(names_the_holder),
        TEST(refuses_a_harmless_ipmi_watchdog),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
