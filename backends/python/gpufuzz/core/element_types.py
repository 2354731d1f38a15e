"""The element types of the case format, and how NumPy holds them."""

from typing import Literal, NamedTuple


class ElementType(NamedTuple):
    name: str  # As NumPy and the runtimes spell it.
    size: int
    domain: Literal["truth", "unsigned", "signed", "real"]
    on_host: str  # NumPy lacks bfloat16, and holds its values as float32.


ELEMENT_TYPES = {
    "bool": ElementType("bool", 1, "truth", "bool"),
    "u8": ElementType("uint8", 1, "unsigned", "uint8"),
    "i8": ElementType("int8", 1, "signed", "int8"),
    "i16": ElementType("int16", 2, "signed", "int16"),
    "i32": ElementType("int32", 4, "signed", "int32"),
    "u32": ElementType("uint32", 4, "unsigned", "uint32"),
    "i64": ElementType("int64", 8, "signed", "int64"),
    "f16": ElementType("float16", 2, "real", "float16"),
    "bf16": ElementType("bfloat16", 2, "real", "float32"),
    "f32": ElementType("float32", 4, "real", "float32"),
    "f64": ElementType("float64", 8, "real", "float64"),
}


def is_float(dtype: str) -> bool:
    return ELEMENT_TYPES[dtype].domain == "real"


def is_widened_on_host(dtype: str) -> bool:
    return ELEMENT_TYPES[dtype].on_host != ELEMENT_TYPES[dtype].name


def spelled_types(template: str, without: tuple[str, ...] = ()) -> dict[str, str]:
    """Returns each type's expression, which is its name in the template."""
    return {key: template.format(t.name) for key, t in ELEMENT_TYPES.items() if key not in without}
