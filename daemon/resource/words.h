#pragma once

/* A growing list of strings, for arguments and environments. A failure to grow is remembered, and
 * checked once at the end. */

#include <stdbool.h>

#include "base/util.h"

struct words {
    char **at; /* NULL-terminated, or NULL */
    size_t count;
    bool failed;
};

void words_add(struct words *words, const char *format, ...) PRINTF_LIKE(2, 3);
void words_add_all(struct words *words, char *const *more);
void words_clear(struct words *words);
