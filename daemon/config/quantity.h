#pragma once

#include <stddef.h>
#include <stdint.h>

struct quantity_unit {
    const char *spellings; /* separated by spaces; matched in any letter case */
    uint64_t factor;
};

/* Reads one decimal number and its unit ("1.5 G") at *text, and moves past them. A number without
 * a unit is multiplied by bare_factor, and must end the text. Returns 0, -EINVAL or -ERANGE. */
int quantity_read(const char **text, const struct quantity_unit *units, size_t unit_count,
                  uint64_t bare_factor, uint64_t *value);

/* "128G", "1.5 TiB", "4096". Every unit is a power of 1024. Returns 0, -EINVAL or -ERANGE. */
int size_parse(const char *text, uint64_t *bytes);
