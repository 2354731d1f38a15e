"""What people use today. Usage: baselines.py hypothesis|random DEVICE.

Each way tests PyTorch against NumPy, on programs like those of the family `lifetime`, and prints
how many ops it checks in a second.
"""

import importlib
import random
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

STATEMENTS, ELEMENTS = 20, 4096
SECONDS = 10
OPS = ("input", "input", "input", "add", "sub", "mul", "neg", "reverse", "scan")
# An op, and the earlier statements that are its operands.
Program = list[tuple[str, int, int]]
Check = Callable[[Program, int], None]


def draw_program(below: Callable[[int], int]) -> Program:
    rest = [(OPS[below(len(OPS))], below(i), below(i)) for i in range(1, STATEMENTS)]
    return [("input", 0, 0), *rest]


def ops_in(program: Program) -> int:
    return sum(op != "input" for op, _, _ in program)


def draw_inputs(program: Program, seed: int) -> list[np.ndarray]:
    source = np.random.default_rng(seed)
    return [source.integers(-8, 8, ELEMENTS) for op, _, _ in program if op == "input"]


def evaluate(program: Program, library: Any, inputs: list[Any]) -> list[Any]:
    """Returns the values that nothing reads. Integers wrap around in each library."""
    values: list[Any] = []
    unread, fresh = set(), iter(inputs)
    for op, i, j in program:
        unread.add(len(values))
        if op == "input":
            values.append(next(fresh))
            continue
        x, y = values[i], values[j]
        if op in ("add", "sub", "mul"):
            unread -= {i, j}
            values.append(x + y if op == "add" else x - y if op == "sub" else x * y)
        else:
            unread -= {i}
            values.append(
                -x if op == "neg" else x.cumsum(0) if op == "scan" else library.flip(x, (0,))
            )
    return [values[i] for i in sorted(unread)]


def against_numpy(run: Callable[[Program, list[np.ndarray]], list[Any]]) -> Check:
    def check(program: Program, seed: int) -> None:
        inputs = draw_inputs(program, seed)
        for wanted, got in zip(evaluate(program, np, inputs), run(program, inputs), strict=True):
            assert np.array_equal(wanted, got), program

    return check


def torch_check(device: str) -> Check:
    torch = importlib.import_module("torch")
    torch.set_num_threads(1)

    def run(program: Program, inputs: list[np.ndarray]) -> list[Any]:
        arrays = [torch.from_numpy(x).to(device) for x in inputs]
        return [value.cpu().numpy() for value in evaluate(program, torch, arrays)]

    return against_numpy(run)


def rate_of_loop(check: Check, seconds: float) -> float:
    source, start, count = random.Random(seconds), time.monotonic(), 0
    while time.monotonic() < start + seconds:
        program = draw_program(source.randrange)
        check(program, count)
        count += ops_in(program)
    return count / (time.monotonic() - start)


def rate_of_hypothesis(check: Check) -> float:
    hypothesis = importlib.import_module("hypothesis")
    integers = hypothesis.strategies.integers
    examples = []

    def test(data: Any) -> None:
        program = draw_program(lambda count: data.draw(integers(0, count - 1)))
        check(program, data.draw(integers(0, 2**32)))
        examples.append(program)

    settings = hypothesis.settings(max_examples=600, deadline=None, database=None, derandomize=True)
    start = time.monotonic()
    settings(hypothesis.given(hypothesis.strategies.data())(test))()
    return sum(map(ops_in, examples)) / (time.monotonic() - start)


def main() -> None:
    way, device = sys.argv[1:]
    check = torch_check(device)
    check(draw_program(random.Random(0).randrange), 0)
    rate_of_loop(check, 0.5)  # Loads the kernels.
    print(rate_of_hypothesis(check) if way == "hypothesis" else rate_of_loop(check, SECONDS))


if __name__ == "__main__":
    main()
