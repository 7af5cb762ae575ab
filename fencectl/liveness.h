#pragma once

/* Whether a cluster still writes to a disk, judged without its key or even its header. */

#include "fence/store/format.h"

/* The header and the slots of any store lie within this. */
#define LIVENESS_AREA_SIZE (STORE_HEADER_SIZE + (size_t)MAX_NODES * 2 * 4096)

struct slot_traces {
    bool any;
    uint64_t timeout_ns; /* the longest that one declares; 0 if no node has written one */
};

/* What looks like slots in that area, with either sector size. Nothing is authenticated. */
struct slot_traces liveness_traces(const uint8_t *area);
