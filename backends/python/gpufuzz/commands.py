"""The commands of a wheel. Each one replaces this process by a program inside the package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def find_file(name: str) -> Path:
    """Returns the path of one of gpufuzz's programs or libraries."""
    package = Path(__file__).resolve().parent
    companions = package.parents[1]  # In a build folder, or below an installation's prefix.
    wheel = [package / "bin", package / "libexec/gpufuzz"]
    for folder in [*wheel, companions, companions.parent.parent / "bin"]:
        if (folder / name).is_file():
            return folder / name
    raise FileNotFoundError(f"{package} has no {name}; install gpufuzz again")


def become(name: str) -> NoReturn:
    if not os.environ.get("GPUFUZZ_PYTHON"):
        os.environ["GPUFUZZ_PYTHON"] = sys.executable
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    program = find_file(name)
    # The lines that replay a finding start with this word, so it has to lead back here.
    launcher = Path(sys.executable).with_name(name)
    called = sys.argv[0] if Path(sys.argv[0]).name == name else str(launcher)
    os.execv(program, [called, *sys.argv[1:]])


def gpufuzz() -> NoReturn:
    become("gpufuzz")


def nightly() -> NoReturn:
    become("gpufuzz-nightly")


def slurm() -> NoReturn:
    become("gpufuzz-slurm")
