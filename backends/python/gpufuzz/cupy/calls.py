"""Each op of the case format, in CuPy's own terms."""

from gpufuzz.core.calls import FUNCTIONS, INFIX, INFIX_IN_PLACE, Calls, Template
from gpufuzz.core.element_types import spelled_types
from gpufuzz.core.numpy_composites import NUMPY_COMPOSITES, NUMPY_IMPLICIT
from gpufuzz.core.protocol import Json

UNARY = {"neg": "negative", "not": "invert", "atan": "arctan"} | {op: op for op in FUNCTIONS}
BINARY = {"rem": "fmod", "min": "minimum", "max": "maximum"}


def iota(f: Json) -> str:
    positions = "cp.arange({extent}, dtype={type})"
    return (
        f"cp.broadcast_to({positions}.reshape({{padded}}), {{shape}})"
        if len(f["shape"]) > 1
        else positions
    )


def scan(f: Json) -> str:
    return (
        "cp.cumsum({x}, {axis}, {type})"
        if f["with"] == "add"
        else "scan_segments({x}, cp.array([{extent}]), {axis}, cp.{combiner})"
    )


EXPRESSIONS: dict[str, Template] = {
    **NUMPY_COMPOSITES,
    **{op: f"cp.{name}({{x}})" for op, name in UNARY.items()},
    **{op: f"cp.{name}({{x}}, {{y}})" for op, name in BINARY.items()},
    **INFIX,
    "div": lambda f: "{x} / {y}" if f["is_float"] else "({x} - cp.fmod({x}, {y})) // {y}",
    "select": "cp.where({x}, {y}, {z})",
    "cast": "{x}.astype({type})",
    "stop_gradient": "{x}",
    "fill": "cp.full({shape}, {value}, {type})",
    "iota": iota,
    "reshape": "{x}.reshape({shape})",
    "transpose": "{x}.transpose({axes})",
    "broadcast": "cp.broadcast_to({x}.reshape({padded}), {shape})",
    "slice": "{x}[{at}{part}]",
    "reverse": "{x}[{at}::-1]",
    "concat": "cp.concatenate([{x}, {y}], {axis})",
    "pad": "cp.pad({x}, {widths})",
    "fold": lambda f: "{x}.sum({axis}, {type})" if f["with"] == "add" else "{x}.{with}({axis})",
    "scan": scan,
    "fold_segments": "fold_segments({x}, {y}, {axis}, cp.{combiner})",
    "scan_segments": "scan_segments({x}, {y}, {axis}, cp.{combiner})",
    "gather": "{x}.take({y}, {axis})",
    "gather index": "{x}[{at}{y}]",
    "stencil": 'stencil({x}, {axis}, {weights}, "{edge}")',
    "matmul": "{x} @ {y}",
    "alias": "{x}",
    "alias view": "{x}.view()",
    "alias copy": "{x}.copy()",
    "slice_at": "{x}.take(window({y}, {size}, {extent}), {axis})",
    "sort": "cp.sort({x}, {axis})",
    "sort indices": "cp.take_along_axis({x}, cp.argsort({x}, {axis}), {axis})",
    "fft": "fft({x})",
}

MUTATIONS: dict[str, Template] = {
    **{op: f"cp.{name}({{r}}, out={{r}})" for op, name in UNARY.items()},
    **{op: f"cp.{name}({{r}}, {{y}}, out={{r}})" for op, name in BINARY.items()},
    **INFIX_IN_PLACE,
    "reverse": "{r}[...] = {r}[{at}::-1]",
    "scan": lambda f: (
        "cp.cumsum({r}, {axis}, {type}, out={r})"
        if f["with"] == "add"
        else "{r}[...] = " + scan(f).replace("{x}", "{r}")
    ),
    "scatter_add": lambda f: f"cp.add.at({{r}}, ({'slice(None), ' * f['axis']}{{y}},), {{z}})",
    "update": "{r}[{at}{part}] = {y}",
    "update copyto": "cp.copyto({r}[{at}{part}], {y})",
    "update index": "{r}[{at}cp.arange({start}, {stop}, {step})] = {y}",
    "update_at": "{r}[{at}window({z}, {size}, {extent})] = {y}",
    "clamp": "cp.clip({r}, {y}, {z}, out={r})",
    "roll": "{r}[...] = cp.roll({r}, {shift}, {axis})",
    "update_box": "{r}[{box}] = {y}",
    "update_diagonal": "cp.fill_diagonal({r}, {y}.copy())",
}

ASYNCHRONOUS = "{r} = {x}.get(out=cupyx.empty_pinned({shape}, {type}), blocking=False)"
EMPTY = "host, {r} = {host}, cp.empty({shape}, {type})\n"
CALLS = Calls(
    dtypes=spelled_types('"{}"', without=("bf16",)),
    expressions=EXPRESSIONS,
    mutations=MUTATIONS,
    uploads={
        "": "{r} = cp.asarray({host})",
        "array": "{r} = cp.array({host})",
        "blocking": "{r} = cp.asarray({host}, blocking=True)",
        "set": EMPTY + "{r}.set(host)\ndel host",
        # A raw pointer cannot keep its memory alive, so that is the caller's duty.
        "pointer": EMPTY + "{r}.data.copy_from_host_async(host.ctypes.data, host.nbytes, {stream})"
        "\n{r}_source = host",
    },
    downloads={
        "": ASYNCHRONOUS,
        "blocking": "{r} = {x}.get()",
        "asnumpy": "{r} = cp.asnumpy({x}, blocking=False)",
        "fortran": '{r} = {x}.get(order="F")',
        "stream": "{r} = {x}.get({stream}, blocking=False)",
        "use": ASYNCHRONOUS,
    },
    views=frozenset(
        [
            "reshape",
            "transpose",
            "broadcast",
            "slice",
            "reverse",
            "alias",
            "stop_gradient",
            "diagonal",
        ]
    ),
    as_numpy="{x}.get()",
    module="cp",
    implicit=NUMPY_IMPLICIT | {"div": EXPRESSIONS["div"]},
    layouts={
        "transposed": "{r}.swapaxes(0, 1).copy().swapaxes(0, 1)",
        "channels-last": "cp.moveaxis(cp.moveaxis({r}, 1, -1).copy(), -1, 1)",
        "strided": "{r}[..., None].repeat(2, -1)[..., 0]",
        "offset": "cp.concatenate([cp.zeros(1, {type}), {r}.ravel()])[1:].reshape({shape})",
    },
)
