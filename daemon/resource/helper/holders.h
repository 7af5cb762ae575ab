#pragma once

/* The processes that keep a file system busy. */

#include <stdbool.h>
#include <sys/types.h>

struct holding {
    int mount_id; /* or -1 */
    /* Or 0. It finds holders in other mount namespaces and of detached mounts too, so it must not
     * be set for a file system that is also mounted for somebody else. */
    dev_t device;
};

struct holder {
    pid_t pid; /* 0 if there is none */
    char name[16];
};

/* Sends the signal, which may be 0, to all but init and fenced. Returns one of them. */
struct holder holders_signal(struct holding holding, int signal);

/* A process whose mount namespace has the device mounted. */
struct holder holders_find_namespace(dev_t device);
