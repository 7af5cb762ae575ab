#pragma once

#include "daemon/config/config.h"
#include "fencectl/invocation.h"

struct cluster_file {
    const char *name;
    char *text;
    size_t size;
    struct config *config;
};

/* Reads and parses the first operand; "-" is standard input. Returns an exit status. */
int cluster_file_load(struct invocation *invocation, struct cluster_file *file);
void cluster_file_clear(struct cluster_file *file);
