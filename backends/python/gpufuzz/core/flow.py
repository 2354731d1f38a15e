"""What a program's statements need from each other, whatever the runtime."""

import functools
import math
import re
from collections.abc import Callable, Iterator

from gpufuzz.core.element_types import ELEMENT_TYPES, is_float
from gpufuzz.core.protocol import Json

LARGEST_HELD = 1 << 24
PLAIN_NAME = re.compile(r"[a-z]|[a-eg-rt-z]\d+[a-z]?")


def size_in_bytes(statement: Json) -> int:
    return int(math.prod(statement["shape"])) * ELEMENT_TYPES[statement["dtype"]].size


def is_huge(statement: Json) -> bool:
    return int(math.prod(statement["shape"])) > LARGEST_HELD


def is_op(statement: Json) -> bool:
    return "name" in statement and statement["op"] != "input"


def has_hint(statement: Json, hint: str) -> bool:
    return hint in statement.get("hints", ())


def every_statement(block: list[Json]) -> Iterator[Json]:
    for statement in block:
        yield statement
        if statement["op"] == "loop":
            yield from every_statement(statement["body"])


@functools.lru_cache(1 << 12)
def variable(name: str) -> str:
    """Returns a name that is no keyword, and none that a script uses for something else."""
    return name if PLAIN_NAME.fullmatch(name) else name + "_"


class Flow:
    """Numbers the statements, and makes their names safe to use in Python."""

    def __init__(self, statements: list[Json], rewrite: "Callable[[Flow], None]") -> None:
        """`rewrite` may change the copied statements, before their reads are noted."""
        self.values: dict[str, Json] = {}  # Each has at least its dtype and shape.
        self.inputs: list[Json] = []
        self.outputs: list[str] = []
        self.last_read: dict[str, float] = {}  # By a value statement.
        self.varies_with: dict[str, set[str]] = {}  # Those that a gradient passes through.
        self.on_host: set[str] = set()  # The inputs that are Python numbers.
        self.count = 0
        self.statements = self.copy(statements, 1)
        rewrite(self)
        self.gradients = [s for s in self.statements if s["op"] == "gradient"]
        if self.gradients:
            self.trace_gradients()
        self.note_reads(self.statements)

    def copy(self, block: list[Json], repeats: int) -> list[Json]:
        copies = []
        for original in block:
            self.count += 1
            s: Json = original | {"first": self.count, "repeats": repeats}
            for key in ("args", "parameters", "yields", "results"):
                if key in s:
                    s[key] = [*map(variable, s[key])]
            if "name" in s:
                s["name"] = variable(s["name"])
                self.values[s["name"]] = s
            if s["op"] == "input":
                self.inputs.append(s)
            elif s["op"] == "output":
                self.outputs += s["args"]
            elif s["op"] == "loop":
                for initial, *names in zip(s["args"], s["parameters"], s["results"], strict=True):
                    self.values |= dict.fromkeys(names, self.values[initial])
                s["body"] = self.copy(s["body"], repeats * s["passes"])
                self.count += 1
            s["last"] = self.count
            copies.append(s)
        return copies

    def trace_gradients(self) -> None:
        self.varies_with = {s["args"][1]: {s["args"][1]} for s in self.gradients}
        for s in every_statement(self.statements):
            if s["op"] == "loop":
                continue  # A case is refused if a gradient passes through one.
            passes = (
                is_op(s) and is_float(s["dtype"]) and s["op"] not in ("stop_gradient", "gradient")
            )
            if passes and (inputs := {x for a in s["args"] for x in self.varies_with.get(a, ())}):
                self.varies_with[s["name"]] = inputs

    def path_of(self, gradient: Json) -> list[Json]:
        """Returns the ops that lead from a gradient's input to its objective."""
        objective, x = gradient["args"]
        needed, path = {objective}, []
        for s in reversed(self.statements):
            if is_op(s) and s["name"] in needed and x in self.varies_with.get(s["name"], ()):
                needed.update(s["args"])
                path.append(s)
        return path[::-1]

    def reads(self, s: Json) -> list[str]:
        """Returns the names that a value statement takes from before it, in order."""
        if s["op"] == "loop":
            inner = self.free_names(s["body"], s["yields"])
            return [*s["args"], *(name for name in inner if name not in s["parameters"])]
        if s["op"] == "gradient":
            return [*s["args"], *self.free_names(self.path_of(s))]
        return list(s["args"]) if is_op(s) else []

    def free_names(self, block: list[Json], then: list[str] | None = None) -> list[str]:
        defined = {name for s in block for name in names_defined(s)}
        read = [name for s in block for name in self.reads(s)] + (then or [])
        return [name for name in dict.fromkeys(read) if name not in defined]

    def note_reads(self, block: list[Json]) -> None:
        for s in block:
            if s["op"] == "loop":
                self.note_reads(s["body"])
            # The next pass of a loop reads an outer value again.
            for name in self.reads(s) + s.get("yields", []):
                self.last_read[name] = s["last"]

    def is_needed(self, name: str, after: Json) -> bool:
        """An output is needed to the end, since its download may be under way or be no copy."""
        return name in self.outputs or self.last_read.get(name, 0) > after["last"]


def names_defined(s: Json) -> list[str]:
    return [s["name"]] if "name" in s else list(s.get("results", ()))
