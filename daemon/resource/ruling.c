#include "daemon/resource/ruling.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const words[] = {
    [RULING_NONE] = "unknown:",    [RULING_BUSY] = "busy:",     [RULING_RUNNING] = "running:",
    [RULING_STOPPED] = "stopped:", [RULING_FAILED] = "failed:", [RULING_ABSENT] = "absent:",
    [RULING_REFUSED] = "refused:",
};

void keep_printable(char *text)
{
    for (; *text != '\0'; text++)
        if (*text < ' ' || *text > '~')
            *text = '?';
}

struct ruling ruling_make(enum ruling_kind kind, const char *format, ...)
{
    struct ruling ruling = {.kind = kind};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(ruling.detail, sizeof(ruling.detail), format, arguments);
    va_end(arguments);
    keep_printable(ruling.detail);
    return ruling;
}

void ruling_write(const struct ruling *ruling, char text[RULING_TEXT_SIZE])
{
    snprintf(text, RULING_TEXT_SIZE, "%s %s", words[ruling->kind], ruling->detail);
}

struct ruling ruling_read(const char *text)
{
    for (enum ruling_kind kind = 0; kind < ARRAY_SIZE(words); kind++) {
        size_t length = strlen(words[kind]);

        if (strncmp(text, words[kind], length) == 0)
            return ruling_make(kind, "%s", text + length + (text[length] == ' '));
    }
    return (struct ruling){.kind = RULING_NONE};
}
