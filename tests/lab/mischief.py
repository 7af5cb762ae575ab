"""What scenarios do to the daemon from inside a lab node: mischief.py WHAT."""

import ctypes
import os
import random
import socket
import subprocess
import sys
import time

_PTRACE_SEIZE, _PTRACE_INTERRUPT = 0x4206, 0x4207
_ALL_CHILDREN = 0x40000000


def _daemon_pid() -> int:
    return int(subprocess.check_output(
        ["systemctl", "show", "--property=MainPID", "--value", "fenced"]))


def hang_main_thread() -> None:
    """Stops that thread alone, until the process is killed."""
    pid = _daemon_pid()
    libc = ctypes.CDLL(None, use_errno=True)
    for request in _PTRACE_SEIZE, _PTRACE_INTERRUPT:
        if libc.ptrace(request, pid, None, None) != 0:
            raise OSError(ctypes.get_errno(), "ptrace")
    while os.WIFSTOPPED(os.waitpid(pid, _ALL_CHILDREN)[1]):
        pass


def send_garbage() -> None:
    dice = random.Random(1)
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        for size in range(2000):
            start = b"FBET\x01\x00" if size % 2 else b""
            udp.sendto(start + dice.randbytes(size % 600), ("127.0.0.1", 5419))
            time.sleep(0.0002)
    for request in [b"\0", b"[]\0", b'{"method":7}\0', b"{" * 5000 + b"\0", dice.randbytes(999),
                    b'{"method":"org.fenced.Cluster.Fence","parameters":{"node":[]}}\0',
                    b'{"method":"org.fenced.Cluster.Fence",'
                    b'"parameters":{"node":"alpha","alredy_off":true}}\0']:
        with socket.socket(socket.AF_UNIX) as control:
            control.connect("/run/fenced/control")
            control.sendall(request)
            control.shutdown(socket.SHUT_WR)
            control.recv(4096)


def check_beat_thread() -> None:
    """It takes no page fault, as it would if it touched new memory, and all is locked."""
    tasks = f"/proc/{_daemon_pid()}/task"

    def read(task: str, name: str) -> str:
        with open(f"{tasks}/{task}/{name}") as file:
            return file.read()

    [beat] = [task for task in os.listdir(tasks) if read(task, "comm") == "fenced-beat\n"]

    def faults() -> tuple[str, str]:
        fields = read(beat, "stat").split()
        return fields[9], fields[11]

    before = faults()
    time.sleep(3)
    status = dict(line.split(":\t", 1) for line in read(beat, "status").splitlines()
                  if ":\t" in line)
    sys_admin = 1 << 21
    if faults() != before or status["VmLck"].split()[0] == "0":
        sys.exit(f"faults went from {before} to {faults()}; locked: {status['VmLck']}")
    if int(status["CapPrm"], 16) & sys_admin:
        sys.exit("it has CAP_SYS_ADMIN")
    print("fifo" if os.sched_getscheduler(int(beat)) == os.SCHED_FIFO else "not realtime")


if __name__ == "__main__":
    if os.environ.get("container") is None and not os.path.exists("/run/systemd/container"):
        sys.exit("this is for lab nodes only")
    {"hang-main-thread": hang_main_thread, "send-garbage": send_garbage,
     "check-beat-thread": check_beat_thread}[sys.argv[1]]()
