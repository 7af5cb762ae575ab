#pragma once

#include "base/util.h"

/* The words that go with a -errno: the cause and, where there is one, the remedy. */
struct error {
    char message[512];
};

void error_write(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Evaluates to code, so that a failure is one line: return error_set(error, -EINVAL, ...). */
#define error_set(error, code, ...)        \
    ({                                     \
        int error_code = (code);           \
        error_write((error), __VA_ARGS__); \
        error_code;                        \
    })
