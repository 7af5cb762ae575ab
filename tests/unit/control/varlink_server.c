#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "tests/unit/control/varlink_bed.h"

#define GUEST 60001 /* and up: users with no privilege */
#define CALL(name, rest) "{'method':'org.test." name "'" rest "}"
#define EMPTY "{'parameters':{}}"
#define COUNTERS varlink_server_counters(bed.server)

static int connect_as(uid_t uid)
{
    uid_t own = geteuid();

    if (uid != own && seteuid(uid) < 0)
        skip();

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    int r = connect(fd, (struct sockaddr *)&bed.address, sizeof(bed.address));

    assert_int_equal(seteuid(own), 0);
    assert_int_equal(r, 0);
    return fd;
}

static void swap_letters(char *text, size_t size, char from, char to)
{
    for (size_t i = 0; i < size; i++)
        if (text[i] == from)
            text[i] = to;
}

/* Here ' stands for ", and | for a NUL. */
static void put(int fd, const char *text)
{
    CLEANUP(freep) char *bytes = strdup(text);
    size_t size = strlen(text);

    swap_letters(bytes, size, '\'', '"');
    swap_letters(bytes, size, '|', '\0');
    assert_int_equal(send(fd, bytes, size, MSG_NOSIGNAL), size);
}

/* All that the server has to say, with "(closed)" if it then hangs up. */
static const char *take(int fd)
{
    static char text[4 << 20];
    size_t size = 0;
    ssize_t count;

    do {
        bed_settle();
        count = recv(fd, text + size, sizeof(text) - size - 16, 0);
        size += count > 0 ? count : 0;
    } while (count > 0);
    swap_letters(text, size, '"', '\'');
    swap_letters(text, size, '\0', '|');
    snprintf(text + size, 16, "%s", count < 0 && errno == EAGAIN ? "" : "(closed)");
    return text;
}

static const char *ask(int fd, const char *text)
{
    put(fd, text);
    return take(fd);
}

static void requests_may_be_split_or_run_together(void **state)
{
    CLEANUP(closep) int fd = connect_as(geteuid());

    (void)state;
    assert_string_equal(ask(fd, "{'method':'org.te"), "");
    assert_string_equal(ask(fd, "st.Echo','parameters':{'a':1}}|" CALL("Echo", "") "|"),
                        "{'parameters':{'a':1}}|" EMPTY "|");
}

static void the_service_describes_itself(void **state)
{
    CLEANUP(closep) int fd = connect_as(geteuid());

    (void)state;
    assert_contains(ask(fd, "{'method':'org.varlink.service.GetInfo'}|"),
                    "'interfaces':['org.varlink.service','org.test']");
    assert_string_equal(ask(fd, "{'method':'org.varlink.service.GetInterfaceDescription',"
                                "'parameters':{'interface':'org.test'}}|"),
                        "{'parameters':{'description':'interface org.test\\n'}}|");
}

static void wrong_calls_get_the_standard_errors(void **state)
{
    static const char *const cases[][2] = {
        {CALL("Nope", "") "|", "MethodNotFound','parameters':{'method':'org.test.Nope'}}|"},
        {CALL("Unwritten", "") "|", "{'error':'org.varlink.service.MethodNotImplemented'"},
        {CALL("Echo", ",'upgrade':true") "|", "InvalidParameter"},
        {"{'method':'org.tes.Echo'}|", "InterfaceNotFound','parameters':{'interface':'org.tes'}"},
        {"{'method':'Echo'}|", "InvalidParameter','parameters':{'parameter':'method'}"},
        {"{'method':'org.varlink.service.GetInterfaceDescription'}|", "InvalidParameter"},
    };
    CLEANUP(closep) int fd = connect_as(geteuid());

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *answer = ask(fd, cases[i][0]);

        assert_contains(answer, cases[i][1]);
    }
}

static void only_the_privileged_may_change(void **state)
{
    CLEANUP(closep) int guest = connect_as(GUEST);
    CLEANUP(closep) int root = connect_as(0);

    (void)state;
    assert_string_equal(ask(guest, CALL("Echo", "") "|"), EMPTY "|");
    assert_string_equal(ask(guest, CALL("Change", ",'oneway':true") "|" CALL("Change", "") "|"),
                        "{'error':'org.varlink.service.PermissionDenied','parameters':{}}|");
    assert_int_equal(bed.changes, 0);
    assert_int_equal(COUNTERS.denied, 2);
    assert_string_equal(ask(root, CALL("Change", "") "|"), "{'parameters':{'uid':0}}|");
}

