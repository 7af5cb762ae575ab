#pragma once

/* The applied ledger, in a file on /run, so that a daemon restarted while the stores are out of
 * reach still knows its cluster and its services. It holds a store's header, then a snapshot. */

#include "fence/store/format.h"

int ledger_cache_save(const char *path, const struct store_header *header,
                      const uint8_t secret[KEY_SIZE], const struct ledger *ledger);

/* Into an empty ledger. Returns 0 or -errno. */
int ledger_cache_load(const char *path, const uint8_t secret[KEY_SIZE], struct store_header *header,
                      struct ledger *ledger);
