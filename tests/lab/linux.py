"""The system calls and tools that Python lacks."""

import ctypes
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from ..bed.errors import BedError

CLONE_NEWNS = 0x20000
CLONE_NEWNET = 0x40000000
MS_RDONLY = 1
_MS_REC = 1 << 14
_MS_PRIVATE = 1 << 18
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

_libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: object) -> int:
    result: int = getattr(_libc, name)(*arguments)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result


def mount(kind: str, target: Path, options: str, flags: int = 0) -> None:
    target.mkdir(parents=True, exist_ok=True)
    call("mount", b"lab", bytes(target), kind.encode(), ctypes.c_ulong(flags), options.encode())


def leave_host_namespaces() -> None:
    """From here on no mount or interface of this process is the host's, nor outlives it."""
    call("unshare", CLONE_NEWNS | CLONE_NEWNET)
    call("mount", None, b"/", None, ctypes.c_ulong(_MS_REC | _MS_PRIVATE), None)


def _own_network() -> int:
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextmanager
def in_network(namespace: int | None) -> Iterator[None]:
    """Moves this thread for a while. None stands for a new namespace."""
    home = _own_network()
    try:
        if namespace is None:
            call("unshare", CLONE_NEWNET)
        else:
            call("setns", namespace, CLONE_NEWNET)
        yield
    finally:
        call("setns", home, CLONE_NEWNET)
        os.close(home)


def new_network() -> int:
    with in_network(None):
        return _own_network()


def run_tool(*command: str, script: str = "", check: bool = True) -> str:
    done = subprocess.run(command, input=script, capture_output=True, text=True, errors="replace",
                          env={"PATH": SYSTEM_PATH}, start_new_session=True)
    if check and done.returncode != 0:
        raise BedError(f"{' '.join(command)}: {done.stderr.strip()}")
    return done.stdout
