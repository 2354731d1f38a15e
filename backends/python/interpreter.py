"""Walks a program's statements, and leaves the arrays to a subclass."""

import abc
import collections
import gc
import math
from collections.abc import Iterator
from typing import Generic, TypeVar

from protocol import Json, find_stall

Array = TypeVar("Array")

ELEMENT_BYTES = {"bool": 1, "u8": 1, "i32": 4, "u32": 4, "i64": 8, "f32": 4, "f64": 8}
STALL = find_stall()


def size_in_bytes(statement: Json) -> int:
    return int(math.prod(statement["shape"])) * ELEMENT_BYTES[statement["dtype"]]


def value_statements(statements: list[Json]) -> Iterator[Json]:
    for statement in statements:
        if statement["op"] == "loop":
            yield from value_statements(statement["body"])
        elif "name" in statement:
            yield statement


def take_over_collections() -> None:
    """Makes collections happen only where a case says, and makes them cheap.

    Call it once the runtime is imported: its millions of objects are then never looked at again.
    """
    gc.collect()
    gc.freeze()
    gc.disable()


class Interpreter(abc.ABC, Generic[Array]):
    """One run of one program."""

    def __init__(self, program: Json, inputs: bytearray, report: Json) -> None:
        settings = program["settings"]
        self.inputs = inputs
        self.values: dict[str, Array] = {}
        self.poison: int | None = settings.get("poison")
        self.nursery: int | None = settings.get("nursery")
        self.lazy_gc: bool = settings["lazy_gc"]
        self.allocated = 0
        self.garbage = 0
        self.counts: collections.Counter[str] = report.setdefault("stress", collections.Counter())
        self.memory: list[int] = report.setdefault("memory", [])

    @abc.abstractmethod
    def define(self, statement: Json) -> Array:
        """Uploads an input, or computes an op."""

    @abc.abstractmethod
    def output(self, array: Array) -> None:
        """Starts to download an array."""

    @abc.abstractmethod
    def drop(self, name: str) -> None:
        """Calls `release`, and does whatever else follows a drop."""

    @abc.abstractmethod
    def evict(self, array: Array) -> None:
        """Moves an array to the host."""

    @abc.abstractmethod
    def bytes_in_use(self) -> int:
        """Waits for the device, and returns the memory that arrays hold."""

    def release(self, name: str) -> None:
        array = self.values.pop(name)
        if self.nursery is None and not self.lazy_gc:
            self.counts["early-release"] += 1
            return
        # In a reference cycle, the array waits for the collector, as it does in many programs.
        cycle: list[object] = [array]
        cycle.append(cycle)
        self.garbage += 1

    def collect(self, mode: str | None = None) -> None:
        if self.garbage > 0:
            gc.collect()
            self.garbage = 0
            if mode is not None:
                self.counts[mode] += 1

    def run(self, statements: list[Json]) -> None:
        for statement in statements:
            op = statement["op"]
            if "name" in statement:
                if self.garbage > 0:
                    self.before_allocation(statement)
                self.values[statement["name"]] = self.define(statement)
            elif op == "drop":
                self.drop(statement["args"][0])
            elif op == "collect":
                self.collect("early-release")
            elif op == "output":
                for name in statement["args"]:
                    self.output(self.values[name])
            elif op == "stall" and STALL is not None:
                STALL(statement["launch"], statement["microseconds"])
            elif op == "evict":
                self.evict(self.values[statement["args"][0]])
            elif op == "measure":
                self.collect()
                self.memory.append(self.bytes_in_use())
            elif op == "loop":
                self.run_loop(statement)
            else:
                raise NotImplementedError(op)

    def before_allocation(self, statement: Json) -> None:
        self.allocated += size_in_bytes(statement)
        if self.lazy_gc:
            self.counts["lazy-gc"] += 1
        elif self.nursery is not None and self.allocated > self.nursery:
            self.allocated = 0
            self.collect("tiny-nursery")

    def run_loop(self, loop: Json) -> None:
        outside = len(self.values)
        carried = [self.values[name] for name in loop["args"]]
        for _ in range(loop["passes"]):
            self.values.update(zip(loop["parameters"], carried, strict=True))
            carried.clear()
            self.run(loop["body"])
            carried = [self.values[name] for name in loop["yields"]]
            # A dictionary keeps its order, and a body drops only its own values.
            while len(self.values) > outside:
                self.values.popitem()
        self.values.update(zip(loop["results"], carried, strict=True))
