#!/usr/bin/env python3
"""Checks the Spin model of the protocol: see docs/model.md."""

import argparse
import re
import resource
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

MEMORY_MIB = 3500


@dataclass(frozen=True)
class Bounds:
    """state.pml explains each."""

    nodes: int
    stores: int
    members: int
    leaders: int
    ballots: int
    proposals: int
    lives: int
    network: int = 1
    reset_after: int = 2
    grants: int = 0


BOUNDS = {
    # nodes, stores, members, leaders, ballots, proposals, lives
    "pair": Bounds(2, 1, 0b11, 0b11, 2, 4, 1),
    "pair-duel": Bounds(2, 1, 0b11, 0b11, 3, 3, 0),
    "pair-long-watchdog": Bounds(2, 1, 0b11, 0b11, 2, 3, 1, reset_after=3),
    "alone": Bounds(2, 1, 0b01, 0b01, 2, 3, 1),
    "trio": Bounds(3, 1, 0b111, 0b11, 2, 3, 0),
    "trio-reboot": Bounds(3, 1, 0b111, 0b11, 2, 2, 1),
    "outsider": Bounds(3, 1, 0b011, 0b11, 2, 3, 0),
    "outsider-reboot": Bounds(3, 1, 0b011, 0b11, 2, 2, 1),
    "newcomer": Bounds(3, 1, 0b110, 0b10, 2, 3, 0),
    "stores": Bounds(2, 3, 0b11, 0b11, 1, 2, 1),
    "stores-takeover": Bounds(2, 3, 0b11, 0b01, 2, 2, 0, network=0),
    "exempt": Bounds(2, 1, 0b11, 0b11, 1, 4, 0, grants=2),
    "exempt-takeover": Bounds(2, 1, 0b11, 0b11, 2, 4, 0, grants=1),
    "exempt-reboot": Bounds(2, 1, 0b11, 0b11, 2, 3, 1, grants=1),
    "exempt-trio": Bounds(3, 1, 0b111, 0b10, 1, 3, 0, grants=1),
    "ballots": Bounds(2, 3, 0b11, 0b01, 4, 2, 1, network=0, reset_after=0),
    "ledgers": Bounds(2, 3, 0b11, 0b01, 3, 3, 1, network=0, reset_after=0),
}

# Without the rule, under those bounds, that assertion must fail.
RULES = {
    # A round's read follows its write.
    "WRITE_BEFORE_READ": ("pair", "two_owners"),
    # A round renews the lease only if the highest ledger that it found lists the node.
    "LEASE_NEEDS_ROSTER": ("pair", "two_owners"),
    # The lease runs from the beat's composing, not from the answer.
    "LEASE_FROM_COMPOSING": ("pair", "two_owners"),
    # The rounds that claim an incarnation earn no lease, since peers ignore their beats.
    "LEASE_NEEDS_HEEDED_BEAT": ("newcomer", "two_owners"),
    # One store of three renews no lease.
    "LEASE_ON_MAJORITY": ("stores", "two_owners"),
    # No pet comes so late that the watchdog would fire after reset_after.
    "PET_WINDOW": ("pair", "two_owners"),
    # Only a node that runs nothing takes a new incarnation.
    "STOP_BEFORE_CLAIM": ("pair", "two_owners"),
    # A roster of one has no lease by vouches.
    "TWO_MEMBERS_TO_VOUCH": ("alone", "two_owners"),
    # Every other member must vouch.
    "EVERY_MEMBER_VOUCHES": ("trio", "two_owners"),
    # A vouch counts only under the roster that it was given under.
    "SAME_ROSTER": ("trio", "two_owners"),
    # A new incarnation vouches only once it is admitted.
    "ONLY_MEMBERS_VOUCH": ("outsider-reboot", "two_owners"),
    # While its roster change is open, a node neither gives nor uses vouches.
    "PROPOSER_GIVES_NONE": ("outsider", "two_owners"),
    "PROPOSER_USES_NONE": ("outsider", "two_owners"),
    # An outsider does not extend a roster of two or more.
    "WHO_MAY_PROPOSE": ("outsider", "two_owners"),
    # Silence starts again at a beat on a store, at one over the network, and at own admission.
    "HEARD_ON_STORES": ("pair", "two_owners"),
    "HEARD_ON_NETWORK": ("pair", "two_owners"),
    "HEARD_AT_ADMISSION": ("outsider", "two_owners"),
    # A leader outside the roster counts the wait from its commit.
    "OUTSIDER_WAITS_IN_FULL": ("outsider", "two_owners"),
    # A new leader times the wait itself, even for an eviction that it knew of.
    "NEW_LEADER_WAITS": ("trio", "two_owners"),
    # The wait is not one tick shorter.
    "WHOLE_WAIT": ("pair", "two_owners"),
    # A higher promise ends a node's role: another's, and also its own from an earlier boot.
    "YIELD_TO_PROMISE": ("ballots", "forked"),
    "YIELD_TO_OWN_PROMISE": ("ballots", "forked"),
    # A new leader takes the highest accepted ledger, and commits it again before it acts on it.
    "ADOPT_HIGHEST": ("ballots", "forked"),
    "RECOMMIT": ("ballots", "forked"),
    # One store of three commits nothing.
    "COMMIT_ON_MAJORITY": ("ballots", "forked"),
    # What a node has promised and accepted outlives its reboot.
    "CARRY_PROMISE": ("ballots", "forked"),
    "CARRY_ACCEPTED": ("ballots", "forked"),
    # A node takes up an exemption only from a committed ledger, and never a second time.
    "GRANT_IS_COMMITTED": ("exempt-takeover", "two_owners"),
    "GRANT_IS_TAKEN_ONCE": ("exempt", "two_owners"),
    # It gives one up only with a lease, and says which.
    "RETURN_NEEDS_LEASE": ("exempt", "two_owners"),
    "RETURN_NAMES_GRANT": ("exempt", "two_owners"),
    # The exemption stays in the ledger until then, and meanwhile waiting proves nothing.
    "CLOSE_NEEDS_RETURN": ("exempt", "two_owners"),
    "WAIT_NEEDS_NO_EXEMPTION": ("exempt", "two_owners"),
}

