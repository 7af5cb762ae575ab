#pragma once

/* A message as it crosses the network: encrypted, and bound to its cluster, its recipient and the
 * address it was sent to. Replays are dealt with by the member, which orders beats. Neither call
 * allocates. */

#include "fence/protocol/beat.h"
#include "fence/protocol/keys.h"

#define PACKET_MAX_SIZE 512

enum packet_verdict {
    PACKET_OK,
    PACKET_GARBLED,
    PACKET_OTHER_VERSION,
    PACKET_OTHER_CLUSTER,
    PACKET_OTHER_NODE,
    PACKET_NOT_AUTHENTIC,
    PACKET_VERDICTS,
};

/* Returns the size. `path` is the index of the address among the recipient's. */
size_t packet_seal(const struct keys *keys, const struct message *message, unsigned recipient,
                   unsigned path, uint8_t packet[PACKET_MAX_SIZE]);

enum packet_verdict packet_open(const struct keys *keys, unsigned self, const uint8_t *packet,
                                size_t size, struct message *message, unsigned *path);

const char *packet_verdict_name(enum packet_verdict verdict);
