#include <errno.h>
#include <fcntl.h>
#include <linux/watchdog.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/util.h"
#include "tests/lab/devices/devices.h"

enum {
    WATCHDOG_INODE = FUSE_ROOT_ID + 1,
    FIRST_DISK_INODE,
};

#define CACHE_S 3600.0
#define SECTOR_BYTES 512

static struct disk *disk_at(fuse_req_t request, fuse_ino_t inode)
{
    struct devices *devices = fuse_req_userdata(request);

    return inode >= FIRST_DISK_INODE ? &devices->disks[inode - FIRST_DISK_INODE] : NULL;
}

static struct fake_watchdog *watchdog_of(fuse_req_t request, const struct fuse_file_info *file)
{
    struct devices *devices = fuse_req_userdata(request);

    return devices->powered && file->fh == devices->boot ? &devices->watchdog : NULL;
}

static struct stat describe(fuse_req_t request, fuse_ino_t inode)
{
    struct disk *disk = disk_at(request, inode);

    return (struct stat){
        .st_ino = inode,
        .st_mode = inode == FUSE_ROOT_ID ? S_IFDIR | 0755 : S_IFREG | 0600,
        .st_nlink = 1,
        .st_size = disk ? disk->size : 0,
        .st_blocks = disk ? disk->size / SECTOR_BYTES : 0,
        .st_blksize = 4096,
    };
}

static void on_init(void *data, struct fuse_conn_info *connection)
{
    (void)data;
    /* Hung direct I/O counts as background requests, which must not hold up a close. */
    connection->max_background = connection->congestion_threshold = 4096;
}

static void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    struct devices *devices = fuse_req_userdata(request);
    struct fuse_entry_param entry = {.attr_timeout = CACHE_S, .entry_timeout = CACHE_S};

    (void)parent;
    if (strcmp(name, "watchdog") == 0)
        entry.ino = WATCHDOG_INODE;
    for (unsigned i = 0; i < devices->disk_count; i++) {
        char own_name[16];
        snprintf(own_name, sizeof(own_name), "disk%u", i);
        if (strcmp(name, own_name) == 0)
            entry.ino = FIRST_DISK_INODE + i;
    }
    if (!entry.ino) {
        fuse_reply_err(request, ENOENT);
        return;
    }
    entry.attr = describe(request, entry.ino);
    fuse_reply_entry(request, &entry);
}

static void on_getattr(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    struct stat status = describe(request, inode);

    (void)file;
    fuse_reply_attr(request, &status, CACHE_S);
}

static void on_open(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    struct devices *devices = fuse_req_userdata(request);

    file->direct_io = true;
    file->fh = devices->boot;
    if (inode != WATCHDOG_INODE) {
        fuse_reply_open(request, file);
        return;
    }
    file->nonseekable = true;
    int result = devices->powered ? fake_watchdog_open(&devices->watchdog, clock_now_ns()) : -EIO;
    if (result < 0)
        fuse_reply_err(request, -result);
    else
        fuse_reply_open(request, file);
}

static void on_release(fuse_req_t request, fuse_ino_t inode, struct fuse_file_info *file)
{
    if (inode == WATCHDOG_INODE && watchdog_of(request, file))
        fake_watchdog_release(watchdog_of(request, file), clock_now_ns());
    fuse_reply_err(request, 0);
}

static void submit(fuse_req_t request, fuse_ino_t inode, const char *data, size_t size,
                   off_t offset, const struct fuse_file_info *file)
{
    struct devices *devices = fuse_req_userdata(request);
    bool unaligned = (file->flags & O_DIRECT) && (size % SECTOR_BYTES || offset % SECTOR_BYTES);

    if (inode == WATCHDOG_INODE || unaligned)
        fuse_reply_err(request, EINVAL);
    else if (!devices->powered)
        fuse_reply_err(request, EIO);
    else
        disk_submit(disk_at(request, inode), request, data, size, offset, clock_now_ns());
}

static void on_read(fuse_req_t request, fuse_ino_t inode, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    submit(request, inode, NULL, size, offset, file);
}

static void on_write(fuse_req_t request, fuse_ino_t inode, const char *data, size_t size,
                     off_t offset, struct fuse_file_info *file)
{
    if (inode != WATCHDOG_INODE) {
        submit(request, inode, data, size, offset, file);
    } else if (watchdog_of(request, file)) {
        fake_watchdog_write(watchdog_of(request, file), data, size, clock_now_ns());
        fuse_reply_write(request, size);
    } else {
        fuse_reply_err(request, EIO);
    }
}

static int read_caller_memory(fuse_req_t request, void *address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size};
    struct iovec remote = {address, size};

    return process_vm_readv(fuse_req_ctx(request)->pid, &local, 1, &remote, 1, 0) < 0 ? -errno : 0;
}

static void on_ioctl(fuse_req_t request, fuse_ino_t inode, unsigned command, void *address,
                     struct fuse_file_info *file, unsigned flags, const void *in, size_t in_size,
                     size_t out_size)
{
    struct watchdog_info argument = {0}; /* the largest that there is */
    int result = 0;

    (void)flags;
    if (inode != WATCHDOG_INODE || MAX(in_size, out_size) > sizeof(argument))
        result = -ENOTTY;
    else if (!watchdog_of(request, file))
        result = -EIO;
    else if (command == WDIOC_SETOPTIONS) /* declared as output only, so FUSE does not send it */
        result = read_caller_memory(request, address, &argument, sizeof(int));
    else if (in_size > 0)
        memcpy(&argument, in, in_size);

    if (result == 0)
        result =
            fake_watchdog_ioctl(watchdog_of(request, file), command, &argument, clock_now_ns());
    if (result < 0)
        fuse_reply_err(request, -result);
    else
        fuse_reply_ioctl(request, 0, &argument, out_size);
}

const struct fuse_lowlevel_ops devices_operations = {
    .init = on_init,
    .lookup = on_lookup,
    .getattr = on_getattr,
    .open = on_open,
    .release = on_release,
    .read = on_read,
    .write = on_write,
    .ioctl = on_ioctl,
};
