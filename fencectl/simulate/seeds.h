#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_JOBS 256

struct seeds {
    uint64_t first, count;
    unsigned jobs;
    bool json;
};

/* Runs the random mode and prints its outcome. Returns the exit status. */
int seeds_run(const struct seeds *seeds);
