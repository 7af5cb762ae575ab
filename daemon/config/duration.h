#pragma once

#include <stdint.h>

/* A time span as systemd spells it: "5" (seconds), "5 s", "1.5s", "500ms", "1min 30s".
 * Returns 0, -EINVAL, or -ERANGE if it does not fit. */
int duration_parse(const char *text, uint64_t *duration_ns);
