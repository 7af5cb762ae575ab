#pragma once

/* Keys derived from /etc/fenced/key and the cluster's id, so that nothing written or sent for one
 * cluster is valid in another, even under the same key file. */

#include "fence/protocol/stamp.h"

#define MAC_SIZE 16

struct keys {
    struct id cluster;
    uint8_t store[KEY_SIZE];
    uint8_t network[KEY_SIZE], nonce[KEY_SIZE];
};

void keys_derive(struct keys *keys, const uint8_t secret[KEY_SIZE], const struct id *cluster);

/* Appends the MAC of what was written from offset `from` on. */
void mac_append(const struct keys *keys, struct writer *out, size_t from);

/* Whether the MAC that follows these bytes is theirs. */
bool mac_follows(const struct keys *keys, const uint8_t *data, size_t size);
