#include "base/notice.h"

#include <stdarg.h>
#include <stdio.h>

void notice_emit(const struct notice_sink *sink, struct notice notice, const char *format, ...)
{
    char message[1024];
    va_list arguments;

    if (!sink || !sink->emit)
        return;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    notice.message = message;
    sink->emit(sink->context, &notice);
}
