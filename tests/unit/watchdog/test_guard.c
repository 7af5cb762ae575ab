/* A pipe stands in for the device: a byte is a pet, and end of file the last close. */

#include "tests/unit/test.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/util.h"
#include "tests/unit/watchdog/stall.h"
#include "watchdog/guard.h"

#define STALLS 100

static struct guard *guard;
static int device, observer;
static uint64_t deadline_ns;
static unsigned stalls;
static int dups_until_stall = -1;

static void stall(void)
{
    stalls++;
    stall_past(deadline_ns);
}

int __real_dup3(int from, int to, int flags);

int __wrap_dup3(int from, int to, int flags)
{
    if (dups_until_stall >= 0 && dups_until_stall-- == 0)
        stall();
    return __real_dup3(from, to, flags);
}

static int pet(int fd, void *context)
{
    (void)context;
    return write(fd, "p", 1) < 0 ? -errno : 0;
}

static int stall_then_pet(int fd, void *context)
{
    stall();
    return pet(fd, context);
}

static int pet_then_stall(int fd, void *context)
{
    int r = pet(fd, context);

    stall();
    return r;
}

static int count_pets(void)
{
    char bytes[STALLS * 2];
    ssize_t count = read(observer, bytes, sizeof(bytes));

    return (int)MAX(count, 0);
}

static bool is_closed(void)
{
    struct pollfd watch = {.fd = observer};

    return poll(&watch, 1, 0) == 1;
}

static uint64_t soon(void)
{
    return deadline_ns = clock_now_ns() + 2 * MILLISECOND_NS;
}

static int set_up(void **state)
{
    int ends[2];

    (void)state;
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    observer = ends[0];
    device = ends[1];
    stalls = 0;
    return guard_new(&guard);
}

static int tear_down(void **state)
{
    (void)state;
    guard_free(guard);
    closep(&device);
    return close(observer);
}

static void pets_only_in_time(void **state)
{
    (void)state;
    assert_int_equal(guard_run(guard, device, NEVER, pet, NULL), GUARD_DONE);
    assert_int_equal(guard_run(guard, device, NEVER - 1, pet, NULL), GUARD_DONE);
    assert_int_equal(guard_run(guard, device, clock_now_ns(), pet, NULL), GUARD_TOO_LATE);
    assert_int_equal(guard_run(guard, device, 0, pet, NULL), GUARD_TOO_LATE);
    assert_int_equal(count_pets(), 2);
}

static void a_stall_pets_late_without_the_guard(void **state)
{
    (void)state;
    while (stalls < STALLS)
        if (soon() > clock_now_ns())
            stall_then_pet(device, NULL);
    assert_int_equal(count_pets(), STALLS);
}

static void a_stall_never_pets_late_with_the_guard(void **state)
{
    (void)state;
    while (stalls < STALLS)
        assert_int_equal(guard_run(guard, device, soon(), stall_then_pet, NULL), GUARD_TOO_LATE);
    assert_int_equal(count_pets(), 0);
    assert_false(is_closed());
    assert_int_equal(guard_run(guard, device, NEVER, pet, NULL), GUARD_DONE);
    assert_int_equal(count_pets(), 1);

    close(TAKE_FD(device));
    assert_true(is_closed());
}

static void a_stall_after_the_pet_does_not_undo_it(void **state)
{
    (void)state;
    while (guard_run(guard, device, soon(), pet_then_stall, NULL) == GUARD_TOO_LATE)
        assert_int_equal(count_pets(), 0);
    assert_int_equal(count_pets(), 1);
}

static void a_late_close_is_not_the_last(void **state)
{
    (void)state;
    /* Before the lending, before the caller's copy goes, and just before the last close. */
    for (int step = 0; step < 3; step++) {
        uint64_t until_ns = deadline_ns = clock_now_ns() + 50 * MILLISECOND_NS;

        dups_until_stall = step;
        assert_int_equal(guard_close(guard, &device, until_ns), GUARD_TOO_LATE);
        dups_until_stall = -1;
        assert_false(is_closed());
        assert_int_equal(pet(device, NULL), 0);
    }
    assert_int_equal(guard_close(guard, &device, NEVER - 1), GUARD_DONE);
    assert_int_equal(device, -1);
    assert_true(is_closed());
}

static int freeze_then_pet(int fd, void *context)
{
    raise(SIGSTOP);
    return pet(fd, context);
}

static void a_frozen_process_does_not_pet_when_thawed(void **state)
{
    int status;
    pid_t child = fork();

    (void)state;
    if (child == 0) {
        int r = guard_new(&guard);

        while (r == 0 && guard_run(guard, device, soon(), freeze_then_pet, NULL) == GUARD_TOO_LATE)
            if (++stalls == 10)
                _exit(0);
        _exit(1);
    }
    while (waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status)) {
        soon();
        stall();
        kill(child, SIGCONT);
    }
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 0);
    assert_true(stalls > 0);
    assert_int_equal(count_pets(), 0);
}

static void *in_another_thread(void *results)
{
    struct guard *own;
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    ((int *)results)[0] = guard_run(guard, device, NEVER, pet, NULL);
    if (guard_new(&own) < 0)
        return NULL;
    while (stalls == 0)
        ((int *)results)[1] = guard_run(own, device, soon(), stall_then_pet, NULL);
    guard_free(own);
    return NULL;
}

static void a_guard_belongs_to_its_thread(void **state)
{
    int results[2] = {0};
    pthread_t thread;

    (void)state;
    assert_int_equal(pthread_create(&thread, NULL, in_another_thread, results), 0);
    pthread_join(thread, NULL);
    assert_int_equal(results[0], -EPERM);
    assert_int_equal(results[1], GUARD_TOO_LATE);
    assert_int_equal(count_pets(), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(pets_only_in_time),
        TEST(a_stall_pets_late_without_the_guard),
        TEST(a_stall_never_pets_late_with_the_guard),
        TEST(a_stall_after_the_pet_does_not_undo_it),
        TEST(a_late_close_is_not_the_last),
        TEST(a_frozen_process_does_not_pet_when_thawed),
        TEST(a_guard_belongs_to_its_thread),
    };

    return cmocka_run_group_tests(tests, stay_on_one_cpu, NULL);
}
