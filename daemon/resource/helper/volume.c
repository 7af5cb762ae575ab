#include "daemon/resource/helper/volume.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/util.h"

static void free_iterator(struct libmnt_iter **iterator)
{
    mnt_free_iter(*iterator);
}

static bool has_option(const char *options, const char *name)
{
    return options && mnt_optstr_get_option(options, name, NULL, NULL) == 0;
}

bool volume_has_option(const struct volume *volume, const char *name)
{
    return has_option(volume->options, name);
}

static bool is_bind(const struct volume *volume)
{
    return volume_has_option(volume, "bind") || volume_has_option(volume, "rbind");
}

/* 0 if it is not a block device. */
static dev_t block_number(const char *path)
{
    struct stat file;

    return path && path[0] == '/' && stat(path, &file) == 0 && S_ISBLK(file.st_mode) ? file.st_rdev
                                                                                     : 0;
}

static void adopt_device(struct volume *volume, const char *path)
{
    free(volume->device);
    volume->device_number = block_number(path);
    volume->device = volume->device_number != 0 ? strdup(path) : NULL;
}

static void find_device(struct volume *volume, bool target_is_mounted)
{
    /* Without udev's links, a tag is found by reading disks, any of which may hang. */
    bool is_costly = access("/dev/disk/by-uuid", F_OK) < 0;

    if (volume->device || is_bind(volume))
        return;
    if (mnt_tag_is_valid(volume->source) && !(target_is_mounted && is_costly)) {
        CLEANUP(freep) char *path = mnt_resolve_spec(volume->source, NULL);

        adopt_device(volume, path);
        volume->source_is_missing = !path;
    } else if (volume->source[0] == '/' && volume->source[1] != '/') {
        adopt_device(volume, volume->source);
        volume->source_is_missing =
            strncmp(volume->source, "/dev/", 5) == 0 && access(volume->source, F_OK) < 0;
    }
}

static bool is_on_any_device(struct libmnt_fs *mount)
{
    return strncmp(mnt_fs_get_srcpath(mount) ?: "", "/dev/", strlen("/dev/")) == 0;
}

bool volume_is_in_doubt(const struct volume *volume)
{
    return volume->foreign && volume->device && is_on_any_device(volume->foreign);
}

/* btrfs has device numbers of its own. */
static bool is_on_device(const struct volume *volume, struct libmnt_fs *mount)
{
    return volume->device && (mnt_fs_get_devno(mount) == volume->device_number ||
                              (is_on_any_device(mount) &&
                               block_number(mnt_fs_get_srcpath(mount)) == volume->device_number));
}

/* In doubt a mount on the target is the resource's: the other mistake could mount it twice. */
static bool may_be_ours(const struct volume *volume, struct libmnt_fs *mount)
{
    const char *type = mnt_fs_get_fstype(mount) ?: "";
    bool any_type = strcmp(volume->type, "auto") == 0 || is_bind(volume);

    if (strcmp(type, "autofs") == 0)
        return false;
    /* A tag or link may have come to lead elsewhere: to a snapshot, or another path to the disk. */
    if (volume->was_mounted && is_on_any_device(mount))
        return true;
    if (volume->device) /* btrfs names any one of its devices */
        return is_on_device(volume, mount) ||
               (strcmp(type, "btrfs") == 0 && (any_type || strcmp(volume->type, type) == 0));
    /* By its first letters, as nfs is listed as nfs4, and ext3 may be as ext4. */
    return any_type || strncmp(type, volume->type, 3) == 0 || strncmp(type, "fuse", 4) == 0 ||
           mnt_fs_is_netfs(mount);
}

static bool is_mount_point(const struct volume *volume, const char *folder)
{
    CLEANUP(free_iterator) struct libmnt_iter *mounts = mnt_new_iter(MNT_ITER_FORWARD);
    struct libmnt_fs *mount = NULL;

    while (mnt_table_next_fs(volume->table, mounts, &mount) == 0)
        if (mnt_fs_streq_target(mount, folder))
            return true;
    return false;
}

