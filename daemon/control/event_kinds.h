#pragma once

/* The events that there are, from events.txt. */

#include <stdbool.h>

struct event_kind {
    const char *id;
    const char *message_id; /* in the journal and its catalog */
    bool always_news;       /* the same words tell of another occurrence */
};

/* NULL if there is none. */
const struct event_kind *event_kind_find(const char *id);
/* The id that a mistyped one is nearest to, or NULL. */
const char *event_kind_nearest(const char *typed);
