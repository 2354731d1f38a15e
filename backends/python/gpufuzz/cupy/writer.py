"""Writes programs for CuPy, as its user guide asks of someone who uses several streams."""

from gpufuzz.core.calls import ELEMENTWISE
from gpufuzz.core.flow import has_hint
from gpufuzz.core.protocol import Json
from gpufuzz.core.regions import Region
from gpufuzz.core.source import NO_STREAM
from gpufuzz.core.stream_writer import Options
from gpufuzz.core.writer import Writer, names_text
from gpufuzz.cupy.calls import CALLS

MEBIBYTE = 1 << 20
OVERHEAD = 128 * MEBIBYTE  # The work areas of sorts and of cached FFT plans.
# The others may call a library that cannot be captured, or copy from the host.
CAPTURABLE = ELEMENTWISE | CALLS.views | {"fill", "iota", "update", "fold"}


class CupyWriter(Writer):
    calls = CALLS
    copy = "{x}.copy()"
    allows_overlap = True  # As NumPy does, from which CuPy documents no difference here.
    stream_context = "with {stream}:"
    new_stream = "cp.cuda.Stream(non_blocking=True)"
    record = "{stream}.record()"
    has_own_stall = True
    scribble = 'cp.full({size}, {byte}, "uint8")'
    to_host = "{x}.get()"
    to_device = "cp.asarray({x})"
    environment = "import cupy\ncupy.show_config()"

    @classmethod
    def declared(cls, options: Options) -> Json:
        declared = CALLS.declared()
        declared["ops"]["scatter_add"] = ["i32", "u32", "i64", "f32", "f64"]
        declared["stress"].append("evict")
        return declared | {
            "name": "cupy:cuda",
            "measures": True,
            "streams": 4,
            "hints": ["inplace", "pinned", "captured", *CALLS.hints()],
            "op_by_op": True,
            "driver_stress": ["stall", "poison"],
            "flush_to_zero": True,  # It compiles with -ftz=true.
            "careless": "waiting for another stream's result",
            "overhead": OVERHEAD,
            "granule": 512,
            "footprint": 1024 * MEBIBYTE,
            "rounds": 2,  # The first loads any new kernels, and loading waits for every stall.
            "interleave": 16,
            "gpu_jobs": 16,
            "run_seconds": 120,
        }

    def fields(self, s: Json) -> Json:
        how = s.get("with", "add")
        return super().fields(s) | {"combiner": how if how == "add" else f"{how}imum"}

    def product(self) -> str:
        return "CuPy"

    def literal(self, s: Json, fields: Json) -> str:
        return f"cp.array({fields['values']}, {CALLS.dtypes[s['dtype']]})"

    def host_array(self, s: Json) -> str:
        return f"pinned({s['name']})" if has_hint(s, "pinned") else str(s["name"])

    def begin(self) -> None:
        if self.settings.get("cap", OVERHEAD) < OVERHEAD:
            self.source.add("cp.get_default_memory_pool().free_all_blocks()")
        if "cap" in self.settings:
            self.source.add(f"cp.get_default_memory_pool().set_limit({self.settings['cap']})")
        if self.has_graphs:
            self.source.add("graphs = []")

    def kind_of(self, s: Json) -> str:
        capturable = self.depth == 0 and s["op"] in CAPTURABLE
        return "captured" if has_hint(s, "captured") and capturable else ""

    def finish_region(
        self, region: Region, name: str, text: str, arguments: list[str]
    ) -> tuple[str, str]:
        return text, f"captured({names_text([name, 'graphs', *arguments])})"

    def wait(self, name: str, stream: int) -> None:
        if not self.options.careless:
            super().wait(name, stream)

    def note_foreign_use(self, name: str, stream: int) -> None:
        self.memory.blocks[name].unsettled.add(stream)

    def settle(self, name: str) -> None:
        """A freed block goes back to the stream that allocated it, which knows of no other."""
        block = self.memory.blocks[name]
        for user in sorted(block.unsettled):
            for owner in sorted(block.owners - {user}):
                self.source.add(f"s{owner}.wait_event(s{user}.record())")
        block.unsettled.clear()

    def download(self, s: Json) -> None:
        """A stream can also be named in the call, or be made current without a block."""
        via = s.get("via", "")
        if via not in ("stream", "use") or not self.streamed:
            super().download(s)
            return
        current = None
        for name in s["args"]:
            self.prepare([], [name], self.stream_of[name])
        for name in s["args"]:
            if via == "use" and current != (stream := self.stream_of[name]):
                self.source.add(f"s{(current := stream)}.use()", NO_STREAM)
            self.write_download(name, via, NO_STREAM)
        if via == "use":
            self.source.add("cp.cuda.Stream.null.use()")

    def finish(self, outputs: list[str]) -> None:
        self.source.add("cp.cuda.Device().synchronize()", NO_STREAM)
        self.source.add(f"return [{names_text(outputs)}]")
