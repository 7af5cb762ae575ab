#!/bin/bash
# shellcheck source=tests/scenarios/resources/lib.sh
source "$(dirname "$0")/lib.sh"

kind=mount text='/dev/disk/by-id/lab-lun1 /run/volume ext4'
case $1 in
mount)
    timeout_ms=2000 expect start,stop,probe 'failed: timed out mounting /run/volume|failed: process * remains|*failed: *'
    ;;
unmount)
    expect probe 'fit|running: '
    timeout_ms=2000 expect stop,probe 'failed: timed out unmounting /run/volume; process * remains|failed: *'
    ;;
recover)
    expect stop 'stopped: '
    refute mountpoint -q /run/volume
    expect start 'running: '
    ;;
esac
