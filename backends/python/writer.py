"""Writes a program as Python source, as a careful user of its runtime would.

A worker runs that source, and an export holds the very same. Nothing here imports a runtime.
"""

import abc
import collections
import dataclasses
from typing import ClassVar

from calls import ELEMENTWISE, Calls, fields_of, fill_in, key_of
from flow import Flow, every_statement, has_hint, is_huge, names_defined, size_in_bytes
from memory import Memory
from protocol import Json
from regions import Region, find_regions
from source import NO_STREAM, Source

SCRUB_BYTE = 0x5A


@dataclasses.dataclass(frozen=True)
class Options:
    runtime: str
    device: str
    careless: bool = False
    own_stalls: bool = False  # A kernel of the script's own holds a stream, and not the preload.

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"


@dataclasses.dataclass
class Script:
    functions: dict[str, str]  # The source of each region, by its name.
    run: str  # Defines run(), from the inputs to a list of the outputs, all as NumPy arrays.
    streams: list[int]  # It uses these as s0, s1, ...
    counts: collections.Counter[str]  # How often each stress mode takes effect in a run.
    flow: Flow


def names_text(names: list[str]) -> str:
    return ", ".join(names)


class Writer(abc.ABC):
    calls: ClassVar[Calls]
    copy: ClassVar[str] = ""  # Of the array {x}.
    allows_overlap: ClassVar[bool] = False  # Between the source and the target of a mutation.
    stream_context: ClassVar[str] = ""
    new_stream: ClassVar[str] = ""
    record: ClassVar[str] = ""  # An event on {stream}.
    has_own_stall: ClassVar[bool] = False
    scribble: ClassVar[str]  # Fills {size} bytes with {byte}.
    to_host: ClassVar[str]
    to_device: ClassVar[str]

    def __init__(self, program: Json, options: Options) -> None:
        self.options = options
        self.settings: Json = program["settings"]
        self.flow = Flow(program["statements"])
        self.memory = Memory(self.flow)
        self.source = Source()
        self.functions: dict[str, str] = {}
        self.counts: collections.Counter[str] = collections.Counter()
        self.stream_of: dict[str, int] = {}  # For the values that are variables of run().
        self.same_as: dict[str, str] = {}  # What a result in place is the very same object as.
        self.evicted: list[str] = []
        self.depth = 0
        self.stall = 0  # Microseconds for which the next launch is to be held.
        self.garbage = self.allocated = 0
        everything = list(every_statement(self.flow.statements))
        self.streams = {s["stream"] for s in everything if "stream" in s}
        self.streamed = len(self.streams) > 1 or any(has_hint(s, "captured") for s in everything)

    @staticmethod
    @abc.abstractmethod
    def declared(options: Options) -> Json:
        """Returns those fields of the hello message that need no runtime."""

    @abc.abstractmethod
    def host_array(self, s: Json) -> str:
        """Returns the expression that the upload of an input reads."""

    @abc.abstractmethod
    def kind_of(self, s: Json) -> str:
        """Returns the kind of region that an op or a loop belongs in, or ""."""

    @abc.abstractmethod
    def finish_region(
        self, region: Region, name: str, text: str, arguments: list[str]
    ) -> tuple[str, str]:
        """Returns the source that defines the function, and the expression that calls it."""

    @abc.abstractmethod
    def finish(self, outputs: list[str]) -> None:
        """Waits for the downloads, and returns them."""

    def begin(self) -> None:  # noqa: B027
        """Writes what comes before the first statement."""

    def note_foreign_use(self, name: str, stream: int) -> None:  # noqa: B027
        """Does what the runtime asks when memory of one stream is used on another."""

    def settle(self, name: str) -> None:  # noqa: B027
        """Does what the runtime asks before a variable lets go of such memory."""

    def gradients(self, statements: list[Json], stream: int) -> None:
        raise NotImplementedError("gradient")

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
        return Script(self.functions, text, streams, self.counts, self.flow)

    def write_scrub(self) -> str:
        """Defines scrub(), without which the last run's correct data could hide a bug."""
        sizes = collections.defaultdict(list)
        for s in self.flow.values.values():
            if not is_huge(s):
                sizes[s["stream"] if self.streamed else 0].append(size_in_bytes(s))
        source = Source()
        with source.block("def scrub():  # Overwrites the blocks that the last run has left."):
            for stream, listed in sizes.items():
                block = self.scribble.format(size="size", byte=SCRUB_BYTE, device=f'"{self.options.device}"')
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

    # Streams.

    def use(self, name: str, stream: int) -> None:
        """Makes a variable safe to read on a stream."""
        self.restore(name)
        block = self.memory.blocks[name]
        block.users.add(stream)
        if self.stream_of[name] != stream:
            self.wait(name, stream)
        if block.owners != {stream}:
            self.note_foreign_use(name, stream)

    def wait(self, name: str, stream: int) -> None:
        self.source.awaited.add(name)
        self.source.add(f"s{stream}.wait_event({name}_ready)")

    def publish(self, name: str, stream: int) -> None:
        """Notes that the work on a variable of run() has been queued."""
        self.stream_of[name] = stream
        if self.streamed:
            self.source.add(f"{name}_ready = {self.record.format(stream=f's{stream}')}", event=name)

    def prepare(self, statements: list[Json], operands: list[str], stream: int) -> None:
        """Writes what comes before the launches of these statements."""
        for name in dict.fromkeys(operands):
            self.use(name, stream)
        for s in statements:
            self.before_allocation(s, stream)
        if not statements or any(s["op"] not in self.calls.views for s in statements):
            self.hold(stream)

    def hold(self, stream: int) -> None:
        if self.stall:
            self.source.add(f"hold_stream({self.stall})", stream)
            self.stall = 0

    # Values.

    def fields(self, s: Json) -> Json:
        operands = [self.flow.values[name] for name in s.get("args", ())]
        return fields_of(s, operands, self.calls.dtypes) | {"device": f'"{self.options.device}"'}

    def stream_name(self, stream: int) -> str:
        return f"s{stream}" if self.streamed else "None"

    def upload(self, s: Json) -> None:
        self.prepare([s], [], s["stream"])
        fields = self.fields(s) | {
            "host": self.host_array(s),
            "stream": self.stream_name(s["stream"]),
        }
        self.source.add(self.calls.uploads[s.get("via", "")].format(**fields), s["stream"])
        self.after_upload(s)
        self.memory.allocate(s["name"], {s["stream"]}, 0)
        self.publish(s["name"], s["stream"])

    def after_upload(self, s: Json) -> None:  # noqa: B027
        """Writes what else makes an input ready."""

    def download(self, s: Json) -> None:
        for name in s["args"]:
            self.prepare([], [name], self.stream_of[name])
            self.write_download(name, s.get("via", ""), self.stream_of[name])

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
        if in_place or key not in self.calls.expressions:
            self.mutate(s, fields, stream)
        else:
            self.source.add(f"{name} = {fill_in(self.calls.expressions[key], fields)}", stream)
            if s["op"] in self.calls.views and s["args"]:
                self.memory.share(name, s["args"][0], stream)
            else:
                self.memory.allocate(name, {stream}, self.depth)
        if s["op"] == "broadcast" or (s["op"] == "iota" and len(s["shape"]) > 1):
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
            for field, source in zip("yz", sources, strict=False):
                harmless = self.allows_overlap or (source == target and s["op"] in ELEMENTWISE)
                if self.memory.overlap(source, target) and not harmless:
                    fields[field] = self.copy.format(x=source)
        else:
            self.source.add(f"{name} = {self.copy.format(x=target)}", stream)
            self.memory.allocate(name, {stream}, self.depth)
        self.source.add(fill_in(self.calls.mutations[key_of(s)], fields), stream)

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
        if region.kind == "captured":
            self.memory.freeze(arguments)  # It runs once more, to warm up.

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
        self.source.add(f"{names_text(returned)} = {call}" if returned else call, stream)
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

    # Stress.

    def count(self, mode: str, s: Json) -> None:
        self.counts[mode] += s["repeats"]

    def write_stress(self, s: Json) -> None:
        op, name = s["op"], s.get("args", [""])[0]
        if op == "stall" and self.options.own_stalls:
            self.stall = s["microseconds"]
        elif op == "stall":
            self.source.add(f"stall({s['launch']}, {s['microseconds']})")
        elif op == "collect":
            self.collect("early-release", s)
        elif op == "measure":
            self.collect("", s)
            self.source.add("memory.append(bytes_in_use())")
        elif op == "drop":
            # A native gradient reads more than its statement names.
            if name in self.stream_of and self.flow.last_read.get(name, 0) <= s["last"]:
                self.drop(name, s)
        elif op == "evict":
            if (
                name in self.stream_of
                and name not in self.evicted
                and name not in self.flow.varies_with
            ):
                self.evict(name, s)
        else:
            raise NotImplementedError(op)

    def drop(self, name: str, s: Json) -> None:
        self.settle(name)
        stream = self.stream_of.pop(name)
        self.evicted = [other for other in self.evicted if other != name]
        if "nursery" in self.settings or self.settings["lazy_gc"]:
            self.source.add(f"abandon({name})")
            self.garbage += 1
        else:
            self.count("early-release", s)
        self.source.add(f"del {name}")
        self.poison(self.flow.values[name], stream, s)

    def collect(self, mode: str, s: Json) -> None:
        if self.garbage > 0:
            self.source.add("gc.collect(0)")
            self.garbage = 0
            if mode:
                self.count(mode, s)

    def before_allocation(self, value: Json, stream: int) -> None:
        if self.garbage > 0 and self.settings["lazy_gc"]:
            self.count("lazy-gc", value)
        elif self.garbage > 0:
            self.allocated += size_in_bytes(value)
            if self.allocated > self.settings["nursery"]:
                self.allocated = 0
                self.collect("tiny-nursery", value)
        self.poison(value, stream, value)

    def poison(self, value: Json, stream: int, s: Json) -> None:
        """Fills and frees a block of the value's size, as its next or its last owner could."""
        if "poison" in self.settings and size_in_bytes(value) > 0 and not is_huge(value):
            self.hold(stream)
            self.source.add(
                self.scribble.format(
                    size=size_in_bytes(value),
                    byte=self.settings["poison"],
                    device=f'"{self.options.device}"',
                ),
                stream,
            )
            self.count("poison", s)

    def evict(self, name: str, s: Json) -> None:
        self.settle(name)
        self.prepare([], [name], self.stream_of[name])
        self.source.add(f"{name} = {self.to_host.format(x=name)}", self.stream_of[name])
        self.evicted.append(name)
        self.count("evict", s)

    def restore(self, name: str) -> None:
        if name in self.evicted:
            self.evicted.remove(name)
            self.source.add(f"{name} = {self.to_device.format(x=name)}", self.stream_of[name])
            self.memory.blocks[name].owners.add(self.stream_of[name])
            self.publish(name, self.stream_of[name])
