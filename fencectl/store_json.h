#pragma once

/* What was read from a store, as `store list --json` and `store dump --json` print it. */

#include <jansson.h>

#include "fencectl/workers.h"

/* Its state and header. */
json_t *store_summary_json(const struct store *store);
/* Also its slots, roster and ledger keys, as far as they could be read. */
json_t *store_dump_json(const struct store *store);
