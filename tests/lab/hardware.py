"""A node's watchdog and its paths to the disks: a lab-devices process, and loop devices on it."""

import fcntl
import itertools
import os
import socket
import stat
import struct
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..bed.errors import BedError
from ..bed.faults import Disk, StoreFault
from . import linux
from .janitor import Janitor, loop_number

_LOOP_CONFIGURE = 0x4C0A
_LOOP_CTL_ADD = 0x4C80
_LO_FLAGS_DIRECT_IO = 16
_FIRST_LOOP = 5000  # far from those that the host uses


@dataclass(frozen=True)
class Image:
    path: Path
    disk: Disk


def _add_loop(janitor: Janitor) -> int:
    """Returns the device number."""
    with open("/dev/loop-control", "rb") as control:
        for index in itertools.count(_FIRST_LOOP):
            with suppress(FileExistsError):
                fcntl.ioctl(control, _LOOP_CTL_ADD, index)
                break
    janitor.adopt_loop(index)
    return loop_number(index)


def _attach_loop(device: Path, file: Path, sector_bytes: int) -> None:
    """Nobody keeps it open, so a node's last close drops its cache, as on a real machine."""
    backing = os.open(file, os.O_RDWR | os.O_DIRECT)
    config = bytearray(304)  # struct loop_config
    struct.pack_into("II", config, 0, backing, sector_bytes)
    struct.pack_into("I", config, 60, _LO_FLAGS_DIRECT_IO)
    try:
        with device.open("r+b", buffering=0) as loop:
            fcntl.ioctl(loop, _LOOP_CONFIGURE, config)
    finally:
        os.close(backing)


class Hardware:
    """Lasts across the node's boots."""

    def __init__(self, program: Path, folder: Path, cgroup: Path, janitor: Janitor) -> None:
        self.files = folder / "files"  # the node's /dev/lab
        self.blocks = folder / "blocks"  # the node's /dev/block
        self._janitor = janitor
        self._lock = threading.Lock()
        self._disks: dict[Image, int] = {}

        self.blocks.mkdir(parents=True)
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs, open("/dev/fuse", "r+b", buffering=0) as fuse:
            linux.mount("fuse", self.files, f"fd={fuse.fileno()},rootmode=40000,user_id=0,"
                        "group_id=0,allow_other,default_permissions")
            self._process = subprocess.Popen(
                [program, str(fuse.fileno()), cgroup], stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL, pass_fds=[fuse.fileno()], start_new_session=True)

    def close(self) -> None:
        self._socket.close()
        self._process.wait()

    def check(self) -> None:
        if self._process.poll() is not None:
            raise BedError(f"lab-devices ended with status {self._process.returncode}")

    def connect(self, image: Image) -> str:
        """Returns where the node sees the disk."""
        if image not in self._disks:
            index = self._disks[image] = self._order(f"disk {image.path}")
            if image.disk.sector_bytes:
                device = self.blocks / f"disk{index}"
                os.mknod(device, stat.S_IFBLK | 0o600, _add_loop(self._janitor))
                _attach_loop(device, self.files / device.name, image.disk.sector_bytes)
        return f"/dev/{'block' if image.disk.sector_bytes else 'lab'}/disk{self._disks[image]}"

    def set_fault(self, image: Image, fault: StoreFault) -> None:
        self._order(f"fault {self._disks[image]} {fault.hang:d} {fault.late:d} {fault.error:d} "
                    f"{fault.read_only:d} {fault.tear:d} {round(fault.delay_s * 1e9)}")

    def power_on(self, watchdog_quirks: list[str]) -> None:
        for device in self.blocks.iterdir():
            # Collects the error of a writeback that the last boot's end cut short.
            with device.open("rb", buffering=0) as loop, suppress(OSError):
                os.fsync(loop)
        self._order(" ".join(["on", *watchdog_quirks]))

    def power_off(self) -> float | None:
        """Returns when the watchdog fired in this boot, if it did."""
        fired_ago_ns = self._order("off")
        return time.monotonic() - fired_ago_ns / 1e9 if fired_ago_ns else None

    def _order(self, order: str) -> int:
        with self._lock:
            try:
                self._socket.send(order.encode())
                answer = int(self._socket.recv(32))
            except (OSError, ValueError) as error:
                raise BedError(f"lab-devices does not answer `{order}`") from error
        if answer < 0:
            raise BedError(f"lab-devices: {order}: {os.strerror(-answer)}")
        return answer
