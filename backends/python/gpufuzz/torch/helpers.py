"""Functions that the source of a program calls. An export holds those that it needs."""

from collections.abc import Callable
from typing import Any

import torch


def versions() -> str:
    return f"torch {torch.__version__}"


def hold_stream(microseconds: int) -> None:
    """Keeps the current stream busy for about that long."""
    torch.cuda._sleep(microseconds * 2000)


def bytes_in_use() -> int:
    torch.cuda.synchronize()
    return torch.cuda.memory_allocated()


def limit_memory(size: int, most_of_the_card: float) -> None:
    torch.cuda.set_per_process_memory_fraction(
        min(size / torch.cuda.get_device_properties().total_memory, most_of_the_card)
    )


def captured(function: Callable[..., object], graphs: list[object], *arguments: object) -> object:
    """Runs the function as a CUDA graph, after the warm-up that a capture needs."""
    function(*arguments)
    graphs.append(graph := torch.cuda.CUDAGraph())
    graph.capture_begin()
    try:
        results = function(*arguments)
    finally:
        graph.capture_end()
    graph.replay()
    return results


def accumulated(
    objective: Callable[..., torch.Tensor], *arguments: torch.Tensor, graphed: bool = False
) -> torch.Tensor | None:
    """Adds up the first argument's gradient over two batches, of which the second weighs 0."""
    x, *others = (argument.detach() for argument in arguments)
    x.requires_grad_()
    step: Any = torch.cuda.make_graphed_callables(objective, (x, *others)) if graphed else objective
    for weight in (1, 0):
        (step(x, *others) * weight).backward()
    return x.grad


def window(start: torch.Tensor, size: int, extent: int) -> torch.Tensor:
    """Returns `size` positions from `start` on, moved so that all are below `extent`."""
    start = torch.where(start < 0, start + extent, start).clamp(0, extent - size)
    return start.long() + torch.arange(size, device=start.device)


def segment_numbers(x: torch.Tensor, lengths: torch.Tensor, axis: int) -> torch.Tensor:
    # With its size given, repeat_interleave does not wait for the device.
    numbers = torch.repeat_interleave(lengths.long(), output_size=x.shape[axis])
    return numbers.reshape([x.shape[axis]] + [1] * (x.dim() - 1 - axis)).expand_as(x)


def scan_segments(
    x: torch.Tensor, lengths: torch.Tensor, axis: int, combine: Callable[..., torch.Tensor]
) -> torch.Tensor:
    """Combines each element with the one 1, 2, 4, ... places before it in the same segment."""
    numbers = segment_numbers(x, lengths, axis)
    distance = 1
    while (rest := x.shape[axis] - distance) > 0:
        together = numbers.narrow(axis, 0, rest) == numbers.narrow(axis, distance, rest)
        later = x.narrow(axis, distance, rest)
        combined = combine(x.narrow(axis, 0, rest), later)
        x = torch.cat([x.narrow(axis, 0, distance), torch.where(together, combined, later)], axis)
        distance *= 2
    return x


def stencil(x: torch.Tensor, axis: int, weights: list[int], edge: str) -> torch.Tensor:
    reach, extent = len(weights) // 2, x.shape[axis]
    if edge == "zero" or extent == 0:
        wide = torch.nn.functional.pad(x, [0, 0] * (x.dim() - 1 - axis) + [reach, reach])
    else:
        places = torch.arange(-reach, extent + reach, device=x.device)
        wide = x.index_select(
            axis, places.clamp(0, extent - 1) if edge == "clamp" else places % extent
        )
    total = torch.zeros_like(x)
    for tap, weight in enumerate(weights):
        total = torch.add(total, wide.narrow(axis, tap, extent), alpha=weight)
    return total
