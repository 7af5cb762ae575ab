#include "tests/lab/devices/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/util.h"

/* Short enough to end inside any record. */
#define SHORT_TEAR_BYTES 40

struct disk_request {
    TAILQ_ENTRY(disk_request) link;
    fuse_req_t caller; /* NULL for a late write whose node has gone */
    bool is_write;
    size_t size;
    off_t offset;
    uint64_t arrived_ns;
    char data[];
};

int disk_open(struct disk *disk, const char *image)
{
    *disk = (struct disk){.fd = open(image, O_RDWR | O_CLOEXEC)};
    if (disk->fd < 0)
        return -errno;
    disk->size = lseek(disk->fd, 0, SEEK_END);
    TAILQ_INIT(&disk->waiting);
    return 0;
}

/* Returns the bytes moved, or -errno. */
static ssize_t transfer(struct disk *disk, struct disk_request *request)
{
    size_t size = request->size;

    if (disk->fault.error)
        return -EIO;
    if (!request->is_write) {
        ssize_t got = pread(disk->fd, request->data, size, request->offset);
        return got < 0 ? -errno : got;
    }
    if (disk->fault.read_only)
        return -EROFS;
    if (request->offset + (off_t)size > disk->size)
        return -ENOSPC;
    if (disk->fault.tear)
        size = disk->writes_torn++ % 2 ? size / 2 : MIN(size / 2, SHORT_TEAR_BYTES);
    ssize_t written = pwrite(disk->fd, request->data, size, request->offset);
    if (written < 0)
        return -errno;
    return disk->fault.tear ? -EIO : written;
}

static void carry_out(struct disk *disk, struct disk_request *request)
{
    ssize_t result = transfer(disk, request);

    if (!request->caller)
        return;
    if (result < 0)
        fuse_reply_err(request->caller, (int)-result);
    else if (request->is_write)
        fuse_reply_write(request->caller, (size_t)result);
    else
        fuse_reply_buf(request->caller, request->data, (size_t)result);
}

uint64_t disk_advance(struct disk *disk, uint64_t now_ns)
{
    struct disk_request *request;

    /* An error ends a hang, as when multipath gives up queueing. */
    if (disk->fault.hang && !disk->fault.error)
        return NEVER;
    while ((request = TAILQ_FIRST(&disk->waiting))) {
        uint64_t due_ns = request->arrived_ns + disk->fault.delay_ns;
        if (due_ns > now_ns)
            return due_ns;
        TAILQ_REMOVE(&disk->waiting, request, link);
        carry_out(disk, request);
        free(request);
    }
    return NEVER;
}

void disk_submit(struct disk *disk, fuse_req_t caller, const char *data, size_t size, off_t offset,
                 uint64_t now_ns)
{
    struct disk_request *request = malloc(sizeof(*request) + size);

    if (!request) {
        fuse_reply_err(caller, ENOMEM);
        return;
    }
    *request = (struct disk_request){
        .caller = caller,
        .is_write = data != NULL,
        .size = size,
        .offset = offset,
        .arrived_ns = now_ns,
    };
    if (data)
        memcpy(request->data, data, size);
    TAILQ_INSERT_TAIL(&disk->waiting, request, link);
    disk_advance(disk, now_ns);
}

void disk_power_off(struct disk *disk)
{
    struct disk_request *next;

    for (struct disk_request *request = TAILQ_FIRST(&disk->waiting); request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (request->caller)
            fuse_reply_err(TAKE_PTR(request->caller), EIO);
        if (!request->is_write || !disk->fault.late) {
            TAILQ_REMOVE(&disk->waiting, request, link);
            free(request);
        }
    }
}
