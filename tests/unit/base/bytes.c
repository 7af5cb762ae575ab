#include "base/bytes.h"

#include "tests/unit/test.h"

static void numbers_are_little_endian(void **state)
{
    struct writer out = {0};

    (void)state;
    write_u8(&out, 0x01);
    write_u16(&out, 0x0302);
    write_u32(&out, 0x07060504);
    write_u64(&out, 0xff0e0d0c0b0a0908);
    write_string(&out, "hi");
    assert_int_equal(out.size, 19);
    assert_memory_equal(out.data, "\1\2\3\4\5\6\7\10\11\12\13\14\15\16\377\2\0hi", 19);

    struct reader in = reader_over(out.data, out.size);
    char text[3];

    assert_int_equal(read_u8(&in), 0x01);
    assert_int_equal(read_u16(&in), 0x0302);
    assert_int_equal(read_u32(&in), 0x07060504);
    assert_int_equal(read_u64(&in), 0xff0e0d0c0b0a0908);
    read_string(&in, text, sizeof(text));
    assert_string_equal(text, "hi");
    assert_false(in.failed);
    assert_int_equal(in.left, 0);
    writer_clear(&out);
}

static void growing_keeps_what_was_written(void **state)
{
    struct writer out = {0};

    (void)state;
    write_bytes(&out, NULL, 0);
    for (uint32_t i = 0; i < 10000; i++)
        write_u32(&out, i);
    assert_false(out.failed);

    struct reader in = reader_over(out.data, out.size);
    for (uint32_t i = 0; i < 10000; i++)
        assert_int_equal(read_u32(&in), i);
    assert_null(write_zeros(&out, SIZE_MAX));
    assert_true(out.failed);
    writer_clear(&out);
}

static void a_full_fixed_writer_stays_failed(void **state)
{
    uint8_t buffer[5];
    struct writer out = writer_fixed(buffer, sizeof(buffer));

    (void)state;
    write_u32(&out, 1);
    assert_false(out.failed);
    write_u16(&out, 2);
    write_u8(&out, 3);
    assert_true(out.failed);
    assert_int_equal(out.size, 4);
    writer_clear(&out);
}

static void reading_past_the_end_gives_zeros(void **state)
{
    struct reader in = reader_over("\1\2\3", 3);
    uint8_t bytes[2] = {9, 9};

    (void)state;
    assert_int_equal(read_u32(&in), 0);
    assert_true(in.failed);
    assert_int_equal(read_u8(&in), 0);
    read_bytes(&in, bytes, sizeof(bytes));
    assert_memory_equal(bytes, "\0\0", 2);
}

static void bad_strings_fail(void **state)
{
    static const char *const encodings[] = {"\4\0abcd", "\3\0a\0cd", "\5\0abcd"};
    static char too_long[UINT16_MAX + 2];
    struct writer out = {0};

    (void)state;
    for (size_t i = 0; i < 3; i++) {
        struct reader in = reader_over(encodings[i], 6);
        char text[4] = "old";

        read_string(&in, text, sizeof(text));
        assert_true(in.failed);
        assert_string_equal(text, "");
    }
    memset(too_long, 'x', sizeof(too_long) - 1);
    write_string(&out, too_long);
    assert_true(out.failed);
    writer_clear(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_little_endian),
        cmocka_unit_test(growing_keeps_what_was_written),
        cmocka_unit_test(a_full_fixed_writer_stays_failed),
        cmocka_unit_test(reading_past_the_end_gives_zeros),
        cmocka_unit_test(bad_strings_fail),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
