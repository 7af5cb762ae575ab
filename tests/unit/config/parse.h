#pragma once

#include <errno.h>

#include "daemon/config/json.h"
#include "tests/unit/test.h"

#define STORE "[store s]\npath = auto\n"
#define NODES "[node alpha]\n[node beta]\n"
#define CLUSTER "[cluster]\nname = prod\n"
/* Six lines that end in [cluster]. */
#define BASE STORE NODES CLUSTER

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
