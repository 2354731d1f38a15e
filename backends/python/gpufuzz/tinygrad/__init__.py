"""The worker for tinygrad. It uses only the public kit, so copy it to plug in another runtime."""

from gpufuzz.kit import INFIX, Kit, Template, choose, spelled_types

# Two are left out, since no bound on their errors can be declared. cos(x) is sin(pi/2 - x), whose
# error grows with x, and the gradient of erf is that of a polynomial approximation.
METHODS = (
    "neg abs floor sqrt exp log sin tanh relu relu6 sign square ceil trunc round "
    "reciprocal rsqrt sigmoid silu softsign"
)

OPS: dict[str, Template] = {
    **INFIX,
    **{op: f"{{x}}.{op}()" for op in METHODS.split()},
    "eq": "{x}.eq({y})",
    "not": "~{x}",
    "div": choose("is_float", {True: "{x} / {y}", False: '{x}.div({y}, rounding_mode="trunc")'}),
    "rem": "{x}.fmod({y})",
    "floor_div": "{x} // {y}",
    "mod": "{x} % {y}",
    "shift_left": "{x} << {y}",
    "shift_right": "{x} >> {y}",
    "min": "{x}.minimum({y})",
    "max": "{x}.maximum({y})",
    "clamp": "{x}.clamp({y}, {z})",
    "select": "{x}.where({y}, {z})",
    "cast": "{x}.cast({type})",
    "is_nan": "{x}.isnan()",
    "is_inf": "{x}.isinf()",
    "alias": "{x}",
    "alias clone": "{x}.clone()",
    "alias contiguous": "{x}.contiguous()",
    "stop_gradient": "{x}.detach()",
    "gradient": "{x}.gradient({y})[0]",
    "fill": "Tensor.full({shape}, {value}, dtype={type}, device={device})",
    "iota": "Tensor.arange({extent}).to({device}).cast({type}).reshape({padded}).expand({shape})",
    "reshape": "{x}.reshape({shape})",
    "transpose": "{x}.permute({axes})",
    "broadcast": "{x}.reshape({padded}).expand({shape})",
    "slice": "{x}[{at}{part}]",
    "reverse": "{x}.flip({axis})",
    "concat": "{x}.cat({y}, dim={axis})",
    "stack": "{x}.stack({y}, dim={axis})",
    "pad": "{x}.pad({widths})",
    "roll": "{x}.roll({shift}, {axis})",
    "tril": "{x}.tril({shift})",
    "triu": "{x}.triu({shift})",
    "repeat": "{x}.repeat_interleave({size}, {axis})",
    "unfold": "{x}.unfold({axis}, {size}, {step})",
    "gather": "{x}[{at}{y}]",
    "fold": choose(
        "with",
        {
            "add": "{x}.sum({axis}, dtype={type})",
            "min": "{x}.min({axis})",
            "max": "{x}.max({axis})",
        },
    ),
    "scan": choose(
        "with",
        {
            "add": "{x}.cumsum({axis}).cast({type})",
            "min": "{x}.cummin({axis})[0]",
            "max": "{x}.cummax({axis})[0]",
        },
    ),
    "sum": "{x}.sum({axes}, dtype={type})",
    "mean": "{x}.mean({axes})",
    "any": "{x}.any({axes})",
    "all": "{x}.all({axes})",
    "argmax": "{x}.argmax({axis}).long()",
    "argmin": "{x}.argmin({axis}).long()",
    "matmul": "{x}.matmul({y}, dtype={type})",
    "softmax": "{x}.softmax({axis})",
    "conv2d": "{x}.conv2d({y}, stride={step}, padding={margin})",
    "max_pool2d": "{x}.max_pool2d({size}, {step})",
    "avg_pool2d": "{x}.avg_pool2d({size}, {step})",
}

KIT = Kit(
    name="tinygrad",
    prelude="import importlib.metadata\nfrom tinygrad import Tensor, dtypes",
    version='importlib.metadata.version("tinygrad")',
    devices={"cpu": '"CPU"', "cuda": '"CUDA"'},
    dtypes=spelled_types("dtypes.{}", without=("f16", "bf16")),
    upload="Tensor({x}, device={device})",
    download="{x}.numpy()",
    ops=OPS,
    mutations={"update": "{r}[{at}{part}] = {y}"},
    copy="{x}.clone()",
    declared={
        "reassociates": True,
        "finite_math": True,  # It rewrites x * 0 to 0, and its source says that NaN may be lost.
        # x / y is x * (1 / y). exp(x) is exp2(x * log2(e)), which is off by |x| < 750 ULPs.
        "ulps": {"div": 1.5, "exp": 750},
        # Each rounds four numbers below 2 on its way to a result that may be near 0: tanh(x) is
        # 2 * sigmoid(2 * x) - 1, and sin takes multiples of pi/2 off its argument.
        "absolute_error": {op: {"f32": 5e-7, "f64": 1e-15} for op in ("tanh", "sin")},
        "rounds": 4,  # Each new kernel is compiled.
        "loops": False,  # It is lazy, so it would unroll each loop into one long kernel.
    },
)
WORKER = KIT.worker()

if __name__ == "__main__":
    KIT.main()
