/* Hooks against a pretended systemd, whose runs last until the test ends them. */
#include "daemon/control/hooks.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "daemon/resource/unit.h"
#include "tests/unit/test.h"

#define MUST(call) assert_true((call) >= 0)
#define MAX_RUNS 16
#define UNTIL(condition)                                                     \
    for (uint64_t end_ns = clock_now_ns() + 60 * SECOND_NS; !(condition);) { \
        assert_true(clock_now_ns() < end_ns);                                \
        MUST(sd_event_run(bed.loop, 10000));                                 \
    }

static struct {
    sd_event *loop;
    sd_event_source *accepting;
    int listener;
    sd_bus *bus;
    char address[64];
    const char *refusal; /* the error for the next call */
    bool hangs_up;       /* at the next call */
    unsigned count;
    char runs[MAX_RUNS][256]; /* "UNIT MESSAGE" */

    struct hooks *hooks;
    struct event_log log;
    struct event_observer observer;
    unsigned notices;
    char told[256];
} bed;

static void note_run(sd_bus_message *call)
{
    const char *unit = NULL;
    const char *property = "";
    const void *data = NULL;
    size_t size = 0;

    MUST(sd_bus_message_read(call, "ss", &unit, NULL));
    MUST(sd_bus_message_enter_container(call, 'a', "(sv)"));
    while (sd_bus_message_enter_container(call, 'r', "sv") > 0 &&
           sd_bus_message_read(call, "s", &property) > 0 &&
           strcmp(property, "StandardInputData") != 0) {
        MUST(sd_bus_message_skip(call, "v"));
        MUST(sd_bus_message_exit_container(call));
    }
    MUST(sd_bus_message_enter_container(call, 'v', "ay"));
    MUST(sd_bus_message_read_array(call, 'y', &data, &size));

    json_t *event = json_loadb(data, size, 0, NULL);
    assert_true(event && bed.count < MAX_RUNS);
    snprintf(bed.runs[bed.count++], sizeof(bed.runs[0]), "%s %s", unit,
             json_string_value(json_object_get(event, "message")));
    json_decref(event);
}

static int on_call(sd_bus_message *call, void *context, sd_bus_error *error)
{
    char job[32];

    (void)context, (void)error;
    if (sd_bus_message_is_method_call(call, NULL, "StartTransientUnit") <= 0)
        return 0;
    snprintf(job, sizeof(job), "/job/%u", bed.count);
    if (TAKE(bed.hangs_up, false)) {
        shutdown(sd_bus_get_fd(bed.bus), SHUT_RDWR);
    } else if (bed.refusal) {
        MUST(sd_bus_reply_method_errorf(call, TAKE_PTR(bed.refusal), "No."));
    } else {
        note_run(call);
        MUST(sd_bus_reply_method_return(call, "o", job));
    }
    return 1;
}

static void end_run(unsigned run, const char *result)
{
    char job[32];

    snprintf(job, sizeof(job), "/job/%u", run);
    MUST(sd_bus_emit_signal(bed.bus, SYSTEMD_PATH, SYSTEMD_MANAGER, "JobRemoved", "uoss", run, job,
                            "", result));
}

static int on_connection(sd_event_source *source, int listener, uint32_t events, void *context)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    (void)source, (void)events, (void)context;
    sd_bus_close_unref(bed.bus);
    MUST(sd_bus_new(&bed.bus));
    MUST(sd_bus_set_fd(bed.bus, fd, fd));
    MUST(sd_bus_set_server(bed.bus, 1, (sd_id128_t){.bytes = {1}}));
    MUST(sd_bus_add_filter(bed.bus, NULL, on_call, NULL));
    MUST(sd_bus_start(bed.bus));
    MUST(sd_bus_attach_event(bed.bus, bed.loop, SD_EVENT_PRIORITY_NORMAL));
    return 0;
}

static void happen(const char *id, const char *message, bool leading)
{
    hooks_offer(bed.hooks,
                event_log_add(&bed.log, &(struct notice){id, .message = message}, 0, leading));
}

static void on_notice(void *context, const struct notice *notice)
{
    (void)context;
    bed.notices++;
    snprintf(bed.told, sizeof(bed.told), "%s", notice->message);
    happen(notice->id, notice->id, false);
}

static void configure(const char *sections)
{
    CLEANUP(config_freep) struct config *config = NULL;
    struct error error;
    char text[512];

    snprintf(text, sizeof(text), "[cluster]\nname = c\n[store s]\npath = auto\n[node n]\n%s",
             sections);
    if (config_parse("f", text, strlen(text), &config, &error) < 0)
        fail_msg("%s", error.message);
    MUST(hooks_configure(bed.hooks, config));
}

static json_int_t counter(const char *hook, const char *name)
{
    json_t *status = hooks_status(bed.hooks);
    json_int_t count = json_integer_value(json_object_get(json_object_get(status, hook), name));

    json_decref(status);
    return count;
}

