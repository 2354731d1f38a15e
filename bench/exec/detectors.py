#!/usr/bin/env python3
"""Tabulates which tools catch the bugs in hazards.py, and how they slow its rounds.

An argument names a file in which to keep the time of a round for every run.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import GPUFUZZ, HERE
from hazards import HAZARDS

ROUNDS = 20
REPEATED_ROUNDS = 1000
SANITIZER = ["compute-sanitizer", "--tool=memcheck", "--track-stream-ordered-races=all"]


class Bench:
    def __init__(self, log: Path) -> None:
        self.log = log

    def run(self, name: str, tool: str, prefix: list[str], rounds: int, **variables: str) -> str:
        command = [sys.executable, str(HERE / "hazards.py"), name, str(rounds), str(self.log)]
        environment = os.environ | variables | {"HAZARD_LABEL": f"{name}/{tool}"}
        finished = subprocess.run(
            prefix + command, env=environment, capture_output=True, text=True, check=False
        )
        return finished.stdout + finished.stderr

    def times(self, name: str, tool: str) -> list[float]:
        rows = [line.split() for line in self.log.read_text().splitlines()]
        return [float(seconds) for label, seconds in rows if label == f"{name}/{tool}"]

    def slowdown(self, name: str, tool: str) -> str:
        """Of the tool's slowest run, if any got to its end."""
        times, plain = self.times(name, tool), self.times(name, "plain")
        return f", {max(times) / plain[0]:.1f}x" if times and plain else ""

    def repetition(self, name: str) -> str:
        output = self.run(name, "plain", [], REPEATED_ROUNDS)
        return f"{require(r'wrong results: ([0-9]+)', output)}/{REPEATED_ROUNDS}"

    def compute_sanitizer(self, name: str) -> str:
        output = self.run(name, "compute", SANITIZER, ROUNDS)
        errors = int(require(r"ERROR SUMMARY: (\d+)", output))
        wrong = int(require(r"wrong results: (\d+)", output))
        verdict = "caught" if errors else "wrong result, no report" if wrong else "missed"
        return verdict + self.slowdown(name, "compute")

    def torch_sanitizer(self, name: str) -> str:
        if name.startswith("cupy_"):
            return "no PyTorch"
        output = self.run(name, "torch", [], ROUNDS, TORCH_CUDA_SANITIZER="1")
        require("(the careful form is right)", output)
        if "CSAN detected" in output:
            return "caught"
        wrong = int(require(r"wrong results: (\d+)", output))
        return ("wrong result, no report" if wrong else "missed") + self.slowdown(name, "torch")

    def races(self, name: str) -> str:
        prefix = [str(GPUFUZZ), "races", "--out", str(self.log.with_name(f"races-{name}")), "--"]
        output = self.run(name, "races", prefix, ROUNDS)
        verdict = "missed" if require(r"(no|\d+ new) race", output) == "no" else "caught"
        return verdict + self.slowdown(name, "races")

    def gpufuzz(self, name: str) -> str:
        output = self.run(name, "gpufuzz", [str(GPUFUZZ), "exec", "--interesting", "--"], ROUNDS)
        if require(r"(?m)^(not |)interesting", output):
            print(f"{name}:\n{output}", file=sys.stderr)
            return "missed" + self.slowdown(name, "gpufuzz")
        run = require(r"run (\d+): (?!nothing)", output)
        return f"caught in run {run}" + self.slowdown(name, "gpufuzz")

    def row(self, name: str) -> str:
        others = self.repetition, self.compute_sanitizer, self.torch_sanitizer
        cells = []
        for tool in (*others, self.races, self.gpufuzz):
            try:
                cells.append(tool(name))
            except LookupError as error:
                print(f"{name}, {tool.__name__}: {error}", file=sys.stderr)
                cells.append("did not run")
        return f"| `{name}` | {' | '.join(cells)} |"


def require(pattern: str, output: str) -> str:
    if match := re.search(pattern, output):
        return match[1]
    raise LookupError(output[-500:])


def main() -> None:
    print("| Bug | Repetition | compute-sanitizer | PyTorch's sanitizer | `races` | `exec` |")
    print("|---|---|---|---|---|---|")
    # The programs start side by side, and take turns on the GPU.
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        bench = Bench(Path(sys.argv[1] if len(sys.argv) > 1 else f"{scratch}/log"))
        for row in pool.map(bench.row, [hazard.__name__ for hazard in HAZARDS]):
            print(row, flush=True)


if __name__ == "__main__":
    main()
