"""Each op of the case format, in PyTorch's own terms."""

from gpufuzz.core.calls import FUNCTIONS, INFIX, INFIX_IN_PLACE, Calls, Template
from gpufuzz.core.element_types import spelled_types
from gpufuzz.core.protocol import Json
from gpufuzz.torch.composites import COMPOSITE_MUTATIONS, COMPOSITES

UNARY = ("neg", "erf", "atan", *FUNCTIONS)
WINDOW = "window({start_at}, {size}, {extent})"
RANGE = "torch.arange({start}, {stop}, {step}, device={device})"


def iota(f: Json) -> str:
    positions = "torch.arange({extent}, dtype={type}, device={device})"
    return positions + ".reshape({padded}).expand({shape})" * (len(f["shape"]) > 1)


def fold(f: Json) -> str:
    return "{x}.sum({axis}, dtype={type})" if f["with"] == "add" else "{x}.a{with}({axis})"


def scan(f: Json) -> str:
    return (
        "{x}.cumsum({axis}, dtype={type})" if f["with"] == "add" else "{x}.cum{with}({axis}).values"
    )


def window(operand: str) -> str:
    return WINDOW.replace("start_at", operand)


def spread_indices(f: Json) -> str:
    """The indices, repeated to the shape of the updates or of the result."""
    return "{y}.long().reshape([-1] + [1] * {after_axis})" if f["after_axis"] else "{y}.long()"


EXPRESSIONS: dict[str, Template] = {
    **{op: f"{{x}}.{op}()" for op in UNARY},
    **INFIX,
    "not": "~{x}",
    "div": lambda f: "{x} / {y}" if f["is_float"] else '{x}.div({y}, rounding_mode="trunc")',
    "rem": "{x}.fmod({y})",
    "min": "torch.minimum({x}, {y})",
    "max": "torch.maximum({x}, {y})",
    "select": "torch.where({x}, {y}, {z})",
    "cast": "{x}.to({type})",
    "stop_gradient": "{x}.detach()",
    "fill": "torch.full({shape}, {value}, dtype={type}, device={device})",
    "iota": iota,
    "reshape": "{x}.reshape({shape})",
    "transpose": "{x}.permute({axes})",
    "broadcast": "{x}.reshape({padded}).expand({shape})",
    "slice": "{x}[{at}{part}]",
    "reverse": "{x}.flip({axis})",
    "reverse index": "{x}[{at}torch.arange({extent} - 1, -1, -1, device={device})]",
    "concat": "torch.cat([{x}, {y}], {axis})",
    "pad": lambda f: (
        f"torch.nn.functional.pad({{x}}, {[0, 0] * f['after_axis'] + [f['before'], f['after']]})"
    ),
    "fold": fold,
    "scan": scan,
    "fold_segments": "{x}.new_zeros({shape}).scatter_reduce({axis}, "
    'segment_numbers({x}, {y}, {axis}), {x}, "{reduce}", include_self=False)',
    "scan_segments": "scan_segments({x}, {y}, {axis}, torch.{combiner})",
    "gather": "{x}.index_select({axis}, {y})",
    "gather index": "{x}[{at}{y}]",
    "gather elements": lambda f: f"{{x}}.gather({{axis}}, {spread_indices(f)}.expand({{shape}}))",
    "scatter_add": "{x}.index_add({axis}, {y}, {z})",
    "scatter_add elements": lambda f: (
        f"{{x}}.scatter_add({{axis}}, {spread_indices(f)}.expand_as({{z}}), {{z}})"
    ),
    "stencil": 'stencil({x}, {axis}, {weights}, "{edge}")',
    "matmul": "{x} @ {y}",
    "alias": "{x}",
    "alias view": "{x}[...]",
    "alias clone": "{x}.clone()",
    "update": "torch.slice_scatter({x}, {y}, {axis}, {start}, {stop}, {step})",
    "update index": f"{{x}}.index_copy({{axis}}, {RANGE}, {{y}})",
    "slice_at": f"{{x}}.index_select({{axis}}, {window('y')})",
    "update_at": f"{{x}}.index_copy({{axis}}, {window('z')}, {{y}})",
    "sort": "{x}.sort({axis}).values",
    "sort indices": "{x}.gather({axis}, {x}.argsort({axis}))",
    "fft": "torch.view_as_real(torch.fft.fft(torch.complex({x}[..., 0], {x}[..., 1])))",
    "gradient": "",  # See TorchWriter.gradients.
    "gradient accumulate": "",
}

