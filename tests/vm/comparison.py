"""Takes the same steps on a kernel's watchdog and on the lab's, and notes what each does."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from ..bed.bed import Bed
from ..bed.cluster import ClusterFile
from ..bed.errors import BedError
from ..lab.lab import Lab
from .vm import Vm

# Steps are those of guest/probe.c. After `set=4 sleep=2`, a watchdog fires in 4 s if the next step
# pets it and in 2 s if not.
_ARMED = "open set=4 sleep=2"
CASES = {
    "answers": "open options status status keepalive status set=0 set=100000 set=4 get left",
    "left alone": _ARMED,
    "second open": f"{_ARMED} open",
    "set timeout": f"{_ARMED} set=4",
    "keepalive": f"{_ARMED} keepalive",
    "write": f"{_ARMED} write",
    "close": f"{_ARMED} close",
    "close with V": f"{_ARMED} V close",
    "V taken back": f"{_ARMED} V write close",
    "disable": f"{_ARMED} disable",
    "enable": "open set=4 disable sleep=2 enable",
    "enable while enabled": f"{_ARMED} enable",
    "pets while disabled": "open set=4 disable sleep=2 keepalive write set=4",
    "close while disabled": "open set=4 disable sleep=2 close",
    "open after a stop": "open set=4 V close open get",
    "open while running": "open set=4 close sleep=2 open",
}
_PATIENCE_S = 7.0


@dataclass(frozen=True)
class Observation:
    answers: str
    fires_after_s: int | None  # from the last step, to the nearest second


def _observe(bed: Bed, probe: Path, boot: Callable[[str], None],
             quirks: list[str]) -> dict[str, Observation]:
    """Each case has a node to itself. Their probes are staggered, so they do not compete."""
    nodes = dict(zip(CASES, bed.cluster.nodes))
    for node in nodes.values():
        bed.set_watchdog(node, quirks)
        boot(node)
    answers, ended = {}, {}
    for case, node in nodes.items():
        result = bed.run(node, f"FENCED_BED_NODE={node} exec {probe} {CASES[case]}")
        if result.status != 0:
            raise BedError(f"{bed.name}: {case}: status {result.status}: {result.output}")
        answers[case], ended[node] = " ".join(result.stdout.split()), time.monotonic()
    time.sleep(_PATIENCE_S)
    bed.poll()
    if others := [reset for reset in bed.resets if reset.cause != "watchdog"]:
        raise BedError(f"{bed.name}: {others}")
    fired = {reset.node: round(reset.at - ended[reset.node]) for reset in bed.resets}
    return {case: Observation(answers[case], fired.get(node)) for case, node in nodes.items()}


def _cluster() -> ClusterFile:
    return ClusterFile("".join(f"[node n{index}]\n" for index in range(len(CASES))))


def _on_guests(quirks: list[str]) -> tuple[dict[str, Observation], Path]:
    with closing(Vm(_cluster(), lambda _: None)) as guests:
        guests.open({})
        return (_observe(guests, Path("/bin/probe"), guests.boot_kernel, quirks),
                guests.rack.saved / "probe")


def _in_lab(quirks: list[str], probe: Path) -> dict[str, Observation]:
    with closing(Lab(_cluster(), lambda _: None)) as lab:
        lab.open({})
        return _observe(lab, probe, lambda node: lab.boot([node]), quirks)


def observe_both(quirks: list[str]) -> tuple[dict[str, Observation], dict[str, Observation]]:
    """The kernel's, then the lab's. A bed takes over the process that it runs in."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        kernel, probe = process.submit(_on_guests, quirks).result()
    return kernel, _in_lab(quirks, probe)
