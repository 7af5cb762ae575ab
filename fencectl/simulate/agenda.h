#pragma once

/* What is going to happen, in order of time and then of entry. */

#include <stddef.h>
#include <stdint.h>

/* The tag usually tells whether the subject is still the one that was meant. */
typedef void action(void *subject, uint64_t tag);

struct appointment {
    uint64_t at_ns, order;
    action *run;
    void *subject;
    uint64_t tag;
};

struct agenda {
    struct appointment *heap;
    size_t count, capacity;
    uint64_t entered;
};

void agenda_add(struct agenda *agenda, uint64_t at_ns, action *run, void *subject, uint64_t tag);
/* Removes heap[0]. */
struct appointment agenda_take(struct agenda *agenda);
void agenda_clear(struct agenda *agenda);

/* Without memory a simulation has nothing to say: these end the process. */
void *must_have(void *allocated);
void must_succeed(int result);
