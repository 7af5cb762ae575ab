#pragma once

#include <errno.h>
#include <stdio.h>

#include "daemon/config/json.h"
#include "tests/unit/test.h"

#define STORE "[store s]\npath = auto\n"
#define NODES "[node alpha]\n[node beta]\n"
#define CLUSTER "[cluster]\nname = prod\n"
/* Six lines that end in [cluster]. */
#define BASE STORE NODES CLUSTER
#define SERVICE BASE "[service a]\n"

static inline struct config *parse(const char *text)
{
    struct config *config = NULL;
    struct error error;

    if (config_parse("f", text, strlen(text), &config, &error) < 0)
        fail_msg("%s", error.message);
    return config;
}

static inline void assert_refused(const char *text, const char *message)
{
    struct config *config = NULL;
    struct error error;

    if (config_parse("f", text, strlen(text), &config, &error) != -EINVAL)
        fail_msg("not refused with \"%s\"", message);
    assert_null(config);
    assert_contains(error.message, message);
}

#define assert_all_refused(cases)                  \
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) \
    assert_refused((cases)[i][0], (cases)[i][1])

/* format takes a number, from 1 to count, and may take the next one too. */
static inline char *repeat(const char *start, const char *format, unsigned count)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    fputs(start, out);
    for (unsigned i = 1; i <= count; i++)
        fprintf(out, format, i, i + 1);
    fclose(out);
    return text;
}
