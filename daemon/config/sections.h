#pragma once

/* The sections of the cluster file. Their parser's context is a struct draft. */

#include "base/clock.h"
#include "daemon/config/config.h"
#include "daemon/config/values.h"

#define MAX_CPUS 65536
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A service's `node =`, which may come before that node's section. */
struct node_reference {
    char name[NAME_SIZE];
    unsigned line;
    size_t service;
};

struct draft {
    struct config *config;
    size_t service_capacity;
    struct writer node_references; /* struct node_reference, end to end */
};

extern const struct section cluster_section, store_section, node_section, service_section;
extern const struct choices placement_choices, self_fence_choices, target_choices;
extern const struct choices on_partition_choices, on_shutdown_choices, proof_choices;

/* Once the whole file is read: check what spans sections, and fill in what depends on them. */
int cluster_finish(struct parser *parser);
int stores_finish(struct parser *parser);
int nodes_finish(struct parser *parser);
int services_finish(struct parser *parser);

static inline struct config *parser_config(const struct parser *parser)
{
    return ((struct draft *)parser->context)->config;
}
