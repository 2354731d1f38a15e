"""Writes programs for PyTorch, as its notes on CUDA semantics ask of a careful user."""

import os

from gpufuzz.core.calls import ELEMENTWISE
from gpufuzz.core.element_types import is_float, is_widened_on_host
from gpufuzz.core.flow import every_statement, has_hint, is_op
from gpufuzz.core.protocol import Json
from gpufuzz.core.regions import Region
from gpufuzz.core.source import NO_STREAM
from gpufuzz.core.stream_writer import MOST_OF_THE_CARD, Options
from gpufuzz.core.writer import Writer, names_text
from gpufuzz.torch.calls import CALLS
from gpufuzz.torch.composites import COMPOSITES
from gpufuzz.torch.other_calls import other_arguments

MEBIBYTE = 1 << 20
COMPILE = "@torch.compile("
# Each stream has a cuBLAS workspace of up to 32 MiB, and segments of 2 and 20 MiB.
OVERHEAD = 512 * MEBIBYTE
# torch.compile unrolls a loop, so a longer one stays outside the compiled function.
LONGEST_COMPILED_LOOP = 5
# These may wait for the device, or make a plan.
UNCAPTURABLE = ("scatter_add", "fold_segments", "scan_segments", "fft", "is_in", "conv1d", "conv2d")
# A graph keeps a pool of its own, with segments of 2 and 20 MiB, until its case ends. The declared
# overhead has room for this many, and under a cap the later regions run without a graph.
MOST_GRAPHS_UNDER_A_CAP = 8
# The backward pass of others may wait for the device.
CAPTURABLE_BACKWARDS = ELEMENTWISE | {
    "reshape",
    "transpose",
    "broadcast",
    "slice",
    "matmul",
    "fold",
}


