"""Each op of the case format, in JAX's own terms."""

from gpufuzz.core.calls import FUNCTIONS, INFIX, Calls, Template
from gpufuzz.core.element_types import spelled_types
from gpufuzz.core.numpy_composites import NUMPY_IMPLICIT
from gpufuzz.core.protocol import Json
from gpufuzz.jax.composites import COMPOSITES


def update_by_lax(f: Json) -> str:
    return (
        "lax.dynamic_update_slice_in_dim({x}, {y}, {start}, {axis})"
        if f["step"] == 1
        else "{x}.at[{at}jnp.arange({start}, {stop}, {step})].set({y})"
    )


EXPRESSIONS: dict[str, Template] = {
    **{op: f"jnp.{op}({{x}})" for op in FUNCTIONS},
    **INFIX,
    "matmul": "{x} @ {y}",
    **{op: f"lax.{op}({{x}}, {{y}})" for op in ("div", "rem", "min", "max")},
    "erf": "lax.erf({x})",
    "atan": "jnp.arctan({x})",
    "neg": "-{x}",
    "not": "~{x}",
    "select": "jnp.where({x}, {y}, {z})",
    "cast": "{x}.astype({type})",
    "stop_gradient": "lax.stop_gradient({x})",
    "fill": "jnp.full({shape}, {value}, {type})",
    "iota": "lax.broadcasted_iota({type}, {shape}, {axis})",
    "reshape": "{x}.reshape({shape})",
    "transpose": "{x}.transpose({axes})",
    "broadcast": "lax.broadcast_in_dim({x}, {shape}, {axes})",
    "slice": "{x}[{at}{part}]",
    "slice lax": "lax.slice_in_dim({x}, {start}, {stop}, {step}, {axis})",
    "reverse": "jnp.flip({x}, {axis})",
    "concat": "jnp.concatenate([{x}, {y}], {axis})",
    "pad": "jnp.pad({x}, {widths})",
    "fold": lambda f: "{x}.sum({axis}, {type})" if f["with"] == "add" else "{x}.{with}({axis})",
    "scan": lambda f: (
        "lax.cumsum({x}, {axis})" if f["with"] == "add" else "lax.cum{with}({x}, {axis})"
    ),
    "scan associative": "lax.associative_scan(lax.{with}, {x}, axis={axis})",
    "fold_segments": "fold_segments({x}, {y}, {axis}, jax.ops.segment_{reduce})",
    "scan_segments": "scan_segments({x}, {y}, {axis}, lax.{with})",
    "gather": "jnp.take({x}, {y}, {axis})",
    "gather index": "{x}[{at}{y}]",
    "scatter_add": "{x}.at[{at}{y}].add({z})",
    "stencil": 'stencil({x}, {axis}, {weights}, "{edge}")',
    "alias": "{x}",
    "alias copy": "{x}.copy()",
    "update": "{x}.at[{at}{part}].set({y})",
    "update lax": update_by_lax,
    "slice_at": "lax.dynamic_slice_in_dim({x}, {y}, {size}, {axis})",
    "update_at": "lax.dynamic_update_slice_in_dim({x}, {y}, {z}, {axis})",
    "sort": "jnp.sort({x}, {axis})",
    "sort indices": "jnp.take_along_axis({x}, jnp.argsort({x}, {axis}), {axis})",
    "fft": "fft({x})",
    "gradient": "",  # See JaxWriter.gradients.
}

CALLS = Calls(
    dtypes=spelled_types('"{}"'),
    expressions=EXPRESSIONS | COMPOSITES,
    mutations={},
    uploads={
        "": "{r} = jax.device_put({host}{space})",
        "asarray": "{r} = jnp.asarray({narrowed})",
        "array": "{r} = jnp.array({narrowed})",
    },
    downloads={
        "": "{r} = np.asarray({x})",
        "get": "{r} = jax.device_get({x})",
        "async": "{r} = {x}\n{r}.copy_to_host_async()",
    },
    views=frozenset(),
    as_numpy="np.asarray({x})",
    module="jnp",
    implicit=NUMPY_IMPLICIT,
    floats_absorb_integers=True,
)