static void expect_run(unsigned run, const char *text)
{
    UNTIL(bed.count > run)
    assert_string_equal(bed.runs[run], text);
}

static int set_up(void **state)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length =
        snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "fenced-hooks-%d", getpid());

    (void)state;
    memset(&bed, 0, sizeof(bed));
    snprintf(bed.address, sizeof(bed.address), "unix:abstract=fenced-hooks-%d", getpid());
    bed.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    MUST(bind(bed.listener, (struct sockaddr *)&address,
              offsetof(struct sockaddr_un, sun_path) + 1 + length));
    MUST(listen(bed.listener, 8));
    MUST(sd_event_new(&bed.loop));
    MUST(sd_event_add_io(bed.loop, &bed.accepting, bed.listener, EPOLLIN, on_connection, NULL));
    return hooks_new(bed.loop, &(struct hooks_setup){bed.address, &bed.observer, {on_notice}},
                     &bed.hooks);
}

static int tear_down(void **state)
{
    (void)state;
    hooks_free(bed.hooks);
    event_log_clear(&bed.log);
    sd_bus_close_unref(bed.bus);
    sd_event_source_disable_unref(bed.accepting);
    sd_event_unref(bed.loop);
    return close(bed.listener);
}

#define HOOK(name, keys) "[hook " name "]\ncommand = /bin/true\n" keys "\n"

static void each_hook_runs_in_order_and_waits_for_no_other(void **state)
{
    (void)state;
    configure(HOOK("a", "events = all") HOOK("b", "events = twin\nleader_only = yes"));
    happen("leader", "1", true);
    happen("twin", "2", false);
    happen("twin", "3", true);
    happen("twin", "4", true);
    expect_run(0, "fenced-a.hook.service 1");
    expect_run(1, "fenced-b.hook.service 3");
    end_run(1, "done");
    expect_run(2, "fenced-b.hook.service 4");
    end_run(0, "done");
    expect_run(3, "fenced-a.hook.service 2");
    assert_int_equal(bed.notices, 0);
}

static void a_full_queue_drops_and_says_so(void **state)
{
    (void)state;
    configure(HOOK("a", "events = all"));
    for (unsigned i = 0; i < HOOK_QUEUE_SIZE + 5; i++)
        happen("twin", "x", false);
    UNTIL(bed.notices > 0)
    assert_contains(bed.told, "Hook a was not given 5 events");
    assert_int_equal(counter("a", "dropped"), 5);
    hooks_finish(bed.hooks, 0);
    assert_contains(bed.told, "Hook a was not given 1023 events");
}

static void failures_reach_other_hooks_and_do_not_loop(void **state)
{
    (void)state;
    configure(HOOK("a", "events = all") HOOK("b", "events = hook-failed"));
    happen("twin", "1", false);
    expect_run(0, "fenced-a.hook.service 1");
    end_run(0, "failed");
    expect_run(1, "fenced-b.hook.service hook-failed");
    end_run(1, "failed");
    UNTIL(bed.notices == 2)
    assert_contains(bed.told, "Hook b failed on event hook-failed");

    happen("twin", "2", false);
    expect_run(2, "fenced-a.hook.service 2");
    end_run(2, "failed");
    UNTIL(counter("a", "failed") == 2)
    assert_int_equal(bed.notices, 2);
}

static void a_run_waits_out_an_earlier_unit_and_a_lost_connection(void **state)
{
    (void)state;
    configure(HOOK("a", "events = all"));
    bed.hangs_up = true;
    bed.refusal = SYSTEMD_NAME ".UnitExists";
    happen("twin", "1", false);
    happen("twin", "2", false);
    expect_run(0, "fenced-a.hook.service 1");
    bed.bus = sd_bus_flush_close_unref(bed.bus);
    expect_run(1, "fenced-a.hook.service 2");
    assert_int_equal(bed.notices, 0);

    end_run(1, "done");
    bed.refusal = SD_BUS_ERROR_INVALID_ARGS;
    happen("twin", "3", false);
    UNTIL(bed.notices > 0)
    assert_contains(bed.told, "systemd refused it: No.");
}

static void a_new_cluster_file_keeps_the_queues_of_the_hooks_that_stay(void **state)
{
    (void)state;
    configure(HOOK("a", "events = all") HOOK("b", "events = all"));
    happen("twin", "1", false);
    happen("twin", "2", false);
    expect_run(1, "fenced-b.hook.service 1");
    configure(HOOK("b", "events = leader"));
    end_run(0, "done");
    end_run(1, "done");
    expect_run(2, "fenced-b.hook.service 2");
    happen("twin", "3", false);
    assert_int_equal(counter("b", "queued"), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_hook_runs_in_order_and_waits_for_no_other),
        TEST(a_full_queue_drops_and_says_so),
        TEST(failures_reach_other_hooks_and_do_not_loop),
        TEST(a_run_waits_out_an_earlier_unit_and_a_lost_connection),
        TEST(a_new_cluster_file_keeps_the_queues_of_the_hooks_that_stay),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
