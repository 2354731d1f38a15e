#!/usr/bin/env python3
"""Measures whether a campaign's memory is flat after its first minute, and exits with 1 if not.

Usage: bench/memory.py [MINUTES [FLAGS...]]. The default is 10 minutes of builtin:sim. It samples
the resident memory of gpufuzz and its workers, and compares the medians of whole minutes, because
single samples follow the sizes of the cases in flight.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GPUFUZZ = os.environ.get("GPUFUZZ", str(Path(__file__).resolve().parents[1] / "build" / "gpufuzz"))
MOST_GROWTH = 1.10


def resident_mebibytes(process: int) -> list[float]:
    """That of the process, and then of each descendant. Any of them may end at any moment."""
    try:
        pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
        lists = [path.read_text() for path in Path(f"/proc/{process}/task").glob("*/children")]
    except (FileNotFoundError, ProcessLookupError):
        return [0]
    below = [size for child in " ".join(lists).split() for size in resident_mebibytes(int(child))]
    return [pages * os.sysconf("SC_PAGE_SIZE") / 2**20, *below]


def main() -> None:
    minutes = int(sys.argv[1]) if len(sys.argv) > 1 else 10
    flags = sys.argv[2:] or ["--backend", "builtin:sim", "--seed", "1"]
    samples: list[list[list[float]]] = [[] for _ in range(minutes)]
    with tempfile.TemporaryDirectory() as out:
        campaign = subprocess.Popen([GPUFUZZ, *flags, "--time", f"{minutes}m", "--out", out])
        start = time.monotonic()
        while campaign.poll() is None and (minute := int(time.monotonic() - start) // 60) < minutes:
            samples[minute].append(resident_mebibytes(campaign.pid))
            time.sleep(0.5)
        if campaign.wait() > 1 or minutes < 3 or not samples[-1]:
            sys.exit("the campaign has to run to its end, and for 3 minutes at least")
    medians = [statistics.median(map(sum, minute)) for minute in samples]
    growth = max(medians[2:]) / medians[1]
    print("MiB in each minute:", *(f"{median:.0f}" for median in medians))
    harness = [statistics.median(sample[0] for sample in minute) for minute in samples]
    print("of which gpufuzz itself:", *(f"{median:.0f}" for median in harness))
    print(
        f"the highest later minute is {growth:.2f} of the second; flat is {MOST_GROWTH:.2f} or less"
    )
    sys.exit(growth > MOST_GROWTH)


if __name__ == "__main__":
    main()
