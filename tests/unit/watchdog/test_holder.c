/* A pipe stands in for the device, so its last close shows; a thread plays systemd's fd store. */

#include "tests/unit/test.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "daemon/holder.h"
#include "tests/unit/watchdog/scratch.h"

#define SOCKET "holder"
#define PATIENT_NS (30 * SECOND_NS)
#define HASTY_NS (20 * MILLISECOND_NS)

static char folder[64];
static struct error error;
static int device, observer;
static pid_t holder;

/* Of one unit. */
struct fd_store {
    struct sockaddr_un address;
    int socket;
    atomic_int fd;
    atomic_bool ready;
    pthread_t thread;
};

static struct fd_store daemon_store, holder_store;

static void *serve_store(void *context)
{
    struct fd_store *store = context;

    for (;;) {
        char text[128] = "";
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
        struct iovec vector = {text, sizeof(text) - 1};
        struct msghdr message = {.msg_iov = &vector,
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof(control)};
        CLEANUP(closep) int fd = -1;

        if (recvmsg(store->socket, &message, MSG_CMSG_CLOEXEC) <= 0)
            return NULL;
        if (message.msg_controllen > 0)
            memcpy(&fd, CMSG_DATA((struct cmsghdr *)control), sizeof(fd));
        if (strstr(text, "READY=1"))
            store->ready = true;
        if (strstr(text, "FDSTORE=1\nFDNAME=watchdog") && store->fd < 0)
            store->fd = TAKE_FD(fd);
        if (strstr(text, "FDSTOREREMOVE=1\nFDNAME=watchdog"))
            fd = atomic_exchange(&store->fd, -1);
    }
}

static void start_store(struct fd_store *store, const char *name)
{
    *store = (struct fd_store){.address.sun_family = AF_UNIX, .fd = -1};
    snprintf(store->address.sun_path, sizeof(store->address.sun_path), "%s/%s", folder, name);
    store->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(store->socket, (void *)&store->address, sizeof(store->address)), 0);
    assert_int_equal(pthread_create(&store->thread, NULL, serve_store, store), 0);
}

static void stop_store(struct fd_store *store)
{
    shutdown(store->socket, SHUT_RD);
    pthread_join(store->thread, NULL);
    close(store->socket);
    if (store->fd >= 0)
        close(store->fd);
}

/* Runs this program in a role, as systemd would run a unit. */
static pid_t spawn(const char *role, const struct fd_store *store)
{
    int fd = store->fd;
    pid_t child = fork();

    assert_true(child >= 0);
    if (child == 0) {
        if (fd >= 0 && (dup2(fd, 3) < 0 || fcntl(3, F_SETFD, 0) < 0))
            _exit(99);
        execl("/proc/self/exe", "test", role, store->address.sun_path, fd >= 0 ? "1" : "0", NULL);
        _exit(99);
    }
    return child;
}

static int play(const char *role, const char *notify_socket, const char *fd_count)
{
    char pid[16];
    int fd;

    snprintf(pid, sizeof(pid), "%d", getpid());
    setenv("NOTIFY_SOCKET", notify_socket, true);
    setenv("LISTEN_PID", pid, true);
    setenv("LISTEN_FDS", fd_count, true);
    setenv("LISTEN_FDNAMES", "watchdog", true);
    if (strcmp(role, "holder") == 0)
        return holder_serve(SOCKET);
    return holder_fetch("absent", HASTY_NS, &fd, NULL) == 0 && write(fd, "p", 1) == 1 ? 0 : 1;
}

static void start_holder(void)
{
    holder_store.ready = false;
    holder = spawn("holder", &holder_store);
    while (!holder_store.ready) {
        assert_int_equal(waitpid(holder, NULL, WNOHANG), 0);
        usleep(1000);
    }
}