int volume_look(struct volume *volume)
{
    CLEANUP(free_iterator) struct libmnt_iter *mounts = mnt_new_iter(MNT_ITER_FORWARD);
    struct libmnt_fs *mount = NULL;

    volume->mount = volume->foreign = NULL;
    free(TAKE_PTR(volume->folder));
    mnt_unref_table(volume->table);
    volume->table = mnt_new_table_from_file("/proc/self/mountinfo");
    if (!volume->table || !mounts)
        return -EIO;

    if (!is_mount_point(volume, volume->target)) {
        volume->folder = realpath(volume->target, NULL);
        if (!volume->folder && errno != ENOENT && errno != ENOTDIR)
            return -errno;
    }
    volume->folder = volume->folder ?: strdup(volume->target);
    if (!volume->folder)
        return -ENOMEM;
    /* A link may lead there, and stopping it would kill every process. */
    if (strcmp(volume->folder, "/") == 0)
        return -EINVAL;

    find_device(volume, is_mount_point(volume, volume->folder));
    while (!volume->mount && mnt_table_next_fs(volume->table, mounts, &mount) == 0)
        if (mnt_fs_streq_target(mount, volume->folder))
            *(may_be_ours(volume, mount) ? &volume->mount : &volume->foreign) = mount;
    /* What has to be free after the unmount is the device that is really mounted. */
    if (volume->mount && (volume->device || mnt_tag_is_valid(volume->source)) &&
        !is_on_device(volume, volume->mount))
        adopt_device(volume, mnt_fs_get_srcpath(volume->mount));
    return 0;
}

void volume_clear(struct volume *volume)
{
    mnt_unref_table(volume->table);
    free(volume->folder);
    free(volume->device);
}

/* One that covers its parent whole hides the other children, so it goes first. */
static struct libmnt_fs *last_child(const struct volume *volume, struct libmnt_fs *parent)
{
    CLEANUP(free_iterator) struct libmnt_iter *mounts = mnt_new_iter(MNT_ITER_FORWARD);
    struct libmnt_fs *mount = NULL;
    struct libmnt_fs *last = NULL;

    while (mnt_table_next_fs(volume->table, mounts, &mount) == 0) {
        if (mount == parent || mnt_fs_get_parent_id(mount) != mnt_fs_get_id(parent))
            continue;
        if (mnt_fs_streq_target(mount, mnt_fs_get_target(parent)))
            return mount;
        last = mount;
    }
    return last;
}

struct libmnt_fs *volume_topmost(const struct volume *volume)
{
    struct libmnt_fs *top = volume->mount;

    for (struct libmnt_fs *child; top && (child = last_child(volume, top));)
        top = child;
    return top;
}

static bool is_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);

    return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}

struct libmnt_fs *volume_mounted_elsewhere(const struct volume *volume, dev_t file_system)
{
    CLEANUP(free_iterator) struct libmnt_iter *mounts = mnt_new_iter(MNT_ITER_FORWARD);
    struct libmnt_fs *mount = NULL;

    while (mnt_table_next_fs(volume->table, mounts, &mount) == 0) {
        if (volume->mount && is_within(mnt_fs_get_target(mount), volume->folder))
            continue;
        if (mnt_fs_get_devno(mount) == file_system || is_on_device(volume, mount))
            return mount;
    }
    return NULL;
}

/* Such as a multipath map or a RAID array, which claim it for good. */
static bool is_under_another_device(const struct volume *volume)
{
    char path[64];
    bool found = false;

    snprintf(path, sizeof(path), "/sys/dev/block/%u:%u/holders", major(volume->device_number),
             minor(volume->device_number));

    DIR *holders = opendir(path);
    if (!holders)
        return false;
    for (const struct dirent *entry; !found && (entry = readdir(holders));)
        found = entry->d_name[0] != '.';
    closedir(holders);
    return found;
}

/* A file system holds its device exclusively until its last write has ended (open(2), O_EXCL). */
bool volume_device_is_claimed(const struct volume *volume)
{
    if (!volume->device)
        return false;

    CLEANUP(closep) int fd = open(volume->device, O_RDONLY | O_EXCL | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 && errno == EBUSY && !is_under_another_device(volume);
}

bool volume_is_shareable(const struct volume *volume)
{
    return volume_has_option(volume, "subvol") || volume_has_option(volume, "subvolid") ||
           mnt_match_fstype(volume->type, "gfs2,ocfs2");
}

bool volume_has_given_up(const struct volume *volume)
{
    const char *options = mnt_fs_get_fs_options(volume->mount);

    if (!volume->device || volume_has_option(volume, "ro") ||
        mnt_fs_match_fstype(volume->mount, "squashfs,erofs,iso9660,udf,cramfs,romfs"))
        return false;
    return has_option(options, "ro") || has_option(options, "emergency_ro") ||
           has_option(options, "shutdown");
}
