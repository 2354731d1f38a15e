"""Starts a runtime that is described by a table alone."""

from typing import Any

from gpufuzz.core.protocol import Json, UnavailableError, root_cause
from gpufuzz.core.runtime import Runtime, free_device_memory
from gpufuzz.core.stream_writer import Options
from gpufuzz.core.table import TableWriter
from gpufuzz.core.worker import missing


class TableRuntime(Runtime):
    huge_share = 0  # Nothing tells how much memory its ops take.

    def __init__(self, writer: type[TableWriter], options: Options) -> None:
        self.table = writer.table
        names: dict[str, Any] = {}
        try:
            exec(compile(self.table.prelude, "the prelude", "exec"), names)
        except ModuleNotFoundError as error:
            raise missing(str(error.name)) from error
        super().__init__(writer, names, options)
        empty = writer({"settings": {}, "statements": []}, options)
        dtype = next(name for name in self.table.dtypes if name != "bf16")
        self.round_trip = empty.round_trip(dtype)
        try:
            self.synchronize()
        except Exception as error:
            raise UnavailableError(f"{self.round_trip} fails: {root_cause(error)}") from error

    def describe(self) -> Json:
        versions = {self.table.name: str(eval(self.table.version, self.names))}
        on_gpu = {"free_memory": free_device_memory()} if self.options.on_gpu else {}
        return {"versions": versions, **on_gpu}

    def synchronize(self) -> None:
        eval(self.round_trip, self.names)

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, MemoryError) or "out of memory" in str(error).lower()
