#!/bin/bash
# shellcheck source=tests/scenarios/resources/lib.sh
source "$(dirname "$0")/lib.sh"

device=/dev/data target=$work/deep/er
kind=mount
mounted() { mountpoint -q "$1"; }
# hold FOLDER [WRAPPER...]: a process that sits there.
hold() {
    (cd "$1" && exec "${@:2}" sleep 600) &
    holder=$!
    disown
    eventually grep -x sleep /proc/$holder/comm
}
is_gone() { eventually eval "! kill -0 $holder"; }

text="/dev/missing $target ext4"
expect probe,start,stop 'not-installed|stopped: *|failed: there is no device /dev/missing|stopped: '
index=1 expect probe 'fit|stopped: *'

text="$device $target ext4 noatime"
expect start,stop "failed: cannot mount $target: wrong fs type*|stopped: "
mkfs.ext4 -q -L data $device
expect probe,start,start,probe 'fit|stopped: *|running: |running: *|fit|running: '
is "$(findmnt -no OPTIONS "$target")" 'rw,noatime'

# Mounted a second time, it has not stopped, and that one's users are left alone.
mkdir "$work/other"
mount --bind "$target" "$work/other"
hold "$work/other"
expect stop,probe,start "failed: its device is mounted on $work/other|fit|failed: its*|failed: its*"
kill "$holder"
eventually umount "$work/other"

# Nor after somebody's lazy unmount, until its users are gone.
expect start 'running: '
hold "$target"
umount --lazy "$target"
expect probe,stop,probe 'fit|failed: *its device is in use|stopped: |fit|stopped: *'
is_gone

# Nor while another mount namespace has it.
expect start 'running: '
hold / unshare --mount --propagation private
timeout_ms=2000 expect stop "failed: timed out while $device is mounted in the namespace of process $holder (sleep)"
kill "$holder"
expect stop 'stopped: '

# A user in a namespace that follows ours is found. With no time, it gets no TERM first.
expect start 'running: '
hold "$target" unshare --mount --propagation slave env --ignore-signal=TERM
timeout_ms=0 expect stop 'stopped: '
is_gone

# Somebody else's file system on the target is neither taken for it nor touched.
mount -t tmpfs tmpfs "$target"
expect probe,start,stop "fit|stopped: *|failed: tmpfs is already mounted on $target|stopped: "
umount "$target"

# By its label, through a link.
ln -s deep "$work/link"
text="LABEL=data $work/link/er"
ln -s "$(readlink -f $device)" /dev/data-link
mkdir -p /dev/disk/by-label /dev/disk/by-uuid
mv /dev/data-link /dev/disk/by-label/data
expect start,probe 'running: |fit|running: '
mounted "$target"

# The label comes to lead to a copy. What is mounted is still the resource.
mkfs.ext4 -q -L data /dev/copy
ln -sf "$(readlink -f /dev/copy)" /dev/disk/by-label/data
expect probe 'fit|running: '
expect stop 'stopped: '
refute mounted "$target"

# If it never saw that mounted, it cannot tell, and says neither yes nor no.
mount $device "$target"
expect probe,stop 'fit|failed: * is already mounted on *|failed: * is already mounted on *'
umount "$target"

# The users of a bind mount's source are not its holders.
mkdir "$work/source"
text="$work/source $target none bind"
expect start 'running: '
hold "$work/source"
bystander=$holder
hold "$target"
expect stop 'stopped: '
is_gone
kill "$bystander"

# Nor are the source's submounts its own.
mkdir "$work/source/sub"
mount -t tmpfs tmpfs "$work/source/sub"
text="$work/source $target none rbind"
expect start,stop 'running: |stopped: '
mounted "$work/source/sub"
refute mounted "$target"

text="tmpfs $target tmpfs size=1M"
expect migrate_from,probe,migrate_to,probe 'running: |fit|running: |stopped: |fit|stopped: *'
leaves_nothing
