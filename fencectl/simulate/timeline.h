#pragma once

/* What happened, a line at a time. Printing never changes the course of a run. */

#include <stdio.h>

#include "fencectl/simulate/machine.h"

#define RECENT_NOTICES 256

struct timeline {
    FILE *out;     /* or NULL */
    bool detailed; /* also the steps of the protocol */
    bool journals;
    int name_width;
    /* Every node tells of every commit, and once is enough. */
    struct {
        uint64_t hash, at_ns;
        struct nodeset told_by;
    } recent[RECENT_NOTICES];
    unsigned next;
    /* Kept with the journals. */
    struct event_count {
        char *id;
        unsigned count;
    } * events;
    size_t event_kinds;
    char *story; /* what the machines have said: their name, a space and the message */
    size_t story_size;
};

void timeline_open(struct world *world, FILE *out, bool detailed);
void timeline_clear(struct timeline *timeline);
unsigned timeline_event_count(const struct timeline *timeline, const char *id);
/* The machine may be NULL. */
void timeline_say(struct world *world, const struct machine *machine, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* The sink of a core, with its machine for context. */
void timeline_notice(void *context, const struct notice *notice);

/* These work out their arguments only if someone is reading. */
#define TELL(machine, ...)                                                         \
    do {                                                                           \
        if ((machine)->world->timeline.out || (machine)->world->timeline.journals) \
            timeline_say((machine)->world, (machine), __VA_ARGS__);                \
    } while (0)
#define DETAIL(machine, ...)                                        \
    do {                                                            \
        if ((machine)->world->timeline.detailed)                    \
            timeline_say((machine)->world, (machine), __VA_ARGS__); \
    } while (0)

/* Round, node and version, such as "3.0/17". */
struct stamp_text {
    char text[48];
};

struct stamp_text stamp_format(struct stamp stamp);
