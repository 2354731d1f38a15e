"""Each composite op that JAX has a call for."""

from gpufuzz.core.calls import Template
from gpufuzz.core.numpy_composites import NUMPY_COMPOSITES

ACTIVATIONS = (
    "relu relu6 hard_tanh sigmoid log_sigmoid softplus silu mish elu hard_sigmoid hard_swish"
)
CONVOLUTION = "lax.conv_general_dilated({{x}}, {{y}}, [{{step}}] * {0}, [({{margin}},) * 2] * {0})"
MAX_POOL = (
    "lax.reduce_window({{x}}, -np.inf, lax.max, "
    '(1, 1) + ({{size}},) * {0}, (1, 1) + ({{step}},) * {0}, "VALID")'
)

COMPOSITES: dict[str, Template] = {
    **NUMPY_COMPOSITES,
    **{op: f"jax.nn.{op}({{x}})" for op in ACTIVATIONS.split()},
    **{op: f"jax.nn.{op}({{x}}, {{axis}})" for op in ("softmax", "log_softmax")},
    "leaky_relu": "jax.nn.leaky_relu({x}, 0.25)",
    "softsign": "jax.nn.soft_sign({x})",
    "celu": "jax.nn.celu({x}, 2.0)",
    "gelu": "jax.nn.gelu({x}, approximate=False)",
    "gelu_tanh": "jax.nn.gelu({x})",
    "rsqrt": "lax.rsqrt({x})",
    "erfc": "lax.erfc({x})",
    "logit": "jax.scipy.special.logit({x})",
    "xlogy": "jax.scipy.special.xlogy({x}, {y})",
    "norm": "jnp.linalg.vector_norm({x}, axis={axes})",
    "log_sum_exp": "jax.nn.logsumexp({x}, {axes})",
    "top_k": "lax.top_k({x}, {size}, axis={axis})[0]",
    "conv1d": CONVOLUTION.format(1),
    "conv2d": CONVOLUTION.format(2),
    "max_pool1d": MAX_POOL.format(1),
    "max_pool2d": MAX_POOL.format(2),
    "upsample_nearest": 'jax.image.resize({x}, {shape}, "nearest")',
    "update_diagonal": "jnp.fill_diagonal({x}, {y}, inplace=False)",
    "update_box": "{x}.at[{box}].set({y})",
}
