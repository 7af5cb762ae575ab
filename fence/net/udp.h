#pragma once

/* Datagrams for the beat thread. Nothing blocks, and only udp_new() allocates. One thread at a
 * time may use a struct udp. */

#include <stddef.h>

#include "base/address.h"
#include "base/error.h"

#define UDP_MAX_PAYLOAD 2048
#define UDP_BATCH 32
#define UDP_MAX_FDS 2

struct datagram {
    struct address from;
    uint8_t *data; /* may be changed in place; valid until the next udp_receive() */
    size_t size;
};

struct udp_counters {
    uint64_t sent, send_failures, received;
    uint64_t oversized;       /* received, and dropped */
    uint64_t senders_renewed; /* times that dead paths filled a socket's buffer */
};

struct udp;

/* Listens on port, on every address. Succeeds if the host has either IPv4 or IPv6. */
int udp_new(uint16_t port, struct udp **udp, struct error *error);
void udp_free(struct udp *udp);

/* The descriptors to poll for POLLIN, fixed for the life of udp. Returns how many. */
unsigned udp_fds(const struct udp *udp, int fds[UDP_MAX_FDS]);

/* Sends to the same port at an address. Returns 0 or -errno; a failure concerns only this one. */
int udp_send(struct udp *udp, const struct address *to, const void *data, size_t size);

/* Returns how many datagrams it took. More may be waiting: poll level-triggered. */
unsigned udp_receive(struct udp *udp, struct datagram datagrams[UDP_BATCH]);

struct udp_counters udp_counters(const struct udp *udp);
