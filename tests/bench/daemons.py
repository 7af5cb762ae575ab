"""Times planned moves and idle daemons in the lab. It reports, and judges nothing."""

import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..bed.cli import opened
from ..bed.cluster import ClusterFile
from ..bed.errors import BadInput, Failure
from ..bed.faults import Disk
from ..bed.runner import Runner
from ..lab.lab import Lab

NODES = ["alpha", "beta", "gamma"]
HEAD = "[cluster]\nname = bench\n[store disk]\npath = auto\n" + "".join(
    f"[node {node}]\n" for node in NODES)
UNIT = "[Unit]\\nStartLimitIntervalSec=0\\n[Service]\\nExecStart=/bin/sleep infinity\\n"
MOVES = 60
IDLE_S = 20
SURVEY_S = 300


@contextmanager
def running(services: str) -> Iterator[Lab]:
    lab = Lab(ClusterFile(HEAD + services), log=lambda _: None)
    with opened(lab, {"disk": Disk(size_bytes=1 << 30)}):
        runner = Runner(lab)
        runner.do_boot(NODES)
        for node in NODES:
            runner.do_expect_node(node, "online")
        yield lab
        runner.do_expect_resets(0)


def run(lab: Lab, node: str, command: str) -> str:
    result = lab.run(node, command)
    if result.status != 0:
        raise Failure(f"{command}: {result.output}")
    return result.output


def timed_ms(lab: Lab, node: str, command: str) -> float:
    clock = "$EPOCHREALTIME"
    output = run(lab, node, f"bash -c 'a={clock}; {command} >/dev/null 2>&1 && echo $a {clock}'")
    start, end = output.split()
    return (float(end) - float(start)) * 1000


def time_moves() -> None:
    with running("[service web]\nstate = stopped\nnode = alpha\nunit = web.service\n") as lab:
        for node in NODES:
            run(lab, node, f"cd /run/systemd/system && printf '{UNIT}' | tee web.service "
                "twin.service && systemctl daemon-reload && systemctl start twin.service")
        Runner(lab).do_until("alpha", "fencectl service relocate web beta")
        Runner(lab).do_until("alpha", "fencectl service relocate web gamma")
        Runner(lab).do_until("alpha", "fencectl service start web")
        moves, restarts = [], []
        for move in range(MOVES):
            # Every node asks, gives and takes in turn, whichever of them leads.
            asked, destination = NODES[move // 3 % 3], NODES[move % 3]
            moves.append(timed_ms(lab, asked, f"fencectl service relocate web {destination}"))
            restarts.append(timed_ms(lab, asked, "systemctl restart twin.service"))
            time.sleep(0.4)
    own = statistics.median(restarts)
    added = sorted(move - own for move in moves)
    print(f"Planned move, {MOVES} runs: `systemctl restart` takes {own:.1f} ms; `service relocate` "
          f"adds a median of {statistics.median(added):.1f} ms, at worst {added[-1]:.1f} ms")


def cpu_ns(lab: Lab, node: str) -> int:
    output = run(lab, node, "cat /proc/$(systemctl show -P MainPID fenced)/task/*/schedstat")
    return sum(int(line.split()[0]) for line in output.splitlines())


def time_idling(count: int) -> None:
    services = "".join(f"[service s{i}]\nstate = stopped\ncommand = /bin/true {i}\n"
                       for i in range(count))
    with running(services) as lab:
        began = time.monotonic()
        while "state stopped" not in lab.run("alpha", "fencectl why s0").output:
            if time.monotonic() > began + SURVEY_S:
                raise Failure(f"{count} services were not probed in {SURVEY_S} s")
            time.sleep(1)
        probed_s = time.monotonic() - began
        time.sleep(5)
        before = [cpu_ns(lab, node) for node in NODES]
        time.sleep(IDLE_S)
        used = [cpu_ns(lab, node) - start for node, start in zip(NODES, before)]
    print(f"Idle daemon, {count:4} commands (first probed in {probed_s:.0f} s): the busiest uses "
          f"{max(used) / IDLE_S / 1e6:.2f} ms of CPU a second")


def main() -> int:
    try:
        time_moves()
        time_idling(1)
        time_idling(1000)
    except (BadInput, Failure) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
