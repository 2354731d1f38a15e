"""Writes a small case that needs no stress as a few straight lines, with literal inputs."""

import decimal
import math

from gpufuzz.core.calls import literal
from gpufuzz.core.element_types import ELEMENT_TYPES
from gpufuzz.core.export import MOST_LISTED, needed_from
from gpufuzz.core.flow import every_statement, has_hint
from gpufuzz.core.protocol import Json
from gpufuzz.core.writer import Writer

STRESS = {"stall", "collect", "measure", "drop", "evict"}
TWO_DIGITS_UP = decimal.Context(prec=2, rounding=decimal.ROUND_UP)


def can_be_brief(request: Json, writer: Writer) -> bool:
    data_set, *others = request["data_sets"]
    statements = list(every_statement(writer.flow.statements))
    transfers = [s for s in statements if s["op"] in ("input", "output")]
    arrays = data_set["inputs"] + data_set["outputs"]
    return not (
        others
        or writer.streamed
        or any(writer.settings.values())
        or any(s["op"] in STRESS for s in statements)
        or any("via" in s or has_hint(s, "pinned") for s in transfers)
        or any(len(array["values"]) > MOST_LISTED for array in arrays)
        or any("inf" in output["radii"] for output in data_set["outputs"])
    )


def nested(items: list[str], shape: list[int]) -> str:
    if not shape:
        return items[0]
    size = math.prod(shape[1:])
    rows = (nested(items[i * size : (i + 1) * size], shape[1:]) for i in range(shape[0]))
    return f"[{', '.join(rows)}]"


def values_text(values: list[str], s: Json) -> str:
    return nested([literal(value, s["dtype"]) for value in values], s["shape"])


def restore_shape(s: Json) -> str:
    """A list without elements says nothing of the axes below it."""
    return f".reshape({tuple(s['shape'])})" * (0 in s["shape"][:-1])


def numpy_text(values: list[str], s: Json) -> str:
    on_host = ELEMENT_TYPES[s["dtype"]].on_host
    return f'np.array({values_text(values, s)}, "{on_host}"){restore_shape(s)}'


def input_text(writer: Writer, s: Json, values: list[str]) -> str:
    if s["name"] in writer.flow.on_host:
        return values_text(values, s)
    fields = {"values": values_text(values, s), "array": numpy_text(values, s)}
    text = writer.literal(s, fields)
    return text if fields["array"] in text else text + restore_shape(s)


def check_text(name: str, output: Json) -> str:
    actual, expected = f"{name}_host", numpy_text(output["values"], output)
    message = f'"{name} is wrong"'
    if not output["radii"]:
        return f"np.testing.assert_array_equal({actual}, {expected}, {message}, strict=True)\n"
    radii = [repr(float(TWO_DIGITS_UP.create_decimal(radius))) for radius in output["radii"]]
    allowed = radii[0] if len(set(radii)) == 1 else nested(radii, output["shape"])
    close = f"np.isclose({actual}, expected.astype(float), 0, {allowed}, equal_nan=True).all()"
    return (
        f"expected = {expected}\n"
        f'print(f"expected {{expected!r}}, got {{{actual}!r}}")\n'
        f"assert {actual}.dtype == expected.dtype and {close}, {message}\n"
    )


def write_brief_script(request: Json, writer: Writer) -> str:
    """The script ends with an AssertionError that says "NAME is wrong" if it sees the bug."""
    (data_set,) = request["data_sets"]
    literals = {
        s["name"]: input_text(writer, s, data["values"])
        for s, data in zip(writer.flow.inputs, data_set["inputs"], strict=True)
    }
    lines = writer.write_straight(literals)
    checks = map(check_text, writer.flow.outputs, data_set["outputs"])
    body = "".join([*(text + "\n" for text in writer.functions.values()), lines, *checks])
    imports, functions = needed_from(writer.helper_source(), writer.preamble() + body)
    return f"{imports}\n{writer.preamble()}{functions}{body}"
