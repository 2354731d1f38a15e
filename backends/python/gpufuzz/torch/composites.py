"""Each composite op that PyTorch has a call for."""

from gpufuzz.core.calls import Template

METHODS = (
    "relu sign square ceil trunc frac round reciprocal rsqrt exp2 expm1 log2 log10 log1p tan sinc "
    "asin acos sinh cosh asinh acosh atanh erfc sigmoid logit"
)
ACTIVATIONS = "relu6 softsign silu mish elu gelu"
F = "torch.nn.functional"
ATTENTION = f"{F}.scaled_dot_product_attention({{x}}, {{y}}, {{z}}"


def pad(mode: str) -> str:
    """PyTorch pads in these modes only the last axes, of at least two."""
    lines = "{x}.movedim({axis}, -1).reshape(-1, {extent})"
    moved = "{x}.movedim({axis}, -1).shape[:-1]"
    padded = f'{F}.pad({lines}, ({{before}}, {{after}}), "{mode}")'
    return f"{padded}.reshape(*{moved}, -1).movedim(-1, {{axis}})"


COMPOSITES: dict[str, Template] = {
    **{op: f"{{x}}.{op}()" for op in METHODS.split()},
    **{op: f"{F}.{op}({{x}})" for op in ACTIVATIONS.split()},
    **{op: f"{{x}}.{op}({{y}})" for op in ("fmax", "fmin", "pow", "hypot", "xlogy", "outer")},
    **{op: f"{{x}}.{op}({{axis}})" for op in ("argmax", "argmin", "softmax", "log_softmax")},
    **{op: f"{{x}}.{op}({{axes}})" for op in ("amax", "amin", "mean", "count_nonzero")},
    **{op: f"{{x}}.{op}({{shift}})" for op in ("tril", "triu")},
    **{f"is_{kind}": f"{{x}}.is{kind}()" for kind in ("nan", "inf", "finite")},
    "leaky_relu": F + ".leaky_relu({x}, 0.25)",
    "hard_tanh": F + ".hardtanh({x})",
    "hard_shrink": F + ".hardshrink({x})",
    "soft_shrink": F + ".softshrink({x})",
    "hard_sigmoid": F + ".hardsigmoid({x})",
    "hard_swish": F + ".hardswish({x})",
    "log_sigmoid": F + ".logsigmoid({x})",
    # Above its threshold it returns the operand, which by default is too early for f64.
    "softplus": F + ".softplus({x}, threshold=40)",
    "celu": F + ".celu({x}, 2.0)",
    "gelu_tanh": F + '.gelu({x}, approximate="tanh")',
    **{f"flat_{op}": f"{{x}}.{op}()" for op in ("argmax", "argmin")},
    "clamp": "{x}.clamp({y}, {z})",
    "finite_or_zero": "{x}.nan_to_num(0, 0, 0)",
    "floor_div": "{x} // {y}",
    "mod": "{x} % {y}",
    "shift_left": "{x} << {y}",
    "shift_right": "{x} >> {y}",
    "logical_xor": "{x}.logical_xor({y})",
    "add_product": "{x}.addcmul({y}, {z})",
    "lerp": "{x}.lerp({y}, {z})",
    "log_add_exp": "{x}.logaddexp({y})",
    "sum": "{x}.sum({axes}, dtype={type})",
    "nan_sum": "{x}.nansum({axes})",
    "any": "{x}.any({axes}).bool()",
    "all": "{x}.all({axes}).bool()",
    "variance": "{x}.var({axes}, correction=0)",
    "sample_std": "{x}.std({axes})",
    "norm": "torch.linalg.vector_norm({x}, dim={axes})",
    "log_sum_exp": "{x}.logsumexp({axes})",
    "product": "{x}.prod({axis})",
    "running_product": "{x}.cumprod({axis})",
    "top_k": "{x}.topk({size}, {axis}).values",
    "kth_smallest": "{x}.kthvalue({size}, {axis}).values",
    "search_sorted": "torch.searchsorted({y}.sort().values, {x}.contiguous())",
    "is_in": "torch.isin({x}, {y})",
    "attention": ATTENTION + ")",
    "causal_attention": ATTENTION + ", is_causal=True)",
    "masked_attention": ATTENTION + ", {w})",
    "layer_norm": F + ".layer_norm({x}, {y}.shape, {y}, {z})",
    "rms_norm": F + ".rms_norm({x}, {y}.shape, {y}, 1e-5)",
    "group_norm": F + ".group_norm({x}, {size})",
    "batch_norm": F + ".batch_norm({x}, None, None, training=True)",
    **{op: f"{F}.{op}({{x}}, {{y}}, None, {{step}}, {{margin}})" for op in ("conv1d", "conv2d")},
    **{
        op: f"{F}.{op}({{x}}, {{size}}, {{step}})"
        for op in ("max_pool1d", "max_pool2d", "avg_pool1d", "avg_pool2d")
    },
    "upsample_nearest": F + ".interpolate({x}, scale_factor={size})",
    "upsample_linear": F + '.interpolate({x}, scale_factor={size}, mode="linear")',
    "linear": F + ".linear({x}, {y}, {z})",
    "row_products": 'torch.einsum("bmk,bnk->bmn", {x}, {y})',
    "cross_entropy": F + '.cross_entropy({x}, {y}, reduction="none")',
    "huber_loss": F + '.huber_loss({x}, {y}, reduction="none")',
    "roll": "{x}.roll({shift}, {axis})",
    "diagonal": "{x}.diagonal({shift}, -2, -1)",
    "unfold": "{x}.unfold({axis}, {size}, {step})",
    "update_diagonal": "{x}.diagonal_scatter({y})",
    "repeat": "{x}.repeat_interleave({size}, {axis})",
    "tile": "{x}.tile({tiles})",
    "pad_edge": pad("replicate"),
    "pad_reflect": pad("reflect"),
    "pad_wrap": pad("circular"),
    "stack": "torch.stack([{x}, {y}], {axis})",
    "difference": "{x}.diff(dim={axis})",
}

IN_PLACE = "relu sign square ceil trunc frac round reciprocal rsqrt expm1 log1p sigmoid"
COMPOSITE_MUTATIONS: dict[str, Template] = {
    **{op: f"{{r}}.{op}_()" for op in IN_PLACE.split()},
    **{op: f"{{r}}.{op}_({{shift}})" for op in ("tril", "triu")},
    "clamp": "{r}.clamp_({y}, {z})",
    "add_product": "{r}.addcmul_({y}, {z})",
    "roll": "{r}.copy_({r}.roll({shift}, {axis}))",
    "update_diagonal": "{r}.diagonal().copy_({y})",
    "update_box": "{r}[{box}] = {y}",
}
