#pragma once

#include <stdbool.h>

bool utf8_is_valid(const char *text);

/* Replaces each byte that is not UTF-8 with '?'. In a file that parses, only comments can hold
 * such bytes, so this makes it fit for a JSON string without changing its meaning. */
void utf8_repair(char *text);