def thread_count() -> int:
    """Campaigns run one worker for each core, so each has one thread unless the user says more."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(asked), 1) if asked.isdecimal() else 1


class TorchWriter(Writer):
    calls = CALLS
    copy = "{x}.clone()"
    stream_context = "with torch.cuda.stream({stream}):"
    new_stream = "torch.cuda.Stream()"
    record = "{stream}.record_event()"
    has_own_stall = True
    scribble = "torch.full(({size},), {byte}, dtype=torch.uint8, device={device})"
    to_host = '{x}.to("cpu", non_blocking=True)'
    to_device = '{x}.to("cuda", non_blocking=True)'
    environment = "from torch.utils import collect_env\ncollect_env.main()"
    graphs_captured = 0

    @classmethod
    def declared(cls, options: Options) -> Json:
        declared: Json = CALLS.declared() | {
            "name": f"{options.runtime}:{options.device}",
            "hints": ["inplace", *CALLS.hints()],
            "wide_sums": ["fold", "matmul", *sorted(COMPOSITES.keys() - {"nan_sum"})],
            "ulps": {} if options.on_gpu else {"sqrt": 1},  # On x86 it is MKL's.
        }
        if options.on_gpu:
            declared["ops"]["matmul"] = [*filter(is_float, CALLS.dtypes)]
            declared |= {
                "stress": [*declared["stress"], "evict"],
                "driver_stress": ["stall", "poison"],
                "streams": 4,
                "hints": [*declared["hints"], "pinned", "captured"],
                "measures": True,
                "flush_to_zero": True,  # Atomic additions do.
                "careless": "calling record_stream",
                "overhead": OVERHEAD,
                "granule": 512,
                "footprint": 1536 * MEBIBYTE,
            }
        if options.runtime == "torch":
            declared |= {"op_by_op": True, "in_flight": 16}
            if options.on_gpu:
                declared |= {"in_flight": 64, "gpu_jobs": 8, "interleave": 16}
        else:
            declared |= {"rounds": 8, "pack": 40, "run_seconds": 600, "gpu_jobs": 16}
            declared["reassociates"] = True
            declared["hints"] += ["dynamic", "repeated"]
            del declared["calls"]["gradient"]
            # Triton divides and takes roots approximately, and a constant divisor is inverted.
            declared["ulps"] = {"div": 2.5, "sqrt": 2.5}
            if options.on_gpu:
                declared["overhead"] = 1024 * MEBIBYTE  # Tuning a kernel flushes the caches.
        return declared

    def fields(self, s: Json) -> Json:
        fields = super().fields(s)
        if how := s.get("with"):
            fields["reduce"] = "sum" if how == "add" else f"a{how}"
            fields["combiner"] = "add" if how == "add" else f"{how}imum"
        return fields

    def product(self) -> str:
        return "PyTorch"

    def compiler(self) -> str:
        return "torch.compile" * any(COMPILE in text for text in self.functions.values())

    def modes(self, script: str) -> dict[str, str]:
        """Each of these leaves out one more stage of the compiler, so they tell where a bug is."""
        if COMPILE not in script or "reduce-overhead" in script:
            return {}
        return {
            f'With `backend="{backend}"`': script.replace(
                COMPILE, f'{COMPILE}backend="{backend}", '
            )
            for backend in ("aot_eager", "eager")
        }

    def literal(self, s: Json, fields: Json) -> str:
        device = f", device={self.device}" * self.options.on_gpu
        return f"torch.tensor({fields['values']}, dtype={CALLS.dtypes[s['dtype']]}{device})"

    def preamble(self) -> str:
        ops = {s["op"] for s in every_statement(self.flow.statements)}
        if not self.options.on_gpu:
            # Inductor writes other code for several threads.
            return f"torch.set_num_threads({thread_count()})\n" * bool(self.compiler())
        text = "torch.backends.cudnn.allow_tf32 = False\n" * bool(ops & {"conv1d", "conv2d"})
        dtypes = {s["dtype"] for s in self.flow.values.values()}
        for dtype, name in (("f16", "fp16"), ("bf16", "bf16")):
            if dtype in dtypes and ops & {"matmul", "linear", "row_products"}:
                switch = f"allow_{name}_reduced_precision_reduction"
                text += f"torch.backends.cuda.matmul.{switch} = False\n"
        return text

    def host_array(self, s: Json) -> str:
        host = f"torch.from_numpy({s['name']})" + ".bfloat16()" * is_widened_on_host(s["dtype"])
        return host + ".pin_memory()" * has_hint(s, "pinned")

    def after_upload(self, s: Json) -> None:
        if s["name"] in self.flow.varies_with:
            self.source.add(f"{s['name']}.requires_grad_()")

    def plain(self, name: str) -> str:
        return name + ".detach()" * bool(self.flow.gradients)

    def begin(self) -> None:
        if self.settings.get("cap", OVERHEAD) < OVERHEAD:
            self.source.add("torch.cuda.empty_cache()")
        if "cap" in self.settings:
            self.source.add(f"limit_memory({self.settings['cap']}, {MOST_OF_THE_CARD})")
        if self.has_graphs:
            compiled = self.options.runtime == "torch-compile"
            self.source.add(
                "torch.compiler.cudagraph_mark_step_begin()" if compiled else "graphs = []"
            )

    def kind_of(self, s: Json) -> str:
        if s["op"] == "gradient":
            return "gradient"
        if self.options.runtime == "torch-compile":
            loops = [each for each in every_statement([s]) if each["op"] == "loop"]
            return (
                "compiled" if all(loop["passes"] <= LONGEST_COMPILED_LOOP for loop in loops) else ""
            )
        capturable = self.depth == 0 and not self.flow.gradients and s["op"] not in UNCAPTURABLE
        return "captured" if has_hint(s, "captured") and capturable else ""

    def finish_region(
        self, region: Region, name: str, text: str, arguments: list[str]
    ) -> tuple[str, str]:
        if region.kind == "captured":
            self.graphs_captured += 1
            if "cap" in self.settings and self.graphs_captured > MOST_GRAPHS_UNDER_A_CAP:
                return text, f"{name}({names_text(arguments)})"
            return text, f"captured({names_text([name, 'graphs', *arguments])})"
        mode = ', mode="reduce-overhead"' * self.is_graphed(region)
        options = f"fullgraph=True, dynamic={region.has_hint('dynamic')}{mode}"
        return f"{COMPILE}{options})\n{text}", f"{name}({names_text(arguments)})"

    def is_graphed(self, region: Region) -> bool:
        """A graph's results live in its own pool, where no other stream or call may keep them."""
        whole = sum(map(is_op, every_statement(region.body))) == sum(
            map(is_op, every_statement(self.flow.statements))
        )
        return whole and self.depth == 0 and any(has_hint(s, "captured") for s in region.body)

    def other_calls(
        self, region: Region, name: str, arguments: list[str]
    ) -> tuple[list[str], list[str]]:
        def call(hint: str) -> list[str]:
            if not region.has_hint(hint) or self.is_graphed(region):
                return []
            others = other_arguments(self.flow, region, arguments, resized=hint == "dynamic")
            return [f"{name}({names_text(others)})"] if others != arguments else []

        return call("dynamic"), call("repeated")

    def note_foreign_use(self, name: str, stream: int) -> None:
        if not self.options.careless:
            self.source.add(f"{name}.record_stream(s{stream})")

    def gradients(self, statements: list[Json], stream: int) -> None:
        """One backward pass serves them all, unless an input has a share in two objectives."""
        varies = self.flow.varies_with
        for s in statements:
            if s.get("via") == "accumulate" and s["args"][1] in varies.get(s["args"][0], ()):
                self.accumulate(s, stream)
        statements = [s for s in statements if s["name"] not in self.stream_of]
        pairs = [tuple(s["args"]) for s in statements]
        mixed = any(
            x in varies.get(other, ()) and other != y for y, x in pairs for other, _ in pairs
        )
        for group in [[s] for s in statements] if mixed else filter(None, [statements]):
            self.prepare(group, [name for s in group for name in s["args"]], stream)
            live = [s for s in group if s["args"][1] in varies.get(s["args"][0], ())]
            if live:
                objectives = names_text(list(dict.fromkeys(s["args"][0] for s in live)))
                inputs = names_text([s["args"][1] for s in live])
                again = ", retain_graph=True" * (group[-1] is not self.flow.gradients[-1])
                options = f"materialize_grads=True{again}"
                call = f"torch.autograd.grad([{objectives}], [{inputs}], {options})"
                self.source.add(f"[{names_text([s['name'] for s in live])}] = {call}", stream)
            for s in group:
                if s not in live:
                    self.source.add(f"{s['name']} = torch.zeros_like({s['args'][1]})", stream)
                # Each op of a backward pass runs on the stream of its forward op.
                self.memory.allocate(s["name"], self.streams, 0, frozen=True)
                self.publish(s["name"], stream)

    def accumulate(self, s: Json, stream: int) -> None:
        """Takes a gradient as a training loop does, by backward() into the input's `grad`."""
        path, x = self.flow.path_of(s), s["args"][1]
        others = [n for n in self.flow.free_names(path) if n != x and n not in self.flow.on_host]
        self.prepare([s], [x, *others], stream)
        self.write_objective(s, [x, *others])
        capturable = bool(path) and all(op["op"] in CAPTURABLE_BACKWARDS for op in path)
        graphed = has_hint(s, "captured") and capturable and "cap" not in self.settings
        self.has_cycles |= graphed
        arguments = names_text(["objective", x, *others]) + ", graphed=True" * graphed
        self.source.add(f"{s['name']} = accumulated({arguments})", stream)
        self.memory.allocate(s["name"], {stream}, 0, frozen=True)
        self.publish(s["name"], stream)

    def finish(self, outputs: list[str]) -> None:
        if self.options.on_gpu:
            self.source.add("torch.cuda.synchronize()", NO_STREAM)
        widened = "{}.view(torch.bfloat16).float().numpy()"
        arrays = [self.as_numpy(name, "{}.numpy()", widened) for name in outputs]
        self.source.add(f"return [{names_text(arrays)}]")
