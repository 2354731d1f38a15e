"""Functions that the source of a program calls. An export holds those that it needs."""

import os  # noqa: F401
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np  # noqa: F401
from jax import lax


def versions() -> str:
    return f"jax {jax.__version__} on {jax.devices()[0].device_kind}"


def memory_of(kind: str) -> jax.sharding.Sharding:
    return jax.sharding.SingleDeviceSharding(jax.devices()[0], memory_kind=kind)


def fft(x: jax.Array) -> jax.Array:
    y = jnp.fft.fft(lax.complex(x[..., 0], x[..., 1]))
    return jnp.stack([y.real, y.imag], -1)


def segment_numbers(lengths: jax.Array, extent: int) -> jax.Array:
    return (jnp.arange(extent)[:, None] >= jnp.cumsum(lengths)).sum(1)


def fold_segments(
    x: jax.Array, lengths: jax.Array, axis: int, fold: Callable[..., jax.Array]
) -> jax.Array:
    numbers = segment_numbers(lengths, x.shape[axis])
    return jnp.moveaxis(fold(jnp.moveaxis(x, axis, 0), numbers, len(lengths)), 0, axis)


def scan_segments(
    x: jax.Array, lengths: jax.Array, axis: int, combine: Callable[..., jax.Array]
) -> jax.Array:
    """Combines each element with the one 1, 2, 4, ... places before it in the same segment."""
    x = jnp.moveaxis(x, axis, -1)
    numbers, distance = segment_numbers(lengths, x.shape[-1]), 1
    while distance < x.shape[-1]:
        earlier, later = x[..., :-distance], x[..., distance:]
        later = jnp.where(numbers[:-distance] == numbers[distance:], combine(earlier, later), later)
        x = jnp.concatenate([x[..., :distance], later], -1)
        distance *= 2
    return jnp.moveaxis(x, -1, axis)


def stencil(x: jax.Array, axis: int, weights: list[int], edge: str) -> jax.Array:
    if x.size == 0:
        return x
    widths = [(len(weights) // 2 if i == axis else 0,) * 2 for i in range(x.ndim)]
    wide = jnp.pad(x, widths, {"zero": "constant", "clamp": "edge", "wrap": "wrap"}[edge])
    total = jnp.zeros_like(x)
    for tap, weight in enumerate(weights):
        total += weight * lax.slice_in_dim(wide, tap, tap + x.shape[axis], axis=axis)
    return total
