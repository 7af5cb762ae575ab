#include "fencectl/simulate/agenda.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

void *must_have(void *allocated)
{
    if (allocated)
        return allocated;
    fputs("simulate: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void must_succeed(int result)
{
    if (result >= 0)
        return;
    fprintf(stderr, "simulate: %s\n", strerror(-result));
    exit(EXIT_FAILURE);
}

static bool earlier(const struct appointment *a, const struct appointment *b)
{
    return a->at_ns != b->at_ns ? a->at_ns < b->at_ns : a->order < b->order;
}

void agenda_add(struct agenda *agenda, uint64_t at_ns, action *run, void *subject, uint64_t tag)
{
    if (agenda->count == agenda->capacity) {
        agenda->capacity = MAX(2 * agenda->capacity, 128U);
        agenda->heap =
            must_have(reallocarray(agenda->heap, agenda->capacity, sizeof(*agenda->heap)));
    }

    size_t at = agenda->count++;

    for (; at > 0 && at_ns < agenda->heap[(at - 1) / 2].at_ns; at = (at - 1) / 2)
        agenda->heap[at] = agenda->heap[(at - 1) / 2];
    agenda->heap[at] = (struct appointment){at_ns, agenda->entered++, run, subject, tag};
}

struct appointment agenda_take(struct agenda *agenda)
{
    struct appointment *heap = agenda->heap;
    struct appointment first = heap[0];
    const struct appointment *last = &heap[--agenda->count];
    size_t at = 0;

    for (size_t child = 1; child < agenda->count; child = 2 * at + 1) {
        child += earlier(&heap[child + 1], &heap[child]);
        if (!earlier(&heap[child], last))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = *last;
    return first;
}

void agenda_clear(struct agenda *agenda)
{
    free(agenda->heap);
    *agenda = (struct agenda){0};
}
