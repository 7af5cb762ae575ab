#pragma once

/* The syntax that the cluster file and node.conf share: lines, comments, quotes and lists.
 *
 * inih cannot read these files: it never reports a section without keys (a node may have none),
 * cuts section names at 49 bytes, and keeps its options in process-wide variables. */

#include <stdbool.h>
#include <stddef.h>

#include "base/bytes.h"
#include "base/error.h"

#define INI_MAX_LINE_SIZE ((size_t)1 << 20)

enum ini_kind {
    INI_END,
    INI_SECTION,
    INI_KEY,
};

/* The strings are the caller's to change, and last until the next entry is read. */
struct ini_entry {
    enum ini_kind kind;
    char *word;  /* a section's type, or the key */
    char *value; /* a section's name ("" if none), or all after the "=", comments included */
};

struct ini_reader {
    const char *text;
    size_t left;
    unsigned line; /* of the last entry or error */
    struct writer copy;
};

void ini_reader_clear(struct ini_reader *reader);

/* Each function that takes an error returns 0, or -EINVAL with the cause but not the place. This
 * one may also return -ENOMEM. */
int ini_read(struct ini_reader *reader, struct ini_entry *entry, struct error *error);

/* These work in place, and return where the result starts. */
char *ini_trim(char *text);
char *ini_strip_comment(char *value);

/* Takes the quotes off a value that has them. Between double quotes, \" and \\ are escapes. */
int ini_unquote(char **value, struct error *error);

/* The next item of a list by commas or spaces, or NULL. */
char *ini_next_item(char **list);

/* Writes "key = value" so that it reads back as the same, or sets out->failed. */
void ini_write_key(struct writer *out, const char *key, const char *value);

/* The length of the blank at text: a space, a tab, or the kinds that come with pasted text. */
size_t ini_blank_length(const char *text);
