"""Measures whether green and red can be believed once a bug is in the corpus.

usage: known_bugs.py pairs|worker-pairs|repeats|speed [--seeds N] [--only BUG...]

pairs         With one planted fault accepted, does each other one turn the run red?
worker-pairs  The same for the similar bugs of the tests' worker.
repeats       With a fault accepted, how many later runs of 400 cases are red?
speed         The cases a second with a known fault, against those without it.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = Path(os.environ.get("GPUFUZZ", ROOT / "build/gpufuzz")).resolve()
WORKER = ROOT / "tests/harness/triage/buggy_worker.py"
FAULTS = [
    "early-release",
    "late-collect",
    "no-eviction",
    "evict-in-flight",
    "stale-eviction",
    "external-early-free",
    "device-heap-leak",
    "missing-wait",
    "pinned-reuse",
    "uninitialised",
    "scan-boundary",
    "swallowed-oom",
    "crash",
]

Target = Callable[..., list[str]]


def planted(*faults: str) -> list[str]:
    return ["--backend", "builtin:sim", "--fault", ",".join(faults), "--jobs", "1"]


def worker(*bugs: str) -> list[str]:
    return ["--worker", shlex.join([sys.executable, str(WORKER), *bugs]), "--jobs", "1"]


def campaign(out: Path, *flags: object) -> dict[str, Any]:
    folder = Path(tempfile.mkdtemp(dir=out))
    command = [str(word) for word in (PROGRAM, *flags, "--out", folder)]
    status = subprocess.run(command, capture_output=True, check=False).returncode
    summary: dict[str, Any] = json.loads((folder / "summary.json").read_text())
    return summary | {"status": status, "folder": folder}


def accept(out: Path, target: list[str], seed: int) -> Path:
    """Returns a corpus that holds the first finding of a campaign."""
    first = campaign(out, *target, "--seed", seed, "--cases", 20000, "--max-findings", 1)
    corpus: Path = first["folder"] / "corpus"
    found = first["folder"] / first["findings"][0]["case"]
    command = [str(PROGRAM), "corpus", "add", str(found), "--corpus", str(corpus), *target]
    subprocess.run(command, capture_output=True, check=True)
    return corpus


def new_signatures(summary: dict[str, Any]) -> list[str]:
    return [each["signature"] or each["id"] for each in summary["findings"] if not each["known"]]


def count_misses(jobs: Iterable[Callable[[], list[str | None]]], what: str) -> None:
    """Each job returns, for each of its runs, None or what was wrong with the verdict."""
    runs = misses = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for results in pool.map(lambda job: job(), jobs):
            runs += len(results)
            for miss in filter(None, results):
                misses += 1
                print(miss, flush=True)
    print(f"{runs - misses} of {runs} runs {what}")


def pairs(out: Path, target: Target, known: list[str], bugs: list[str], seeds: int) -> None:
    def with_known(first: str, seed: int) -> list[str | None]:
        corpus = accept(out, target(first), 100 + seed)
        results: list[str | None] = []
        for other in bugs:
            if other == first:
                continue
            flags = ["--corpus", corpus, "--seed", seed, "--cases", 5000, "--max-findings", 1]
            status = campaign(out, *target(first, other), *flags)["status"]
            miss = f"{first} hides {other} (seed {seed}, status {status})"
            results.append(None if status == 1 else miss)
        return results

    jobs = [lambda b=bug, s=seed: with_known(b, s) for seed in range(seeds) for bug in known]
    count_misses(jobs, "are red")


def repeats(out: Path, faults: list[str], seeds: int) -> None:
    def later_runs(fault: str, first_seed: int) -> list[str | None]:
        corpus = accept(out, planted(fault), 100 + first_seed)
        results: list[str | None] = []
        for seed in range(first_seed, min(first_seed + 10, seeds)):
            run = campaign(out, *planted(fault), "--corpus", corpus, "--seed", seed, "--cases", 400)
            miss = f"{fault}, seed {seed}: {new_signatures(run) or run['error']}"
            results.append(miss if run["status"] else None)
        return results

    jobs = [lambda f=fault, s=s: later_runs(f, s) for fault in faults for s in range(0, seeds, 10)]
    count_misses(jobs, "are green")


def speed(out: Path, faults: list[str], seeds: int) -> None:
    def rate(*flags: object) -> float:
        run = campaign(out, *flags, "--cases", 3000)
        return float(run["cases"] / run["seconds"])

    for fault in faults:
        corpus = accept(out, planted(fault), 100)
        ratios = [
            rate(*planted(fault), "--corpus", corpus, "--seed", seed)
            / rate(*planted("none"), "--seed", seed)
            for seed in range(seeds)
        ]
        print(f"{fault}: {statistics.median(ratios):.0%} of the cases a second", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("measure", choices=["pairs", "worker-pairs", "repeats", "speed"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only", nargs="+", help="the bugs to accept; by default all")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        if given.measure == "worker-pairs":
            listing = subprocess.check_output([sys.executable, WORKER], env={"LIST_BUGS": ""})
            bugs = listing.decode().split()
            pairs(out, worker, given.only or bugs, bugs, given.seeds)
        elif given.measure == "pairs":
            pairs(out, planted, given.only or FAULTS, FAULTS, given.seeds)
        else:
            measure = repeats if given.measure == "repeats" else speed
            measure(out, given.only or FAULTS, given.seeds)


if __name__ == "__main__":
    main()
