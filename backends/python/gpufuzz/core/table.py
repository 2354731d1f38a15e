"""The writer of a runtime that is described by a table alone. See gpufuzz.kit."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import ClassVar

from gpufuzz.core.calls import Calls, Template, fill_in
from gpufuzz.core.element_types import ELEMENT_TYPES, is_widened_on_host
from gpufuzz.core.protocol import Json
from gpufuzz.core.serving import Runtime
from gpufuzz.core.stream_writer import Options
from gpufuzz.core.writer import Writer, names_text

GIBIBYTE = 1 << 30  # A guess at what a CUDA context takes, which a table can overrule.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Table:
    """A runtime, as pieces of Python source. In each piece, {x} is the first operand."""

    name: str
    prelude: str  # Imports and helper functions. An export holds those that it needs.
    version: str  # An expression.
    dtypes: Mapping[str, str]  # The expression {type} for each element type.
    upload: str  # Turns the NumPy array {x} into one of the runtime's.
    download: str  # Turns {x} into a NumPy array.
    ops: Mapping[str, Template]
    # The expression {device} for each device. All but "cpu" are taken to be CUDA devices.
    devices: Mapping[str, str] = dataclasses.field(default_factory=lambda: {"cpu": "None"})
    # For ops that the runtime only has as statements: each changes {r}, which is a `copy` of {x}.
    mutations: Mapping[str, Template] = dataclasses.field(default_factory=dict)
    copy: str = "{x}.copy()"
    # The types of an op, if it does not take all.
    only: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    # Further fields of the hello message, such as "ulps" and "absolute_error".
    declared: Json = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if strays := self.only.keys() - {key.split()[0] for key in {**self.ops, **self.mutations}}:
            raise ValueError(f"`only` names {min(strays)}, for which there is no call")
        if "bf16" in self.dtypes and not ("f32" in self.dtypes and "cast" in self.ops):
            raise ValueError("bf16 needs f32 and cast, since NumPy can only hold it as float32")


class TableWriter(Writer):
    table: ClassVar[Table]

    @classmethod
    def of(cls, table: Table) -> "type[TableWriter]":
        calls = Calls(
            dtypes=table.dtypes,
            expressions=table.ops,
            mutations=table.mutations,
            uploads={"": "{r} = {host}"},
            downloads={},
            views=frozenset(),
            as_numpy=table.download,
        )
        return type(cls.__name__, (cls,), {"table": table, "calls": calls, "copy": table.copy})

    @classmethod
    def declared(cls, options: Options) -> Json:
        declared: Json = cls.calls.declared() | {"name": f"{cls.table.name}:{options.device}"}
        declared["ops"] |= cls.table.only
        if options.on_gpu:
            declared |= {"driver_stress": ["stall", "poison"], "footprint": GIBIBYTE}
        return declared | cls.table.declared

    @classmethod
    def helper_source(cls) -> str:
        name, version = cls.table.name, cls.table.version
        versions = f"def versions():\n    return {name + ' '!r} + str({version})\n"
        return f"{cls.table.prelude}\n{versions}"

    @property
    def device(self) -> str:
        return self.table.devices[self.options.device]

    def product(self) -> str:
        return self.table.name

    def uploaded(self, array: str, dtype: str) -> str:
        travels_as = "f32" if is_widened_on_host(dtype) else dtype
        fields = {"x": array, "type": self.table.dtypes[travels_as], "device": self.device}
        text = fill_in(self.table.upload, fields)
        return text if travels_as == dtype else self.cast(text, dtype)

    def round_trip(self, dtype: str) -> str:
        """Returns an expression that takes one element to the device and back."""
        uploaded = self.uploaded(f'np.zeros(1, "{ELEMENT_TYPES[dtype].on_host}")', dtype)
        return self.table.download.format(x=uploaded)

    def filled(self, size: str, byte: int) -> str:
        narrowest = min(self.table.dtypes.keys() - {"bool", "bf16"}, key=list(ELEMENT_TYPES).index)
        held = ELEMENT_TYPES[narrowest]
        block = f'np.full({size}, {byte}, "uint8")'
        if narrowest != "u8":
            block = f'np.resize({block}, -(-{size} // 8) * 8).view("{held.on_host}")'
        return self.uploaded(block, narrowest)

    def host_array(self, s: Json) -> str:
        return self.uploaded(s["name"], s["dtype"])

    def literal(self, s: Json, fields: Json) -> str:
        return self.uploaded(fields["array"], s["dtype"])

    def write_download(self, name: str, via: str, block_stream: int) -> None:
        self.write_plain_download(name)

    def finish(self, outputs: list[str]) -> None:
        self.source.add(f"return [{names_text(outputs)}]")


def start_table(writer: type[TableWriter], options: Options) -> Runtime:
    from gpufuzz.core.table_runtime import TableRuntime  # Exporting needs no NumPy.

    return TableRuntime(writer, options)
