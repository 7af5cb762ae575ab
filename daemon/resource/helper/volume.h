#pragma once

/* What the kernel says of a mount resource. Looking at one that is mounted reads no disk. */

#include <libmount.h>
#include <stdbool.h>

struct volume {
    const char *source, *target, *type, *options; /* as configured; options is never NULL */
    bool was_mounted; /* it has been seen mounted, and not seen unmounted since */

    char *device; /* the source's block device, or NULL */
    dev_t device_number;
    bool source_is_missing;

    struct libmnt_table *table;
    char *folder;              /* the target, without symbolic links */
    struct libmnt_fs *mount;   /* the resource's, or NULL */
    struct libmnt_fs *foreign; /* another that is mounted on the target, or NULL */
};

/* Reads the mount table afresh. Returns 0 or -errno. */
int volume_look(struct volume *volume);
void volume_clear(struct volume *volume);

/* Whether the foreign mount may be the same file system, reached by another device. */
bool volume_is_in_doubt(const struct volume *volume);
bool volume_has_option(const struct volume *volume, const char *name);
/* What has to be unmounted first: the resource's mount, or the last one on top of it. */
struct libmnt_fs *volume_topmost(const struct volume *volume);
/* A mount of that file system, or of the volume's device, that is not the resource's. */
struct libmnt_fs *volume_mounted_elsewhere(const struct volume *volume, dev_t file_system);
/* Whether a file system still has the device, wherever and however it is mounted. */
bool volume_device_is_claimed(const struct volume *volume);
/* Whether the device is meant to be mounted more than once. */
bool volume_is_shareable(const struct volume *volume);
/* Whether the kernel has stopped writing to it, as after an I/O error. */
bool volume_has_given_up(const struct volume *volume);
