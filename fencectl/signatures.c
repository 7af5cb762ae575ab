#include "fencectl/signatures.h"

#include <blkid.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

/* Far more than any disk has, in case a wipe does not take. */
#define MOST_SIGNATURES 256

struct prober {
    blkid_probe probe;
    int fd, flags;
};

static void prober_clear(struct prober *prober)
{
    blkid_free_probe(prober->probe);
    if (prober->flags >= 0)
        fcntl(prober->fd, F_SETFL, prober->flags);
}

static int prober_start(struct prober *prober, const struct disk *disk, struct error *error)
{
    *prober = (struct prober){blkid_new_probe(), disk->fd, fcntl(disk->fd, F_GETFL)};

    /* libblkid does not align its I/O. What is cached may be older than another host's writes. */
    posix_fadvise(disk->fd, 0, 0, POSIX_FADV_DONTNEED);
    if (!prober->probe || prober->flags < 0 ||
        fcntl(disk->fd, F_SETFL, prober->flags & ~O_DIRECT) < 0 ||
        blkid_probe_set_device(prober->probe, disk->fd, 0, 0) < 0)
        return error_set(error, -EIO, "cannot look for signatures on it: %s", strerror(errno));
    blkid_probe_enable_superblocks(prober->probe, 1);
    blkid_probe_set_superblocks_flags(prober->probe, BLKID_SUBLKS_TYPE | BLKID_SUBLKS_MAGIC |
                                                         BLKID_SUBLKS_BADCSUM);
    blkid_probe_enable_partitions(prober->probe, 1);
    blkid_probe_set_partitions_flags(prober->probe, BLKID_PARTS_MAGIC | BLKID_PARTS_FORCE_GPT);
    return 0;
}

int signatures_find(const struct disk *disk, struct error *found)
{
    CLEANUP(prober_clear) struct prober prober;
    const char *type = "unknown";
    int r = prober_start(&prober, disk, found);

    if (r < 0)
        return r;
    r = blkid_do_probe(prober.probe);
    if (r < 0)
        return error_set(found, -EIO, "cannot read it to look for signatures");
    if (r > 0)
        return 0;
    if (blkid_probe_lookup_value(prober.probe, "PTTYPE", &type, NULL) == 0)
        return error_set(found, 1, "a partition table (%s)", type);
    blkid_probe_lookup_value(prober.probe, "TYPE", &type, NULL);
    return error_set(found, 1, "a signature (%s)", type);
}

int signatures_wipe(const struct disk *disk, struct error *error)
{
    CLEANUP(prober_clear) struct prober prober;
    bool had_partitions = false;
    int r = prober_start(&prober, disk, error);

    if (r < 0)
        return r;
    for (unsigned count = 0; (r = blkid_do_probe(prober.probe)) == 0; count++) {
        had_partitions |= blkid_probe_has_value(prober.probe, "PTTYPE");
        if (count == MOST_SIGNATURES || blkid_do_wipe(prober.probe, 0) != 0)
            return error_set(error, -EIO, "cannot wipe its signatures");
    }
    if (r < 0)
        return error_set(error, -EIO, "cannot read it to wipe its signatures");
    /* So that the kernel drops them. Devices that cannot have any refuse, which is as good. */
    if (had_partitions && disk->block_device)
        ioctl(disk->fd, BLKRRPART);
    return 0;
}
