#include "base/table.h"

#include <errno.h>
#include <stdio.h>

#include "base/util.h"
#include "tests/unit/test.h"

/* From "a=1 b=2 c", where a key alone is a removal. */
static struct table table_of(const char *text)
{
    CLEANUP(freep) char *copy = strdup(text);
    struct table table = {0};

    for (char *rest = copy, *value; (value = strsep(&rest, " "));) {
        const char *key = strsep(&value, "=");

        assert_int_equal(value ? table_put(&table, key, value, strlen(value))
                               : table_put_removal(&table, key),
                         0);
    }
    return table;
}

static void assert_table(const struct table *table, const char *text)
{
    CLEANUP(writer_clear) struct writer encoded = {0};
    char actual[256] = "";
    int length = 0;

    for (size_t i = 0; i < table->count; i++) {
        const struct record *record = table->records[i];

        length += snprintf(actual + length, sizeof(actual) - length, "%s%s%s%.*s", i ? " " : "",
                           record->key, record->removed ? "" : "=", (int)record->size,
                           (const char *)record->value);
    }
    assert_string_equal(actual, text);
    table_encode(table, &encoded);
    assert_int_equal(encoded.size, table->encoded_size);
}

static void records_stay_in_key_order(void **state)
{
    CLEANUP(table_clear) struct table table = table_of("b=1 ab=2 c= a=3 b=longer");

    (void)state;
    assert_table(&table, "a=3 ab=2 b=longer c=");
    assert_memory_equal(table_get(&table, "ab")->value, "2", 1);
    assert_null(table_get(&table, "abc"));
    table_remove(&table, "ab");
    table_remove(&table, "absent");
    assert_table(&table, "a=3 b=longer c=");
}

static void prefixes_select_a_range(void **state)
{
    CLEANUP(table_clear) struct table table = table_of("n=1 n/a=1 n/b=1 n0=1");
    struct table_range some = table_with_prefix(&table, "n/");
    struct table_range none = table_with_prefix(&table, "n/c");

    (void)state;
    assert_int_equal(some.first, 1);
    assert_int_equal(some.end, 3);
    assert_int_equal(none.first, none.end);
    assert_int_equal(table_with_prefix(&table, "").end, 4);
}

static void a_difference_applies(void **state)
{
    CLEANUP(table_clear) struct table from = table_of("a=1 b=2 c=3 z=9");
    CLEANUP(table_clear) struct table to = table_of("b=2 c=44 d=");
    CLEANUP(table_clear) struct table change = {0};
    CLEANUP(table_clear) struct table copy = {0};

    (void)state;
    assert_false(table_equal(&from, &to));
    assert_int_equal(table_difference(&from, &to, &change), 0);
    assert_int_equal(table_copy(&copy, &change), 0);
    assert_table(&copy, "a c=44 d= z");
    assert_int_equal(table_size_after(&from, &change), to.encoded_size);
    assert_int_equal(table_apply(&from, &change), 0);
    assert_table(&from, "b=2 c=44 d=");
    assert_true(table_equal(&from, &to));
}

static void only_whole_records_decode(void **state)
{
    CLEANUP(table_clear) struct table table = table_of("a=1 b c=");
    CLEANUP(writer_clear) struct writer out = {0};

    (void)state;
    table_encode(&table, &out);
    assert_int_equal(out.size, 22);
    for (size_t size = 0; size <= out.size; size++) {
        CLEANUP(table_clear) struct table decoded = {0};
        bool whole = size == 0 || size == 8 || size == 15 || size == 22;

        assert_int_equal(table_decode(&decoded, out.data, size), whole ? 0 : -EBADMSG);
        assert_true(whole || decoded.count == 0);
        assert_int_equal(table_equal(&table, &decoded), size == out.size);
    }
}

static void keys_out_of_order_do_not_decode(void **state)
{
    struct table table = {0};

    (void)state;
    assert_int_equal(table_decode(&table, "\1\0b\0\0\0\0\1\0a\0\0\0\0", 14), -EBADMSG);
    assert_int_equal(table_decode(&table, "\1\0a\0\0\0\0\1\0a\0\0\0\0", 14), -EBADMSG);
}

static void bad_puts_change_nothing(void **state)
{
    CLEANUP(table_clear) struct table table = {0};
    char key[TABLE_KEY_SIZE + 1] = "";

    (void)state;
    memset(key, 'k', TABLE_KEY_SIZE);
    assert_int_equal(table_put(&table, key, "", 0), -ENAMETOOLONG);
    assert_int_equal(table_put_written(&table, "a", &(struct writer){.failed = true}), -ENOMEM);
    assert_int_equal(table.count, 0);
    assert_int_equal(table_put(&table, key + 1, "", 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_stay_in_key_order),
        cmocka_unit_test(prefixes_select_a_range),
        cmocka_unit_test(a_difference_applies),
        cmocka_unit_test(only_whole_records_decode),
        cmocka_unit_test(keys_out_of_order_do_not_decode),
        cmocka_unit_test(bad_puts_change_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
