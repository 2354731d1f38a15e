"""Writes a program as Python source, as a careful user of its runtime would.

A worker runs that source, and an export holds the very same. Nothing here imports a runtime.
"""

import abc
import collections
import dataclasses
import inspect
from pathlib import Path
from typing import ClassVar

from gpufuzz.core.calls import ELEMENTWISE, INFIX_IN_PLACE, fields_of, fill_in, key_of
from gpufuzz.core.element_types import is_widened_on_host
from gpufuzz.core.flow import Flow, every_statement, has_hint, is_huge, names_defined, size_in_bytes
from gpufuzz.core.protocol import Json
from gpufuzz.core.regions import Region, find_regions
from gpufuzz.core.source import Source
from gpufuzz.core.stream_writer import Options, StreamWriter

SCRUB_BYTE = 0x5A
LEAST_RANKS = {"offset": 0, "strided": 0, "transposed": 2, "channels-last": 3}


@dataclasses.dataclass
class Script:
    functions: dict[str, str]  # The source of each region, by its name.
    run: str  # Defines run(), from the inputs to a list of the outputs, all as NumPy arrays.
    streams: list[int]  # It uses these as s0, s1, ...
    counts: collections.Counter[str]  # How often each stress mode takes effect in a run.
    flow: Flow
    has_cycles: bool  # Some arrays die only in a collection.
    has_huge: bool


def names_text(names: list[str]) -> str:
    return ", ".join(names)


