#pragma once

/* How busy this machine is, from /proc. */

#include "daemon/manager/agent.h"

struct vitals_sampler {
    struct vitals latest;
    uint64_t due_ns;
};

/* From the text of /proc/loadavg and /proc/meminfo. All zero if either is not understood. */
struct vitals vitals_parse(const char *loadavg, const char *meminfo, uint32_t cpus);

/* Reads them anew if the last sample is 5 s old. */
struct vitals vitals_sample(struct vitals_sampler *sampler, uint64_t now_ns);
