/* This program is linked without machine.c. Every call below only adds to a trace, and returns as
 * if the way that it stands for had failed. */

#include "tests/unit/test.h"

#include <errno.h>
#include <stdio.h>

#include "fence/method/machine.h"
#include "fence/method/self_fence.h"

enum {
    SYSRQ_FD = 1000,
    KMSG_FD
};

static bool whole;
static int sysrq_open_result, sysrq_write_result;
static unsigned open_files;
static char trace[256], logged[512];
static struct error error;

static void note(const char *step)
{
    size_t used = strlen(trace);

    snprintf(trace + used, sizeof(trace) - used, "%s%s", used ? " " : "", step);
}

bool machine_is_whole(void)
{
    return whole;
}

int machine_open(const char *path)
{
    int fd = strcmp(path, "/dev/kmsg") == 0 ? KMSG_FD : sysrq_open_result;

    assert_true(whole);
    assert_string_equal(trace, "");
    open_files += fd >= 0;
    return fd;
}

void machine_close(int fd)
{
    assert_in_range(fd, SYSRQ_FD, KMSG_FD);
    open_files--;
}

int machine_write(int fd, const char *text, size_t size)
{
    if (fd == KMSG_FD) {
        snprintf(logged, sizeof(logged), "%.*s", (int)size, text);
        note("log");
        return -EAGAIN;
    }
    assert_true(fd == SYSRQ_FD && size == 1);
    note((char[]){text[0], '\0'});
    return sysrq_write_result;
}

void machine_stop_processes(void)
{
    note("stop-all");
}

void machine_sleep(uint64_t duration_ns)
{
    assert_int_equal(duration_ns, 250);
    note("wait");
}

int machine_reboot(bool power_off)
{
    note(power_off ? "poweroff" : "reboot");
    return -EPERM;
}

static const char *fence(enum self_fence_method method, const char *reason)
{
    struct self_fencer fencer;

    trace[0] = '\0';
    assert_int_equal(self_fencer_prepare(&fencer, &error), whole ? MIN(sysrq_open_result, 0) : 0);
    assert_int_equal(self_fence(&fencer, method, reason, 250), -EPERM);
    self_fencer_close(&fencer);
    assert_int_equal(open_files, 0);
    return trace;
}

static int set_up(void **state)
{
    (void)state;
    whole = true;
    sysrq_open_result = SYSRQ_FD;
    sysrq_write_result = 0;
    return 0;
}

static void tries_what_cannot_hang_first(void **state)
{
    (void)state;
    assert_string_equal(fence(SELF_FENCE_BY_REBOOT, "lease ended"), "log b stop-all reboot");
    assert_string_equal(logged, "<2>fenced: fencing this node: lease ended\n");
    assert_string_equal(fence(SELF_FENCE_BY_CRASH, ""), "log c b stop-all reboot");
    assert_string_equal(fence(SELF_FENCE_BY_POWEROFF, ""), "log stop-all o wait b poweroff reboot");
    sysrq_write_result = -EIO;
    assert_string_equal(fence(SELF_FENCE_BY_POWEROFF, ""), "log stop-all o b poweroff reboot");
}

static void does_without_sysrq(void **state)
{
    (void)state;
    sysrq_open_result = -EROFS;
    assert_string_equal(fence(SELF_FENCE_BY_CRASH, NULL), "log stop-all reboot");
    assert_string_equal(fence(SELF_FENCE_BY_POWEROFF, ""), "log stop-all poweroff reboot");
    assert_contains(error.message, "Read-only");
}

static void spares_the_host_of_a_container(void **state)
{
    (void)state;
    whole = false;
    assert_string_equal(fence(SELF_FENCE_BY_REBOOT, ""), "reboot");
    assert_string_equal(fence(SELF_FENCE_BY_CRASH, ""), "reboot");
    assert_string_equal(fence(SELF_FENCE_BY_POWEROFF, ""), "poweroff reboot");
}

static void cuts_a_long_reason(void **state)
{
    char reason[1000] = "";

    (void)state;
    memset(reason, 'x', sizeof(reason) - 1);
    fence(SELF_FENCE_BY_REBOOT, reason);
    assert_in_range(strlen(logged), 200, 256);
    assert_contains(logged, "x\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(tries_what_cannot_hang_first, set_up),
        cmocka_unit_test_setup(does_without_sysrq, set_up),
        cmocka_unit_test_setup(spares_the_host_of_a_container, set_up),
        cmocka_unit_test_setup(cuts_a_long_reason, set_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
