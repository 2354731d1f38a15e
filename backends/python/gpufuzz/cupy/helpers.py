"""Functions that the source of a program calls. An export holds those that it needs."""

from collections.abc import Callable

import cupy as cp
import cupyx
import numpy as np


def versions() -> str:
    return f"cupy {cp.__version__}"


def hold_stream(microseconds: int) -> None:
    """Keeps the current stream busy for about that long."""
    code = "for (auto end = clock64() + n; clock64() < end;) {} y = 0;"
    cp.ElementwiseKernel("int64 n", "int64 y", code, "hold")(
        microseconds * 2000, cp.empty(1, "int64")
    )


def pinned(array: np.ndarray) -> object:
    copy = cupyx.empty_pinned(array.shape, array.dtype)
    copy[...] = array
    return copy


def bytes_in_use() -> int:
    cp.cuda.Device().synchronize()
    return int(cp.get_default_memory_pool().used_bytes())


def captured(function: Callable[..., object], graphs: list[object], *arguments: object) -> object:
    """Runs the function as a CUDA graph, after a warm-up that loads its kernels."""
    function(*arguments)
    stream = cp.cuda.get_current_stream()
    stream.begin_capture()
    try:
        results = function(*arguments)
    finally:
        graphs.append(graph := stream.end_capture())
    graph.launch()
    return results


def window(start: cp.ndarray, size: int, extent: int) -> cp.ndarray:
    """Returns `size` positions from `start` on, moved so that all are below `extent`."""
    return cp.where(start < 0, start + extent, start).clip(0, extent - size) + cp.arange(size)


def fft(x: cp.ndarray) -> cp.ndarray:
    y = cp.fft.fft(x[..., 0] + 1j * x[..., 1])
    return cp.stack([y.real, y.imag], -1)


def scan_segments(x: cp.ndarray, lengths: cp.ndarray, axis: int, combine: cp.ufunc) -> cp.ndarray:
    """Combines each element with the one 1, 2, 4, ... places before it in the same segment."""
    x = cp.moveaxis(x, axis, -1).copy()
    numbers = cp.searchsorted(cp.cumsum(lengths, dtype="int64"), cp.arange(x.shape[-1]), "right")
    distance = 1
    while distance < x.shape[-1]:
        earlier, later = x[..., :-distance], x[..., distance:]
        later[...] = cp.where(
            numbers[:-distance] == numbers[distance:], combine(earlier, later), later
        )
        distance *= 2
    return cp.moveaxis(x, -1, axis)


def fold_segments(x: cp.ndarray, lengths: cp.ndarray, axis: int, combine: cp.ufunc) -> cp.ndarray:
    running = cp.moveaxis(scan_segments(x, lengths, axis, combine), axis, -1)
    running = cp.concatenate([cp.zeros((*running.shape[:-1], 1), x.dtype), running], -1)
    return cp.moveaxis(running.take(cp.where(lengths > 0, cp.cumsum(lengths), 0), -1), -1, axis)


def stencil(x: cp.ndarray, axis: int, weights: list[int], edge: str) -> cp.ndarray:
    x = cp.moveaxis(x, axis, -1)
    total, extent = cp.zeros(x.shape, x.dtype), x.shape[-1]
    for tap, weight in enumerate(weights if extent else []):
        places = cp.arange(extent) + (tap - len(weights) // 2)
        inside = places % extent if edge == "wrap" else places.clip(0, extent - 1)
        term = x.take(inside, -1) * weight
        total += cp.where(inside == places, term, cp.zeros_like(term)) if edge == "zero" else term
    return cp.moveaxis(total, -1, axis)
