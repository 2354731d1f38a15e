"""What the benchmarks of `gpufuzz exec` share."""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
GPUFUZZ = Path(os.environ.get("GPUFUZZ", HERE.parents[1] / "build" / "gpufuzz")).resolve()


def compile_cuda(name: str, folder: Path) -> Path:
    """Builds one of the programs with nvcc, which links cudart statically."""
    program = folder / name
    source = HERE / "programs" / f"{name}.cu"
    subprocess.run(["nvcc", "-O2", "-arch=native", source, "-o", program, "-ldl"], check=True)
    return program
