/* Against a stand-in for systemd, on a socket of the test's own. */
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "daemon/departure.h"
#include "tests/unit/test.h"

#define MUST(call) assert_true((call) >= 0)
#define JOBS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct bench {
    char folder[32], path[48], address[64];
    int listener;
    sd_event_source *accepting;
    sd_bus *server;
    const char *const *jobs; /* type, unit, type, unit...; without them the call is refused */
    struct departure_query query;
    unsigned answers;
    enum departure departure;
    int failure;
};

static int on_call(sd_bus_message *call, void *context, sd_bus_error *error)
{
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    const struct bench *bench = context;

    (void)error;
    if (sd_bus_message_is_method_call(call, "org.freedesktop.systemd1.Manager", "ListJobs") <= 0)
        return 0;
    if (!bench->jobs)
        return sd_bus_reply_method_errno(call, EACCES, NULL);
    MUST(sd_bus_message_new_method_return(call, &reply));
    MUST(sd_bus_message_open_container(reply, 'a', "(usssoo)"));
    for (const char *const *job = bench->jobs; *job; job += 2)
        MUST(sd_bus_message_append(reply, "(usssoo)", 1, job[1], job[0], "waiting", "/j", "/u"));
    MUST(sd_bus_message_close_container(reply));
    return sd_bus_send(NULL, reply, NULL);
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *context)
{
    struct bench *bench = context;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    (void)source, (void)events;
    bench->server = sd_bus_close_unref(bench->server);
    MUST(sd_bus_new(&bench->server));
    MUST(sd_bus_set_fd(bench->server, fd, fd));
    MUST(sd_bus_set_server(bench->server, 1, (sd_id128_t){.bytes = {1}}));
    MUST(sd_bus_add_filter(bench->server, NULL, on_call, bench));
    MUST(sd_bus_start(bench->server));
    return sd_bus_attach_event(bench->server, bench->query.loop, SD_EVENT_PRIORITY_NORMAL);
}

static void answered(void *context, enum departure departure, int failure)
{
    struct bench *bench = context;

    bench->answers++;
    bench->departure = departure;
    bench->failure = failure;
}

static int set_up(void **state)
{
    static struct bench bench;
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    bench = (struct bench){
        .folder = "/tmp/fenced-departure-XXXXXX",
        .listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0),
        .query = {NULL, bench.address, 60 * SECOND_NS, answered, &bench},
    };
    assert_non_null(mkdtemp(bench.folder));
    snprintf(bench.path, sizeof(bench.path), "%s/private", bench.folder);
    snprintf(bench.address, sizeof(bench.address), "unix:path=%s", bench.path);
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", bench.path);
    MUST(bind(bench.listener, (struct sockaddr *)&address, sizeof(address)));
    MUST(listen(bench.listener, 8));
    MUST(sd_event_new(&bench.query.loop));
    MUST(sd_event_add_io(bench.query.loop, &bench.accepting, bench.listener, EPOLLIN, on_connection,
                         &bench));
    *state = &bench;
    return 0;
}

static int tear_down(void **state)
{
    struct bench *bench = *state;

    sd_bus_close_unref(bench->server);
    sd_event_source_disable_unref(bench->accepting);
    sd_event_unref(bench->query.loop);
    close(bench->listener);
    unlink(bench->path);
    return rmdir(bench->folder);
}

static enum departure ask(struct bench *bench, const char *const *jobs, int failure)
{
    bench->jobs = jobs;
    bench->answers = 0;
    departure_ask(&bench->query);
    while (bench->answers == 0)
        MUST(sd_event_run(bench->query.loop, UINT64_MAX));
    while (sd_event_run(bench->query.loop, 0) > 0)
        continue;
    assert_int_equal(bench->answers, 1);
    assert_int_equal(bench->failure, failure);
    return bench->departure;
}

static void the_jobs_tell_the_ways_down_apart(void **state)
{
    const struct {
        const char *unit;
        enum departure departure;
    } ways[] = {
        {"reboot.target", DEPARTURE_REBOOT},      {"kexec.target", DEPARTURE_REBOOT},
        {"soft-reboot.target", DEPARTURE_REBOOT}, {"systemd-reboot.service", DEPARTURE_REBOOT},
        {"poweroff.target", DEPARTURE_POWEROFF},  {"halt.target", DEPARTURE_POWEROFF},
    };

    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        assert_int_equal(ask(*state, JOBS("start", ways[i].unit, "start", "shutdown.target"), 0),
                         ways[i].departure);
        assert_int_equal(ask(*state, JOBS("start", "shutdown.target", "start", ways[i].unit), 0),
                         ways[i].departure);
    }
}

static void other_jobs_mean_that_only_the_daemon_stops(void **state)
{
    assert_int_equal(ask(*state, JOBS(NULL), 0), DEPARTURE_STOP);
    assert_int_equal(
        ask(*state,
            JOBS("stop", "fenced.service", "stop", "reboot.target", "start", "rescue.target"), 0),
        DEPARTURE_STOP);
}

static void a_second_question_replaces_the_first(void **state)
{
    struct bench *bench = *state;

    departure_ask(&bench->query);
    assert_int_equal(ask(bench, JOBS("start", "reboot.target"), 0), DEPARTURE_REBOOT);
}

static void a_systemd_that_refuses_hangs_or_is_gone_delays_no_leave(void **state)
{
    struct bench *bench = *state;

    assert_int_equal(ask(bench, NULL, -EACCES), DEPARTURE_STOP);
    sd_event_source_set_enabled(bench->accepting, SD_EVENT_OFF);
    bench->query.patience_ns = MILLISECOND_NS;
    assert_int_equal(ask(bench, JOBS("start", "reboot.target"), -ETIMEDOUT), DEPARTURE_STOP);
    unlink(bench->path);
    assert_int_equal(ask(bench, JOBS("start", "reboot.target"), -ENOENT), DEPARTURE_STOP);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_jobs_tell_the_ways_down_apart),
        TEST(other_jobs_mean_that_only_the_daemon_stops),
        TEST(a_second_question_replaces_the_first),
        TEST(a_systemd_that_refuses_hangs_or_is_gone_delays_no_leave),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
