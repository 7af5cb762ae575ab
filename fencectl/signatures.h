#pragma once

/* File systems, RAID, LVM and partition tables, as libblkid knows them. */

#include "fence/store/disk.h"

/* 1 with words for the first signature in `found`, 0 if there is none, or -errno with the cause. */
int signatures_find(const struct disk *disk, struct error *found);

int signatures_wipe(const struct disk *disk, struct error *error);
