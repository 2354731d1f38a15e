#!/usr/bin/env python3
"""Measures what the idle library adds to a launch-bound loop, and fails at 5% or more."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from common import GPUFUZZ, compile_cuda

with tempfile.TemporaryDirectory() as scratch:
    program = compile_cuda("launch_cost", Path(scratch))
    out = Path(scratch) / "out"
    flags = ["--stress", "none", "--compare", "status", "--out", str(out)]
    subprocess.run([GPUFUZZ, "exec", *flags, "--", program], check=True, stdout=subprocess.DEVNULL)
    report = (out / "calm.stdout").read_text()
print(report, end="")
sys.exit(max(float(share) for share in re.findall(r"(\S+)%", report)) >= 5)
