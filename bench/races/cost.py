#!/usr/bin/env python3
"""Measures what `gpufuzz races` costs beside compute-sanitizer's memcheck, one run at a time.

It fails unless the checker takes at most half of memcheck's time, fully sees 99% of the kernels,
and needs under 2% more memory for ten times the steps. Arguments name the workloads to run.
"""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
GPUFUZZ = os.environ.get("GPUFUZZ", str(HERE.parents[1] / "build" / "gpufuzz"))
# Enough for the checker to fill the window of steps that it remembers.
STEPS = {"small_launches": 100, "resnet": 10}
MEMCHECK_STEPS = 5


@dataclass
class Measured:
    seconds: float
    kibibytes: int
    report: str


def measure(prefix: list[str], name: str, steps: int, printed: Path | None = None) -> Measured:
    command = [*prefix, sys.executable, str(HERE / "workloads.py"), name, str(steps)]
    report = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    ((seconds, kibibytes),) = re.findall(
        r"measured (\S+) (\d+)", printed.read_text() if printed else report
    )
    return Measured(float(seconds), int(kibibytes), report)


def checked(name: str, steps: int) -> Measured:
    with tempfile.TemporaryDirectory() as out:
        return measure(
            [GPUFUZZ, "races", "--out", out, "--"], name, steps, Path(out, "command.stdout")
        )


def meets_targets(name: str) -> bool:
    plain = measure([], name, STEPS[name]).seconds
    memcheck = measure(["compute-sanitizer", "--tool=memcheck"], name, MEMCHECK_STEPS).seconds
    short, long = checked(name, STEPS[name]), checked(name, 10 * STEPS[name])
    ((kernels, unseen),) = re.findall(r"checked (\d+) kernels.*; (\d+) kernel", short.report)
    unseen_share, growth = int(unseen) / int(kernels), long.kibibytes / short.kibibytes - 1
    print(short.report, file=sys.stderr)
    print(
        f"| `{name}` | {plain * 1000:.1f} ms | {memcheck / plain:.1f}x "
        f"| {long.seconds / plain:.1f}x | {long.seconds / memcheck:.2f} "
        f"| {unseen_share:.1%} | {growth:+.1%} |",
        flush=True,
    )
    return long.seconds <= memcheck / 2 and unseen_share < 0.01 and growth < 0.02


if __name__ == "__main__":
    print("| Workload | A plain step | memcheck | gpufuzz | Ratio | Not fully seen | Memory |")
    print("|---|---|---|---|---|---|---|")
    verdicts = [meets_targets(name) for name in sys.argv[1:] or STEPS]
    sys.exit(not all(verdicts))
