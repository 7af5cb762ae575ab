#pragma once

/* This node's own two files, key and node.conf. What returns an int returns an exit status, unless
 * it takes an error. */

#include <jansson.h>

#include "daemon/config/config.h"
#include "daemon/config/node_conf.h"
#include "fencectl/invocation.h"

struct path {
    char text[PATH_MAX];
};

struct path local_key_path(const struct invocation *invocation);
struct path local_conf_path(const struct invocation *invocation);

/* As key_file_read(), but it never opens a device. */
int local_read_key(const char *path, uint8_t secret[KEY_SIZE], struct error *error);
/* -ENOENT if there is none. */
int local_read_conf(const struct invocation *invocation, struct node_conf *conf,
                    struct error *error);

/* From --node or the host name, --watchdog and the cluster file's stores. */
int local_draft_conf(struct invocation *invocation, const struct config *config,
                     struct node_conf *conf);
/* Whether the daemon could read it back. */
int local_check_conf(struct invocation *invocation, const struct node_conf *conf);

/* Makes the folder if need be, and leaves this key in it, readable by its owner alone. */
int local_write_key(struct invocation *invocation, const uint8_t secret[KEY_SIZE]);
int local_write_conf(struct invocation *invocation, const struct node_conf *conf);

/* What `init --json` and `join --json` print. */
json_t *local_to_json(const struct invocation *invocation, const char *cluster,
                      const struct node_conf *conf);
