#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/bounds.h"

/* Nodes by their index in the cluster file. */
struct nodeset {
    uint64_t words[MAX_NODES / 64];
};

_Static_assert(MAX_NODES == 128, "the functions below and the formats spell out two words");

static inline bool nodeset_has(const struct nodeset *set, unsigned node)
{
    return set->words[node / 64] >> (node % 64) & 1;
}

static inline void nodeset_put(struct nodeset *set, unsigned node, bool present)
{
    set->words[node / 64] &= ~(UINT64_C(1) << (node % 64));
    set->words[node / 64] |= (uint64_t)present << (node % 64);
}

static inline unsigned nodeset_count(const struct nodeset *set)
{
    return (unsigned)(__builtin_popcountll(set->words[0]) + __builtin_popcountll(set->words[1]));
}

static inline bool nodeset_empty(const struct nodeset *set)
{
    return (set->words[0] | set->words[1]) == 0;
}

static inline bool nodeset_equal(const struct nodeset *a, const struct nodeset *b)
{
    return a->words[0] == b->words[0] && a->words[1] == b->words[1];
}

static inline struct nodeset nodeset_without(const struct nodeset *a, const struct nodeset *b)
{
    return (struct nodeset){{a->words[0] & ~b->words[0], a->words[1] & ~b->words[1]}};
}
