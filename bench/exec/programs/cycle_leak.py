"""A loop that needs 128 MiB, but leaves each step's activations in a reference cycle."""

from importlib import import_module
from typing import Any

torch: Any = import_module("torch")


class Step:
    def __init__(self, state: Any) -> None:
        self.activations = torch.tanh(state)
        self.report: Any = lambda: float(self.activations.mean())  # The cycle.


state = torch.ones(16 << 20, device="cuda")
for _ in range(200):
    state.add_(Step(state).report())
print("done")
