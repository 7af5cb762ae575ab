#pragma once

/* One node's path to a shared disk. A request that must wait is queued, so nothing blocks. */

#define FUSE_USE_VERSION 35
#include <fuse_lowlevel.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

/* See StoreFault in tests/bed/faults.py. */
struct disk_fault {
    bool hang, late, error, read_only, tear;
    uint64_t delay_ns;
};

struct disk {
    int fd;
    off_t size;
    struct disk_fault fault;
    unsigned writes_torn;
    TAILQ_HEAD(, disk_request) waiting;
};

int disk_open(struct disk *disk, const char *image);

/* A write if there is data, else a read. It is answered now or by a later disk_advance(). */
void disk_submit(struct disk *disk, fuse_req_t caller, const char *data, size_t size, off_t offset,
                 uint64_t now_ns);

/* Carries out what is due, and returns when the next request will be. */
uint64_t disk_advance(struct disk *disk, uint64_t now_ns);

/* Fails all that waits, since a process cannot die while it waits for FUSE. */
void disk_power_off(struct disk *disk);
