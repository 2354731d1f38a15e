#!/usr/bin/env python3
"""Compares ways to place stalls: the rounds that go wrong, and the time that a round takes."""

import shlex
import subprocess
import tempfile
from pathlib import Path

from common import GPUFUZZ, compile_cuda

STRATEGIES = [
    "",
    "stall 300us chance 30%",
    "stall 20ms chance 30%",
    "stall 20ms stream 1",
    "stall 20ms stream 1 until-blocked",
]

with tempfile.TemporaryDirectory() as scratch:
    row, schedule = Path(scratch) / "row", Path(scratch) / "schedule"
    command = shlex.join([str(compile_cuda("windows", Path(scratch))), str(row)])
    print("| Schedule | Window of 50 µs | 1 ms | 10 ms |\n|---|---|---|---|")
    for strategy in STRATEGIES:
        schedule.write_text(f"gpufuzz-schedule 1\ncommand {command}\n{strategy}\n")
        replay = subprocess.run(
            [GPUFUZZ, "replay", schedule, "--runs", "1"], stdout=subprocess.DEVNULL, check=False
        )
        if replay.returncode > 1:
            raise SystemExit(replay.returncode)
        print(f"| {f'`{strategy}`' if strategy else 'None'} |{row.read_text()}", flush=True)
