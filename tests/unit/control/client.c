#include "fencectl/client.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "tests/unit/control/varlink_bed.h"

struct attempt {
    struct client_request request;
    struct client_result result;
    struct error error;
    int code;
    atomic_bool done;
    pthread_t thread;
};

static void *run_attempt(void *context)
{
    struct attempt *attempt = context;

    attempt->code = client_call(&attempt->request, &attempt->result, &attempt->error);
    attempt->done = true;
    return NULL;
}

/* The client blocks, so it gets a thread while this one serves. */
static void begin(struct attempt *attempt)
{
    attempt->request.path = bed.options.path;
    if (attempt->request.deadline_ns == 0)
        attempt->request.deadline_ns = NEVER;
    assert_int_equal(pthread_create(&attempt->thread, NULL, run_attempt, attempt), 0);
}

static void finish(struct attempt *attempt, int code, enum client_outcome outcome)
{
    while (!attempt->done)
        assert_true(sd_event_run(bed.loop, 1000) >= 0);
    assert_int_equal(pthread_join(attempt->thread, NULL), 0);
    assert_int_equal(attempt->code, code);
    assert_int_equal(attempt->result.outcome, outcome);
}

static void call(struct attempt *attempt, enum client_outcome outcome)
{
    begin(attempt);
    finish(attempt, 0, outcome);
}

static void the_largest_cluster_file_fits(void **state)
{
    size_t size = (size_t)8 << 20;
    CLEANUP(freep) char *text = memset(malloc(size), '\n', size);
    json_auto_t *parameters = json_pack("{ss%}", "text", text, size);
    struct attempt attempt = {.request = {.method = "org.test.Echo", .parameters = parameters}};

    (void)state;
    call(&attempt, CLIENT_REPLIED);
    assert_true(json_equal(attempt.result.response.parameters, parameters));
    client_result_clear(&attempt.result);
}

static void an_error_comes_with_its_words(void **state)
{
    json_auto_t *parameters = json_pack("{ss}", "reason", "no quorum");
    struct attempt worded = {.request = {.method = "org.test.Fail", .parameters = parameters}};
    struct attempt plain = {.request.method = "org.test.Nope"};

    (void)state;
    call(&worded, CLIENT_REFUSED);
    assert_string_equal(worded.result.response.error, "org.test.Failed");
    assert_string_equal(worded.error.message, "no quorum");
    call(&plain, CLIENT_REFUSED);
    assert_contains(plain.error.message, "MethodNotFound {\"method\": \"org.test.Nope\"}");
    client_result_clear(&worded.result);
    client_result_clear(&plain.result);
}

static bool count_down(json_t *parameters, void *context)
{
    json_int_t *left = context;

    *left -= json_integer_value(json_object_get(parameters, "n"));
    return *left > 0;
}

static void the_callback_sees_all_but_the_last_reply(void **state)
{
    json_int_t left = 10;
    struct attempt whole = {
        .request = {.method = "org.test.Count", .on_continues = count_down, .context = &left}};
    struct attempt stopped = {.request = whole.request};

    (void)state;
    call(&whole, CLIENT_REPLIED);
    assert_int_equal(left, 7);
    assert_int_equal(json_integer_value(json_object_get(whole.result.response.parameters, "n")), 3);
    client_result_clear(&whole.result);
    left = 1;
    call(&stopped, CLIENT_STOPPED);
    assert_int_equal(left, 0);
}

static void a_silent_daemon_times_out(void **state)
{
    struct attempt attempt = {.request = {.method = "org.test.Keep",
                                          .deadline_ns = clock_now_ns() + 50 * MILLISECOND_NS}};

    (void)state;
    call(&attempt, CLIENT_TIMED_OUT);
    assert_true(clock_now_ns() >= attempt.request.deadline_ns);
}

static void a_daemon_that_exits_is_lost_and_then_absent(void **state)
{
    struct attempt during = {.request.method = "org.test.Keep"};
    struct attempt after = {.request.method = "org.test.Echo"};

    (void)state;
    begin(&during);
    while (!bed.kept)
        assert_true(sd_event_run(bed.loop, 1000) >= 0);
    varlink_server_free(TAKE_PTR(bed.server));
    finish(&during, 0, CLIENT_LOST);
    call(&after, CLIENT_NO_DAEMON);
    assert_contains(after.error.message, "fenced is not running");
}

static int take_over_socket(void)
{
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    varlink_server_free(TAKE_PTR(bed.server));
    assert_int_equal(bind(fd, (struct sockaddr *)&bed.address, sizeof(bed.address)), 0);
    return fd;
}

static void a_stale_socket_differs_from_a_full_queue(void **state)
{
    CLEANUP(closep) int listener = take_over_socket();
    CLEANUP(closep) int ahead = socket(AF_UNIX, SOCK_STREAM, 0);
    struct attempt stale = {.request.method = "org.test.Echo"};
    struct attempt queued = {.request.method = "org.test.Echo"};

    (void)state;
    call(&stale, CLIENT_NO_DAEMON);
    assert_int_equal(listen(listener, 0), 0);
    assert_int_equal(connect(ahead, (struct sockaddr *)&bed.address, sizeof(bed.address)), 0);
    queued.request.deadline_ns = clock_now_ns() + 50 * MILLISECOND_NS;
    call(&queued, CLIENT_TIMED_OUT);
}

static void a_garbled_reply_is_a_fault(void **state)
{
    CLEANUP(closep) int listener = take_over_socket();
    struct attempt attempt = {.request.method = "org.test.Echo"};

    (void)state;
    assert_int_equal(listen(listener, 1), 0);
    begin(&attempt);

    CLEANUP(closep) int fd = accept(listener, NULL, NULL);
    assert_int_equal(write(fd, "hello", 6), 6);
    finish(&attempt, -EBADMSG, CLIENT_LOST);
    assert_contains(attempt.error.message, "not a Varlink reply");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_largest_cluster_file_fits, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_error_comes_with_its_words, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_callback_sees_all_but_the_last_reply, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_silent_daemon_times_out, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_daemon_that_exits_is_lost_and_then_absent, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_stale_socket_differs_from_a_full_queue, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_garbled_reply_is_a_fault, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