static void only_more_gets_several_replies(void **state)
{
    CLEANUP(closep) int fd = connect_as(geteuid());

    (void)state;
    assert_string_equal(ask(fd, CALL("Count", ",'more':true") "|"),
                        "{'parameters':{'n':1},'continues':true}|"
                        "{'parameters':{'n':2},'continues':true}|{'parameters':{'n':3}}|");
    assert_string_equal(ask(fd, CALL("Count", "") "|"), "{'parameters':{'n':3}}|");
    assert_string_equal(ask(fd, CALL("Count", ",'oneway':true") "|"), "");
}

static void a_deferred_call_holds_back_the_next(void **state)
{
    CLEANUP(closep) int fd = connect_as(geteuid());

    (void)state;
    put(fd, CALL("Keep", "") "|" CALL("Echo", "") "|");
    assert_int_equal(shutdown(fd, SHUT_WR), 0);
    assert_string_equal(take(fd), "");
    varlink_reply(bed.kept, json_pack("{si}", "a", 1));
    assert_string_equal(take(fd), "{'parameters':{'a':1}}|" EMPTY "|(closed)");
    assert_int_equal(bed.gone, 0);
}

static void a_deferred_call_hears_that_its_client_left(void **state)
{
    int first = connect_as(geteuid());
    CLEANUP(closep) int second = connect_as(geteuid());

    (void)state;
    ask(second, CALL("Keep", "") "|");
    ask(first, CALL("Keep", ",'more':true") "|");
    close(first);
    varlink_reply_continues(bed.kept, NULL);
    assert_int_equal(bed.gone, 0);
    bed_settle();
    assert_int_equal(bed.gone, 1);
    bed_restart();
    assert_int_equal(bed.gone, 2);
}

static void only_oneway_calls_outlive_their_client(void **state)
{
    int fd = connect_as(geteuid());

    (void)state;
    put(fd, CALL("Change", "") "|" CALL("Keep", ",'oneway':true") "|");
    put(fd, CALL("Change", ",'oneway':true") "|");
    close(fd);
    bed_settle();
    assert_int_equal(bed.changes, 1);
    assert_int_equal(bed.gone, 1);
    assert_int_equal(COUNTERS.connections, 0);
}

static void garbage_is_counted_and_dropped(void **state)
{
    CLEANUP(closep) int garbled = connect_as(geteuid());
    int cut_off = connect_as(geteuid());

    (void)state;
    assert_string_equal(ask(garbled, "hello|" CALL("Change", "") "|"), "(closed)");
    put(cut_off, "{'method'");
    close(cut_off);
    bed_settle();
    assert_int_equal(COUNTERS.malformed, 2);
    assert_int_equal(bed.changes, 0);
}

static void a_guest_has_a_smaller_request_limit(void **state)
{
    (void)state;
    bed.limits.unprivileged_request_size = strlen(CALL("Echo", ""));
    bed_restart();

    CLEANUP(closep) int guest = connect_as(GUEST);
    CLEANUP(closep) int root = connect_as(0);

    assert_string_equal(ask(guest, CALL("Echo", "") "|" CALL("Echo", "") "|"), EMPTY "|" EMPTY "|");
    assert_string_equal(ask(guest, CALL("Echo", " ") "|"), "(closed)");
    assert_string_equal(ask(root, CALL("Echo", " ") "|"), EMPTY "|");
    assert_int_equal(COUNTERS.malformed, 1);
}

static void guests_cannot_take_the_places_of_root(void **state)
{
    static const uid_t users[] = {GUEST, GUEST, GUEST, GUEST + 1, GUEST + 2, 0, 0};
    static const bool admitted[] = {true, true, false, true, false, true, false};
    int fds[ARRAY_SIZE(users)];

    (void)state;
    bed.limits.connections_per_user = 2;
    bed.limits.unprivileged_connections = 3;
    bed.limits.privileged_connections = 1;
    bed_restart();
    for (size_t i = 0; i < ARRAY_SIZE(users); i++) {
        fds[i] = connect_as(users[i]);
        assert_string_equal(take(fds[i]), admitted[i] ? "" : "(closed)");
    }
    assert_int_equal(COUNTERS.refused, 3);
    for (size_t i = 0; i < ARRAY_SIZE(users); i++)
        close(fds[i]);
}

static void root_is_served_before_a_busy_guest(void **state)
{
    CLEANUP(closep) int guest = connect_as(GUEST);
    CLEANUP(closep) int root = connect_as(0);

    (void)state;
    bed_settle();
    for (unsigned i = 0; i < 50; i++)
        put(guest, CALL("Change", ",'oneway':true") "|");
    assert_int_equal(sd_event_run(bed.loop, 0), 1);
    put(root, CALL("Change", "") "|");
    assert_int_equal(sd_event_run(bed.loop, 0), 1);
    assert_int_equal(bed.changes, 1);
    assert_int_equal(COUNTERS.denied, 1);
}

