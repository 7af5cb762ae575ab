#include "daemon/vitals.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"

#define SAMPLE_INTERVAL_NS (5 * SECOND_NS)
#define MAX_FILE_SIZE 65536
#define MAX_NUMBER (UINT64_MAX >> 10) /* so that KiB fit as bytes */

static bool take_number(const char **text, uint64_t *number)
{
    char *end;

    *text += strspn(*text, " ");
    if (!isdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, &end, 10);
    *text = end;
    return *number <= MAX_NUMBER;
}

/* The third of three numbers, each with two decimals. */
static bool parse_load(const char *text, uint32_t *hundredths)
{
    uint64_t whole, fraction;

    for (unsigned i = 0; i < 3; i++) {
        if (!take_number(&text, &whole) || *text++ != '.' || strspn(text, "0123456789") != 2 ||
            !take_number(&text, &fraction))
            return false;
    }
    *hundredths = (uint32_t)MIN(100 * whole + fraction, UINT32_MAX);
    return true;
}

static bool find_kibibytes(const char *meminfo, const char *label, uint64_t *kibibytes)
{
    for (const char *at = strstr(meminfo, label); at; at = strstr(at + 1, label)) {
        const char *value = at + strlen(label);

        if (at == meminfo || at[-1] == '\n')
            return take_number(&value, kibibytes) && strncmp(value, " kB", 3) == 0;
    }
    return false;
}

static uint8_t percent(uint64_t part, uint64_t whole)
{
    return part >= whole ? 100 : (uint8_t)(100 * part / whole);
}

struct vitals vitals_parse(const char *loadavg, const char *meminfo, uint32_t cpus)
{
    uint64_t memory, available, swap, free_swap;
    uint32_t load;

    if (!parse_load(loadavg, &load) || !find_kibibytes(meminfo, "MemTotal:", &memory) ||
        !find_kibibytes(meminfo, "MemAvailable:", &available) ||
        !find_kibibytes(meminfo, "SwapTotal:", &swap) ||
        !find_kibibytes(meminfo, "SwapFree:", &free_swap) || memory == 0)
        return (struct vitals){0};
    return (struct vitals){
        .known = true,
        .free_memory_percent = percent(available, memory),
        .free_swap_percent = percent(free_swap, swap),
        .load_hundredths = load,
        .cpus = cpus,
        .memory_bytes = memory << 10,
    };
}

static struct vitals read_vitals(void)
{
    CLEANUP(freep) char *loadavg = NULL;
    CLEANUP(freep) char *meminfo = NULL;
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    size_t size;

    if (file_read("/proc/loadavg", MAX_FILE_SIZE, &loadavg, &size) < 0 ||
        file_read("/proc/meminfo", MAX_FILE_SIZE, &meminfo, &size) < 0)
        return (struct vitals){0};
    return vitals_parse(loadavg, meminfo, (uint32_t)MAX(cpus, 0));
}

struct vitals vitals_sample(struct vitals_sampler *sampler, uint64_t now_ns)
{
    if (now_ns >= sampler->due_ns) {
        sampler->latest = read_vitals();
        sampler->due_ns = now_ns + SAMPLE_INTERVAL_NS;
    }
    return sampler->latest;
}
