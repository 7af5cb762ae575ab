#pragma once

/* The cluster file, as understood. Parsing is pure: it opens no file and resolves no name. */

#include <stdbool.h>
#include <stddef.h>

#include "base/address.h"
#include "base/error.h"

#define CONFIG_MAX_SIZE ((size_t)8 << 20)
#define CONFIG_MAX_SERVICES 65535
#define CONFIG_MAX_RESOURCES 32  /* of one service */
#define CONFIG_MAX_COMMAND 65535 /* bytes */
#define CONFIG_DEFAULT_PORT 5419
#define CONFIG_AUTO_PATH "auto"

enum self_fence {
    SELF_FENCE_REBOOT,
    SELF_FENCE_CRASH,
    SELF_FENCE_POWEROFF,
};

enum target {
    TARGET_STARTED,
    TARGET_STOPPED,
    TARGET_DISABLED,
    TARGET_IGNORED,
};

enum placement {
    PLACEMENT_BASIC,
};

enum resource_kind {
    RESOURCE_UNIT,
    RESOURCE_COMMAND,
};

struct config_resource {
    enum resource_kind kind;
    char *text;  /* the unit's name, or the command as written */
    char **argv; /* a command's words, NULL-terminated */
    unsigned line;
};

struct config_service {
    char name[NAME_SIZE];
    unsigned line;
    enum target target;
    int node; /* index into config.nodes, or -1 */
    enum placement placement;
    unsigned max_restart, max_relocate;
    uint64_t start_timeout_ns, stop_timeout_ns;
    struct config_resource *resources; /* in the order written */
    size_t resource_count;
    unsigned cpus;         /* 0 if not given */
    uint64_t memory_bytes; /* 0 if not given */
};

struct config_node {
    char name[NAME_SIZE];
    unsigned line;
    struct address_list addresses;
    unsigned cpus;         /* 0 if not given */
    uint64_t memory_bytes; /* 0 if not given */
};

struct config_store {
    char name[NAME_SIZE];
    unsigned line;
    char *path; /* "auto" leaves it to a test bed */
};

/* Where each setting of [cluster] is written; the section's own line for one left out. */
struct config_lines {
    unsigned section, name, timeout, margin, watchdog_timeout, max_beats_per_second, max_nodes,
        port;
};

struct config {
    char name[NAME_SIZE];
    uint64_t timeout_ns, margin_ns;
    uint64_t watchdog_timeout_ns; /* the period asked of the watchdog: whole seconds */
    uint64_t rejoin_grace_ns;
    unsigned max_beats_per_second;
    unsigned max_nodes; /* how many slots `init` makes */
    uint16_t port;
    enum self_fence self_fence;
    enum placement placement;
    bool always_armed;

    struct config_store stores[MAX_STORES]; /* in the order written */
    unsigned store_count;
    struct config_node *nodes; /* in the order written */
    unsigned node_count;
    struct config_service *services; /* sorted by name (strcmp) */
    size_t service_count;

    struct config_lines lines;
};

/* Returns 0, -ENOMEM, or -EINVAL with "FILE:LINE: cause" in error. Defaults are filled in. */
int config_parse(const char *file_name, const char *text, size_t size, struct config **config,
                 struct error *error);
void config_free(struct config *config);

static inline void config_freep(struct config **config)
{
    config_free(*config);
}

/* In any letter case. The index, or -1. */
int config_find_node(const struct config *config, const char *name);
int config_find_store(const struct config *config, const char *name);
/* In its exact case. NULL if there is none. */
const struct config_service *config_find_service(const struct config *config, const char *name);

/* Refuses, with -EINVAL and the reason, what a running cluster cannot change. The nodes and the
 * stores must stay the same, in the same order, since their indexes are on the stores. */
int config_check_change(const struct config *running, const struct config *next,
                        const char *file_name, struct error *error);

const char *target_name(enum target target);
const char *self_fence_name(enum self_fence self_fence);
const char *placement_name(enum placement placement);
