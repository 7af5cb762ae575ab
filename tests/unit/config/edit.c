#include "tests/unit/config/parse.h"

#define OTHERS "[service b]\nunit = b\n[service c]\nunit = c\n"
#define RULES SERVICE "unit = a\n" OTHERS "[service d]\nunit = d\n"
#define RULES_LEFT BASE OTHERS "[service d]\nunit = d\n"

static void assert_removal(const char *text, const char *expected)
{
    CLEANUP(freep) char *edited = NULL;
    size_t size = 0;

    config_free(parse(text));
    assert_int_equal(config_without_service(text, strlen(text), "a", &edited, &size), 0);
    assert_string_equal(edited, expected);
    assert_int_equal(size, strlen(expected));
    config_free(parse(edited));
}

static void the_section_goes_and_the_rest_stays(void **state)
{
    static const char *const cases[][2] = {
        {SERVICE "unit = a", BASE},
        {SERVICE "instances = 2\nunit = a@\n" OTHERS, BASE OTHERS},
        {BASE "\n[service a]\n# why\nunit = a\n\n# about b\n" OTHERS, BASE "\n# about b\n" OTHERS},
        {"\ufeff [ SERVICE 'a' ] ; x\r\n\tunit = a\r\n\r\n" BASE, "\ufeff" BASE},
        {BASE "[service a]\runit = a\r[service A]\runit = b\r", BASE "[service A]\runit = b\r"},
        {SERVICE "unit = a\n[hook a]\ncommand = a\n[group a]\nnodes = beta\n",
         BASE "[hook a]\ncommand = a\n[group a]\nnodes = beta\n"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_removal(cases[i][0], cases[i][1]);
}

static void its_name_leaves_the_rules(void **state)
{
    static const char *const cases[][2] = {
        {"after = a\nstate = stopped\n", "state = stopped\n"},
        {"  WITH: 'a', a, # a\r\n", ""},
        {"apart = a", ""},
        {"after = a, b, c # a\n", "after = b, c # a\n"},
        {"after = b, a, c\n", "after = b, c\n"},
        {"after = b c a\r\n", "after = b c\r\n"},
        {"after = a a b a a c a", "after = b c"},
        {"after = \"a\", \"b\"\n", "after = \"b\"\n"},
        {"after = 'b', 'a'\n", "after = 'b'\n"},
        {"after = \"a, b\"\n", "after = \"b\"\n"},
        {"after = \"b, a\"\n", "after = \"b\"\n"},
        {"after = b \"a\"c\n", "after = b \"\"c\n"},
        {"cleanup = after a\n# after = a\n", "cleanup = after a\n# after = a\n"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char text[256];
        char expected[256];

        snprintf(text, sizeof(text), RULES "%s", cases[i][0]);
        snprintf(expected, sizeof(expected), RULES_LEFT "%s", cases[i][1]);
        assert_removal(text, expected);
    }
}

static void only_a_section_can_be_removed(void **state)
{
    static const char text[] = SERVICE "instances = 2\ncommand = a\n";
    static const char *const names[] = {"A", "a@0", "alpha", ""};
    char *edited = NULL;
    size_t size;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_int_equal(config_without_service(text, strlen(text), names[i], &edited, &size),
                         -ENOENT);
    assert_null(edited);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_section_goes_and_the_rest_stays),
        cmocka_unit_test(its_name_leaves_the_rules),
        cmocka_unit_test(only_a_section_can_be_removed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