MUTATIONS: dict[str, Template] = {
    **{op: f"{{r}}.{op}_()" for op in UNARY},
    **INFIX_IN_PLACE,
    "scan": lambda f: (
        "{r}.cumsum_({axis})" if f["with"] == "add" else "{r}.copy_({r}.cum{with}({axis}).values)"
    ),
    "reverse": "{r}.copy_({r}.flip({axis}))",
    "sort": "{r}.copy_({r}.sort({axis}).values)",
    "scatter_add": "{r}.index_add_({axis}, {y}, {z})",
    "scatter_add elements": lambda f: (
        f"{{r}}.scatter_add_({{axis}}, {spread_indices(f)}.expand_as({{z}}), {{z}})"
    ),
    "scatter_add put": "{r}.movedim({axis}, 0).index_put_([{y}], "
    "{z}.movedim({axis}, 0), accumulate=True)",
    "update": "{r}[{at}{part}] = {y}",
    "update assign": "{r}[{at}{part}] = {y}",
    "update index": f"{{r}}.index_copy_({{axis}}, {RANGE}, {{y}})",
    "update_at": f"{{r}}.index_copy_({{axis}}, {window('z')}, {{y}})",
    "update_at assign": f"{{r}}[{{at}}{window('z')}] = {{y}}",
}


def bound(function: str, side: str) -> Template:
    """Only clamp takes a number."""
    return lambda f: (
        f"{{x}}.clamp({side}={{y}})" if f["numbers"][1] else f"torch.{function}({{x}}, {{y}})"
    )


def clamp(f: Json) -> str:
    alike = f["numbers"][1] == f["numbers"][2]
    return "{x}.clamp({y}, {z})" if alike else "{x}.clamp(min={y}).clamp(max={z})"


IMPLICIT: dict[str, Template] = {
    **{op: EXPRESSIONS[op] for op in (*INFIX, "div", "rem", "select")},
    **{op: COMPOSITES[op] for op in ("floor_div", "mod", "pow", "xlogy")},
    "min": bound("minimum", "max"),
    "max": bound("maximum", "min"),
    "clamp": clamp,
}

CALLS = Calls(
    dtypes=spelled_types("torch.{}", without=("u32",)),
    expressions=EXPRESSIONS | COMPOSITES,
    mutations=MUTATIONS | COMPOSITE_MUTATIONS,
    uploads={
        "": "{r} = {host}.to({device}, non_blocking=True, copy=True)",
        "blocking": "{r} = {host}.to({device}, copy=True)",
        "copy": "{r} = torch.empty({shape}, dtype={type}, device={device})"
        ".copy_({host}, non_blocking=True)",
        "asarray": "{r} = torch.asarray({host}, device={device}, copy=True)",
    },
    downloads={
        "": '{r} = {x}.to("cpu", non_blocking=True)',
        "blocking": "{r} = {x}.cpu()",
        "copy": "{r} = torch.empty({shape}, dtype={type}, pin_memory={x}.is_cuda)"
        ".copy_({x}, non_blocking=True)",
    },
    as_numpy="{x}.cpu().numpy()",
    implicit=IMPLICIT,
    floats_absorb_integers=True,
    divides_by_numbers=False,  # It multiplies by the rounded reciprocal.
    layouts={
        "transposed": "{r}.transpose(0, 1).contiguous().transpose(0, 1)",
        "channels-last": "{r}.movedim(1, -1).contiguous().movedim(-1, 1)",
        "strided": "torch.stack([{r}, torch.zeros_like({r})], -1)[..., 0]",
        "offset": "torch.cat([{r}.new_zeros(1), {r}.flatten()])[1:].view({shape})",
    },
    views=frozenset(
        [
            "reshape",
            "transpose",
            "broadcast",
            "slice",
            "alias",
            "stop_gradient",
            "cast",
            "scan_segments",
            "diagonal",
            "unfold",
        ]
    ),
)
