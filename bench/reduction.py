#!/usr/bin/env python3
"""Measures how fast and how far a race is reduced on one backend.

Usage: bench/reduction.py [BACKEND]. The default is builtin.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

GPUFUZZ = os.environ.get("GPUFUZZ", str(Path(__file__).resolve().parents[1] / "build" / "gpufuzz"))
BACKEND = ["--backend", sys.argv[1] if len(sys.argv) > 1 else "builtin"]
RACE = "--fault early-release --max-findings 1"


def gpufuzz(*arguments: str | Path) -> str:
    finished = subprocess.run([GPUFUZZ, *arguments], capture_output=True, text=True, check=False)
    if finished.returncode > 1:
        sys.exit(finished.stderr)
    return finished.stdout


def campaign(out: Path, flags: str, *more: str | Path) -> dict[str, Any]:
    gpufuzz(*BACKEND, *flags.split(), *more, "--out", out)
    summary: dict[str, Any] = json.loads((out / "summary.json").read_text())
    return summary


def measure_race(scratch: Path) -> None:
    findings = []
    for seed in range(1, 11):
        out = scratch / f"race-{seed}"
        findings.append(campaign(out, f"{RACE} --seed {seed}")["findings"][0])
        replay = gpufuzz("replay", out / findings[-1]["case"], "--fault", "none")
        findings[-1]["clean"] = replay.startswith("passed")
    print(
        "early-release, worst of 10 seeds:",
        f"found in {max(f['found_after'] for f in findings):.2f} s,",
        f"reduced in {max(f['reduce_seconds'] for f in findings):.2f} s",
        f"to {max(f['statements'] for f in findings)} statements",
        f"that fail {min(f['fails'] for f in findings)}/20;",
        f"{sum(f['clean'] for f in findings)} of 10 pass without the fault",
    )


def measure_reduction(scratch: Path, name: str, flags: str, *more: str | Path) -> None:
    finding = campaign(scratch / name, f"{RACE} --seed 1 --no-reduce {flags}", *more)["findings"][0]
    start = time.monotonic()
    report = gpufuzz("--reduce", scratch / name / finding["original"], "-o", scratch / "small.case")
    outcome = next(line.strip() for line in report.splitlines() if ", fails " in line)
    print(f"{name}: {finding['statements']} statements became {outcome}", end=" ")
    print(f"in {time.monotonic() - start:.1f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        measure_race(scratch)
        # The input of accelerate-llvm#111's test.
        (scratch / "gmm.txt").write_text("2 5 1000\n" + "-1\n" * 2030 + "1 0\n")
        gpufuzz("import", "gmm", scratch / "gmm.txt", "-o", scratch / "gmm.case")
        measure_reduction(scratch, "GMM gradient", "--from", scratch / "gmm.case")
        measure_reduction(
            scratch, "long case", "--family lifetime --statements 2000 --elements 256"
        )


if __name__ == "__main__":
    main()
