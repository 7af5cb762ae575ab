/* lab-devices FUSE_FD CGROUP: the watchdog and the disks of one node, served from outside it.
 *
 * Standard input is a SOCK_SEQPACKET socket. Each order on it is answered with a number, which is
 * -errno on failure:
 *
 *   disk IMAGE          adds a disk, and answers with its index
 *   fault INDEX HANG LATE ERROR READ_ONLY TEAR DELAY_NS
 *   on [QUIRK...]       a new boot
 *   off                 answers with the nanoseconds since the watchdog fired, or 0
 *
 * The watchdog fires by killing CGROUP. */

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/util.h"
#include "tests/lab/devices/devices.h"

struct server {
    struct devices devices;
    const char *cgroup;
    uint64_t fired_ns;
};

static void power_off(struct devices *devices)
{
    devices->powered = false;
    devices->watchdog.fires_at_ns = NEVER;
    for (unsigned i = 0; i < devices->disk_count; i++)
        disk_power_off(&devices->disks[i]);
}

static void fire(struct server *server)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/cgroup.kill", server->cgroup);
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, "1", 1) != 1)
        err(1, "%s", path);
    server->fired_ns = clock_now_ns();
    power_off(&server->devices);
}

/* Does what is due, and returns when more will be. */
static uint64_t advance(struct server *server)
{
    struct devices *devices = &server->devices;
    uint64_t now_ns = clock_now_ns();

    if (devices->watchdog.fires_at_ns <= now_ns)
        fire(server);
    uint64_t next_ns = devices->watchdog.fires_at_ns;
    for (unsigned i = 0; i < devices->disk_count; i++) {
        uint64_t due_ns = disk_advance(&devices->disks[i], now_ns);
        next_ns = MIN(next_ns, due_ns);
    }
    return next_ns;
}

static long long add_disk(struct devices *devices, const char *image)
{
    if (!image || devices->disk_count == MAX_DISKS)
        return -EINVAL;
    int result = disk_open(&devices->disks[devices->disk_count], image);
    return result < 0 ? result : (long long)devices->disk_count++;
}

static long long set_fault(struct devices *devices, char *words)
{
    uint64_t numbers[7];

    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        if (!words)
            return -EINVAL;
        numbers[i] = strtoull(strsep(&words, " "), NULL, 10);
    }
    if (numbers[0] >= devices->disk_count)
        return -ENOENT;
    devices->disks[numbers[0]].fault = (struct disk_fault){
        .hang = numbers[1],
        .late = numbers[2],
        .error = numbers[3],
        .read_only = numbers[4],
        .tear = numbers[5],
        .delay_ns = numbers[6],
    };
    return 0;
}

static long long power_on(struct server *server, char *quirks)
{
    fake_watchdog_init(&server->devices.watchdog);
    while (quirks) {
        int result = fake_watchdog_add_quirk(&server->devices.watchdog, strsep(&quirks, " "));
        if (result < 0)
            return result;
    }
    server->fired_ns = 0;
    server->devices.boot++;
    server->devices.powered = true;
    return 0;
}

static long long obey(struct server *server, char *order)
{
    const char *verb = strsep(&order, " ");

    if (strcmp(verb, "disk") == 0)
        return add_disk(&server->devices, order);
    if (strcmp(verb, "fault") == 0)
        return set_fault(&server->devices, order);
    if (strcmp(verb, "on") == 0)
        return power_on(server, order);
    if (strcmp(verb, "off") != 0)
        return -EINVAL;
    power_off(&server->devices);
    return server->fired_ns ? (long long)MAX(clock_now_ns() - server->fired_ns, 1) : 0;
}

/* False once the lab has gone. */
static bool take_order(struct server *server)
{
    char order[PATH_MAX] = {0};
    char answer[32];

    if (recv(STDIN_FILENO, order, sizeof(order) - 1, 0) <= 0)
        return false;
    long long result = obey(server, order);
    advance(server); /* so that a mended disk has its late writes before the lab goes on */
    int size = snprintf(answer, sizeof(answer), "%lld", result);
    return send(STDIN_FILENO, answer, (size_t)size, MSG_NOSIGNAL) == size;
}

static void serve(struct server *server, struct fuse_session *session)
{
    struct pollfd sources[] = {{fuse_session_fd(session), POLLIN, 0}, {STDIN_FILENO, POLLIN, 0}};
    struct fuse_buf buffer = {0};

    do {
        uint64_t next_ns = advance(server);
        uint64_t wait_ns = MIN(elapsed_ns(clock_now_ns(), next_ns), 60 * SECOND_NS);
        struct timespec wait = {(time_t)(wait_ns / SECOND_NS), (long)(wait_ns % SECOND_NS)};

        if (ppoll(sources, ARRAY_SIZE(sources), &wait, NULL) < 0 && errno != EINTR)
            err(1, "poll");
        /* A pet that comes after the deadline must find the node dead. */
        advance(server);
        if (sources[0].revents && fuse_session_receive_buf(session, &buffer) > 0)
            fuse_session_process_buf(session, &buffer);
    } while (!fuse_session_exited(session) && (!sources[1].revents || take_order(server)));
    free(buffer.mem);
}

int main(int argc, char **argv)
{
    static struct server server;
    struct fuse_args arguments = FUSE_ARGS_INIT(1, argv);
    char mount[32];

    if (argc != 3)
        errx(2, "usage: lab-devices FUSE_FD CGROUP");
    server.cgroup = argv[2];
    fake_watchdog_init(&server.devices.watchdog);

    /* Hardware does not wait its turn for the CPU. */
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 50}) < 0)
        setpriority(PRIO_PROCESS, 0, -20);

    struct fuse_session *session = fuse_session_new(&arguments, &devices_operations,
                                                    sizeof(devices_operations), &server.devices);
    snprintf(mount, sizeof(mount), "/dev/fd/%s", argv[1]);
    if (!session || fuse_session_mount(session, mount) != 0)
        errx(1, "cannot serve FUSE");
    /* A request is withdrawn if its caller is killed between the poll and the read. */
    if (fcntl(fuse_session_fd(session), F_SETFL, O_NONBLOCK) < 0)
        err(1, "fcntl");
    serve(&server, session);
    fuse_session_destroy(session);
    fuse_opt_free_args(&arguments);
    return 0;
}
