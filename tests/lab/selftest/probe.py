"""Run on a lab node by the self-tests, to use its devices and its network as the daemon would."""

import errno
import fcntl
import mmap
import os
import socket
import stat
import struct
import sys
import time

_SUPPORT, _OPTIONS, _KEEPALIVE, _SET, _GET = (0x80285700, 0x80045704, 0x80045705, 0xC0045706,
                                              0x80045707)
_PORT = 7007


def _ioctl(fd: int, command: int, value: int = 0) -> int:
    return int(struct.unpack("i", fcntl.ioctl(fd, command, struct.pack("i", value)))[0])


def watchdog(*steps: str) -> None:
    """Prints each step's answer, or the name of its error."""
    if not os.path.realpath("/dev/watchdog").startswith("/dev/lab/") or \
            not stat.S_ISREG(os.stat("/dev/watchdog").st_mode):
        sys.exit("this is not a lab node")
    fds = []
    for step in steps:
        verb, _, number = step.partition("=")
        try:
            match verb:
                case "open":
                    fds.append(os.open("/dev/watchdog", os.O_WRONLY))
                case "close":
                    os.close(fds.pop())
                case "sleep":
                    time.sleep(float(number))
                case "write":
                    os.write(fds[-1], number.encode())
                case "pet":
                    _ioctl(fds[-1], _KEEPALIVE)
                case "disable" | "enable":
                    _ioctl(fds[-1], _OPTIONS, 1 if verb == "disable" else 2)
                case "set":
                    print(_ioctl(fds[-1], _SET, int(number)), end=" ")
                case "get":
                    print(_ioctl(fds[-1], _GET), end=" ")
                case "identity":
                    info = fcntl.ioctl(fds[-1], _SUPPORT, bytes(40))
                    print(info[8:].rstrip(b"\0").decode(), end=" ")
                case _:
                    sys.exit(f"unknown step {step}")
        except OSError as error:
            print(errno.errorcode[error.errno], end=" ")
        sys.stdout.flush()


def disk(store: str, letter: str = "", size: str = "4096") -> None:
    """Fills the last block with the letter, or prints which letters it holds."""
    fd = os.open(f"/dev/disk/by-id/lab-{store}", os.O_RDWR | os.O_DIRECT | os.O_DSYNC)
    offset = os.lseek(fd, 0, os.SEEK_END) - 4096
    block = mmap.mmap(-1, int(size))
    try:
        if letter:
            block[:] = letter.encode() * len(block)
            os.pwrite(fd, block, offset)
        else:
            os.preadv(fd, [block], offset)
            print(bytes(sorted(set(block[:]))).decode(errors="replace").replace("\0", "0"))
    except OSError as error:
        sys.exit(errno.errorcode[error.errno])


def listen() -> None:
    """Answers each datagram, and notes it in /run/heard."""
    server = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    server.bind(("::", _PORT))
    if os.fork() == 0:
        while True:
            word, sender = server.recvfrom(100)
            with open("/run/heard", "ab") as heard:
                heard.write(word + b"\n")
            server.sendto(word, sender)


def send(address: str, word: str) -> None:
    client = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM)
    client.settimeout(1)
    try:
        client.sendto(word.encode(), (address, _PORT))
        client.recv(100)
    except OSError:
        sys.exit("no answer")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
