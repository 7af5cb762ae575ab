#include "daemon/config/values.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/config/duration.h"
#include "daemon/config/quantity.h"
#include "daemon/config/spelling.h"

int value_name(struct parser *parser, const struct key *key, char *value, void *field)
{
    const char *what = strcmp(key->name, "name") == 0 ? parser->section->type : key->name;
    int r = parser_check_name(parser, what, value);

    if (r == 0)
        memcpy(field, value, strlen(value) + 1);
    return r;
}

void path_simplify(char *path)
{
    char *out = path;

    for (const char *at = path; *at; at++) {
        bool follows_slash = out > path && out[-1] == '/';

        if (!follows_slash || !(at[0] == '/' || (at[0] == '.' && at[1] == '/')))
            *out++ = *at;
    }
    *out = '\0';
}

int value_path(struct parser *parser, const struct key *key, char *value, void *field)
{
    size_t length = strlen(value);

    if (value[0] != '/')
        return parser_refuse(parser, "%s: '%.80s' is not an absolute path; it must start with /",
                             key->name, value);
    if (length >= PATH_MAX)
        return parser_refuse(parser, "%s: longer than %d bytes", key->name, PATH_MAX - 1);
    memcpy(field, value, length + 1);
    return 0;
}

static int find_word(const char *const *words, const char *word)
{
    for (int i = 0; words && words[i]; i++)
        if (strcasecmp(words[i], word) == 0)
            return i;
    return -1;
}

/* The index of the value, or -EINVAL. */
static int choose(struct parser *parser, const struct key *key, const struct choices *choices,
                  const char *value)
{
    struct spelling spelling = {.typed = value};
    struct error valid = {0};
    int index = find_word(choices->supported, value);

    if (index >= 0)
        return index;
    for (const char *const *word = choices->supported; *word; word++) {
        spelling_offer(&spelling, *word);
        word_list_add(&valid, *word);
    }
    if (find_word(choices->unsupported, value) >= 0)
        return parser_refuse(parser, "'%s = %s' is " NOT_SUPPORTED ", which has: %s", key->name,
                             value, valid.message);
    if (spelling.nearest)
        return parser_refuse(parser, "%s: unknown value '%.80s'; did you mean '%s'?", key->name,
                             value, spelling.nearest);
    for (const char *const *word = choices->unsupported; word && *word; word++)
        spelling_offer(&spelling, *word);
    if (spelling.nearest)
        return parser_refuse(parser,
                             "%s: unknown value '%.80s'; the nearest, '%s', is " NOT_SUPPORTED
                             ", which has: %s",
                             key->name, value, spelling.nearest, valid.message);
    return parser_refuse(parser, "%s: unknown value '%.80s'; the values are: %s", key->name, value,
                         valid.message);
}

int value_choice(struct parser *parser, const struct key *key, char *value, void *field)
{
    int index = choose(parser, key, key->choices, value);

    if (index < 0)
        return index;
    *(unsigned *)field = (unsigned)index;
    return 0;
}

int value_bool(struct parser *parser, const struct key *key, char *value, void *field)
{
    static const char *const pairs[] = {"yes", "no", "true", "false", "on", "off", "1", "0", NULL};
    int index = choose(parser, key, &(struct choices){.supported = pairs}, value);

    if (index < 0)
        return index;
    *(bool *)field = index % 2 == 0;
    return 0;
}

int value_count(struct parser *parser, const struct key *key, char *value, void *field)
{
    char *end;
    uint64_t count = strtoull(value, &end, 10);

    if (end == value || *end || strchr(value, '-') || count < key->min || count > key->max)
        return parser_refuse(parser,
                             "%s: '%.80s' is not a whole number from %" PRIu64 " to %" PRIu64,
                             key->name, value, key->min, key->max);
    *(unsigned *)field = (unsigned)count;
    return 0;
}

int value_percent(struct parser *parser, const struct key *key, char *value, void *field)
{
    char *last = value + strlen(value) - 1;

    if (*last == '%' && last > value)
        *last = '\0';
    return value_count(parser, &(struct key){.name = key->name, .max = 100}, ini_trim(value),
                       field);
}

/* Pasted text often has a no-break space between a number and its unit. */
static char *narrow_blanks(char *value)
{
    for (char *at = value; *at; at++)
        memset(at, ' ', ini_blank_length(at));
    return value;
}

static const char *comma_hint(const char *value)
{
    return strchr(value, ',') ? " (with a decimal point, and no comma)" : "";
}

int value_duration(struct parser *parser, const struct key *key, char *value, void *field)
{
    uint64_t duration_ns = 0;
    int r = duration_parse(narrow_blanks(value), &duration_ns);

    if (r == -EINVAL)
        return parser_refuse(parser,
                             "%s: '%.80s' is not a duration; write it like 500ms, 1.5s or 2min%s",
                             key->name, value, comma_hint(value));
    if (r < 0 || duration_ns < key->min || duration_ns > key->max)
        return parser_refuse(parser, "%s: '%.80s' is too %s; it must be from %s to %s", key->name,
                             value, r == 0 && duration_ns < key->min ? "short" : "long",
                             duration_format(key->min).text, duration_format(key->max).text);
    *(uint64_t *)field = duration_ns;
    return 0;
}

int value_size(struct parser *parser, const struct key *key, char *value, void *field)
{
    uint64_t bytes = 0;
    int r = size_parse(narrow_blanks(value), &bytes);

    if (r == -EINVAL)
        return parser_refuse(parser, "%s: '%.80s' is not a size; write it like 512M or 1.5G%s",
                             key->name, value, comma_hint(value));
    if (r < 0 || bytes > INT64_MAX)
        return parser_refuse(parser, "%s: '%.80s' is too large", key->name, value);
    *(uint64_t *)field = bytes;
    return 0;
}
