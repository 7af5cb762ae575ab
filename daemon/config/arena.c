#include "daemon/config/arena.h"

#include <stdint.h>
#include <string.h>

#include "base/util.h"

#define BLOCK_SIZE ((size_t)16 << 10)

struct arena_block {
    struct arena_block *older;
    size_t used, capacity;
    uint64_t data[];
};

void arena_clear(struct arena *arena)
{
    while (arena->newest) {
        struct arena_block *block = arena->newest;

        arena->newest = block->older;
        free(block);
    }
    arena->size = 0;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    struct arena_block *block = arena->newest;

    if (size > 0 && count > SIZE_MAX / 2 / size)
        return NULL;

    size_t needed = ROUND_UP(count * size, sizeof(block->data[0]));
    if (!block || block->capacity - block->used < needed) {
#ifdef __SANITIZE_ADDRESS__
        size_t capacity = needed; /* so that an overrun is seen */
#else
        size_t capacity = MAX(needed, BLOCK_SIZE);
#endif

        block = calloc(1, sizeof(*block) + capacity);
        if (!block)
            return NULL;
        block->older = arena->newest;
        block->capacity = capacity;
        arena->newest = block;
    }

    void *start = (char *)block->data + block->used;
    block->used += needed;
    arena->size += needed;
    return start;
}

char *arena_text(struct arena *arena, const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = arena_alloc(arena, size, 1);

    return copy ? memcpy(copy, text, size) : NULL;
}

char **arena_words(struct arena *arena, const char *const *words)
{
    size_t count = 0;

    while (words[count])
        count++;

    char **copy = arena_alloc(arena, count + 1, sizeof(char *));
    for (size_t i = 0; copy && i < count; i++) {
        copy[i] = arena_text(arena, words[i]);
        if (!copy[i])
            return NULL;
    }
    return copy;
}
