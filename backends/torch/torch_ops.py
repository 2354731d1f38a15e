"""Each op of the case format, in PyTorch's own terms."""

from collections.abc import Callable

import torch
from protocol import Json
from torch import Tensor

DTYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "i32": torch.int32,
    "i64": torch.int64,
    "f32": torch.float32,
    "f64": torch.float64,
}
COMBINERS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "add": torch.add,
    "min": torch.minimum,
    "max": torch.maximum,
}


def fill(s: Json, device: torch.device) -> Tensor:
    dtype = DTYPES[s["dtype"]]
    value = float(s["value"]) if dtype.is_floating_point else int(s["value"])
    return torch.full(s["shape"], value, dtype=dtype, device=device)


def spread(x: Tensor, axes: list[int], shape: list[int]) -> Tensor:
    """Returns `x` with its axes placed at `axes` of `shape`, and repeated along the others."""
    extents = [extent if axis in axes else 1 for axis, extent in enumerate(shape)]
    return x.reshape(extents).expand(shape)


def iota(s: Json, device: torch.device) -> Tensor:
    positions = torch.arange(s["shape"][s["axis"]], device=device).to(DTYPES[s["dtype"]])
    return spread(positions, [s["axis"]], s["shape"])


def divide(s: Json, x: Tensor, y: Tensor) -> Tensor:
    return torch.div(x, y, rounding_mode=None if x.is_floating_point() else "trunc")


def take_range(s: Json, x: Tensor) -> Tensor:
    return x[(slice(None),) * s["axis"] + (slice(s["start"], s["stop"], s["step"]),)]


def pad_axis(x: Tensor, axis: int, before: int, after: int) -> Tensor:
    return torch.nn.functional.pad(x, [0, 0] * (x.dim() - 1 - axis) + [before, after])


def fold(s: Json, x: Tensor) -> Tensor:
    if s["with"] == "add":
        return x.sum(s["axis"], dtype=x.dtype)
    return x.amin(s["axis"]) if s["with"] == "min" else x.amax(s["axis"])


def scan(s: Json, x: Tensor) -> Tensor:
    if s["with"] == "add":
        return x.cumsum(s["axis"], dtype=x.dtype)
    running: Tensor = (x.cummin(s["axis"]) if s["with"] == "min" else x.cummax(s["axis"])).values
    return running


def segment_numbers(s: Json, x: Tensor, lengths: Tensor) -> Tensor:
    # With its size given, repeat_interleave does not wait for the device.
    numbers = torch.repeat_interleave(lengths.long(), output_size=x.shape[s["axis"]])
    return spread(numbers, [s["axis"]], list(x.shape))


def fold_segments(s: Json, x: Tensor, lengths: Tensor) -> Tensor:
    how = {"add": "sum", "min": "amin", "max": "amax"}[s["with"]]
    numbers = segment_numbers(s, x, lengths)
    return x.new_zeros(s["shape"]).scatter_reduce(s["axis"], numbers, x, how, include_self=False)


def scan_segments(s: Json, x: Tensor, lengths: Tensor) -> Tensor:
    """Combines each element with the one 1, 2, 4, ... places before it in the same segment."""
    axis = s["axis"]
    numbers = segment_numbers(s, x, lengths)
    distance = 1
    while (rest := x.shape[axis] - distance) > 0:
        together = numbers.narrow(axis, 0, rest) == numbers.narrow(axis, distance, rest)
        later = x.narrow(axis, distance, rest)
        combined = COMBINERS[s["with"]](x.narrow(axis, 0, rest), later)
        x = torch.cat([x.narrow(axis, 0, distance), torch.where(together, combined, later)], axis)
        distance *= 2
    return x


def stencil(s: Json, x: Tensor) -> Tensor:
    axis, reach = s["axis"], len(s["weights"]) // 2
    extent = x.shape[axis]
    if s["edge"] == "zero" or extent == 0:
        wide = pad_axis(x, axis, reach, reach)
    else:
        places = torch.arange(-reach, extent + reach, device=x.device)
        places = places.clamp(0, extent - 1) if s["edge"] == "clamp" else places % extent
        wide = x.index_select(axis, places)
    total = torch.zeros_like(x)
    for tap, weight in enumerate(s["weights"]):
        total = torch.add(total, wide.narrow(axis, tap, extent), alpha=weight)
    return total


# These take the statement and the device.
MAKERS: dict[str, Callable[[Json, torch.device], Tensor]] = {"fill": fill, "iota": iota}

# These take the operands alone.
FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "neg": torch.neg,
    "abs": torch.abs,
    "floor": torch.floor,
    "sqrt": torch.sqrt,
    "exp": torch.exp,
    "log": torch.log,
    "sin": torch.sin,
    "cos": torch.cos,
    "tanh": torch.tanh,
    "not": torch.bitwise_not,
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "rem": torch.fmod,
    "min": torch.minimum,
    "max": torch.maximum,
    "and": torch.bitwise_and,
    "or": torch.bitwise_or,
    "xor": torch.bitwise_xor,
    "eq": torch.eq,
    "ne": torch.ne,
    "lt": torch.lt,
    "le": torch.le,
    "gt": torch.gt,
    "ge": torch.ge,
    "select": torch.where,
    "stop_gradient": torch.detach,
    "matmul": torch.matmul,
}

# These take the statement and then the operands.
RULES: dict[str, Callable[..., Tensor]] = {
    "div": divide,
    "cast": lambda s, x: x.to(DTYPES[s["dtype"]]),
    "reshape": lambda s, x: x.reshape(s["shape"]),
    "transpose": lambda s, x: x.permute(s["axes"]),
    "broadcast": lambda s, x: spread(x, s["axes"], s["shape"]),
    "slice": take_range,
    "reverse": lambda s, x: x.flip(s["axis"]),
    "concat": lambda s, x, y: torch.cat([x, y], s["axis"]),
    "pad": lambda s, x: pad_axis(x, s["axis"], s["before"], s["after"]),
    "fold": fold,
    "scan": scan,
    "fold_segments": fold_segments,
    "scan_segments": scan_segments,
    "gather": lambda s, x, indices: x.index_select(s["axis"], indices),
    "scatter_add": lambda s, x, indices, updates: x.index_add(s["axis"], indices, updates),
    "stencil": stencil,
}


def compute(statement: Json, operands: list[Tensor], device: torch.device) -> Tensor:
    op = statement["op"]
    if op in FUNCTIONS:
        return FUNCTIONS[op](*operands)
    if op in RULES:
        return RULES[op](statement, *operands)
    return MAKERS[op](statement, device)


def declared_ops(device: torch.device) -> dict[str, list[str]]:
    """Returns the types of each op. The harness leaves out those that the format does not allow."""
    ops = {op: list(DTYPES) for op in [*MAKERS, *FUNCTIONS, *RULES]}
    if device.type == "cuda":
        ops["matmul"] = ["f32", "f64"]  # PyTorch has no integer matmul on a GPU.
    return ops
