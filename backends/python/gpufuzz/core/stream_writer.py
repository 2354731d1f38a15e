"""The part of a Writer that orders work between streams, and writes the stress."""

import collections
import dataclasses
from typing import ClassVar

from gpufuzz.core.calls import Calls
from gpufuzz.core.flow import Flow, every_statement, has_hint, is_huge, size_in_bytes
from gpufuzz.core.implicit import leave_to_runtime
from gpufuzz.core.memory import Memory
from gpufuzz.core.protocol import Json
from gpufuzz.core.source import Source

MOST_OF_THE_CARD = 0.75  # Each runtime's pool is limited to this, which is also JAX's own default.


@dataclasses.dataclass(frozen=True)
class Options:
    runtime: str
    device: str
    careless: bool = False
    own_stalls: bool = False  # A kernel of the script's own holds a stream, and not the preload.

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"


class StreamWriter:
    calls: ClassVar[Calls]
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
        self.flow = Flow(program["statements"], lambda flow: leave_to_runtime(flow, self.calls))
        self.memory = Memory(self.flow)
        self.source = Source()
        self.counts: collections.Counter[str] = collections.Counter()
        self.stream_of: dict[str, int] = {}  # For the values that are variables of run().
        self.evicted: list[str] = []
        self.stall = 0  # Microseconds for which the next launch is to be held.
        self.garbage = self.allocated = 0
        self.has_cycles = False
        everything = list(every_statement(self.flow.statements))
        captures = any("captured" in s["hints"] for s in everything if "hints" in s)
        self.has_graphs = captures and any(has_hint(s, "captured") for s in self.flow.statements)
        self.has_stalls = "stall" in {s["op"] for s in everything}
        self.streams = {s["stream"] for s in everything if "stream" in s}
        self.streamed = len(self.streams) > 1 or captures

    @property
    def device(self) -> str:
        """The expression that {device} stands for."""
        return f'"{self.options.device}"'

    def filled(self, size: str, byte: int) -> str:
        """Returns an expression for a new array of that many equal bytes."""
        return self.scribble.format(size=size, byte=byte, device=self.device)

    def note_foreign_use(self, name: str, stream: int) -> None:
        """Does what the runtime asks when memory of one stream is used on another."""

    def settle(self, name: str) -> None:
        """Does what the runtime asks before a variable lets go of such memory."""

    # Streams.

    def use(self, name: str, stream: int) -> None:
        """Makes a variable safe to read on a stream."""
        if name in self.flow.on_host:
            return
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
        if self.stall and not (statements and all(s["op"] in self.calls.views for s in statements)):
            self.hold(stream)

    def hold(self, stream: int) -> None:
        if self.stall:
            self.source.add(f"hold_stream({self.stall})", stream)
            self.stall = 0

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
            self.has_cycles = True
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
            self.source.add(self.filled(str(size_in_bytes(value)), self.settings["poison"]), stream)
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
