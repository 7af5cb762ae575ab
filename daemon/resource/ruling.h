#pragma once

/* What a helper says, as its unit's status text: a word, a space and the detail. systemd keeps the
 * text, so a daemon that has restarted can still read it. Helper and daemon may be of different
 * releases: the words never change. */

#include "base/util.h"

#define RULING_DETAIL_SIZE 200
#define RULING_TEXT_SIZE (RULING_DETAIL_SIZE + 16)

enum ruling_kind {
    RULING_NONE, /* it could not look */
    RULING_BUSY, /* not yet; once the helper is gone, it timed out */
    RULING_RUNNING,
    RULING_STOPPED,
    RULING_FAILED,
    RULING_ABSENT,  /* something that it needs is not installed */
    RULING_REFUSED, /* an agent rejects its parameters */
};

struct ruling {
    enum ruling_kind kind;
    char detail[RULING_DETAIL_SIZE]; /* printable ASCII */
};

struct ruling ruling_make(enum ruling_kind kind, const char *format, ...) PRINTF_LIKE(2, 3);
void ruling_write(const struct ruling *ruling, char text[RULING_TEXT_SIZE]);
struct ruling ruling_read(const char *text);

/* Details go into D-Bus and JSON, and a command line may be cut anywhere. */
void keep_printable(char *text);
