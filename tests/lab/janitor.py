"""Removes what a lab leaves on the host, however the lab ends.

Mounts, interfaces and files go with the lab's namespaces. Its cgroup, its loop devices and the
PrivateTmp= folders of its units do not, so a separate process waits for the lab's end of a pipe
to close, as it does even on SIGKILL, and then removes them.
"""

import errno
import fcntl
import os
import secrets
import shutil
import signal
import stat
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from ..bed.errors import BedError
from . import linux

PREFIX = "fenced-lab-"
_LOOP_CLR_FD = 0x4C01
_LOOP_CTL_REMOVE = 0x4C81
_PATIENCE_S = 60.0


def own_cgroup() -> Path:
    own = next((line[3:] for line in Path("/proc/self/cgroup").read_text().splitlines()
                if line.startswith("0::")), None)
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        root, place = line.split()[3:5]
        if " - cgroup2 " in line and own and Path(own).is_relative_to(root):
            return Path(place) / Path(own).relative_to(root)
    raise BedError("the lab needs cgroup2 to be mounted")


def is_populated(cgroup: Path) -> bool:
    try:
        return b"populated 1" in (cgroup / "cgroup.events").read_bytes()
    except OSError:
        return False


def remove_cgroup(cgroup: Path) -> None:
    deadline = time.monotonic() + _PATIENCE_S
    while is_populated(cgroup):
        if time.monotonic() > deadline:
            raise BedError(f"the processes in {cgroup} will not die")
        (cgroup / "cgroup.kill").write_text("1")
        time.sleep(0.005)
    for folder, _, _ in os.walk(cgroup, topdown=False):
        os.rmdir(folder)


def loop_number(index: int) -> int:
    major, minor = Path(f"/sys/block/loop{index}/dev").read_text().split(":")
    return os.makedev(int(major), int(minor))


def _detach_loop(index: int) -> None:
    """Through a node of its own, since a container's /dev does not show new devices."""
    linux.leave_host_namespaces()
    linux.mount("tmpfs", Path("/run"), "mode=700")
    os.mknod("/run/loop", stat.S_IFBLK | 0o600, loop_number(index))
    with open("/run/loop", "rb", buffering=0) as loop, suppress(OSError):  # if never attached
        fcntl.ioctl(loop, _LOOP_CLR_FD)


def _remove_loop(index: int) -> None:
    _detach_loop(index)
    deadline = time.monotonic() + _PATIENCE_S
    with open("/dev/loop-control", "rb") as control:
        while True:
            try:
                fcntl.ioctl(control, _LOOP_CTL_REMOVE, index)
                return
            except OSError as error:
                if error.errno != errno.EBUSY or time.monotonic() > deadline:
                    raise
            time.sleep(0.01)  # Detaching waits for its last close.


def _remove_lab(cgroup: Path) -> None:
    remove_cgroup(cgroup)
    for folder in ("/tmp", "/var/tmp"):
        for private in Path(folder).glob(f"systemd-private-{cgroup.name.removeprefix(PREFIX)}*"):
            shutil.rmtree(private)


def _remove_abandoned_labs(parent: Path) -> None:
    """Those whose janitor was killed too. A live one has locked its cgroup before filling it."""
    for cgroup in parent.glob(PREFIX + "*"):
        with suppress(OSError):
            lock = os.open(cgroup, os.O_RDONLY)
            try:
                if (cgroup / "nodes").exists():
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove_lab(cgroup)
            finally:
                os.close(lock)


def _serve(cgroup: Path) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    _remove_abandoned_labs(cgroup.parent)
    cgroup.mkdir()
    loops = []
    try:
        fcntl.flock(os.open(cgroup, os.O_RDONLY), fcntl.LOCK_EX)
        (cgroup / "nodes").mkdir()
        os.write(sys.stdout.fileno(), b"ready\n")
        loops = [int(line) for line in sys.stdin]
    finally:
        _remove_lab(cgroup)
        for index in loops:
            _remove_loop(index)


class Janitor:
    def __init__(self) -> None:
        # Every boot id of the lab begins with this, and systemd names folders after boot ids.
        self.lab_id = secrets.token_hex(6)
        cgroup = own_cgroup() / (PREFIX + self.lab_id)
        self.node_cgroups = cgroup / "nodes"
        self._process = subprocess.Popen(
            [sys.executable, "-B", "-m", __name__, cgroup], cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True)
        assert self._process.stdout
        if not self._process.stdout.readline():
            raise BedError(f"cannot make the cgroup {cgroup}")

    def adopt_loop(self, index: int) -> None:
        assert self._process.stdin
        self._process.stdin.write(b"%d\n" % index)

    def finish(self) -> None:
        self._process.communicate()
        if self._process.returncode != 0:
            raise BedError("the lab could not remove all that it made")


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
