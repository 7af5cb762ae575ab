"""./dev mutate: takes each rule out of a copy of the source, and demands that the random mode
notices. The tree and the shipped programs are never touched."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from .rules import MUTATIONS, Edit

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FENCED_BUILD", SOURCE / "build")) / "plain"
PROGRAM = "fencectl/fencectl"


class Stale(Exception):
    """The source no longer has what a mutation edits."""


def apply(edits: list[Edit]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for edit in edits:
        text = texts.get(edit.file) or (SOURCE / edit.file).read_text()
        found = list(re.finditer(r"\s+".join(map(re.escape, edit.old.split())), text))
        if len(found) != 1:
            raise Stale(f"{edit.file} has {len(found)} of: {edit.old}")
        texts[edit.file] = text[:found[0].start()] + edit.new + text[found[0].end():]
    return texts


def build(edits: list[Edit], folder: Path) -> Path:
    """Objects named first win over the libraries' own."""
    objects = []
    for file, text in apply(edits).items():
        objects.append(str(folder / (Path(file).stem + ".o")))
        subprocess.run(["cc", "-std=gnu11", "-D_GNU_SOURCE", "-O2", f"-I{SOURCE}", "-xc", "-c", "-",
                        "-o", objects[-1]], input=text, text=True, check=True)
    commands = subprocess.check_output(["ninja", "-t", "commands", PROGRAM], cwd=BUILD, text=True)
    link = shlex.split(commands.splitlines()[-1])
    at = link.index("-o") + 1
    link[at:at + 1] = [str(folder / "mutant"), *objects]
    subprocess.run(link, cwd=BUILD, check=True)
    return folder / "mutant"


def failures_of(program: Path, seed: int, count: int, jobs: int) -> dict[int, str]:
    run = subprocess.run(
        [program, "simulate", "--random", "--json", "--seed", str(seed), "--count", str(count),
         "--jobs", str(jobs)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    return {failure["seed"]: failure["reason"] for failure in json.loads(run.stdout)["failures"]}


def first_failure(mutant: Path, limit: int, jobs: int) -> str | None:
    """Of the seeds that pass without the mutation."""
    seed, count = 1, 100
    while seed <= limit:
        for failed, reason in sorted(failures_of(mutant, seed, count, jobs).items()):
            if not failures_of(BUILD / PROGRAM, failed, 1, 1):
                return f"seed {failed}: {reason}"
        seed, count = seed + count, min(2 * count, 2000)
    return None


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev mutate")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only rules that contain one")
    parser.add_argument("--seeds", type=int, default=100_000, help="how many to try for each")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    chosen = [name for name in MUTATIONS if any(part in name for part in options.names or [""])]
    survivors = 0

    for name in chosen:
        with tempfile.TemporaryDirectory() as folder:
            try:
                found = first_failure(build(MUTATIONS[name], Path(folder)), options.seeds,
                                      options.jobs)
                print(f"caught  {name}: {found}" if found else f"MISSED  {name}", flush=True)
            except Stale as stale:
                found = None
                print(f"STALE   {name}: {stale}", flush=True)
        survivors += found is None
    print(f"{len(chosen) - survivors} passed, {survivors} failed")
    return 1 if survivors or not chosen else 0


if __name__ == "__main__":
    sys.exit(main())
