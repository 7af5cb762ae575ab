/* Preloaded into fencectl, to make plain files behave as disks that a test cannot otherwise have:
 * *.4k has 4096-byte sectors, and *.alias, a hard link, hides that it is another file. */
#undef _FILE_OFFSET_BITS

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */

static bool named(int fd, const char *ending)
{
    char link[64];
    char path[PATH_MAX] = "";

    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

    const char *dot = readlink(link, path, sizeof(path) - 1) > 0 ? strrchr(path, '.') : NULL;
    return dot && strcmp(dot, ending) == 0;
}

static bool misaligned(int fd, const void *buffer, size_t size, off64_t offset)
{
    if (!named(fd, ".4k") || !(fcntl(fd, F_GETFL) & O_DIRECT) ||
        ((uintptr_t)buffer | size | offset) % 4096 == 0)
        return false;
    errno = EINVAL;
    return true;
}

ssize_t pread64(int fd, void *buffer, size_t size, off64_t offset)
{
    return misaligned(fd, buffer, size, offset) ? -1
                                                : syscall(SYS_pread64, fd, buffer, size, offset);
}

ssize_t pwrite64(int fd, const void *buffer, size_t size, off64_t offset)
{
    return misaligned(fd, buffer, size, offset) ? -1
                                                : syscall(SYS_pwrite64, fd, buffer, size, offset);
}

int statx(int fd, const char *path, int flags, unsigned mask, struct statx *facts)
{
    int r = (int)syscall(SYS_statx, fd, path, flags, mask, facts);

    if (r == 0 && (named(fd, ".4k") || named(fd, ".512"))) {
        facts->stx_mask |= STATX_DIOALIGN;
        facts->stx_dio_offset_align = named(fd, ".4k") ? 4096 : 512;
    }
    return r;
}

int fstat64(int fd, struct stat64 *facts)
{
    int r = fstatat64(fd, "", facts, AT_EMPTY_PATH);

    if (r == 0 && named(fd, ".alias"))
        facts->st_ino = ~facts->st_ino;
    return r;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