static void a_reader_that_falls_behind_is_dropped(void **state)
{
    CLEANUP(closep) int fd = connect_as(geteuid());

    (void)state;
    ask(fd, CALL("Keep", ",'more':true") "|");
    for (unsigned i = 0; i < 100; i++)
        varlink_reply_continues(bed.kept, json_pack("{so}", "a", json_sprintf("%100000d", 0)));
    assert_int_equal(bed.gone, 0);
    bed_settle();
    assert_int_equal(bed.gone, 1);
    assert_int_equal(COUNTERS.slow, 1);
}

static void guests_share_a_budget_for_unread_replies(void **state)
{
    (void)state;
    bed.limits.unprivileged_output_size = 5 << 20; /* under three replies */
    bed_restart();

    CLEANUP(closep) int first = connect_as(GUEST);
    CLEANUP(closep) int second = connect_as(GUEST + 1);
    CLEANUP(closep) int third = connect_as(GUEST + 2);
    CLEANUP(closep) int root = connect_as(0);

    put(first, CALL("Large", "") "|");
    bed_settle();
    put(second, CALL("Large", "") "|");
    bed_settle();
    assert_contains(ask(third, CALL("Large", "") "|"), "(closed)");
    assert_contains(ask(root, CALL("Large", "") "|"), " 0'}}|");
    assert_contains(take(first), " 0'}}|");
    /* The budget counts memory held, spare room included, so the second may not have fitted. */
    assert_in_range(COUNTERS.slow, 1, 2);
}

static void patience_ends_only_when_the_client_is_late(void **state)
{
    (void)state;
    bed.limits.patience_ns = 500 * MILLISECOND_NS;
    bed_restart();

    CLEANUP(closep) int idle_guest = connect_as(GUEST);
    CLEANUP(closep) int idle_root = connect_as(0);
    CLEANUP(closep) int waiting = connect_as(0);
    CLEANUP(closep) int unfinished = connect_as(0);
    CLEANUP(closep) int unread = connect_as(0);

    put(waiting, CALL("Keep", "") "|");
    put(unfinished, "{");
    put(unread, CALL("Large", "") "|");
    while (COUNTERS.slow < 3)
        assert_true(sd_event_run(bed.loop, 60 * UINT64_C(1000000)) > 0);
    assert_string_equal(take(idle_guest), "(closed)");
    assert_string_equal(take(unfinished), "(closed)");
    assert_contains(take(unread), "(closed)");
    assert_string_equal(take(idle_root), "");
    assert_string_equal(take(waiting), "");
}

static void running_out_of_descriptors_passes(void **state)
{
    CLEANUP(closep) int fd = connect_as(geteuid());
    struct rlimit usual;

    (void)state;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}), 0);
    bed_settle();
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &usual), 0);
    assert_int_equal(COUNTERS.connections, 0);
    while (COUNTERS.connections == 0)
        assert_true(sd_event_run(bed.loop, 60 * UINT64_C(1000000)) > 0);
    assert_string_equal(ask(fd, CALL("Echo", "") "|"), EMPTY "|");
}

static void only_a_stale_socket_is_replaced(void **state)
{
    CLEANUP(closep) int stale = socket(AF_UNIX, SOCK_STREAM, 0);
    struct varlink_server *second;
    struct error error;

    (void)state;
    assert_int_equal(varlink_server_new(bed.loop, &bed.options, &second, &error), -EADDRINUSE);
    assert_contains(error.message, "another daemon");
    assert_int_equal(access(bed.options.path, F_OK), 0);
    varlink_server_free(TAKE_PTR(bed.server));

    assert_int_equal(file_replace(bed.options.path, "x", 1, 0600), 0);
    assert_int_equal(varlink_server_new(bed.loop, &bed.options, &second, &error), -ENOTSOCK);
    assert_int_equal(unlink(bed.options.path), 0);

    assert_int_equal(bind(stale, (struct sockaddr *)&bed.address, sizeof(bed.address)), 0);
    bed_restart();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(requests_may_be_split_or_run_together, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_service_describes_itself, set_up, tear_down),
        cmocka_unit_test_setup_teardown(wrong_calls_get_the_standard_errors, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_the_privileged_may_change, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_more_gets_several_replies, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_deferred_call_holds_back_the_next, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_deferred_call_hears_that_its_client_left, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(only_oneway_calls_outlive_their_client, set_up, tear_down),
        cmocka_unit_test_setup_teardown(garbage_is_counted_and_dropped, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_guest_has_a_smaller_request_limit, set_up, tear_down),
        cmocka_unit_test_setup_teardown(guests_cannot_take_the_places_of_root, set_up, tear_down),
        cmocka_unit_test_setup_teardown(root_is_served_before_a_busy_guest, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_reader_that_falls_behind_is_dropped, set_up, tear_down),
        cmocka_unit_test_setup_teardown(guests_share_a_budget_for_unread_replies, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(patience_ends_only_when_the_client_is_late, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(running_out_of_descriptors_passes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_a_stale_socket_is_replaced, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
