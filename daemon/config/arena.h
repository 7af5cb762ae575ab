#pragma once

/* Memory that is freed all at once, so that the instances of a service can share what they have in
 * common. Zero-initialised, it is empty. */

#include <stddef.h>

struct arena {
    struct arena_block *newest;
    size_t size; /* of all that it has handed out */
};

void arena_clear(struct arena *arena);

/* These return NULL when out of memory. What arena_alloc() gives is zeroed. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);
char *arena_text(struct arena *arena, const char *text);
/* A copy of a NULL-terminated list, and of its words. */
char **arena_words(struct arena *arena, const char *const *words);