# With every rule in place, each of these must be able to happen.
GOALS = {
    "EVICTION_OF_RUNNING_NODE": "stores",
    "PROOF_BY_WAITING": "pair",
    "PROOF_BY_NEW_LEADER": "trio",
    "PROOF_BY_OUTSIDER": "alone",
    "LEASE_BY_STORES": "stores",
    "LEASE_BY_VOUCHES": "pair",
    "LEASE_BY_TWO_VOUCHES": "trio",
    "LEASE_OF_NEW_INCARNATION": "pair",
    "LEASE_AFTER_EVICTION": "pair",
    "LEASE_AFTER_LAPSE": "exempt",
    "PROOF_AFTER_EXEMPTION": "exempt",
}


@dataclass(frozen=True)
class Check:
    name: str
    bounds: str
    switches: tuple[str, ...] = ()
    violates: str | None = None


class Failure(Exception):
    pass


def all_checks() -> list[Check]:
    def short(name: str) -> str:
        return name.lower().replace("_", "-")

    checks = [Check(f"safe:{bounds}", bounds) for bounds in BOUNDS]
    for rule, (bounds, assertion) in RULES.items():
        checks.append(Check(f"without:{short(rule)}", bounds, (f"-DWITHOUT={rule}",), assertion))
    for goal, bounds in GOALS.items():
        checks.append(Check(f"reach:{short(goal)}", bounds, (f"-DREACH={goal}",), "reached"))
    return checks


def execute(command: list[str], folder: Path) -> str:
    done = subprocess.run(["nice", *command], cwd=folder, text=True, check=False,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode != 0:
        raise Failure(f"{command[0]} ended with status {done.returncode}:\n{done.stdout}")
    return done.stdout


def judge(check: Check, output: str) -> int:
    """Returns the number of states. pan exits with 0 whatever it found, or failed to search."""
    errors = re.search(r"errors: (\d+)", output)
    states = re.search(r"(\S+) states, stored", output)
    violated = re.search(r"assertion violated\W+(\w+)", output)

    if not errors or not states:
        raise Failure(f"pan gave no result:\n{output}")
    if check.violates:
        if not violated or violated[1] != check.violates:
            raise Failure(f"expected a counterexample to `{check.violates}`:\n{output}")
    elif int(errors[1]):
        raise Failure(f"there is a counterexample, which --trace shows:\n{output}")
    elif "Full statespace search" not in output or re.search(
            "not completed|too small|out of memory|MEMLIM bound", output):
        raise Failure(f"the search was incomplete:\n{output}")
    return int(float(states[1]))


def search(check: Check, trace: bool, folder: Path) -> int:
    bounds = asdict(BOUNDS[check.bounds])
    spin = ["spin", *(f"-D{name.upper()}={value}" for name, value in bounds.items()),
            *check.switches, *(["-DUNSORTED"] if trace else [])]
    # Looking for a counterexample usually takes less time than optimizing for it would.
    flags = ["-O1" if check.violates else "-O2", "-w", "-DSAFETY", "-DNOFAIR", "-DNOREDUCE",
             f"-DMEMLIM={MEMORY_MIB}"]

    for source in Path(__file__).resolve().parent.glob("*.pml"):
        shutil.copy(source, folder)
    execute([*spin, "-a", "fencing.pml"], folder)
    execute(["gcc", *flags, "-o", "pan", "pan.c"], folder)
    output = execute(["./pan", "-n", "-m100000", "-w23"], folder)
    if trace and (folder / "fencing.pml.trail").exists():
        replay = execute([*spin, "-T", "-B", "-t", "fencing.pml"], folder)
        print(replay.partition("spin: ")[0], end="")
    return judge(check, output)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def passes(check: Check, trace: bool) -> bool:
    before = cpu_seconds()
    try:
        with tempfile.TemporaryDirectory(prefix="fenced-model-") as folder:
            states = search(check, trace, Path(folder))
    except Failure as failure:
        print(f"FAIL {check.name}: {failure}", flush=True)
        return False
    print(f"ok   {check.name:<34}{states:>10,} states {cpu_seconds() - before:5.1f} s", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", nargs="*", help="run only the checks whose names start so")
    parser.add_argument("--list", action="store_true", help="name the checks and run none")
    parser.add_argument("--trace", action="store_true", help="print each counterexample")
    options = parser.parse_args()
    checks = all_checks()

    for prefix in options.prefix:
        if not any(check.name.startswith(prefix) for check in checks):
            parser.error(f"no check's name starts with {prefix}")
    checks = [check for check in checks if check.name.startswith(tuple(options.prefix or [""]))]
    if options.list:
        print("\n".join(check.name for check in checks))
        return 0
    for tool in ("spin", "gcc"):
        if not shutil.which(tool):
            parser.error(f"{tool} is not installed")

    results = [passes(check, options.trace) for check in checks]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
