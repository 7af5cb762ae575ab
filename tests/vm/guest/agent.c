/* agent PORT: the bed's hands and eyes in a guest. It runs commands, and reports the traces of
 * services. It starts in the initramfs, so it sees all of a boot and all of a shutdown.
 * tests/vm/agent.py is the other end. */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/util.h"
#include "tests/vm/guest/holdings.h"
#include "tests/vm/guest/units.h"

#define MAX_JOBS 64
#define RECONNECT_US 20000

enum kind {
    HELLO,
    RUN,
    KILL,
    SEED,
    TRACES,
    OUTPUT,
    ERRORS,
    DONE
};

struct header {
    uint32_t kind;
    uint32_t id;
    uint32_t size;
};

struct job {
    pid_t pid;
    uint32_t id;
    int output, errors;
};

struct agent {
    int port, proc, random, cgroups, inotify;
    struct job jobs[MAX_JOBS];
};

static void write_all(int fd, const char *data, size_t size)
{
    while (size > 0) {
        ssize_t written = write(fd, data, size);
        if (written < 0)
            err(1, "write");
        data += written;
        size -= (size_t)written;
    }
}

static void read_all(int port, char *data, size_t size)
{
    while (size > 0) {
        ssize_t got = read(port, data, size);
        if (got < 0)
            err(1, "read");
        if (got == 0) /* The host is not connected. */
            usleep(RECONNECT_US);
        data += got;
        size -= (size_t)got;
    }
}

static void tell(const struct agent *agent, enum kind kind, uint32_t id, const void *data,
                 size_t size)
{
    struct header header = {kind, id, (uint32_t)size};

    write_all(agent->port, (const char *)&header, sizeof(header));
    write_all(agent->port, data, size);
}

static void tell_traces(const struct agent *agent, uint32_t id)
{
    CLEANUP(freep) char *names = NULL;
    size_t size = 0;
    FILE *list = open_memstream(&names, &size);

    if (!list)
        err(1, "open_memstream");
    units_list(agent->cgroups, agent->inotify, list);
    holdings_list(agent->proc, list);
    fclose(list);
    tell(agent, TRACES, id, names, size);
}

static void tell_file(const struct agent *agent, enum kind kind, uint32_t id, int fd)
{
    char chunk[16384];
    ssize_t got;

    for (off_t offset = 0; (got = pread(fd, chunk, sizeof(chunk), offset)) > 0; offset += got)
        tell(agent, kind, id, chunk, (size_t)got);
    close(fd);
}

/* Not a pipe, which a command's background children would keep open. */
static int scratch_file(void)
{
    int fd = memfd_create("job", MFD_CLOEXEC);

    if (fd < 0 || fcntl(fd, F_SETFL, O_APPEND) < 0)
        err(1, "memfd_create");
    return fd;
}

static _Noreturn void become_shell(const struct agent *agent, const struct job *job, int script)
{
    char *environment[] = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "LANG=C.UTF-8",
                           NULL};
    char path[32];
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    dup2(job->output, STDOUT_FILENO);
    dup2(job->errors, STDERR_FILENO);
    /* Commands follow init from the initramfs to the root disk. */
    if (fchdir(agent->proc) < 0 || chdir("1/root") < 0 || chroot(".") < 0)
        err(127, "cannot enter init's root");
    snprintf(path, sizeof(path), "/proc/self/fd/%d", dup(script));
    execle("/bin/sh", "sh", path, NULL, environment);
    err(127, "/bin/sh");
}

static void start_job(struct agent *agent, uint32_t id, const char *text, size_t size)
{
    CLEANUP(closep) int script = scratch_file();
    struct job *job = agent->jobs;

    while (job->pid)
        if (++job == agent->jobs + MAX_JOBS)
            errx(1, "too many commands at once");
    write_all(script, text, size);
    *job = (struct job){.id = id, .output = scratch_file(), .errors = scratch_file()};
    job->pid = fork();
    if (job->pid < 0)
        err(1, "fork");
    if (job->pid == 0)
        become_shell(agent, job, script);
}

static void reap_jobs(struct agent *agent)
{
    for (struct job *job = agent->jobs; job < agent->jobs + MAX_JOBS; job++) {
        int how;
        if (!job->pid || waitpid(job->pid, &how, WNOHANG) <= 0)
            continue;
        uint8_t status = (uint8_t)(WIFEXITED(how) ? WEXITSTATUS(how) : 128 + WTERMSIG(how));
        tell_file(agent, OUTPUT, job->id, job->output);
        tell_file(agent, ERRORS, job->id, job->errors);
        tell(agent, DONE, job->id, &status, 1);
        job->pid = 0;
    }
}

static void obey(struct agent *agent)
{
    struct header order;

    read_all(agent->port, (char *)&order, sizeof(order));
    CLEANUP(freep) char *body = malloc((size_t)order.size + 1);
    if (!body)
        err(1, "malloc");
    read_all(agent->port, body, order.size);

    switch (order.kind) {
    case RUN:
        start_job(agent, order.id, body, order.size);
        break;
    case KILL:
        for (struct job *job = agent->jobs; job < agent->jobs + MAX_JOBS; job++)
            if (job->pid && job->id == order.id)
                kill(-job->pid, SIGKILL);
        break;
    case SEED:
        if (ioctl(agent->random, RNDADDENTROPY, body) < 0 ||
            ioctl(agent->random, RNDRESEEDCRNG) < 0)
            err(1, "cannot reseed");
        break;
    case TRACES:
        tell_traces(agent, order.id);
        break;
    default:
        errx(1, "unknown order %u", order.kind);
    }
}

static int must_open(const char *path, int flags)
{
    int fd = open(path, flags | O_CLOEXEC);

    if (fd < 0)
        err(1, "%s", path);
    return fd;
}

static void drain(int fd)
{
    char events[4096];

    while (read(fd, events, sizeof(events)) > 0)
        continue;
}

int main(int argc, char **argv)
{
    sigset_t children;

    if (argc != 2)
        errx(2, "usage: agent PORT");
    argv[0][0] = '@'; /* systemd spares such a process at shutdown */
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);

    struct agent agent = {
        .port = must_open(argv[1], O_RDWR),
        .proc = must_open("/proc", O_DIRECTORY),
        .random = must_open("/dev/urandom", O_WRONLY),
        .cgroups = must_open("/sys/fs/cgroup", O_DIRECTORY),
        .inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK),
    };
    int exits = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    int mounts = must_open("/proc/self/mountinfo", O_RDONLY);
    int addresses = holdings_watch_addresses();
    struct sched_param urgent = {.sched_priority = 1};
    if (agent.inotify < 0 || exits < 0 ||
        sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &urgent) < 0)
        err(1, "cannot start");

    tell(&agent, HELLO, 0, NULL, 0);
    for (;;) {
        struct pollfd sources[] = {{agent.inotify, POLLIN, 0},
                                   {exits, POLLIN, 0},
                                   {agent.port, POLLIN, 0},
                                   {mounts, POLLPRI, 0},
                                   {addresses, POLLIN, 0}};

        if (poll(sources, ARRAY_SIZE(sources), -1) < 0 && errno != EINTR)
            err(1, "poll");
        if (sources[0].revents || sources[3].revents || sources[4].revents) {
            drain(agent.inotify);
            drain(addresses);
            tell_traces(&agent, 0);
        }
        if (sources[1].revents) {
            drain(exits);
            reap_jobs(&agent);
        }
        if (sources[2].revents)
            obey(&agent);
    }
}
