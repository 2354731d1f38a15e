"""How long a campaign that knows no bug takes to find the real bugs of an earlier corpus."""

import csv
import tempfile
from pathlib import Path

from campaigns import THIS, Build, Cores, campaign, output_of


def bugs_listed(before: Build, backend: str) -> list[Path]:
    """Returns this checkout's copies of the cases, since those have signatures."""
    names = (backend, backend.partition(":")[0])
    with (before.corpus / "manifest.csv").open(newline="") as manifest:
        return [THIS.corpus / r["case"] for r in csv.DictReader(manifest) if r["backend"] in names]


def times_found(
    build: Build, flags: list[str], bugs: list[Path], cores: Cores
) -> tuple[dict[str, float], list[float]]:
    """Returns when each bug first failed, and how long each finding took to reduce."""
    first: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "out"
        findings = [f for f in campaign(build, flags, cores, out)["findings"] if f["fails"] > 0]
        for finding in sorted(findings, key=lambda each: each["found_after"]):
            matcher = THIS.program.with_name("gpufuzz-resembles")
            if bug := output_of([matcher, out / finding["case"], *bugs]).strip():
                first.setdefault(Path(bug).stem, finding["found_after"])
    return first, [finding["reduce_seconds"] for finding in findings]
