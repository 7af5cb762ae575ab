#pragma once

/* What an operator tells the manager, as the words of fencectl's command line name it. */

#include <stdbool.h>
#include <stdint.h>

#include "base/bounds.h"

/* The numbers are stored. */
enum order_kind {
    ORDER_START = 0,
    ORDER_STOP = 1,
    ORDER_DISABLE = 2,
    ORDER_IGNORE = 3,
    ORDER_CLEAR = 4,
    ORDER_FREEZE = 5,
    ORDER_THAW = 6,
    ORDER_GIVEBACK = 7,
    ORDER_REMOVE = 8,
    ORDER_RELOCATE = 9,
    ORDER_MIGRATE = 10,
    ORDER_SCALE = 11,
    ORDER_DRAIN_NODE = 12,
    ORDER_RESUME_NODE = 13,
    ORDER_FREEZE_NODE = 14,
    ORDER_THAW_NODE = 15,
    ORDER_DISARM = 16,
    ORDER_ARM = 17,
    ORDER_KIND_COUNT,
};

struct order {
    enum order_kind kind;
    char service[NAME_SIZE]; /* one service or instance, or all instances of a family */
    char node[NAME_SIZE];    /* the node ordered about, or where a service is to go */
    uint32_t instances;      /* for scale */
    bool has_timeout;        /* for stop */
    uint64_t timeout_ns;
};

static inline bool order_is_for_service(const struct order *order)
{
    return order->kind <= ORDER_SCALE;
}
