"""Further arguments for a compiled function, for the hints `dynamic` and `repeated`.

Nothing checks what the function returns for them, but its ops have to be defined.
"""

from gpufuzz.core.element_types import is_float
from gpufuzz.core.flow import Flow, every_statement, is_op, names_defined
from gpufuzz.core.protocol import Json
from gpufuzz.core.regions import Region

INTEGER_DIVISIONS = ("div", "rem", "floor_div", "mod")
INDEXED = "gather scatter_add fold_segments scan_segments cross_entropy"
# Their text names axes, and no extent.
ALONG_AXES = (
    "fold scan sort reverse transpose matmul softmax log_softmax sum mean amax amin argmax argmin "
    "flat_argmax flat_argmin any all variance norm log_sum_exp roll tril triu"
)
PLACES = {"axes", "axis", "step", "size", "shift"}
LEAST_RESIZED = 4  # PyTorch compiles anew for extents below 2.


def linked_parts(flow: Flow, region: Region) -> list[tuple[set[str], list[Json]]]:
    """Returns the names and the ops of each independent program in the region."""
    parts: list[tuple[set[str], list[Json]]] = []
    for s in region.body:
        names = {*flow.reads(s), *names_defined(s)}
        ops = [op for op in every_statement([s]) if is_op(op)]
        for part in [part for part in parts if part[0] & names]:
            parts.remove(part)
            names, ops = names | part[0], ops + part[1]
        parts.append((names, ops))
    return parts


def takes_any_values(s: Json) -> bool:
    divides = s["op"] in INTEGER_DIVISIONS and not is_float(s["dtype"])
    return not divides and s["op"] not in INDEXED.split()


def takes_any_extents(s: Json, flow: Flow) -> bool:
    if s["op"] in ALONG_AXES.split():
        return "via" not in s
    keeps_shape = all(flow.values[name]["shape"] in (s["shape"], []) for name in s["args"])
    names_extents = s["op"] in ("fill", "iota", "reshape") or s.keys() & PLACES
    return keeps_shape and not names_extents


def shortened(name: str, value: Json) -> str:
    """Equal extents stay equal, so the ops still apply."""
    cuts = [":-1" if extent >= LEAST_RESIZED else ":" for extent in value["shape"]]
    return f"{name}[{', '.join(cuts)}].clone()" if ":-1" in cuts else name


def changed(name: str, value: Json) -> str:
    if is_float(value["dtype"]):
        return f"{name} + 1"
    return f"{name} ^ {True if value['dtype'] == 'bool' else 1}"


def other_arguments(flow: Flow, region: Region, arguments: list[str], resized: bool) -> list[str]:
    """With `resized`: other host scalars, and shorter arrays. Without: arrays of other values."""
    others = {}
    for names, ops in linked_parts(flow, region):
        if not all(map(takes_any_values, ops)):
            continue
        resizable = resized and all(takes_any_extents(s, flow) for s in ops)
        for name in names.intersection(arguments):
            if (name in flow.on_host) == resized:
                others[name] = changed(name, flow.values[name])
            elif resizable:
                others[name] = shortened(name, flow.values[name])
    return [others.get(name, name) for name in arguments]
