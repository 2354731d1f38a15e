#!/usr/bin/env python3
"""Prints the table of docs/figures.md: default campaigns beside those of an earlier release."""

import argparse
import functools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from campaigns import PYTHON, THIS, Build, Cores, Rate, campaign, default_rate, output_of
from rediscovery import bugs_listed, times_found

CORES = sorted(os.sched_getaffinity(0))
SEEDS = (1, 2, 3)
BACKENDS = {
    "cpu": ["torch:cpu", "torch-compile:cpu", "jax:cpu"],
    "cuda": ["torch:cuda", "torch-compile:cuda", "cupy:cuda", "jax:cuda"],
}
# What the baselines' programs and the bare calls are like.
STATEMENTS, ELEMENTS = "20", "4096"
SIZES = ["--statements", STATEMENTS, "--elements", ELEMENTS]

Result = TypeVar("Result")
Rows = Iterator[tuple[str, ...]]


def row(what: str, ours: float, other: str, theirs: float, unit: str = "/s") -> tuple[str, ...]:
    texts = [f"{x:,.0f}{unit}" if x >= 100 else f"{x:.1f}{unit}" for x in (ours, theirs)]
    return what, texts[0], f"{other}: {texts[1]}", f"{ours / theirs:.2f}"


def side_by_side(tasks: list[Callable[[Cores], Result]]) -> list[Result]:
    """Runs as many at once as there are cores for, each on equally many cores of its own."""
    lanes = min(len(tasks), len(CORES))
    each = len(CORES) // lanes

    def work(lane: int) -> list[Result]:
        return [task(CORES[lane * each : (lane + 1) * each]) for task in tasks[lane::lanes]]

    with ThreadPoolExecutor(lanes) as pool:
        done = list(pool.map(work, range(lanes)))
    return [done[i % lanes][i // lanes] for i in range(len(tasks))]


def rediscovery_on(given: argparse.Namespace, backend: str) -> Rows:
    if not (bugs := bugs_listed(given.before, backend)):
        return
    flags = ["--backend", backend, "--time", f"{given.seconds}s", "--seed"]
    campaigns = side_by_side(
        [
            functools.partial(times_found, build, [*flags, str(seed)], bugs)
            for seed in SEEDS
            for build in given.builds
        ]
    )
    both = campaigns[0::2], campaigns[1::2]
    print(backend, *both, sep="\n", file=sys.stderr)
    # A bug that a campaign misses counts as its whole time.
    ours, theirs = (
        statistics.median(
            statistics.fmean(first.get(bug.stem, given.seconds) for bug in bugs)
            for first, _ in runs
        )
        for runs in both
    )
    found = [" ".join(str(len(first)) for first, _ in runs) for runs in both]
    what = f"`{backend}`: time to each of {len(bugs)} bugs, of which the seeds found {found[0]}"
    yield row(what, ours, f"Before, which found {found[1]}", theirs, " s")
    reductions = [[each for _, seconds in runs for each in seconds] for runs in both]
    if all(reductions):
        ours, theirs = map(statistics.median, reductions)
        yield row(f"`{backend}`: the median reduction", ours, "Before", theirs, " s")


def rediscovery(given: argparse.Namespace) -> Rows:
    for backend in given.backends:
        yield from rediscovery_on(given, backend)


def rate_on(given: argparse.Namespace, backend: str) -> tuple[str, ...]:
    """On a GPU the builds run in turn, so that each has the card to itself."""
    tasks: list[Callable[[Cores], Rate]] = [
        functools.partial(default_rate, build, backend, given.seconds) for build in given.builds
    ]
    ours, theirs = [t(CORES) for t in tasks] if given.device == "cuda" else side_by_side(tasks)
    what = f"`{backend}`: ops checked, with {ours.fresh_share:.0%} of the time on fresh cases"
    return row(what, ours.ops, "Before", theirs.ops)


def rates(given: argparse.Namespace) -> Rows:
    return (rate_on(given, backend) for backend in given.backends)


def baselines(given: argparse.Namespace) -> Rows:
    backend, script = f"torch:{given.device}", Path(__file__).with_name("baselines.py")
    theirs = {}
    for title, way in (("A random loop", "random"), ("Hypothesis", "hypothesis")):
        command: list[str | Path] = [PYTHON, script, way, given.device]
        printed = side_by_side([functools.partial(output_of, command)] * len(CORES))
        theirs[f"{title} on each core"] = sum(map(float, printed))
    alike = ["--family", "lifetime", "--stress", "none", *SIZES]
    for programs, flags in (("by default", []), ("in programs like theirs", alike)):
        ours = default_rate(THIS, backend, given.seconds, CORES, *flags).ops
        what = f"`{backend}` on {len(CORES)} cores: ops checked {programs}"
        yield from (row(what, ours, title, rate) for title, rate in theirs.items())


def builtin_backend(given: argparse.Namespace) -> str:
    return "builtin:cuda" if given.device == "cuda" else "builtin:sim"


def bare_calls(given: argparse.Namespace) -> Rows:
    backend, loop = builtin_backend(given), THIS.program.with_name("gpufuzz-bare-loop")
    for family in ("lifetime", "dag"):
        flags = f"--backend {backend} --seed 1 --family {family} --stress none --jobs 1 --time 5s"
        with tempfile.TemporaryDirectory() as folder:
            summary = campaign(THIS, flags.split() + SIZES, CORES, Path(folder) / "out")
        bare = float(output_of([loop, backend.split(":")[1], family, STATEMENTS, ELEMENTS]))
        what = f"`{backend}`, family `{family}`, 1 job, no stress: cases"
        yield row(what, summary["cases"] / summary["seconds"], "Its bare calls", bare)


def seconds_to_reduce_chain(backend: str, length: int) -> float:
    """Only the chain's last op has the fault, and no earlier op can simply be deleted."""
    lines = [f"v{i + 1} = add v{i} x" for i in range(length)]
    start = ["gpufuzz 1", "x = input i32[33] seed=1", "v0 = input i32[33] seed=2"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "chain.case"
        path.write_text("\n".join([*start, *lines, f"y = scan v{length}", "output y"]))
        begun = time.monotonic()
        output_of(
            [THIS.program, "--reduce", path, "--backend", backend, "--fault", "scan-boundary"]
        )
        return time.monotonic() - begun


def chains(given: argparse.Namespace) -> Rows:
    backend = builtin_backend(given)
    long, short = (1000 * seconds_to_reduce_chain(backend, length) for length in (1000, 100))
    yield row(f"`{backend}`: reducing a chain of 1000 ops", long, "Of 100 ops", short, " ms")


PARTS: dict[str, Callable[[argparse.Namespace], Rows]] = {
    part.__name__: part for part in (rediscovery, rates, baselines, bare_calls, chains)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=BACKENDS)
    parser.add_argument(
        "before", type=lambda path: Build(Path(path).resolve()), help="a built earlier checkout"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--backends", nargs="+", help="the default is all of that device")
    parser.add_argument("--seconds", type=int, default=300, help="of each campaign")
    parser.add_argument(
        "--limit", type=int, default=0, help="interrupts a campaign that takes more seconds in all"
    )
    given = parser.parse_args()
    if 0 < given.limit <= given.seconds:
        parser.error("--limit has to be longer than --seconds")
    given.builds = [Build(build.checkout, given.limit) for build in (THIS, given.before)]
    given.backends = given.backends or BACKENDS[given.device]
    print(f"{len(CORES)} cores\n\n| What | gpufuzz | Against | Ratio |\n|---|---|---|---|")
    for name in given.only:
        for cells in PARTS[name](given):
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
