#include <errno.h>

#include "base/clock.h"
#include "daemon/config/command.h"
#include "daemon/config/duration.h"
#include "daemon/config/quantity.h"
#include "daemon/config/spelling.h"
#include "daemon/config/utf8.h"
#include "tests/unit/test.h"

static void durations_are_spelled_as_systemd_does(void **state)
{
    static const struct {
        const char *text;
        uint64_t ms;
    } cases[] = {
        {"5", 5000},         {"5 s", 5000},
        {" 5S ", 5000},      {"1.5s", 1500},
        {".5", 500},         {"500ms", 500},
        {"500MS", 500},      {"2min", 120000},
        {"2m", 120000},      {"2 Minutes", 120000},
        {"1min 30s", 90000}, {"1h30m", 5400000},
        {"1min 30", 90000},  {"0", 0},
        {"3000us", 3},       {"3000\u00b5s", 3},
        {"0.29s", 290},      {"1d", 86400000},
        {"+05", 5000},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        uint64_t duration_ns = 1;

        assert_int_equal(duration_parse(cases[i].text, &duration_ns), 0);
        assert_int_equal(duration_ns, cases[i].ms * MILLISECOND_NS);
    }
}

static void unclear_durations_are_refused(void **state)
{
    static const char *const texts[] = {"",   "s",     "-5",      "1,5s", "5x",  "1.2.3",
                                        "5.", "1 500", "1 500ms", "5M",   "1e3", "infinity"};
    uint64_t duration_ns;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        assert_int_equal(duration_parse(texts[i], &duration_ns), -EINVAL);
    assert_int_equal(duration_parse("18446744074s", &duration_ns), -ERANGE);
    assert_int_equal(duration_parse("18446744073s 1s", &duration_ns), -ERANGE);
    assert_int_equal(duration_parse("18446744073709551616ns", &duration_ns), -ERANGE);
}

static void sizes_count_in_powers_of_1024(void **state)
{
    uint64_t bytes;

    (void)state;
    assert_int_equal(size_parse("1.5 gib", &bytes), 0);
    assert_int_equal(bytes, UINT64_C(3) << 29);
    assert_int_equal(size_parse("4096", &bytes), 0);
    assert_int_equal(bytes, 4096);
    assert_int_equal(size_parse("1G 2", &bytes), -EINVAL);
    assert_int_equal(size_parse("20000P", &bytes), -ERANGE);
}

static void the_nearest_spelling_is_found(void **state)
{
    static const char *const words[] = {"start", "status", "stop", "max_restart", "address"};

    (void)state;
    assert_string_equal(spelling_nearest("stauts", words, 5), "status");
    assert_string_equal(spelling_nearest("sotp", words, 5), "stop");
    assert_string_equal(spelling_nearest("Max-Restart", words, 5), "max_restart");
    assert_string_equal(spelling_nearest("addr", words, 5), "address");
    assert_null(spelling_nearest("colour", words, 5));
    assert_null(spelling_nearest("", words, 5));
}

static void commands_split_without_expansion(void **state)
{
    static const char *const cases[][2] = {
        {"sleep \t 1", "<sleep><1>"},
        {"/bin/sh -c 'echo \"$A\"; exit' ''", "</bin/sh><-c><echo \"$A\"; exit><>"},
        {"a \"b \\\" \\n \\\\\" c\\ d e'f'\"g\" '\\'", "<a><b \" \\n \\><c d><efg><\\>"},
        {"a $HOME ~ * > x # y ; z", "<a><$HOME><~><*><>><x><#><y><;><z>"},
        {"\"/bin/sh -c 'a b'\"", "</bin/sh><-c><a b>"},
        {"\"/opt/my app/run\" \"now\"", "</opt/my app/run><now>"},
        {"/opt/my\\ app/run", "</opt/my app/run>"},
        {"a\u00a0b '\u00a0'", "<a><b><\u00a0>"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error joined = {0};
        char **argv;

        assert_int_equal(command_split(cases[i][0], &argv, NULL), 0);
        for (char **word = argv; *word; word++)
            error_write(&joined, "%s<%s>", joined.message, *word);
        assert_string_equal(joined.message, cases[i][1]);
        free(argv);
    }
}

static void unclear_commands_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"a 'b", "closing ' is missing"},
        {"a \"b\\", "closing \" is missing"},
        {"a b \\", "one line"},
        {"\"\"", "no program"},
        {"'' a", "no program"},
        {"./run", "absolute path or a bare name"},
        {"A=/b run", "put 'env' before it"},
        {"\"/opt/my app/run\"", "may be one path"},
        {"\"/bin/sh -c \"echo hi\"\"", "remove the outer ones"},
        {"echo \u201ca b\u201d", "does not quote"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error error;
        char **argv;

        assert_int_equal(command_split(cases[i][0], &argv, &error), -EINVAL);
        assert_contains(error.message, cases[i][1]);
    }
}

static void bad_utf8_is_repaired(void **state)
{
    char text[] = "\u00e9\u20ac\U0001f600 \xe9 \xc0\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82";

    (void)state;
    assert_false(utf8_is_valid(text));
    utf8_repair(text);
    assert_string_equal(text, "\u00e9\u20ac\U0001f600 ? ?? ??? ???? ??");
    assert_true(utf8_is_valid(text));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_are_spelled_as_systemd_does),
        cmocka_unit_test(unclear_durations_are_refused),
        cmocka_unit_test(sizes_count_in_powers_of_1024),
        cmocka_unit_test(the_nearest_spelling_is_found),
        cmocka_unit_test(commands_split_without_expansion),
        cmocka_unit_test(unclear_commands_are_refused),
        cmocka_unit_test(bad_utf8_is_repaired),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
