#include "daemon/resource/words.h"

#include <stdarg.h>
#include <stdio.h>

void words_add(struct words *words, const char *format, ...)
{
    char **grown = reallocarray(words->at, words->count + 2, sizeof(*grown));
    va_list arguments;

    if (!grown) {
        words->failed = true;
        return;
    }
    words->at = grown;
    va_start(arguments, format);
    if (vasprintf(&grown[words->count], format, arguments) < 0)
        words->failed = true;
    else
        words->count++;
    va_end(arguments);
    grown[words->count] = NULL;
}

void words_add_all(struct words *words, char *const *more)
{
    for (; more && *more; more++)
        words_add(words, "%s", *more);
}

void words_clear(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->at[i]);
    free(words->at);
    *words = (struct words){0};
}