static int exit_status(pid_t child)
{
    int status;

    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int end_holder(int signal_number)
{
    kill(holder, signal_number);
    return exit_status(TAKE(holder, 0));
}

static void await_stored(const struct fd_store *store)
{
    while (store->fd < 0)
        usleep(1000);
}

static int device_events(void)
{
    struct pollfd watch = {.fd = observer, .events = POLLIN};

    poll(&watch, 1, 0);
    return watch.revents;
}

static int set_up(void **state)
{
    int ends[2];

    (void)state;
    snprintf(folder, sizeof(folder), "/tmp/fenced-holder-XXXXXX");
    assert_true(mkdtemp(folder) && chdir(folder) == 0);
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    observer = ends[0];
    device = ends[1];
    start_store(&daemon_store, "daemon-notify");
    start_store(&holder_store, "holder-notify");
    return setenv("NOTIFY_SOCKET", daemon_store.address.sun_path, true);
}

static int tear_down(void **state)
{
    (void)state;
    if (holder > 0)
        end_holder(SIGKILL);
    stop_store(&daemon_store);
    stop_store(&holder_store);
    closep(&device);
    close(observer);
    return remove_tree(folder);
}

static void keeps_through_deaths_until_dropped(void **state)
{
    int fd;

    (void)state;
    start_holder();
    assert_int_equal(holder_fetch(SOCKET, PATIENT_NS, &fd, &error), 0);
    assert_int_equal(fd, -1);
    assert_int_equal(holder_keep(SOCKET, PATIENT_NS, device, &error), 0);
    assert_int_equal(holder_keep(SOCKET, PATIENT_NS, device, &error), 0);
    close(TAKE_FD(device));

    assert_int_equal(end_holder(SIGTERM), 0);
    start_holder();
    assert_int_equal(end_holder(SIGKILL), -1);
    /* Without waiting for it to be ready. */
    holder = spawn("holder", &holder_store);
    assert_int_equal(holder_fetch(SOCKET, PATIENT_NS, &device, &error), 0);
    assert_true(device >= 0);

    assert_int_equal(holder_drop(SOCKET, PATIENT_NS, &error), 0);
    assert_int_equal(device_events(), 0);
    close(TAKE_FD(device));
    assert_int_equal(device_events(), POLLHUP);
    assert_int_equal(end_holder(SIGTERM), 3);
    assert_int_equal(holder_fetch(SOCKET, HASTY_NS, &fd, &error), 0);
}

static void the_own_store_serves_a_restart_but_does_not_count(void **state)
{
    (void)state;
    assert_int_equal(holder_keep(SOCKET, PATIENT_NS, device, &error), -ENOENT);
    assert_contains(error.message, "fenced-watchdog");
    await_stored(&daemon_store);
    assert_int_equal(exit_status(spawn("daemon", &daemon_store)), 0);
    assert_int_equal(device_events(), POLLIN);
    assert_int_equal(holder_drop(SOCKET, PATIENT_NS, &error), 0);
    assert_int_equal(daemon_store.fd, -1);
}

static void is_not_displaced(void **state)
{
    (void)state;
    start_holder();
    assert_int_equal(holder_keep(SOCKET, PATIENT_NS, device, &error), 0);
    assert_int_equal(exit_status(spawn("holder", &holder_store)), EXIT_FAILURE);
    assert_int_equal(holder_keep(SOCKET, PATIENT_NS, daemon_store.socket, &error), -EEXIST);
}

static void a_frozen_holder_is_not_waited_for(void **state)
{
    int fd;

    (void)state;
    start_holder();
    kill(holder, SIGSTOP);
    assert_int_equal(waitpid(holder, NULL, WUNTRACED), holder);
    assert_int_equal(holder_fetch(SOCKET, HASTY_NS, &fd, &error), -ETIMEDOUT);
    assert_int_equal(holder_drop(SOCKET, HASTY_NS, &error), -ETIMEDOUT);
    kill(holder, SIGCONT);

    /* The stale drop comes before this, not after. */
    assert_int_equal(holder_keep(SOCKET, PATIENT_NS, device, &error), 0);
    assert_int_equal(holder_fetch(SOCKET, PATIENT_NS, &fd, &error), 0);
    assert_int_equal(close(fd), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(keeps_through_deaths_until_dropped),
        TEST(the_own_store_serves_a_restart_but_does_not_count),
        TEST(is_not_displaced),
        TEST(a_frozen_holder_is_not_waited_for),
    };

    return argc == 4 ? play(argv[1], argv[2], argv[3]) : cmocka_run_group_tests(tests, NULL, NULL);
}
