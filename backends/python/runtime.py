"""Runs the source that a Writer makes of each program."""

import abc
import ctypes
import gc
import os
import types
from typing import Any

import numpy as np
import script_helpers
from flow import NUMPY_TYPES
from protocol import Json
from stream_writer import MOST_OF_THE_CARD, Options
from writer import Script, Writer

GIBIBYTE = 1 << 30
# Rounds and most of the reducer's edits leave the compiled functions as they are.
FUNCTIONS_KEPT = 64
# Even op by op, a runtime keeps something for each new shape.
PROGRAMS_KEPT = 2000


def is_preloaded() -> bool:
    return hasattr(ctypes.CDLL(None), "gpufuzz_stall")


class Runtime(abc.ABC):
    """Create it once its runtime is imported."""

    # Of the free memory. The rest is for temporaries, and for whoever shares the device.
    huge_share = 0.5

    def __init__(self, writer: type[Writer], helpers: types.ModuleType, options: Options) -> None:
        self.writer, self.options = writer, options
        self.names: dict[str, Any] = vars(script_helpers) | vars(helpers) | {"memory": []}
        self.functions: dict[str, object] = {}  # By their source.
        self.prepared: tuple[Writer, Script] | None = None
        self.programs = 0
        # Collections then happen only where a case says, and skip the runtime's own objects.
        gc.collect()
        gc.freeze()
        gc.disable()

    @abc.abstractmethod
    def describe(self) -> Json:
        """Returns the versions, and on a GPU its free memory."""

    @abc.abstractmethod
    def synchronize(self) -> None:
        """Waits for the device. Raises if the device is of no further use."""

    @abc.abstractmethod
    def is_out_of_memory(self, error: Exception) -> bool: ...

    def tidy_up(self, script: Script) -> None:  # noqa: B027
        """Undoes what a run has set, and hands back what later runs would not use."""

    def forget_compilations(self) -> None:
        self.programs = 0
        self.functions.clear()
        gc.collect()

    def declare(self) -> Json:
        declared = self.writer.declared(self.options) | self.describe()
        if not is_preloaded():
            declared["driver_stress"] = []
        host = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        room = declared.get("free_memory", host)
        if "free_memory" in declared:
            declared["free_memory"] = int(room * MOST_OF_THE_CARD)
        return declared | {"huge_bytes": int(room * self.huge_share) // GIBIBYTE * GIBIBYTE}

    def prepare(self, program: Json) -> None:
        self.prepared = None
        self.names.pop("scrub", None)
        writer = self.writer(program, self.options)
        script = writer.write()
        self.programs += 1
        known = all(text in self.functions for text in script.functions.values())
        if self.programs > PROGRAMS_KEPT or (len(self.functions) >= FUNCTIONS_KEPT and not known):
            self.forget_compilations()
        for name, text in script.functions.items():
            if text not in self.functions:
                exec(text, self.names)
                self.functions[text] = self.names[name]
            self.names[name] = self.functions[text]
        exec(script.run, self.names)
        self.prepared = writer, script

    def scrub(self, writer: Writer) -> None:
        if "scrub" not in self.names:
            exec(writer.write_scrub(), self.names)
        self.names["scrub"]()
        self.synchronize()

    def run(self, payload: memoryview, scrub: bool, report: Json) -> list[bytes]:
        if self.prepared is None:
            raise ValueError("no program is prepared")
        writer, script = self.prepared
        inputs = [
            np.frombuffer(
                bytearray(payload[s["offset"] : s["offset"] + s["bytes"]]), NUMPY_TYPES[s["dtype"]]
            ).reshape(s["shape"])
            for s in script.flow.inputs
        ]
        report["memory"] = self.names["memory"] = []
        try:
            if scrub:
                self.scrub(writer)
            outputs = self.names["run"](*inputs)
            report["stress"] = script.counts
            return [
                checked_bytes(name, array, script)
                for name, array in zip(script.flow.outputs, outputs, strict=True)
            ]
        finally:
            if script.has_cycles:
                gc.collect(0)
            self.tidy_up(script)

    def classify(self, error: Exception) -> str:
        """Returns the type of the reply. After an illegal access it raises, and the worker ends."""
        self.synchronize()
        return "out-of-memory" if self.is_out_of_memory(error) else "rejected"


def checked_bytes(name: str, array: np.ndarray, script: Script) -> bytes:
    value = script.flow.values[name]
    if array.dtype != NUMPY_TYPES[value["dtype"]] or list(array.shape) != value["shape"]:
        raise ValueError(
            f"an output is {array.dtype}{list(array.shape)}, "
            f"and not {value['dtype']}{value['shape']}"
        )
    return array.tobytes()
