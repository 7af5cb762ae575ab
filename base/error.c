#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_write(struct error *error, const char *format, ...)
{
    /* Through a copy, so that the old message may be one of the arguments. */
    struct error written;
    va_list arguments;

    if (!error)
        return;
    va_start(arguments, format);
    vsnprintf(written.message, sizeof(written.message), format, arguments);
    va_end(arguments);
    *error = written;
}
