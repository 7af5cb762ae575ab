#include "daemon/control/varlink_message.h"

#include <errno.h>

#include "base/util.h"
#include "tests/unit/test.h"

static void null_is_absent_and_extensions_are_ignored(void **state)
{
    static const char text[] =
        "{\"method\":\"a.b.C\",\"parameters\":null,\"more\":true,\"oneway\":null,\"a.b\":{}}";
    CLEANUP(varlink_request_clear) struct varlink_request request;

    (void)state;
    assert_int_equal(varlink_request_parse(text, strlen(text), &request), 0);
    assert_string_equal(request.method, "a.b.C");
    assert_true(json_is_object(request.parameters));
    assert_true(request.more);
    assert_false(request.oneway);
}

static void malformed_requests_are_refused(void **state)
{
    static const char *const texts[] = {
        "",
        "[]",
        "{}",
        "{\"method\":1}",
        "{\"method\":\"a.B\"",
        "{\"method\":\"a.B\"}x",
        "{\"method\":\"a.B\\u0000C\"}",
        "{\"method\":\"a.\xff\"}",
        "{\"method\":\"a.B\",\"method\":\"a.C\"}",
        "{\"method\":\"a.B\",\"parameters\":[]}",
        "{\"method\":\"a.B\",\"more\":1}",
        "{\"method\":\"a.B\",\"more\":true,\"oneway\":true}",
        "{\"method\":\"a.B\",\"params\":{}}",
    };
    static char deep[100000];
    struct varlink_request request;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        assert_int_equal(varlink_request_parse(texts[i], strlen(texts[i]), &request), -EBADMSG);
    memset(deep, '[', sizeof(deep));
    assert_int_equal(varlink_request_parse(deep, sizeof(deep), &request), -EBADMSG);
}

static void malformed_responses_are_refused(void **state)
{
    static const char *const texts[] = {"{\"error\":1}", "{\"parameters\":1}", "{\"continues\":1}",
                                        "{\"error\":\"a.B\",\"continues\":true}"};
    struct varlink_response response;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        assert_int_equal(varlink_response_parse(texts[i], strlen(texts[i]), &response), -EBADMSG);
}

static void the_inbox_cuts_at_each_nul(void **state)
{
    CLEANUP(varlink_inbox_clear) struct varlink_inbox inbox = {0};

    (void)state;
    assert_false(varlink_inbox_has_message(&inbox));
    write_bytes(&inbox.bytes, "on", 2);
    assert_false(varlink_inbox_has_message(&inbox));
    write_bytes(&inbox.bytes, "e\0next\0t", 8);
    assert_true(varlink_inbox_has_message(&inbox));
    assert_string_equal((char *)inbox.bytes.data, "one");
    varlink_inbox_drop_message(&inbox);
    assert_true(varlink_inbox_has_message(&inbox));
    assert_int_equal(inbox.scanned, 4);
    varlink_inbox_drop_message(&inbox);
    assert_false(varlink_inbox_has_message(&inbox));
    assert_int_equal(inbox.bytes.size, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(null_is_absent_and_extensions_are_ignored),
        cmocka_unit_test(malformed_requests_are_refused),
        cmocka_unit_test(malformed_responses_are_refused),
        cmocka_unit_test(the_inbox_cuts_at_each_nul),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
