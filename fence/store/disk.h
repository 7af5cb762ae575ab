#pragma once

/* Blocking access to a disk store, for fencectl and for the daemon's opener threads. Any call may
 * hang for as long as the disk does. Errors do not name the path: the caller does. */

#include "fence/store/format.h"

struct disk {
    int fd;
    uint64_t size;
    unsigned logical_sector; /* the smallest direct I/O */
    unsigned atomic_sector;  /* the smallest write that disturbs no neighbour: 512 or 4096 */
    bool block_device;
};

#define DISK_CLOSED ((struct disk){.fd = -1})

/* A block device or a regular file, with O_DIRECT|O_DSYNC added to flags. */
int disk_open(struct disk *disk, const char *path, int flags, struct error *error);
void disk_close(struct disk *disk);

/* Zeroed, and aligned for direct I/O. Release it with free(). */
void *disk_buffer(size_t size);

/* The whole size, or -errno. */
int disk_read(const struct disk *disk, void *buffer, size_t size, uint64_t offset);
int disk_write(const struct disk *disk, const void *buffer, size_t size, uint64_t offset);

/* As header_decode(), and with a secret also refuses a store that this disk cannot serve. */
int disk_read_header(const struct disk *disk, const uint8_t *secret, struct store_header *header,
                     struct error *error);

struct disk_slots {
    struct sectors of[MAX_NODES]; /* header.slot_count of them */
    struct slot storage[2 * MAX_NODES];
};

int disk_read_slots(const struct disk *disk, const struct store_header *header,
                    const struct keys *keys, struct disk_slots *slots, struct error *error);

/* The ledger with the highest accepted stamp that can be read on this store. That it is committed
 * is not known from one store, so it serves to start up and to look, never to act. */
int disk_read_ledger(const struct disk *disk, const struct store_header *header,
                     const struct keys *keys, struct ledger *ledger, struct error *error);

/* Writes empty slots, the first ledger and, last, the header. It checks nothing. */
int disk_format(const struct disk *disk, const struct store_header *header,
                const uint8_t secret[KEY_SIZE], const struct table *first, struct error *error);
