#pragma once

#include <stdint.h>

#include "base/bounds.h"

struct address {
    int family;        /* AF_INET or AF_INET6 */
    uint8_t bytes[16]; /* network order; what IPv4 does not use is zero */
};

/* One node's addresses, in the order of the cluster file. */
struct address_list {
    unsigned count;
    struct address at[MAX_ADDRESSES];
};
