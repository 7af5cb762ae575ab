#pragma once

/* Finds the valid word that a mistyped one was most likely meant to be. */

#include <stddef.h>

/* Start with {.typed = word}, offer every valid word, then read `nearest`. */
struct spelling {
    const char *typed;
    const char *nearest; /* NULL while nothing is close; of equals, the first offered */
    size_t distance;
};

void spelling_offer(struct spelling *spelling, const char *candidate);

/* The same for an array. NULL if nothing is close. */
const char *spelling_nearest(const char *typed, const char *const *candidates, size_t count);
