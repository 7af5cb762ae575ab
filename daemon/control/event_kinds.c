#include "daemon/control/event_kinds.h"

#include <string.h>

#include "base/util.h"
#include "daemon/config/spelling.h"

/* Sorted by id. */
static const struct event_kind kinds[] = {
#include "event_rows.h"
};

static int compare_id(const void *id, const void *kind)
{
    return strcmp(id, ((const struct event_kind *)kind)->id);
}

const struct event_kind *event_kind_find(const char *id)
{
    return bsearch(id, kinds, ARRAY_SIZE(kinds), sizeof(kinds[0]), compare_id);
}

const char *event_kind_nearest(const char *typed)
{
    struct spelling spelling = {.typed = typed};

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        spelling_offer(&spelling, kinds[i].id);
    return spelling.nearest;
}
