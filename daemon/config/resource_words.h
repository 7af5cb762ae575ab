#pragma once

/* What may follow `unit =`, `address =`, `mount =` and `ocf =`. */

#include "daemon/config/config.h"

/* The key that introduces it in the cluster file. */
const char *resource_kind_key(enum resource_kind kind);

/* Tells an address, even a mistyped one, from the name of an interface. */
bool looks_like_address(const char *word);

/* Fills in the text and argv of a resource that is not a command, from the arena. Returns 0,
 * -ENOMEM, or -EINVAL with the cause. */
int resource_parse(struct config_resource *resource, const char *text, struct arena *arena,
                   struct error *error);
