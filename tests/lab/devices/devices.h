#pragma once

#include "tests/lab/devices/disk.h"
#include "tests/lab/devices/watchdog.h"

#define MAX_DISKS 32

/* The hardware of one node. */
struct devices {
    bool powered;
    uint64_t boot; /* handed out with each open, so that a former boot's close does nothing */
    struct fake_watchdog watchdog;
    struct disk disks[MAX_DISKS];
    unsigned disk_count;
};

/* Serve "watchdog" and "disk0", "disk1"... The session's user data is a struct devices. */
extern const struct fuse_lowlevel_ops devices_operations;
