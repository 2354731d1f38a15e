"""Writes programs for PyTorch, as its notes on CUDA semantics ask of a careful user."""

from flow import every_statement, has_hint, is_op
from protocol import Json
from regions import Region
from source import NO_STREAM
from stream_writer import MOST_OF_THE_CARD, Options
from torch_calls import CALLS
from writer import Writer, names_text

MEBIBYTE = 1 << 20
# torch.compile unrolls a loop, so a longer one stays outside the compiled function.
LONGEST_COMPILED_LOOP = 5
# These may wait for the device, or make a plan.
UNCAPTURABLE = ("scatter_add", "fold_segments", "scan_segments", "fft", "is_in", "conv1d", "conv2d")
# A graph keeps a pool of its own, with segments of 2 and 20 MiB, until its case ends. The declared
# overhead has room for this many, and under a cap the later regions run without a graph.
MOST_GRAPHS_UNDER_A_CAP = 8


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
    graphs_captured = 0

    @staticmethod
    def declared(options: Options) -> Json:
        declared: Json = CALLS.declared() | {
            "name": f"{options.runtime}:{options.device}",
            "hints": ["inplace"],
            "ulps": {} if options.on_gpu else {"sqrt": 1},  # On x86 it is MKL's.
        }
        if options.on_gpu:
            declared["ops"]["matmul"] = ["f32", "f64"]
            declared |= {
                "stress": [*declared["stress"], "evict"],
                "driver_stress": ["stall", "poison", "evict"],
                "streams": 4,
                "hints": ["inplace", "pinned", "captured"],
                "measures": True,
                "flush_to_zero": True,  # Atomic additions do.
                "careless": "calling record_stream",
                # Each stream has a cuBLAS workspace of up to 32 MiB, and segments of 2 and 20 MiB.
                "overhead": 512 * MEBIBYTE,
                "granule": 512,
                "footprint": 1536 * MEBIBYTE,
            }
        if options.runtime == "torch":
            declared |= {"in_flight": 64 if options.on_gpu else 16, "gpu_jobs": 8}
        else:
            declared |= {"rounds": 8, "pack": 40, "run_seconds": 600, "gpu_jobs": 16}
            declared["reassociates"] = True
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

    def preamble(self) -> str:
        ops = {s["op"] for s in every_statement(self.flow.statements)}
        convolves = self.options.on_gpu and ops & {"conv1d", "conv2d"}
        return "torch.backends.cudnn.allow_tf32 = False\n" * bool(convolves)

    def host_array(self, s: Json) -> str:
        return f"torch.from_numpy({s['name']})" + ".pin_memory()" * has_hint(s, "pinned")

    def after_upload(self, s: Json) -> None:
        if s["name"] in self.flow.varies_with:
            self.source.add(f"{s['name']}.requires_grad_()")

    def plain(self, name: str) -> str:
        return name + ".detach()" * bool(self.flow.gradients)

    def begin(self) -> None:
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
        # A graph's results live in its own pool, where no other stream or function may keep them.
        whole = sum(map(is_op, every_statement(region.body))) == sum(
            map(is_op, every_statement(self.flow.statements))
        )
        graphed = whole and self.depth == 0 and any(has_hint(s, "captured") for s in region.body)
        mode = ', mode="reduce-overhead"' * graphed
        return (
            f"@torch.compile(fullgraph=True, dynamic=False{mode})\n{text}",
            f"{name}({names_text(arguments)})",
        )

    def note_foreign_use(self, name: str, stream: int) -> None:
        if not self.options.careless:
            self.source.add(f"{name}.record_stream(s{stream})")

    def gradients(self, statements: list[Json], stream: int) -> None:
        """One backward pass serves them all, unless an input has a share in two objectives."""
        varies = self.flow.varies_with
        pairs = [tuple(s["args"]) for s in statements]
        mixed = any(
            x in varies.get(other, ()) and other != y for y, x in pairs for other, _ in pairs
        )
        for group in [[s] for s in statements] if mixed else [statements]:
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

    def finish(self, outputs: list[str]) -> None:
        if self.options.on_gpu:
            self.source.add("torch.cuda.synchronize()", NO_STREAM)
        self.source.add(f"return [{names_text([name + '.numpy()' for name in outputs])}]")
