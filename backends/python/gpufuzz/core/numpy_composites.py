"""The composite ops that NumPy has a call for, and with it the runtimes that follow NumPy."""

from gpufuzz.core.calls import INFIX, Template

SAME_NAME = "sign square ceil trunc round reciprocal exp2 expm1 log2 log10 log1p tan sinc sinh cosh"
INVERSES = "sin cos sinh cosh tanh"

# {np} stands for the runtime's module.
NUMPY_COMPOSITES: dict[str, Template] = {
    **{op: f"{{np}}.{op}({{x}})" for op in SAME_NAME.split()},
    **{f"a{op}": f"{{np}}.arc{op}({{x}})" for op in INVERSES.split()},
    **{f"is_{kind}": f"{{np}}.is{kind}({{x}})" for kind in ("nan", "inf", "finite")},
    **{
        op: f"{{np}}.{op}({{x}}, {{y}})" for op in ("fmax", "fmin", "hypot", "logical_xor", "outer")
    },
    **{op: f"{{np}}.{op}({{x}}, {{axes}})" for op in ("amax", "amin", "mean", "any", "all")},
    **{op: f"{{np}}.{op}({{x}}, {{axis}})" for op in ("argmax", "argmin")},
    **{op: f"{{np}}.{op}({{x}}, {{shift}})" for op in ("tril", "triu")},
    **{
        f"pad_{mode}": f'{{np}}.pad({{x}}, {{widths}}, "{mode}")'
        for mode in ("edge", "reflect", "wrap")
    },
    **{f"flat_{op}": f"{{np}}.{op}({{x}})" for op in ("argmax", "argmin")},
    "clamp": "{np}.clip({x}, {y}, {z})",
    "frac": "{np}.modf({x})[0]",
    "finite_or_zero": "{np}.nan_to_num({x}, nan=0, posinf=0, neginf=0)",
    "floor_div": "{x} // {y}",
    "mod": "{x} % {y}",
    "shift_left": "{x} << {y}",
    "shift_right": "{x} >> {y}",
    "pow": "{np}.power({x}, {y})",
    "log_add_exp": "{np}.logaddexp({x}, {y})",
    "sum": "{x}.sum({axes}, {type})",
    "nan_sum": "{np}.nansum({x}, {axes})",
    "count_nonzero": "{np}.count_nonzero({x}, {axes})",
    "variance": "{x}.var({axes})",
    "sample_std": "{x}.std({axes}, ddof=1)",
    "product": "{x}.prod({axis})",
    "running_product": "{np}.cumprod({x}, {axis})",
    "kth_smallest": "{np}.partition({x}, {size} - 1, {axis})[{at}{size} - 1]",
    "search_sorted": "{np}.searchsorted({np}.sort({y}), {x}).astype({type})",
    "is_in": "{np}.isin({x}, {y})",
    "row_products": '{np}.einsum("bmk,bnk->bmn", {x}, {y})',
    "roll": "{np}.roll({x}, {shift}, {axis})",
    "diagonal": "{x}.diagonal({shift}, -2, -1)",
    "repeat": "{np}.repeat({x}, {size}, {axis})",
    "tile": "{np}.tile({x}, {tiles})",
    "stack": "{np}.stack([{x}, {y}], {axis})",
    "difference": "{np}.diff({x}, axis={axis})",
}

# See Calls.implicit.
NUMPY_IMPLICIT: dict[str, Template] = {
    **INFIX,
    **{op: NUMPY_COMPOSITES[op] for op in ("floor_div", "mod", "pow", "clamp", "fmax", "fmin")},
    "min": "{np}.minimum({x}, {y})",
    "max": "{np}.maximum({x}, {y})",
    "rem": "{np}.fmod({x}, {y})",
    "select": "{np}.where({x}, {y}, {z})",
}