class Writer(StreamWriter, abc.ABC):
    copy: ClassVar[str] = ""  # Of the array {x}.
    allows_overlap: ClassVar[bool] = False  # Between the source and the target of a mutation.
    environment: ClassVar[str] = ""  # Source that describes the machine, as its tracker asks.

    def __init__(self, program: Json, options: Options) -> None:
        super().__init__(program, options)
        self.functions: dict[str, str] = {}
        self.same_as: dict[str, str] = {}  # What a result in place is the very same object as.
        self.depth = 0
        self.literals: dict[str, str] | None = None  # The inputs of a brief script.

    @classmethod
    @abc.abstractmethod
    def declared(cls, options: Options) -> Json:
        """Returns those fields of the hello message that need no runtime."""

    @classmethod
    def helper_source(cls) -> str:
        """Returns the imports and functions that its source may use, among them versions()."""
        return Path(inspect.getfile(cls)).with_name("helpers.py").read_text()

    @abc.abstractmethod
    def product(self) -> str:
        """Returns the runtime's name, as the title of a bug report has it."""

    def compiler(self) -> str:
        """Returns what users call the compiler that the written program goes through, if any."""
        return ""

    def modes(self, script: str) -> dict[str, str]:
        """Returns the script in the other modes that the runtime's tracker asks about."""
        return {}

    @abc.abstractmethod
    def literal(self, s: Json, fields: Json) -> str:
        """Returns an input, from the nested list `values` or the NumPy `array` in `fields`."""

    @abc.abstractmethod
    def host_array(self, s: Json) -> str:
        """Returns the expression that the upload of an input reads."""

    def kind_of(self, s: Json) -> str:
        """Returns the kind of region that an op or a loop belongs in, or ""."""
        return ""

    def finish_region(
        self, region: Region, name: str, text: str, arguments: list[str]
    ) -> tuple[str, str]:
        """Returns the source that defines the function, and the expression that calls it."""
        return text, f"{name}({names_text(arguments)})"

    @abc.abstractmethod
    def finish(self, outputs: list[str]) -> None:
        """Waits for the downloads, and returns them. See as_numpy()."""

    def as_numpy(self, variable: str, text: str, widened: str) -> str:
        """Formats a download by `text`, or by `widened` if NumPy lacks its type."""
        dtype = self.flow.values[variable.removesuffix("_host")]["dtype"]
        return (widened if is_widened_on_host(dtype) else text).format(variable)

    def begin(self) -> None:
        """Writes what comes before the first statement."""

    def gradients(self, statements: list[Json], stream: int) -> None:
        raise NotImplementedError("gradient")

    def other_calls(
        self, region: Region, name: str, arguments: list[str]
    ) -> tuple[list[str], list[str]]:
        """Returns the calls of a region's function that come before the real one, and after it."""
        return [], []

    def preamble(self) -> str:
        """Returns what an exported script has to do once."""
        return ""

    def write(self) -> Script:
        with self.source.block(f"def run({names_text([s['name'] for s in self.flow.inputs])}):"):
            self.begin()
            self.write_block(self.flow.statements)
            self.finish([f"{name}_host" for name in self.flow.outputs])
        text = self.source.render(self.stream_context if self.streamed else "")
        streams = sorted(self.streams) if self.streamed else []
        return Script(
            self.functions,
            text,
            streams,
            self.counts,
            self.flow,
            has_cycles=self.has_cycles or bool(self.functions),
            has_huge=any(map(is_huge, self.flow.values.values())),
        )

    def write_straight(self, literals: dict[str, str]) -> str:
        """Returns the statements alone, without a function around them."""
        self.literals = literals
        self.write_block(self.flow.statements)
        return self.source.render()

    def write_scrub(self) -> str:
        """Defines scrub(), without which the last run's correct data could hide a bug."""
        sizes = collections.defaultdict(list)
        for s in self.flow.values.values():
            if not is_huge(s):
                sizes[s["stream"] if self.streamed else 0].append(size_in_bytes(s))
        source = Source()
        with source.block("def scrub():  # Overwrites the blocks that the last run has left."):
            for stream, listed in sizes.items():
                block = self.filled("size", SCRUB_BYTE)
                source.add(f"blocks{stream} = [{block} for size in {listed}]", stream)
        return source.render(self.stream_context if self.streamed else "")

    def write_block(self, block: list[Json]) -> None:
        for step in find_regions(block, self.kind_of):
            if isinstance(step, Region):
                self.write_region(step)
            elif step["op"] == "input":
                self.upload(step)
            elif step["op"] == "loop":
                self.write_loop(step)
            elif "name" in step:
                self.prepare([step], step["args"], step["stream"])
                self.compute(step, step["stream"])
                self.publish(step["name"], step["stream"])
            elif step["op"] == "output":
                self.download(step)
            else:
                self.write_stress(step)

    # Values.

    def fields(self, s: Json) -> Json:
        fields = fields_of(s, self.flow.values, self.calls.dtypes)
        fields["device"], fields["np"] = self.device, self.calls.module
        return fields

    def stream_name(self, stream: int) -> str:
        return f"s{stream}" if self.streamed else "None"

    def upload(self, s: Json) -> None:
        name = s["name"]
        if name in self.flow.on_host:
            number = self.literals[name] if self.literals else f"{name}.item()"
            self.source.add(f"{name} = {number}")
            self.memory.allocate(name, {s["stream"]}, 0)
            return
        self.prepare([s], [], s["stream"])
        fields = self.fields(s)
        fields["host"], fields["stream"] = self.host_array(s), self.stream_name(s["stream"])
        if self.literals:
            self.source.add(f"{name} = {self.literals[name]}")
        else:
            self.source.add(self.calls.uploads[s.get("via", "")].format_map(fields), s["stream"])
        for hint in s.get("hints", ()):
            if hint in self.calls.layouts and len(s["shape"]) >= LEAST_RANKS[hint]:
                layout = self.calls.layouts[hint].format_map(fields)
                self.source.add(f"{name} = {layout}", s["stream"])
        self.after_upload(s)
        self.memory.allocate(s["name"], {s["stream"]}, 0)
        self.publish(s["name"], s["stream"])

    def after_upload(self, s: Json) -> None:
        """Writes what else makes an input ready."""

    def download(self, s: Json) -> None:
        for name in s["args"]:
            self.prepare([], [name], self.stream_of[name])
            if self.literals is None:
                self.write_download(name, s.get("via", ""), self.stream_of[name])
            else:
                self.write_plain_download(name)

    def cast(self, text: str, dtype: str) -> str:
        return fill_in(
            self.calls.expressions["cast"], {"x": text, "type": self.calls.dtypes[dtype]}
        )

    def write_plain_download(self, name: str) -> None:
        text = self.plain(name)
        if is_widened_on_host(self.flow.values[name]["dtype"]):
            text = self.cast(text, "f32")
        self.source.add(f"{name}_host = {self.calls.as_numpy.format(x=text)}")

    def write_download(self, name: str, via: str, block_stream: int) -> None:
        stream, value = self.stream_of[name], self.flow.values[name]
        fields = {"type": self.calls.dtypes[value["dtype"]], "shape": tuple(value["shape"])}
        line = self.calls.downloads[via].format(
            x=self.plain(name), r=f"{name}_host", stream=self.stream_name(stream), **fields
        )
        self.source.add(line, block_stream)

    def plain(self, name: str) -> str:
        """Returns an expression for the value, without what autograd has attached to it."""
        return name

    def compute(self, s: Json, stream: int) -> None:
        name, key, fields = s["name"], key_of(s), self.fields(s)
        if name in self.flow.varies_with:
            self.memory.freeze(s["args"])  # Autograd may have saved them.
        in_place = has_hint(s, "inplace") and key in self.calls.mutations
        if "spelled" in s:
            in_place = in_place and s["keeps_first"] and s["op"] in INFIX_IN_PLACE
        if in_place or key not in self.calls.expressions:
            self.mutate(s, fields, stream)
        else:
            self.source.add(f"{name} = {fill_in(self.calls.expression_of(s), fields)}", stream)
            if s["op"] in self.calls.views and s["args"]:
                self.memory.share(name, s["args"][0], stream)
            else:
                self.memory.allocate(name, {stream}, self.depth)
        if s["op"] in ("broadcast", "unfold") or (s["op"] == "iota" and len(s["shape"]) > 1):
            self.memory.repeating.add(name)
        if name in self.flow.varies_with:
            self.memory.freeze([name])

    def mutate(self, s: Json, fields: Json, stream: int) -> None:
        """The result has the value that the op defines, whatever it overwrites."""
        name, (target, *sources) = s["name"], s["args"]
        if has_hint(s, "inplace") and self.memory.may_overwrite(target, s, stream, self.depth):
            self.source.add(f"{name} = {target}", stream)
            self.memory.share(name, target, stream)
            self.same_as[name] = self.same_as.get(target, target)
            for field, source in zip("yz", (s.get("spelled") or s["args"])[1:], strict=False):
                harmless = self.allows_overlap or (source == target and s["op"] in ELEMENTWISE)
                if source in sources and self.memory.overlap(source, target) and not harmless:
                    fields[field] = self.copy.format(x=source)
        else:
            self.source.add(f"{name} = {self.copy.format(x=target)}", stream)
            self.memory.allocate(name, {stream}, self.depth)
        self.source.add(fill_in(self.calls.mutations[key_of(s)], fields), stream)

    def write_objective(self, gradient: Json, parameters: list[str]) -> None:
        """Defines objective(), which repeats the ops from a gradient's input to its objective."""
        with self.source.block(f"def objective({names_text(parameters)}):"):
            for s in self.flow.path_of(gradient):
                name, fields = s["name"], self.fields(s)
                if key_of(s) in self.calls.expressions:
                    self.source.add(f"{name} = {fill_in(self.calls.expression_of(s), fields)}")
                else:
                    self.source.add(f"{name} = {self.copy.format(x=s['args'][0])}")
                    self.source.add(fill_in(self.calls.mutations[key_of(s)], fields))
            self.source.add(f"return {gradient['args'][0]}")

    # Regions and loops.

    def first_stream(self, block: list[Json]) -> int:
        streams = (s["stream"] for s in every_statement(block) if "stream" in s)
        return int(next(streams, min(self.streams)))

    def write_region(self, region: Region) -> None:
        stream, last = self.first_stream(region.body), region.body[-1]
        if region.kind == "gradient":
            self.gradients(region.body, stream)
            return
        arguments = self.flow.free_names(region.body)
        defined = [name for s in region.body for name in names_defined(s)]
        results = [name for name in defined if self.flow.is_needed(name, last)]
        self.prepare([self.flow.values[name] for name in results], arguments, stream)
        self.hold(stream)
        if region.kind == "captured" or region.has_hint("dynamic") or region.has_hint("repeated"):
            self.memory.freeze(arguments)  # It is called more than once.

        name, outer, self.source = f"f{len(self.functions)}", self.source, Source()
        # The types make the text stand for one compilation.
        types = [f"{v['dtype']}{v['shape']}" for v in map(self.flow.values.__getitem__, arguments)]
        with self.source.block(
            f"def {name}({names_text(arguments)}):  # {' '.join(types)}".rstrip("# ")
        ):
            self.write_fused(region.body, stream)
            # The caller finds these in the arguments that the function has overwritten.
            mutated = [r for r in results if self.same_as.get(r) in arguments]
            returned = [r for r in results if r not in mutated]
            self.source.add(f"return {names_text(returned)}".strip())
        text, self.source = self.source.render(), outer
        self.functions[name], call = self.finish_region(region, name, text, arguments)
        before, after = self.other_calls(region, name, arguments)
        for line in [*before, f"{names_text(returned)} = {call}" if returned else call, *after]:
            self.source.add(line, stream)
        for result in mutated:
            self.source.add(f"{result} = {self.same_as[result]}")
        for result in results:
            self.publish(result, stream)

    def write_fused(self, block: list[Json], stream: int) -> None:
        for s in block:
            if s["op"] == "loop":
                self.write_fused_loop(s, stream)
            elif s["op"] == "gradient":
                self.gradients([s], stream)
            elif "name" in s:
                self.compute(s, stream)

    def bind_carried(self, s: Json, names: list[str], owners: set[int]) -> None:
        """A carried value can be any that the loop starts from or yields."""
        self.memory.freeze([n for n in self.flow.reads(s) + s["yields"] if n in self.memory.blocks])
        for name in names:
            self.memory.allocate(name, owners, self.depth, frozen=True)

    def write_fused_loop(self, s: Json, stream: int) -> None:
        parameters = names_text(s["parameters"])
        self.source.add(f"{parameters} = {names_text(s['args'])}")
        with self.source.block(f"for _ in range({s['passes']}):"):
            self.write_fused_pass(s, stream)
            self.source.add(f"{parameters} = {names_text(s['yields'])}")
        self.source.add(f"{names_text(s['results'])} = {parameters}")
        self.bind_carried(s, s["results"], self.streams)

    def write_fused_pass(self, s: Json, stream: int) -> None:
        self.depth += 1
        self.bind_carried(s, s["parameters"], self.streams)
        self.write_fused(s["body"], stream)
        self.depth -= 1

    def write_loop(self, s: Json) -> None:
        """Carried values pass from one pass to the next on a single stream."""
        home, parameters = self.first_stream(s["body"]), s["parameters"]

        def hand_over(sources: list[str]) -> None:
            for name in [*self.evicted]:
                self.restore(name)
            for name in sources:
                self.use(name, home)
            for name in self.stream_of if self.streamed else ():
                self.settle(name)
            self.source.add(f"{names_text(parameters)} = {names_text(sources)}")

        hand_over(s["args"])
        outside = dict(self.stream_of)
        with self.source.block(f"for _ in range({s['passes']}):"):
            self.depth += 1
            self.bind_carried(s, parameters, self.streams)
            for name in parameters:
                self.publish(name, home)
            self.write_block(s["body"])
            hand_over(s["yields"])
            if left := [n for n in self.stream_of if n not in outside and n not in parameters]:
                self.source.add(f"del {names_text(left)}")
            self.depth -= 1
        self.stream_of = outside
        self.source.add(f"{names_text(s['results'])} = {names_text(parameters)}")
        self.source.add(f"del {names_text(parameters)}")
        self.bind_carried(s, s["results"], self.streams)
        for name in s["results"]:
            self.publish(name, home)
