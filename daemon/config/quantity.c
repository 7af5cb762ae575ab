#include "daemon/config/quantity.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>

#include "base/util.h"

#define DIGITS "0123456789"
#define BLANKS " \t"

static bool is_spelled(const char *spellings, const char *word, size_t length)
{
    while (*spellings) {
        size_t size = strcspn(spellings, " ");

        if (size == length && strncasecmp(spellings, word, length) == 0)
            return true;
        spellings += size + (spellings[size] == ' ');
    }
    return false;
}

/* In whole numbers, so that "0.1s" and "100ms" come out the same. */
static int scale(const char *whole, size_t whole_digits, const char *fraction,
                 size_t fraction_digits, uint64_t factor, uint64_t *value)
{
    uint64_t total = 0;
    uint64_t part = 0;

    for (size_t i = 0; i < whole_digits; i++)
        if (__builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, whole[i] - '0', &total))
            return -ERANGE;
    for (size_t i = fraction_digits; i > 0; i--)
        part = (part + (uint64_t)(fraction[i - 1] - '0') * factor) / 10;
    if (__builtin_mul_overflow(total, factor, &total) || __builtin_add_overflow(total, part, value))
        return -ERANGE;
    return 0;
}

int quantity_read(const char **text, const struct quantity_unit *units, size_t unit_count,
                  uint64_t bare_factor, uint64_t *value)
{
    const char *whole = *text + strspn(*text, BLANKS);

    whole += *whole == '+';

    size_t whole_digits = strspn(whole, DIGITS);
    bool has_point = whole[whole_digits] == '.';
    const char *fraction = whole + whole_digits + has_point;
    size_t fraction_digits = strspn(fraction, DIGITS);

    if ((has_point ? fraction_digits : whole_digits) == 0)
        return -EINVAL;

    const char *unit = fraction + fraction_digits + strspn(fraction + fraction_digits, BLANKS);
    size_t unit_length = strcspn(unit, DIGITS BLANKS);
    uint64_t factor = *unit ? 0 : bare_factor;

    for (size_t i = 0; factor == 0 && i < unit_count; i++)
        if (is_spelled(units[i].spellings, unit, unit_length))
            factor = units[i].factor;
    if (factor == 0)
        return -EINVAL;
    *text = unit + unit_length + strspn(unit + unit_length, BLANKS);
    return scale(whole, whole_digits, fraction, fraction_digits, factor, value);
}

int size_parse(const char *text, uint64_t *bytes)
{
    static const struct quantity_unit units[] = {
        {"B byte bytes", 1},
        {"K KB Ki KiB", UINT64_C(1) << 10},
        {"M MB Mi MiB", UINT64_C(1) << 20},
        {"G GB Gi GiB", UINT64_C(1) << 30},
        {"T TB Ti TiB", UINT64_C(1) << 40},
        {"P PB Pi PiB", UINT64_C(1) << 50},
    };
    int r = quantity_read(&text, units, ARRAY_SIZE(units), 1, bytes);

    return r == 0 && *text ? -EINVAL : r;
}
