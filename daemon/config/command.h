#pragma once

#include "base/error.h"

/* Splits a command into words by a shell's rules for quotes and backslashes, and by no others:
 * nothing is expanded. A command that is quoted as a whole is split inside the quotes.
 * *argv ends in NULL and is one allocation. Returns 0, -ENOMEM, or -EINVAL with the cause. */
int command_split(const char *text, char ***argv, struct error *error);
/* The same for words that are not a command. There is at least one. */
int words_split(const char *text, char ***argv, struct error *error);
