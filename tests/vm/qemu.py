"""One QEMU process, which is one boot of a guest: it is killed when the guest goes down."""

import json
import queue
import socket
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

from ..bed.bed import COMMAND_TIMEOUT_S
from ..bed.errors import BedError
from .agent import Agent, Sighting

PROGRAM = "qemu-system-x86_64"
# All that a saved guest knows of. Disks, network cards and the watchdog are found after a restore.
MACHINE = """
    -nodefaults -no-user-config -display none -machine pc -accel tcg -m 512
    -action reboot=shutdown,shutdown=pause,panic=pause,watchdog=reset -device pvpanic
    -device virtio-serial-pci,max_ports=2 -device virtconsole,chardev=console,nr=0
    -device virtserialport,chardev=agent,nr=1
""".split()
_SHUTDOWN_CAUSES = {"guest-reset": "reboot", "guest-shutdown": "poweroff"}


@dataclass(frozen=True)
class End:
    cause: str  # of a Reset, or "power cut", or "fault" if QEMU ended by itself
    at: float  # time.monotonic()


class Qemu:
    def __init__(self, arguments: list[str], console: Path, cgroup: Path,
                 on_sighting: Callable[[Sighting], None] = lambda _: None,
                 on_end: Callable[["Qemu"], None] = lambda _: None) -> None:
        """`on_end` must release any I/O that hangs, as QEMU cannot die before that."""
        self.end: End | None = None
        self.over = threading.Event()
        self._console = console
        self._on_end = on_end
        self._power_cut_at: float | None = None
        self._replies: queue.Queue[dict[str, Any]] = queue.Queue()
        self._monitor, their_monitor = socket.socketpair()
        channel, their_channel = socket.socketpair()
        with their_monitor, their_channel, console.open("ab") as log:
            # Whatever is in the cgroup dies with the bed, however that ends.
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup, PROGRAM,
                 *MACHINE, "-chardev", f"file,id=console,append=on,path={console}",
                 "-chardev", f"socket,id=agent,fd={their_channel.fileno()}",
                 "-chardev", f"socket,id=monitor,fd={their_monitor.fileno()}",
                 "-mon", "monitor,mode=control", *arguments],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True,
                pass_fds=[their_monitor.fileno(), their_channel.fileno()])
        self.agent = Agent(channel, on_sighting)
        threading.Thread(target=self._live, daemon=True).start()
        self.execute("qmp_capabilities")

    def console(self) -> str:
        return self._console.read_bytes().decode(errors="replace").replace("\r", "")

    def execute(self, command: str, arguments: dict[str, Any] | None = None) -> Any:
        """Returns None if the guest has gone down."""
        with suppress(OSError):
            self._monitor.sendall(
                json.dumps({"execute": command, "arguments": arguments or {}}).encode())
        self.wait_for(lambda: not self._replies.empty(), f"QEMU does not answer {command}")
        if self._replies.empty():
            return None
        reply = self._replies.get()
        if "error" in reply:
            raise BedError(f"QEMU refuses {command}: {reply['error']['desc']}")
        return reply["return"]

    def wait_for(self, condition: Callable[[], bool], complaint: str) -> None:
        """Or for the guest's end."""
        deadline = time.monotonic() + COMMAND_TIMEOUT_S
        while not condition() and not self.over.wait(0.02):
            if time.monotonic() > deadline:
                raise BedError(f"{complaint}\n{self.console()[-2000:]}")
        if self.end and self.end.cause == "fault":
            raise BedError(f"QEMU has failed\n{self.console()[-2000:]}")

    def wait_for_migration(self) -> None:
        def is_complete() -> bool:
            state = self.execute("query-migrate") or {}
            if state.get("status") == "failed":
                raise BedError(f"cannot save or restore a guest: {state.get('error-desc')}")
            return state.get("status") == "completed"

        self.wait_for(is_complete, "saving or restoring a guest does not end")

    def cut_power(self) -> None:
        self._power_cut_at = self._power_cut_at or time.monotonic()
        self._process.kill()
        with suppress(OSError):  # Events that were sent already are still read.
            self._monitor.shutdown(socket.SHUT_RD)

    def _live(self) -> None:
        try:
            self.end = self._await_end()
            self._process.kill()
            self._on_end(self)
            self._process.wait()
            self.agent.wait_until_gone()
            self._monitor.close()
        finally:
            self.over.set()

    def _await_end(self) -> End:
        watchdog_fired = False
        with suppress(OSError, ValueError), self._monitor.makefile("rb") as stream:
            for message in map(json.loads, stream):
                event = message.get("event")
                watchdog_fired |= event == "WATCHDOG"
                if "return" in message or "error" in message:
                    self._replies.put(message)
                elif event == "GUEST_PANICKED":
                    return End("crash", _time_of(message))
                elif event == "SHUTDOWN":
                    cause = _SHUTDOWN_CAUSES.get(message["data"]["reason"], "fault")
                    return End("watchdog" if watchdog_fired else cause, _time_of(message))
        return End("power cut" if self._power_cut_at else "fault",
                   self._power_cut_at or time.monotonic())


def _time_of(event: dict[str, Any]) -> float:
    stamp = event["timestamp"]
    return float(stamp["seconds"] + stamp["microseconds"] / 1e6 - time.time() + time.monotonic())
