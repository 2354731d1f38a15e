#!/usr/bin/env python3
"""Pads a race with 100 irrelevant lines, and has cvise shrink it by the recipe in docs/exec.md.

Arguments are passed on to cvise.
"""

import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import GPUFUZZ, HERE

RACE = """\
import cupy
import cupyx
stream = cupy.cuda.Stream(non_blocking=True).use()
target = cupy.empty(2048, int)
for number in range(2, 6):
    source = cupyx.empty_pinned(2048, int)
    source.fill(number)
    target.set(source)
    del source
    cupyx.empty_pinned(2048, int).fill(0)
    assert set(target.tolist()) == {number}
""".splitlines()


def padding(block: int, indent: str) -> list[str]:
    """Twenty-five lines, of which every fifth uses the GPU."""
    return [
        f"{indent}extra_{block}_{n} = "
        + (f"(cupy.asarray([{n}]) + {block}).tolist()" if n % 5 == 0 else f"sum(range({n}))")
        for n in range(25)
    ]


padded = [*RACE[:2], *padding(0, ""), *RACE[2:5], *padding(1, "    "), *RACE[5:10]]
padded += [*padding(2, "    "), *RACE[10:], *padding(3, "")]

with tempfile.TemporaryDirectory() as scratch:
    source = Path(scratch) / "race.py"
    source.write_text("\n".join(padded) + "\n")
    test = [str(GPUFUZZ), "exec", "--interesting", "--stress", "stall", "--runs", "2", "--"]
    flags = ["--n", "1", "--pass-group-file", str(HERE / "lines.json"), *sys.argv[1:]]
    start = time.monotonic()
    command = shlex.join([*test, sys.executable, source.name])
    subprocess.run(["cvise", *flags, "--commands", command, source.name], cwd=scratch, check=True)
    left = source.read_text().splitlines()
print(f"{len(padded)} lines became {len(left)} in {time.monotonic() - start:.0f} s;", end=" ")
print(f"the race itself has {len(RACE)}")
sys.exit(len(left) > 1.5 * len(RACE))
