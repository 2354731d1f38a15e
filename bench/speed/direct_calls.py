"""A torch worker that also times the bare calls. Usage: direct_calls.py DEVICE CASES FILE.

It keeps each case's compiled function and inputs. After the last case it calls them in a tight
loop, and writes the cases a second to the file: of all, and of those that capture no graph.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpufuzz.core.worker import Worker
from gpufuzz.torch import WORKER

SECONDS = 2


def rate_of(calls: list[Callable[[], object]]) -> float:
    start, count = time.monotonic(), 0
    while time.monotonic() < start + SECONDS:
        for call in calls:
            call()
        count += len(calls)
    return count / (time.monotonic() - start)


def start_timed(options: Any, cases: int, file: Path) -> Any:
    runtime: Any = WORKER.start_runtime(options)
    prepare = runtime.prepare
    calls: list[Callable[[], object]] = []
    plain_calls: list[Callable[[], object]] = []

    def prepare_and_keep(program: Any) -> None:
        prepare(program)
        names = runtime.names.copy()
        exec(program.run, names)

        def run(*inputs: object) -> object:
            def call() -> None:
                names["run"](*inputs)
                if program.has_graphs:
                    runtime.tidy_up(program)  # Or their pools would fill the card.

            calls.append(call)
            if not program.has_graphs:
                plain_calls.append(call)
            if runtime.programs == cases:
                file.write_text(f"{rate_of(calls)} {rate_of(plain_calls)}")
            return names["run"](*inputs)

        runtime.names["run"] = run

    runtime.prepare = prepare_and_keep
    return runtime


def main() -> None:
    device, cases, file = sys.argv[1:]
    timed = Worker(WORKER.writer, lambda options: start_timed(options, int(cases), Path(file)))
    timed.main("torch", [], device)


if __name__ == "__main__":
    main()
