"""./dev vm with no scenario: the bed's tests, the watchdog comparison and the scenarios."""

import argparse
import signal
import sys
from dataclasses import replace

from ..bed.errors import BedError
from ..run import Tally, python_jobs, scenario_jobs
from .image import debian_image

_JOB_TIMEOUT_S = 1800


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev vm")
    parser.add_argument("--only", nargs="+", default=[""], metavar="NAME",
                        help="run only the tests whose names contain one of these")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    jobs = [replace(job, timeout_s=_JOB_TIMEOUT_S)
            for job in (*python_jobs("vm"), *scenario_jobs("vm", _JOB_TIMEOUT_S))
            if any(name in job.name for name in options.only)]
    if not jobs:
        parser.error("no test has such a name")
    tally = Tally()
    try:
        debian_image()
        tally.run(jobs, at_once=1)  # Guests keep real time, and need the cores to themselves.
    except BedError as error:
        print(f"vm: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    for name in tally.failed:
        print(f"failed: {name}")
    print(f"{tally.passed} passed, {len(tally.failed)} failed")
    return 1 if tally.failed else 0
