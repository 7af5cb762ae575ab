"""The host's end of guest/agent.c."""

import itertools
import os
import socket
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Callable

from ..bed.bed import COMMAND_TIMEOUT_S, NODE_LOST, TIMED_OUT, Result
from ..bed.traces import mount_trace

_HEADER = struct.Struct("<III")


class _Kind(IntEnum):
    HELLO, RUN, KILL, SEED, TRACES, OUTPUT, ERRORS, DONE = range(8)


@dataclass(frozen=True)
class Sighting:
    traces: frozenset[str]
    at: float  # time.monotonic()


@dataclass
class _Answer:
    complete: threading.Event = field(default_factory=threading.Event)
    status: int = NODE_LOST
    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    sighting: Sighting | None = None


def _traces_in(body: bytes) -> frozenset[str]:
    return frozenset(mount_trace(line) if line.startswith("/") else line
                     for line in body.decode(errors="surrogateescape").split("\n") if line)


class Agent:
    def __init__(self, channel: socket.socket, on_sighting: Callable[[Sighting], None]) -> None:
        self.started = threading.Event()
        self._channel = channel
        self._on_sighting = on_sighting
        self._ids = itertools.count(1)
        self._answers: dict[int, _Answer] = {}
        self._sending = threading.Lock()
        self._gone = False
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def wait_until_gone(self) -> None:
        """After QEMU's end, this waits for the last of what the guest said."""
        self._listener.join()

    def reseed(self) -> None:
        """Without this, all restored guests would draw the same random numbers."""
        self._send(_Kind.SEED, 0, struct.pack("<ii", 256, 32) + os.urandom(32))  # rand_pool_info

    def run(self, command: str, timeout_s: float = COMMAND_TIMEOUT_S) -> Result:
        job, answer = self._ask(_Kind.RUN, command.encode(errors="surrogateescape"), timeout_s)
        if not answer.complete.is_set():
            self._send(_Kind.KILL, job)
            return Result(TIMED_OUT)
        return Result(answer.status, answer.stdout.decode(errors="replace"),
                      answer.stderr.decode(errors="replace"))

    def look(self, timeout_s: float) -> Sighting | None:
        return self._ask(_Kind.TRACES, b"", timeout_s)[1].sighting

    def _ask(self, kind: _Kind, body: bytes, timeout_s: float) -> tuple[int, _Answer]:
        job = next(self._ids)
        answer = self._answers[job] = _Answer()
        if self._gone:
            answer.complete.set()
        self._send(kind, job, body)
        answer.complete.wait(timeout_s)
        return job, self._answers.pop(job)

    def _send(self, kind: _Kind, job: int, body: bytes = b"") -> None:
        with self._sending, suppress(OSError):  # The listener notices a guest that has gone.
            self._channel.sendall(_HEADER.pack(kind, job, len(body)) + body)

    def _listen(self) -> None:
        with suppress(OSError), self._channel, self._channel.makefile("rb") as stream:
            while len(header := stream.read(_HEADER.size)) == _HEADER.size:
                kind, job, size = _HEADER.unpack(header)
                if len(body := stream.read(size)) == size:
                    self._take(kind, self._answers.get(job, _Answer()), body)
        self._gone = True
        for answer in list(self._answers.values()):
            answer.complete.set()

    def _take(self, kind: int, answer: _Answer, body: bytes) -> None:
        match kind:
            case _Kind.HELLO:
                self.started.set()
            case _Kind.OUTPUT:
                answer.stdout += body
            case _Kind.ERRORS:
                answer.stderr += body
            case _Kind.DONE:
                answer.status = body[0]
                answer.complete.set()
            case _Kind.TRACES:
                answer.sighting = Sighting(_traces_in(body), time.monotonic())
                self._on_sighting(answer.sighting)
                answer.complete.set()
