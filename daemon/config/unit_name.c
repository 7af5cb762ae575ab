#include "daemon/config/unit_name.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "daemon/config/spelling.h"

#define UNIT_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:-_.\\@"

static const char *const types[] = {"service", "socket", "target", "mount", "automount", "swap",
                                    "timer",   "path",   "slice",  "scope", "device"};

/* 1 if text ends in a unit type, 0 if it has none, or -EINVAL for a misspelled one. Names such as
 * "php8.2-fpm" have a dot and no type. */
static int has_type(const char *text, struct error *error)
{
    const char *dot = strrchr(text, '.');

    if (!dot)
        return 0;

    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        if (strcmp(types[i], dot + 1) == 0)
            return 1;

    struct spelling spelling = {.typed = dot + 1};
    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        spelling_offer(&spelling, types[i]);
    if (!spelling.nearest || spelling.distance > 2)
        return 0;
    return error_set(error, -EINVAL, "unknown unit type '%s'; did you mean '%.*s.%s'?", dot,
                     (int)MIN(dot - text, 80), text, spelling.nearest);
}

int unit_name_complete(const char *text, char name[static UNIT_NAME_SIZE], struct error *error)
{
    if (strchr(text, '/'))
        return error_set(error, -EINVAL, "'%.80s' is a path; give the unit's name alone", text);
    if (text[strspn(text, UNIT_LETTERS)] || strchr("@.", text[0]) || text[strlen(text) - 1] == '.')
        return error_set(error, -EINVAL, "'%.80s' is not the name of a systemd unit", text);

    int typed = has_type(text, error);
    if (typed < 0)
        return typed;
    if (snprintf(name, UNIT_NAME_SIZE, "%s%s", text, typed ? "" : ".service") >= UNIT_NAME_SIZE)
        return error_set(error, -EINVAL, "a unit's name has at most %d characters",
                         UNIT_NAME_SIZE - 1);

    const char *type = strrchr(name, '.');
    if (strchr(name, '@') == type - 1)
        return error_set(error, -EINVAL, "'%.80s' is a template; name an instance after the @",
                         name);
    if (strcmp(type, ".scope") == 0 || strcmp(type, ".device") == 0)
        return error_set(error, -EINVAL, "systemd cannot start a %s unit", type + 1);
    if (strcmp(name, "fenced.service") == 0 || strcmp(name, "fenced-watchdog.service") == 0)
        return error_set(error, -EINVAL, "%s is part of fenced, and must run on every node", name);
    return 0;
}
