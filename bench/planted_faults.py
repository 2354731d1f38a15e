#!/usr/bin/env python3
"""Prints the median time, over 10 seeds, that a campaign takes to find each planted fault.

Usage: bench/planted_faults.py [BACKEND]. The default is builtin.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
GPUFUZZ = os.environ.get("GPUFUZZ", str(CHECKOUT / "build/gpufuzz"))


def seconds_to_failure(backend: str, fault: str, seed: int) -> float:
    """From the start of the search until a failing case is on disk."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name) / "out"
        flags = f"--backend {backend} --fault {fault} --seed {seed}".split()
        with subprocess.Popen([GPUFUZZ, *flags, "--out", folder], stdout=subprocess.PIPE) as search:
            assert search.stdout is not None
            search.stdout.readline()
            start = time.monotonic()
            while not any(folder.glob("*.case")):
                if search.poll() is not None:
                    sys.exit(f"gpufuzz did not find {fault} with seed {seed}")
                time.sleep(0.002)
            seconds = time.monotonic() - start
            search.kill()
    return seconds


def main() -> None:
    backend = sys.argv[1] if len(sys.argv) > 1 else "builtin"
    for fault in sorted(file.stem for file in (CHECKOUT / "corpus").glob("*.case")):
        times = [seconds_to_failure(backend, fault, seed) for seed in range(1, 11)]
        print(f"{fault}: {statistics.median(times):.2f} s", flush=True)


if __name__ == "__main__":
    main()
