#!/usr/bin/env python3
"""Measures gpufuzz and what it is compared with in one run, and prints the table for the docs."""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from campaigns import ELEMENTS, GPUFUZZ, STATEMENTS, flags_for, seconds_to_failure, steady_rates

HERE = Path(__file__).resolve().parent
CORPUS = HERE.parents[1] / "corpus"
PYTHON = os.environ.get("GPUFUZZ_PYTHON", "python3")
CORES = len(os.sched_getaffinity(0))
CALM = ["--stress", "none"]
PACKED = 8  # Programs in one compilation.
QUICK_ENOUGH = 0.2  # Seconds to a fault.
Rows = Iterator[tuple[str, ...]]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def rate(number: float) -> str:
    return f"{number:,.0f}/s" if number >= 100 else f"{number:.1f}/s"


def compared(name: str, ours: float, other: str, theirs: float) -> tuple[str, ...]:
    return name, rate(ours), f"{other}: {rate(theirs)}", f"{ours / theirs:.2f}"


def builtin_backend(given: argparse.Namespace) -> str:
    return "builtin:cuda" if given.device == "cuda" else "builtin:sim"


def builtin(given: argparse.Namespace) -> Rows:
    backend, loop = builtin_backend(given), GPUFUZZ.with_name("gpufuzz-bare-loop")
    for family in ("lifetime", "dag"):
        flags = [*flags_for(family), "--jobs", "1"]
        bare = output_of(loop, backend.split(":")[1], family, str(STATEMENTS), str(ELEMENTS))
        calm = steady_rates(backend, flags + CALM).cases
        yield compared(f"`{backend}`, `{family}`", calm, "Its bare calls", float(bare))
        full = steady_rates(backend, flags)
        name = f"The same with all stress, and {rate(full.stalls)} stalls that take effect"
        yield compared(name, full.cases, "Without", calm)


def faults(given: argparse.Namespace) -> Rows:
    def median(program: Path, fault: str) -> float:
        backend = builtin_backend(given)
        return statistics.median(
            seconds_to_failure(program, backend, fault, seed) for seed in range(1, 11)
        )

    planted = sorted(file.stem for file in CORPUS.glob("*.case"))
    times = {fault: median(GPUFUZZ, fault) for fault in planted}
    for fault, seconds in times.items():
        print(f"{fault}: {seconds:.3f} s", file=sys.stderr)
        if seconds >= QUICK_ENOUGH:
            before = median(given.before, fault) if given.before else 0
            then = (
                (f"`--before`: {before:.2f} s", f"{seconds / before:.2f}") if before else ("", "")
            )
            yield f"Median time to `{fault}`", f"{seconds:.2f} s", *then
    if quick := [seconds for seconds in times.values() if seconds < QUICK_ENOUGH]:
        yield f"The longest median time of {len(quick)} faults", f"{max(quick):.2f} s", "", ""


def baseline(title: str, way: str, device: str) -> tuple[str, float]:
    speed, cores = map(float, output_of(PYTHON, HERE / "baselines.py", way, device).split())
    return f"{title}, on {cores:.1f} cores", speed


def direct_rates(device: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        file, cases = Path(folder) / "rate", "300"
        worker = shlex.join([PYTHON, str(HERE / "direct_calls.py"), device, cases, str(file)])
        flags = ["--worker", worker, "--cases", cases, "--jobs", "1", "--out", f"{folder}/out"]
        output_of(GPUFUZZ, *flags_for("lifetime"), *CALM, *flags)
        return [float(word) for word in file.read_text().split()]


def torch(given: argparse.Namespace) -> Rows:
    backend, flags = f"torch:{given.device}", flags_for("lifetime") + CALM
    one = steady_rates(backend, [*flags, "--jobs", "1"]).cases
    bare, without_graphs = direct_rates(given.device)
    yield compared(f"`{backend}`, 1 job", one, "Its bare calls", bare)
    if given.device == "cuda":
        yield compared("The same", one, "Only the cases without a graph", without_graphs)
    usual = steady_rates(backend, flags, warm_up=9, seconds=14)
    name = f"`{backend}`, {usual.jobs} jobs"
    yield compared(name, usual.cases, *baseline("Hypothesis", "hypothesis", given.device))
    yield compared(name, usual.cases, *baseline("A random loop", "random", given.device))


def jax(given: argparse.Namespace) -> Rows:
    backend = f"jax:{given.device}"
    flags = [*flags_for("lifetime"), *CALM, "--pack", str(PACKED)]
    usual = steady_rates(backend, flags, warm_up=13, seconds=22)
    programs, executions = PACKED * usual.cases, PACKED * usual.executions
    name = f"`{backend}`, {usual.jobs} jobs, `--pack {PACKED}`; {rate(executions)} executions"
    yield compared(name, programs, *baseline("One `jit` for each", "jit", given.device))


def scaling(_: argparse.Namespace) -> Rows:
    backend, families = "builtin:sim", "dag,lifetime"
    alone = [*flags_for(families), "--jobs", "1"]
    one = steady_rates(backend, alone)
    for what, flags in (
        ("statements", flags_for(families, statements=10 * STATEMENTS)),
        ("elements", flags_for(families, elements=10 * ELEMENTS)),
    ):
        more = steady_rates(backend, [*flags, "--jobs", "1"])
        times = [f"{1000 / rates.cases:.2f} ms" for rates in (more, one)]
        sizes = [f"{rates.peak_bytes >> 20} MiB" for rates in (more, one)]
        name = f"`{backend}`, 10 times the {what}"
        yield f"{name}: time", *times, f"{one.cases / more.cases:.1f}"
        yield f"{name}: memory", *sizes, f"{more.peak_bytes / one.peak_bytes:.1f}"
    if CORES >= 16:  # As many again generate the cases.
        eight = steady_rates(backend, [*flags_for(families), "--jobs", "8"]).cases
        yield compared(f"`{backend}`, 8 jobs", eight, "1 job", one.cases)
        with ThreadPoolExecutor(8) as pool:
            apart = pool.map(steady_rates, [backend] * 8, [alone] * 8)
        yield compared("The same", eight, "8 campaigns at once", sum(r.cases for r in apart))


PARTS: dict[str, Callable[[argparse.Namespace], Rows]] = {
    part.__name__: part for part in (builtin, faults, torch, jax, scaling)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cuda", "cpu"])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--before", type=Path, help="another gpufuzz, to time slow faults against")
    given = parser.parse_args()
    print(f"{CORES} cores\n\n| What | gpufuzz | Against | Ratio |\n|---|---|---|---|")
    for name in given.only:
        for row in PARTS[name](given):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
