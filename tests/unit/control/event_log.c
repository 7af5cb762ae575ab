#include "daemon/control/event_log.h"

#include <stdio.h>

#include "tests/unit/test.h"

static struct event_log history;
static const struct event_observer observer = {"prod", "alpha"};

static int clear(void **state)
{
    (void)state;
    event_log_clear(&history);
    return 0;
}

static bool is_news(const char *id, const char *node, const char *service, const char *message)
{
    return event_log_is_news(
        &history, &(struct notice){id, .node = node, .service = service, .message = message});
}

static void add(const char *node, const char *service, const char *message)
{
    struct notice notice = {"service-running", LOG_NOTICE, node, service, .message = message};

    assert_non_null(event_log_add(&history, &notice, 0, false));
}

static void a_repeat_is_news_only_after_other_news_of_its_subject(void **state)
{
    (void)state;
    assert_true(is_news("node-suspect", "beta", NULL, "missed beats"));
    assert_false(is_news("node-suspect", "beta", NULL, "missed beats"));
    assert_true(is_news("node-suspect", "gamma", NULL, "missed beats"));
    assert_true(is_news("service-waiting", "beta", "beta", "no node"));
    assert_false(is_news("node-suspect", "beta", NULL, "missed beats"));
    assert_true(is_news("node-heard", "beta", NULL, "heard"));
    assert_true(is_news("node-suspect", "beta", NULL, "missed beats"));
    assert_false(is_news("service-waiting", "beta", "beta", "no node"));
    assert_true(is_news("service-waiting", "gamma", "beta", "no node"));
    assert_true(is_news("service-waiting", "gamma", "beta", "no link"));
}

static void another_occurrence_in_the_same_words_is_news(void **state)
{
    (void)state;
    assert_true(is_news("config-applied", NULL, NULL, "in force"));
    assert_true(is_news("config-applied", NULL, NULL, "in force"));
    assert_true(is_news("leader", "alpha", NULL, "alpha leads"));
    assert_true(is_news("leader", "beta", NULL, "beta leads"));
    assert_true(is_news("leader", "alpha", NULL, "alpha leads"));
}

static void an_event_is_one_line_of_json_whatever_its_bytes(void **state)
{
    struct notice notice = {"resource-failed", LOG_WARNING, "beta", "db", NULL,
                            "db.service",      "a\n\xff\""};
    json_t *event =
        logged_event_json(event_log_add(&history, &notice, UINT64_C(86400000042), true), &observer);
    CLEANUP(freep) char *text = json_dumps(event, 0);

    (void)state;
    json_decref(event);
    assert_string_equal(
        text, "{\"id\": \"resource-failed\", \"time\": \"1970-01-02T00:00:00.000042Z\", "
              "\"priority\": \"warning\", \"message\": \"a\\n?\\\"\", \"node\": \"beta\", "
              "\"service\": \"db\", \"resource\": \"db.service\", \"store\": null, "
              "\"cluster\": \"prod\", \"observer\": \"alpha\", \"leading\": true}");
}

static void a_slow_reader_gets_the_rest_in_order_and_a_count(void **state)
{
    uint64_t position = 0;
    uint64_t missed = 0;
    unsigned expected = 10;
    char message[16];

    (void)state;
    for (unsigned i = 0; i < EVENT_LOG_SIZE + 10; i++) {
        snprintf(message, sizeof(message), "%u", i);
        add(NULL, NULL, message);
    }
    while (position < history.next) {
        json_t *page =
            event_log_page(&history, &observer, &(struct event_filter){0}, &position, &missed);

        assert_int_equal(json_array_size(page), EVENT_PAGE_SIZE);
        for (size_t i = 0; i < EVENT_PAGE_SIZE; i++) {
            snprintf(message, sizeof(message), "%u", expected++);
            assert_string_equal(
                json_string_value(json_object_get(json_array_get(page, i), "message")), message);
        }
        json_decref(page);
    }
    assert_int_equal(missed, 10);
    assert_int_equal(expected, EVENT_LOG_SIZE + 10);
}

static size_t count_matching(struct event_filter filter)
{
    json_t *page = event_log_page(&history, &observer, &filter, &(uint64_t){0}, &(uint64_t){0});
    size_t count = json_array_size(page);

    json_decref(page);
    return count;
}

static void filters_match_whole_names_and_families(void **state)
{
    (void)state;
    add("alpha", "web@0", "");
    add("beta", "web@10", "");
    add("beta", "webmail", "");
    add(NULL, NULL, "");
    assert_int_equal(count_matching((struct event_filter){.service = "web"}), 2);
    assert_int_equal(count_matching((struct event_filter){.service = "web@1"}), 0);
    assert_int_equal(count_matching((struct event_filter){.node = "BETA"}), 2);
    assert_int_equal(count_matching((struct event_filter){"beta", "web"}), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_repeat_is_news_only_after_other_news_of_its_subject, clear),
        cmocka_unit_test_teardown(another_occurrence_in_the_same_words_is_news, clear),
        cmocka_unit_test_teardown(an_event_is_one_line_of_json_whatever_its_bytes, clear),
        cmocka_unit_test_teardown(a_slow_reader_gets_the_rest_in_order_and_a_count, clear),
        cmocka_unit_test_teardown(filters_match_whole_names_and_families, clear),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
