#pragma once

/* /etc/fenced/key: 32 random bytes as one line of hexadecimal, so that it survives being pasted. */

#include <stdint.h>

#include "base/bounds.h"
#include "base/error.h"

/* Errors name the path. -ENOENT if there is no such file. */
int key_file_read(const char *path, uint8_t secret[KEY_SIZE], struct error *error);
int key_file_write(const char *path, const uint8_t secret[KEY_SIZE], struct error *error);
