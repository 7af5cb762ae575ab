#include "watchdog/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/util.h"

/* The three descriptors stay open for the guard's life, so their numbers are never reused. At rest
 * all are the inert one, and the guard holds nothing of the device. */
struct guard {
    int inert_fd;  /* a pipe's read end, on which ioctl, write and openat all fail */
    int work_fd;   /* what the action uses */
    int rescue_fd; /* where the handler puts what it takes away, so that it closes nothing */
    volatile sig_atomic_t expired;
    bool has_timer;
    timer_t timer;
    pthread_t owner;
};

static _Thread_local struct guard *volatile armed;

static void on_deadline(int signal_number, siginfo_t *info, void *context)
{
    struct guard *guard = armed;
    int saved_errno = errno;

    (void)signal_number;
    (void)context;
    if (!guard || guard->expired || info->si_code != SI_TIMER)
        return;
    dup3(guard->work_fd, guard->rescue_fd, O_CLOEXEC);
    dup3(guard->inert_fd, guard->work_fd, O_CLOEXEC);
    guard->expired = true;
    errno = saved_errno;
}

static int set_up(struct guard *guard)
{
    struct sigaction action = {.sa_sigaction = on_deadline, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = GUARD_SIGNAL};
    sigset_t signals;
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    guard->inert_fd = ends[0];
    guard->work_fd = ends[1];
    guard->rescue_fd = fcntl(guard->inert_fd, F_DUPFD_CLOEXEC, 0);
    if (guard->rescue_fd < 0 || dup3(guard->inert_fd, guard->work_fd, O_CLOEXEC) < 0)
        return -errno;

    event._sigev_un._tid = gettid();
    if (sigaction(GUARD_SIGNAL, &action, NULL) < 0 ||
        timer_create(CLOCK_BOOTTIME, &event, &guard->timer) < 0)
        return -errno;
    guard->has_timer = true;

    sigemptyset(&signals);
    sigaddset(&signals, GUARD_SIGNAL);
    return -pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

int guard_new(struct guard **guard)
{
    struct guard *made = malloc(sizeof(*made));

    if (!made)
        return -ENOMEM;
    *made = (struct guard){.inert_fd = -1, .work_fd = -1, .rescue_fd = -1, .owner = pthread_self()};

    int r = set_up(made);
    if (r < 0) {
        guard_free(made);
        return r;
    }
    *guard = made;
    return 0;
}

void guard_free(struct guard *guard)
{
    if (!guard)
        return;
    if (guard->has_timer)
        timer_delete(guard->timer);
    closep(&guard->inert_fd);
    closep(&guard->work_fd);
    closep(&guard->rescue_fd);
    free(guard);
}

/* Lends fd, sets the timer and only then tests the clock: a stall before the test is seen by the
 * test, and one after it by the timer. */
static int begin(struct guard *guard, int fd, uint64_t last_legal_ns)
{
    struct itimerspec when = {.it_value = {.tv_sec = (time_t)(last_legal_ns / SECOND_NS),
                                           .tv_nsec = (long)(last_legal_ns % SECOND_NS)}};

    guard->expired = false;
    if (dup3(fd, guard->work_fd, O_CLOEXEC) < 0)
        return -errno;
    if (last_legal_ns == NEVER)
        return GUARD_DONE;
    armed = guard;
    if (timer_settime(guard->timer, TIMER_ABSTIME, &when, NULL) < 0)
        return -errno;
    return clock_now_ns() < last_legal_ns ? GUARD_DONE : GUARD_TOO_LATE;
}

/* A signal already raised is handled as this call returns, so none is left for the next action. */
static void disarm(struct guard *guard)
{
    if (armed)
        timer_settime(guard->timer, 0, &(struct itimerspec){0}, NULL);
    armed = NULL;
}

static void rest(struct guard *guard)
{
    dup3(guard->inert_fd, guard->work_fd, O_CLOEXEC);
    if (guard->expired)
        dup3(guard->inert_fd, guard->rescue_fd, O_CLOEXEC);
}

static bool is_mine(const struct guard *guard)
{
    return pthread_equal(guard->owner, pthread_self());
}

int guard_run(struct guard *guard, int fd, uint64_t last_legal_ns,
              int (*action)(int fd, void *context), void *context)
{
    if (!is_mine(guard))
        return -EPERM;

    int r = begin(guard, fd, last_legal_ns);
    if (r == GUARD_DONE)
        r = action(guard->work_fd, context);
    disarm(guard);
    rest(guard);
    /* An action that succeeded made its last call in time, whenever the timer fired. */
    return r < 0 && guard->expired ? GUARD_TOO_LATE : r;
}

static bool rescued_something(const struct guard *guard)
{
    struct stat rescued, inert;

    return guard->expired &&
           (fstat(guard->rescue_fd, &rescued) < 0 || fstat(guard->inert_fd, &inert) < 0 ||
            rescued.st_dev != inert.st_dev || rescued.st_ino != inert.st_ino);
}

int guard_close(struct guard *guard, int *fd, uint64_t last_legal_ns)
{
    if (!is_mine(guard))
        return -EPERM;

    int r = begin(guard, *fd, last_legal_ns);
    if (r == GUARD_DONE) {
        /* The second of these is the last close, unless the handler has made a copy by then. */
        dup3(guard->inert_fd, *fd, O_CLOEXEC);
        dup3(guard->inert_fd, guard->work_fd, O_CLOEXEC);
    }
    disarm(guard);
    if (r == GUARD_DONE && rescued_something(guard)) {
        dup3(guard->rescue_fd, *fd, O_CLOEXEC);
        r = GUARD_TOO_LATE;
    }
    rest(guard);
    if (r == GUARD_DONE)
        close(TAKE_FD(*fd));
    return r;
}
