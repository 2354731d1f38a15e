"""The worker for NumPy. Its exports show a case to the maintainers of any other runtime."""

from gpufuzz.core.calls import FUNCTIONS
from gpufuzz.core.numpy_composites import NUMPY_COMPOSITES
from gpufuzz.kit import INFIX, Kit, Template, choose, spelled_types

PRELUDE = '''\
import math
import numpy as np

np.seterr(all="ignore")

def window(start, size, extent):
    """Returns the slice of `size` from `start` on, moved so that it ends within `extent`."""
    start = min(max(int(start) + extent * (start < 0), 0), extent - size)
    return slice(start, start + size)

def segments(x, lengths, axis):
    return np.split(x, np.cumsum(lengths)[:-1], axis)[: len(lengths)]

def fold_segments(x, lengths, axis, combine):
    nothing = np.zeros((*x.shape[:axis], 1, *x.shape[axis + 1 :]), x.dtype)
    parts = [
        combine.reduce(part, axis, x.dtype, keepdims=True) if part.shape[axis] else nothing
        for part in segments(x, lengths, axis)
    ]
    return np.concatenate([nothing.take([], axis), *parts], axis)

def scan_segments(x, lengths, axis, combine):
    parts = [combine.accumulate(part, axis, x.dtype) for part in segments(x, lengths, axis)]
    return np.concatenate([x.take([], axis), *parts], axis)

def stencil(x, axis, weights, edge):
    if x.size == 0:
        return x
    widths = [(len(weights) // 2 if i == axis else 0,) * 2 for i in range(x.ndim)]
    wide = np.pad(x, widths, {"zero": "constant", "clamp": "edge", "wrap": "wrap"}[edge])
    places = np.arange(x.shape[axis])
    return sum(weight * wide.take(places + tap, axis) for tap, weight in enumerate(weights))

def fft(x):
    y = np.fft.fft(x[..., 0] + 1j * x[..., 1])
    return np.stack([y.real, y.imag], -1).astype(x.dtype)
'''


def combining(template: str) -> Template:
    functions = {"add": "np.add", "min": "np.minimum", "max": "np.maximum"}
    return choose("with", {how: template.replace("F", name) for how, name in functions.items()})


OPS: dict[str, Template] = {
    **{op: str(call).replace("{np}", "np") for op, call in NUMPY_COMPOSITES.items()},
    **{op: f"np.{op}({{x}})" for op in FUNCTIONS},
    **INFIX,
    "neg": "-{x}",
    "not": "~{x}",
    "atan": "np.arctan({x})",
    "erf": "np.vectorize(math.erf, [float])({x}).astype({type})",
    "div": choose("is_float", {True: "{x} / {y}", False: "({x} - np.fmod({x}, {y})) // {y}"}),
    "rem": "np.fmod({x}, {y})",
    "min": "np.minimum({x}, {y})",
    "max": "np.maximum({x}, {y})",
    "select": "np.where({x}, {y}, {z})",
    "cast": "{x}.astype({type})",
    "stop_gradient": "{x}",
    "fill": "np.full({shape}, {value}, {type})",
    "iota": "np.indices({shape})[{axis}].astype({type})",
    "reshape": "{x}.reshape({shape})",
    "transpose": "{x}.transpose({axes})",
    "broadcast": "np.broadcast_to({x}.reshape({padded}), {shape})",
    "slice": "{x}[{at}{part}]",
    "reverse": "np.flip({x}, {axis})",
    "concat": "np.concatenate([{x}, {y}], {axis})",
    "pad": "np.pad({x}, {widths})",
    "fold": combining("F.reduce({x}, {axis}, {type})"),
    "scan": combining("F.accumulate({x}, {axis}, {type})"),
    "fold_segments": combining("fold_segments({x}, {y}, {axis}, F)"),
    "scan_segments": combining("scan_segments({x}, {y}, {axis}, F)"),
    "gather": "{x}.take({y}, {axis})",
    "stencil": 'stencil({x}, {axis}, {weights}, "{edge}")',
    "matmul": "{x} @ {y}",
    "alias": "{x}",
    "slice_at": "{x}[{at}window({y}, {size}, {extent})]",
    "sort": "np.sort({x}, {axis})",
    "fft": "fft({x})",
    "count_nonzero": 'np.asarray(np.count_nonzero({x}, {axes}), "int64")',
}

MUTATIONS: dict[str, Template] = {
    "scatter_add": "np.add.at({r}, np.s_[{at}{y}], {z})",
    "update": "{r}[{at}{part}] = {y}",
    "update_at": "{r}[{at}window({z}, {size}, {extent})] = {y}",
    "update_box": "{r}[{box}] = {y}",
}

WORKER = Kit(
    name="numpy",
    prelude=PRELUDE,
    version="np.__version__",
    dtypes=spelled_types('"{}"', without=("bf16",)),
    upload="{x}",
    download="np.asarray({x})",
    ops=OPS,
    mutations=MUTATIONS,
    # NumPy's vectorised functions promise 4 ULPs.
    declared={"op_by_op": True, "ulps": dict.fromkeys(["exp", "log", "sin", "cos", "tanh"], 4)},
).worker()
