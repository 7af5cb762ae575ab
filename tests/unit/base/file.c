#include "base/file.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/util.h"
#include "tests/unit/test.h"

static char folder[32], path[64];

static int set_up(void **state)
{
    (void)state;
    snprintf(folder, sizeof(folder), "/tmp/fenced-file-XXXXXX");
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof(path), "%s/file", folder);
    return 0;
}

/* Fails if a draft was left behind. */
static int tear_down(void **state)
{
    (void)state;
    remove(path);
    return rmdir(folder);
}

static void content_and_mode_are_replaced(void **state)
{
    char *data;
    size_t size;
    struct stat status;

    (void)state;
    assert_int_equal(file_replace(path, "the old content", 15, 0644), 0);
    assert_int_equal(file_replace(path, "a\0b", 3, 0640), 0);
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0640);
    assert_int_equal(file_read(path, 3, &data, &size), 0);
    assert_int_equal(size, 3);
    assert_memory_equal(data, "a\0b", 4);
    free(data);
}

static void an_empty_file_reads_as_empty_text(void **state)
{
    char *data;
    size_t size;

    (void)state;
    assert_int_equal(file_replace(path, NULL, 0, 0600), 0);
    assert_int_equal(file_read(path, 0, &data, &size), 0);
    assert_int_equal(size, 0);
    assert_string_equal(data, "");
    free(data);
}

static void the_size_limit_is_exact(void **state)
{
    static char large[100000];
    char *data;
    size_t size;

    (void)state;
    for (size_t i = 0; i < sizeof(large); i++)
        large[i] = (char)(i % 101);
    assert_int_equal(file_replace(path, large, sizeof(large), 0600), 0);
    assert_int_equal(file_read(path, sizeof(large) - 1, &data, &size), -EFBIG);
    assert_int_equal(file_read(path, sizeof(large), &data, &size), 0);
    assert_memory_equal(data, large, sizeof(large));
    free(data);
}

static void failures_give_their_cause(void **state)
{
    char *data;
    size_t size;

    (void)state;
    assert_int_equal(file_read(path, 10, &data, &size), -ENOENT);
    assert_int_equal(mkdir(path, 0700), 0);
    assert_int_equal(file_read(path, 10, &data, &size), -EISDIR);
    assert_int_equal(file_replace(path, "x", 1, 0600), -EISDIR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(content_and_mode_are_replaced, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_empty_file_reads_as_empty_text, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_size_limit_is_exact, set_up, tear_down),
        cmocka_unit_test_setup_teardown(failures_give_their_cause, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
