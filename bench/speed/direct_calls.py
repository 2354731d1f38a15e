"""A torch worker that also times the bare calls. Usage: direct_calls.py DEVICE CASES FILE.

It keeps each case's compiled function and inputs. After the last case it calls them in a tight
loop, and writes the cases a second to the file.
"""

import importlib
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

BACKENDS = Path(__file__).resolve().parents[2] / "backends"
SECONDS = 2


def rate_of(calls: list[tuple[Callable[..., object], tuple[object, ...]]]) -> float:
    start, count = time.monotonic(), 0
    while time.monotonic() < start + SECONDS:
        for function, inputs in calls:
            function(*inputs)
        count += len(calls)
    return count / (time.monotonic() - start)


def start_timed(options: Any, cases: int, file: Path) -> Any:
    runtime = importlib.import_module("torch_runtime").start(options)
    prepare, calls = runtime.prepare, []

    def prepare_and_keep(program: Any) -> None:
        prepare(program)
        function = runtime.names["run"]

        def run(*inputs: object) -> object:
            if not program.functions:  # A graph's capture is in the source too, and is no op.
                calls.append((function, inputs))
            if runtime.programs == cases:
                file.write_text(str(rate_of(calls)))
            return function(*inputs)

        runtime.names["run"] = run

    runtime.prepare = prepare_and_keep
    return runtime


def main() -> None:
    device, cases, file = sys.argv[1:]
    sys.path[:0] = [str(BACKENDS / "python"), str(BACKENDS / "torch")]
    writer = importlib.import_module("torch_writer").TorchWriter
    importlib.import_module("serving").serve(
        "torch", writer, lambda options: start_timed(options, int(cases), Path(file)), device
    )


if __name__ == "__main__":
    main()
