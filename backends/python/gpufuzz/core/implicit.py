"""Follows the hints `host` and `implicit`, by handing ops what a fill, broadcast or cast reads.

Such an op gets `spelled`, the text of each operand, and `numbers`, whether that is a Python
number. Its `args` are then just the variables among them.
"""

import collections

from gpufuzz.core.calls import INFIX, Calls, literal
from gpufuzz.core.element_types import ELEMENT_TYPES, is_float
from gpufuzz.core.flow import Flow, every_statement, has_hint
from gpufuzz.core.protocol import Json

# Any of their operands may be the one that sets the type and the shape. For others it is the first.
SYMMETRIC = {*INFIX, "select"}


def leave_to_runtime(flow: Flow, calls: Calls) -> None:
    statements = list(every_statement(flow.statements))
    if not any(has_hint(s, "implicit") or has_hint(s, "host") for s in statements if "hints" in s):
        return
    keep_scalars_on_host(flow, statements)
    if any(s["op"] == "gradient" for s in statements):
        keep_shared_casts(statements)
    bypassed = set()
    for s in statements:
        if s["op"] in calls.implicit and "via" not in s:
            bypassed |= bypass_operands(s, flow, calls)
    still_read = {name for s in statements for name in names_used(s)}
    remove(flow.statements, bypassed - still_read)


def names_used(s: Json) -> list[str]:
    return [] if s["op"] in ("drop", "evict") else [*s.get("args", ()), *s.get("yields", ())]


def remove(block: list[Json], names: set[str]) -> None:
    block[:] = [s for s in block if s.get("name") not in names]
    for s in block:
        if s["op"] == "loop":
            remove(s["body"], names)


def keep_scalars_on_host(flow: Flow, statements: list[Json]) -> None:
    """A number can only be broadcast, which is a fill with it."""
    as_array = {name for s in statements if s["op"] != "broadcast" for name in names_used(s)}
    flow.on_host = {
        s["name"] for s in flow.inputs if has_hint(s, "host") and not s["shape"]
    } - as_array
    for s in statements:
        if s["op"] == "broadcast" and s["args"][0] in flow.on_host:
            s["op"] = "fill"


def keep_shared_casts(statements: list[Json]) -> None:
    """Each reader's share of a gradient would be narrowed by itself, and not their sum."""
    uses = collections.Counter(name for s in statements for name in names_used(s))
    for s in statements:
        if s["op"] == "cast" and uses[s["name"]] > 1:
            s["hints"] = [hint for hint in s.get("hints", ()) if hint != "implicit"]


def promotes(narrow: str, wide: str, calls: Calls) -> bool:
    """Whether an op on both types gives the second. Arithmetic on bool is not portable."""
    small, large = ELEMENT_TYPES[narrow], ELEMENT_TYPES[wide]
    if is_float(narrow) != is_float(wide):
        keeps_float = calls.floats_absorb_integers or small.size < large.size
        return is_float(wide) and narrow != "bool" and keeps_float
    keeps_sign = small.domain != "signed" or large.domain == "signed"
    return narrow != "bool" and small.size < large.size and keeps_sign


def source_of(name: str, reader: Json, flow: Flow, calls: Calls) -> str | None:
    """Returns what can stand for an operand: a variable, or the text of a number."""
    s = flow.values[name]
    if s["name"] != name or not has_hint(s, "implicit") or s["dtype"] == "bool":
        return None
    if s["op"] == "fill":
        if reader["op"] == "div" and is_float(s["dtype"]) and not calls.divides_by_numbers:
            return None
        return str(s["args"][0]) if s["args"] else literal(s["value"], s["dtype"])
    if s["op"] == "broadcast":
        rank = len(s["shape"])
        fits = s["axes"] == list(range(rank - len(s["axes"]), rank))
    else:
        fits = s["op"] == "cast" and promotes(flow.values[s["args"][0]]["dtype"], s["dtype"], calls)
    return str(s["args"][0]) if fits else None


def bypass_operands(s: Json, flow: Flow, calls: Calls) -> set[str]:
    """Returns the names that the op no longer reads in some place."""
    first = 1 if s["op"] == "select" else 0
    sources = [None] * first + [source_of(name, s, flow, calls) for name in s["args"][first:]]
    if s["op"] not in SYMMETRIC or None not in sources[first:]:
        sources[first] = None
    bypassed = {name for name, source in zip(s["args"], sources, strict=True) if source}
    if bypassed:
        s["spelled"] = [source or name for name, source in zip(s["args"], sources, strict=True)]
        s["numbers"] = [text not in flow.values or text in flow.on_host for text in s["spelled"]]
        s["args"] = [text for text in s["spelled"] if text in flow.values]
        s["keeps_first"] = sources[0] is None
    return bypassed
