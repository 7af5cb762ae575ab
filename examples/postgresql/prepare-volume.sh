#!/bin/sh -e
mkfs.ext4 /dev/mapper/pgdata
mount /dev/mapper/pgdata /srv/db
cp -a /var/lib/postgresql/15/main /srv/db/
umount /srv/db
