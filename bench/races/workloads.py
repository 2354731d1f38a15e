"""The loops that cost.py times. Usage: workloads.py NAME STEPS.

It prints the seconds of a step after the warm-up, and its peak memory on the host in KiB.
"""

import resource
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

torch: Any = import_module("torch")


def small_launches() -> Callable[[], None]:
    x = torch.zeros(1024, device="cuda")

    def step() -> None:
        for _ in range(1000):
            x.add_(1)

    return step


def resnet() -> Callable[[], None]:
    network = import_module("torchvision.models").resnet18().cuda()
    optimiser = torch.optim.SGD(network.parameters(), 0.01)
    images = torch.randn(32, 3, 224, 224, device="cuda")
    labels = torch.randint(0, 1000, (32,), device="cuda")

    def step() -> None:
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(images), labels).backward()
        optimiser.step()

    return step


def seconds_of(step: Callable[[], None], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / count


if __name__ == "__main__":
    chosen = {"small_launches": small_launches, "resnet": resnet}[sys.argv[1]]()
    seconds_of(chosen, 2)
    seconds = seconds_of(chosen, int(sys.argv[2]))
    print("measured", seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
