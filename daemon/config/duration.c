#include "daemon/config/duration.h"

#include <errno.h>

#include "base/clock.h"
#include "base/util.h"
#include "daemon/config/quantity.h"

#define DAY_NS (86400 * SECOND_NS)

static const struct quantity_unit units[] = {
    {"ns nsec", 1},
    {"us usec \u00b5s \u03bcs", MICROSECOND_NS},
    {"ms msec millisecond milliseconds", MILLISECOND_NS},
    {"s sec secs second seconds", SECOND_NS},
    {"m min mins minute minutes", 60 * SECOND_NS},
    {"h hr hrs hour hours", 3600 * SECOND_NS},
    {"d day days", DAY_NS},
    {"w week weeks", 7 * DAY_NS},
};

static int read_part(const char **text, uint64_t *part_ns)
{
    const char *start = *text;
    int r = quantity_read(text, units, ARRAY_SIZE(units), SECOND_NS, part_ns);

    /* To systemd a lone capital M is a month; whoever types it here may well mean minutes. */
    for (const char *at = start; r == 0 && at < *text; at++)
        if (at[0] == 'M' && (at + 1 == *text || at[1] <= ' '))
            return -EINVAL;
    return r;
}

int duration_parse(const char *text, uint64_t *duration_ns)
{
    uint64_t total_ns = 0;

    do {
        uint64_t part_ns;
        int r = read_part(&text, &part_ns);

        if (r < 0)
            return r;
        if (__builtin_add_overflow(total_ns, part_ns, &total_ns))
            return -ERANGE;
    } while (*text);
    *duration_ns = total_ns;
    return 0;
}
