"""Runs gpufuzz, and reads rates off its result folder."""

import dataclasses
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

GPUFUZZ = Path(os.environ.get("GPUFUZZ", Path(__file__).resolve().parents[2] / "build/gpufuzz"))
STATEMENTS, ELEMENTS = 20, 4096


@dataclasses.dataclass
class Rates:
    """Each is for one second."""

    cases: float
    executions: float
    stalls: float
    jobs: int
    peak_bytes: int  # Of the largest process.


def flags_for(family: str, statements: int = STATEMENTS, elements: int = ELEMENTS) -> list[str]:
    return f"--seed 1 --family {family} --statements {statements} --elements {elements}".split()


def read_summary(folder: Path) -> dict[str, Any]:
    file = folder / "summary.json"
    return dict(json.loads(file.read_text())) if file.exists() else {"seconds": 0}


def steady_rates(backend: str, flags: list[str], warm_up: int = 1, seconds: int = 5) -> Rates:
    """Leaves out the first seconds, in which workers start. A campaign reports every 2 s."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "out"
        command = [str(GPUFUZZ), "--backend", backend, *flags]
        command += ["--time", f"{seconds}s", "--out", str(folder)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as campaign:
            first = read_summary(folder)
            while not (ended := os.wait4(campaign.pid, os.WNOHANG))[0]:
                first = first if first["seconds"] >= warm_up else read_summary(folder)
                time.sleep(0.1)
        last = read_summary(folder)
    if os.waitstatus_to_exitcode(ended[1]) > 1 or not warm_up <= first["seconds"] < last["seconds"]:
        sys.exit(f"this campaign gave no rate: {' '.join(command)}")
    window = last["seconds"] - first["seconds"]
    return Rates(
        (last["cases"] - first["cases"]) / window,
        (last["executions"] - first["executions"]) / window,
        (last["stress"].get("stall", 0) - first["stress"].get("stall", 0)) / window,
        last["jobs"],
        ended[2].ru_maxrss * 1024,
    )


def seconds_to_failure(program: Path, backend: str, fault: str, seed: int) -> float:
    """From the start of the search until a failing case is on disk."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "out"
        flags = f"--backend {backend} --fault {fault} --seed {seed}".split()
        with subprocess.Popen([program, *flags, "--out", folder], stdout=subprocess.PIPE) as search:
            assert search.stdout is not None
            search.stdout.readline()
            start = time.monotonic()
            while not any(folder.glob("*.case")):
                if search.poll() is not None:
                    sys.exit(f"{program} did not find {fault} with seed {seed}")
                time.sleep(0.002)
            seconds = time.monotonic() - start
            search.kill()
    return seconds
