"""Runs campaigns of a build of gpufuzz on chosen cores, and reads figures off their results."""

import dataclasses
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

PYTHON = os.environ.get("GPUFUZZ_PYTHON", "python3")
SAMPLED_CASES = 1000
OP = re.compile(r"^ *\w[\w ]* = (?!input |loop )", re.MULTILINE)

Cores = Sequence[int]
Summary = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Build:
    """A checkout of gpufuzz that has been built in its folder `build`."""

    checkout: Path
    limit: int = 0  # The seconds after which a campaign is interrupted; 0 for never.

    @property
    def program(self) -> Path:
        return self.checkout / "build/gpufuzz"

    @property
    def corpus(self) -> Path:
        return self.checkout / "corpus"


THIS = Build(Path(__file__).resolve().parents[2])


def output_of(command: Sequence[str | Path], cores: Cores = (), **variables: str) -> str:
    """Status 1 only means that gpufuzz has found a bug."""
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
    ended = subprocess.run(
        [*pinned, *command], env=os.environ | variables, stdout=subprocess.PIPE, check=False
    )
    if ended.returncode not in (0, 1):
        sys.exit(f"this ended with status {ended.returncode}: {' '.join(map(str, command))}")
    return ended.stdout.decode()


def campaign(build: Build, flags: Sequence[str], cores: Cores, out: Path) -> Summary:
    """No campaign finds kernels that another one has compiled."""
    with tempfile.TemporaryDirectory() as cache:
        caches = dict.fromkeys(("TORCHINDUCTOR_CACHE_DIR", "CUPY_CACHE_DIR"), cache)
        limited = ["timeout", "--foreground", "--preserve-status", "--signal=INT", str(build.limit)]
        output_of([*limited, build.program, *flags, "--out", out], cores, **caches)
    return dict(json.loads((out / "summary.json").read_text()))


def ops_in_a_case(build: Build, flags: Sequence[str], cases: int) -> float:
    """Returns the mean over a campaign's first cases, which `gen` prints.

    `gen` starts a worker only to hear its hello, so a recording of that stands in for the worker.
    """
    with tempfile.TemporaryDirectory() as name:
        python, hello = Path(name) / "python", Path(name) / "hello"
        python.write_text(
            '#!/bin/sh\nif [ -s "$HELLO" ]; then cat "$HELLO" >&4; exec cat <&3; fi\n'
            '{ "$PYTHON" "$@" 4>&1 >&2; } | tee /dev/fd/4 >"$HELLO"\n'
        )
        python.chmod(0o700)
        variables = {"GPUFUZZ_PYTHON": str(python), "PYTHON": PYTHON, "HELLO": str(hello)}

        def ops_in(index: int) -> int:
            command: list[str | Path] = [build.program, "gen", *flags, "--index", str(index)]
            return len(OP.findall(output_of(command, (), **variables)))

        first = ops_in(0)  # This records the hello.
        with ThreadPoolExecutor() as pool:
            return statistics.fmean([first, *pool.map(ops_in, range(1, min(cases, SAMPLED_CASES)))])


@dataclasses.dataclass(frozen=True)
class Rate:
    ops: float  # Of distinct programs, in a second.
    fresh_share: float | None  # Of the workers' time. The first release did not measure it.


def default_rate(build: Build, backend: str, seconds: int, cores: Cores, *more: str) -> Rate:
    """Times a campaign with the default flags and the build's own corpus."""
    flags = ["--backend", backend, "--seed", "1", *more]
    limits = ["--time", f"{seconds}s", "--corpus", str(build.corpus)]
    with tempfile.TemporaryDirectory() as folder:
        summary = campaign(build, flags + limits, cores, Path(folder) / "out")
    cases, spent = summary["cases"], summary.get("time_spent")
    new = [finding["id"] for finding in summary["findings"] if not finding["known"]]
    print(build.checkout, backend, f"{cases} cases, new: {new}", spent, file=sys.stderr)
    share = spent and (spent["compile"] + spent["search"]) / sum(spent.values())
    return Rate(cases * ops_in_a_case(build, flags, cases) / seconds, share)
