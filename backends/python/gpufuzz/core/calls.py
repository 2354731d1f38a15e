"""Each op of the case format as a piece of source, and the fields that those pieces share."""

import dataclasses
from collections.abc import Callable, Mapping

from gpufuzz.core.element_types import is_float
from gpufuzz.core.protocol import Json

# Text for str.format, or a function that gets the fields and returns such text.
Template = str | Callable[[Json], str]
OPERATORS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}
RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
# Of one operand. Every runtime knows them by these names.
FUNCTIONS = ("abs", "floor", "sqrt", "exp", "log", "sin", "cos", "tanh")
OTHERS = ("neg", "not", "div", "rem", "min", "max", "select", "cast")
ELEMENTWISE = {*FUNCTIONS, *OPERATORS, *RELATIONS, *OTHERS}
INFIX = {op: f"{{x}} {sign} {{y}}" for op, sign in (OPERATORS | RELATIONS).items()}
INFIX_IN_PLACE = {op: f"{{r}} {sign}= {{y}}" for op, sign in OPERATORS.items()}


@dataclasses.dataclass(frozen=True)
class Calls:
    """One runtime's calls. A key is an op, or an op and what `via=` names, such as "sort take"."""

    dtypes: Mapping[str, str]
    expressions: Mapping[str, Template]
    # Statements that turn {r}, which is the first operand or a copy of it, into the result.
    mutations: Mapping[str, Template]
    uploads: Mapping[str, str]  # Lines that turn the NumPy array {r} into one on the device.
    downloads: Mapping[str, str]  # Lines that set {r} from {x}.
    views: frozenset[str]  # The ops whose result may share the first operand's memory.
    as_numpy: str  # Waits for {x}, and gives it as a NumPy array.
    module: str = ""  # What {np} stands for.
    # The ops that take numbers, smaller shapes and narrower types, and their expressions for that.
    implicit: Mapping[str, Template] = dataclasses.field(default_factory=dict)
    floats_absorb_integers: bool = False  # Any integer type with a float type gives that one.
    divides_by_numbers: bool = True  # As accurately as by arrays.
    # For each hint on an input's layout, an expression that gives {r} that layout.
    layouts: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def declared(self) -> Json:
        """Returns the fields of the hello message that follow from these calls and the Writer."""
        return {
            "dtypes": list(self.dtypes),
            "ops": self.declared_ops(),
            "calls": self.declared_calls(),
            "loops": True,
            "exports": True,
            "stress": ["tiny-nursery", "lazy-gc", "early-release", "poison"],
        }

    def hints(self) -> list[str]:
        return [*self.layouts, *(["implicit", "host"] if self.implicit else [])]

    def expression_of(self, s: Json) -> Template:
        return self.implicit[s["op"]] if "spelled" in s else self.expressions[key_of(s)]

    def declared_ops(self) -> dict[str, list[str]]:
        """The harness leaves out the types that the format does not allow."""
        return {key.split()[0]: list(self.dtypes) for key in {**self.expressions, **self.mutations}}

    def declared_calls(self) -> dict[str, list[str]]:
        calls = {"input": [*filter(None, self.uploads)], "output": [*filter(None, self.downloads)]}
        for key in {**self.expressions, **self.mutations}:
            op, _, via = key.partition(" ")
            if via:
                calls.setdefault(op, []).append(via)
        return calls


def key_of(s: Json) -> str:
    return f"{s['op']} {s.get('via', '')}".strip()


def literal(text: str, dtype: str) -> str:
    if dtype == "bool":
        return str(text != "0")
    if not is_float(dtype):
        return str(int(text))
    return repr(float(text)) if text[-1].isdigit() else f'float("{float(text)}")'


def fields_of(s: Json, values: Mapping[str, Json], dtypes: Mapping[str, str]) -> Json:
    """Returns the statement's own keys, and what the templates derive from them."""
    fields = s.copy()
    fields.update(zip("xyzw", s.get("spelled") or s.get("args", ()), strict=False))
    fields["type"], fields["shape"], fields["r"] = dtypes[s["dtype"]], tuple(s["shape"]), s["name"]
    fields["is_float"] = is_float(s["dtype"])
    if s["op"] == "fill":
        fields["value"] = s["args"][0] if s["args"] else literal(s["value"], s["dtype"])
    if "axes" in s or s["op"] == "iota":
        axes = fields["axes"] = tuple(s["axes"] if "axes" in s else [s["axis"]])
        fields["padded"] = tuple(n if i in axes else 1 for i, n in enumerate(s["shape"]))
    if "axis" in s:
        axis, operands = s["axis"], [values[name] for name in s["args"]]
        fields["at"] = ":, " * axis
        fields["extent"] = (operands[0] if operands else s)["shape"][axis]
        fields["after_axis"] = len(s["shape"]) - 1 - axis
        if s["op"] in ("update", "update_at"):
            fields["size"] = operands[1]["shape"][axis]
        if "before" in s:
            others = [(0, 0)] * fields["after_axis"]
            fields["widths"] = [(0, 0)] * axis + [(s["before"], s["after"]), *others]
        if s["op"] == "update":
            fields["stop"] = s["start"] + max((fields["size"] - 1) * s["step"] + 1, 0)
        if s["op"] == "tile":
            fields["tiles"] = (s["size"], *[1] * fields["after_axis"])
        if "start" in s:
            fields["part"] = f"{s['start']}:{fields['stop']}" + f":{s['step']}" * (s["step"] > 1)
    if s["op"] == "update_box":
        extents = values[s["args"][1]]["shape"][:2]
        fields["box"] = ", ".join(f"{s['shift']}:{s['shift'] + extent}" for extent in extents)
    return fields


def fill_in(template: Template, fields: Json) -> str:
    try:
        return (template if isinstance(template, str) else template(fields)).format_map(fields)
    except KeyError as error:
        what = fields.get("op", "a transfer")
        offered = ", ".join(sorted(fields))
        raise ValueError(f"the call for {what} asks for {error}; it has {offered}") from None
