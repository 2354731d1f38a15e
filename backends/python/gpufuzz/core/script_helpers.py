"""Functions that the source of a program calls, on any runtime. An export holds those it needs."""

import ctypes
import gc  # noqa: F401

import numpy as np


def stall(launch: int, microseconds: int) -> None:
    """Makes a launch or copy, counted from now, start late, as it may on a busy GPU."""
    getattr(ctypes.CDLL(None), "gpufuzz_stall", lambda *_: None)(launch, microseconds)


def abandon(array: object) -> None:
    """Leaves the array to the collector, in a reference cycle."""
    cycle = [array]
    cycle.append(cycle)


def seeded(seed: int, count: int, low: float, step: float, points: int) -> np.ndarray:
    """Draws low + step * k with k below `points`, or a fraction if that is 0, from SplitMix64."""
    z = (np.arange(1, count + 1, dtype=object) * 0x9E3779B97F4A7C15 + seed) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    z = z ^ z >> 31
    return np.array(low + step * (z * points >> 64 if points else (z >> 11) / 2**53))
