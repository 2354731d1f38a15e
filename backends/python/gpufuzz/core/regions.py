"""Finds the runs of ops that a runtime is handed as one function."""

import dataclasses
from collections.abc import Callable

from gpufuzz.core.flow import every_statement, has_hint, is_op
from gpufuzz.core.protocol import Json


@dataclasses.dataclass
class Region:
    kind: str
    body: list[Json]

    def has_hint(self, hint: str) -> bool:
        return any(has_hint(s, hint) for s in every_statement(self.body))


def find_regions(block: list[Json], kind_of: Callable[[Json], str]) -> list[Json | Region]:
    """Groups neighbouring ops and loops of one kind; the kind "" stands alone.

    Inputs and stalls inside a region move in front of it, and all else behind it. So a region
    depends on the value statements alone, and other stress needs no new compilation.
    """
    steps: list[Json | Region] = []
    region: Region | None = None
    before: list[Json] = []  # What goes in front of it.
    after: list[Json] = []
    waiting: list[Json] = []  # Since its last op, so perhaps not inside it at all.

    def close() -> None:
        if region is not None:
            steps.extend([*before, region, *after])
        steps.extend(waiting)
        for part in (before, after, waiting):
            part.clear()

    for s in block:
        if not is_op(s) and s["op"] != "loop":
            waiting.append(s)
            continue
        kind = kind_of(s)
        if region is not None and kind == region.kind:
            for other in waiting:
                (before if other["op"] in ("input", "stall") else after).append(other)
            waiting.clear()
            region.body.append(s)
            continue
        close()
        region = Region(kind, [s]) if kind else None
        if not kind:
            steps.append(s)
    close()
    return steps
