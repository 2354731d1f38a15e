"""Runs the source that a Writer makes of each program."""

import abc
import ctypes
import gc
import os
import types
from typing import Any

import numpy as np
import script_helpers
from flow import NUMPY_TYPES, is_huge, size_in_bytes
from protocol import Json
from writer import Options, Script, Writer

SCRUB_BYTE = 0x5A
GIBIBYTE = 1 << 30
# Rounds and most of the reducer's edits leave the compiled functions as they are.
FUNCTIONS_KEPT = 64
# Even op by op, a runtime keeps something for each new shape.
PROGRAMS_KEPT = 2000


def is_preloaded() -> bool:
    return hasattr(ctypes.CDLL(None), "gpufuzz_stall")


class Runtime(abc.ABC):
    """Create it once its runtime is imported."""

    def __init__(self, writer: type[Writer], helpers: types.ModuleType, options: Options) -> None:
        self.writer, self.options = writer, options
        self.names: dict[str, Any] = vars(script_helpers) | vars(helpers) | {"memory": []}
        self.functions: dict[str, object] = {}  # By their source.
        self.script: Script | None = None
        self.programs = 0
        # Collections then happen only where a case says, and skip the runtime's own objects.
        gc.collect()
        gc.freeze()
        gc.disable()

    @abc.abstractmethod
    def describe(self) -> Json:
        """Returns the versions, and on a GPU its free memory."""

    @abc.abstractmethod
    def scribble(self, size: int, stream: int | None) -> object:
        """Returns a block that is filled with SCRUB_BYTE."""

    @abc.abstractmethod
    def synchronize(self) -> None:
        """Waits for the device. Raises if the device is of no further use."""

    @abc.abstractmethod
    def is_out_of_memory(self, error: Exception) -> bool: ...

    @abc.abstractmethod
    def tidy_up(self, script: Script, had_huge: bool) -> None:
        """Undoes what a run has set, and hands back what later runs would not use."""

    def forget_compilations(self) -> None:
        self.programs = 0
        self.functions.clear()
        gc.collect()

    def declare(self) -> Json:
        declared = self.writer.declared(self.options) | self.describe()
        if not is_preloaded():
            declared["driver_stress"] = []
        # The rest is left to the runtime's temporaries, and to whoever shares the device.
        host = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        return declared | {
            "huge_bytes": declared.get("free_memory", host) // 2 // GIBIBYTE * GIBIBYTE
        }

    def prepare(self, program: Json) -> None:
        self.script = None
        script = self.writer(program, self.options).write()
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
        self.script = script

    def scrub(self, script: Script) -> None:
        """Overwrites the blocks that the last run has left in the pools."""
        values = [s for s in script.flow.values.values() if not is_huge(s)]
        blocks = [
            self.scribble(size_in_bytes(s), s["stream"] if script.streams else None) for s in values
        ]
        self.synchronize()
        del blocks

    def run(self, payload: bytearray, scrub: bool, report: Json) -> list[bytes]:
        script = self.script
        if script is None:
            raise ValueError("no program is prepared")
        inputs = [
            np.frombuffer(
                payload[s["offset"] : s["offset"] + s["bytes"]], NUMPY_TYPES[s["dtype"]]
            ).reshape(s["shape"])
            for s in script.flow.inputs
        ]
        report["memory"] = self.names["memory"] = []
        try:
            if scrub:
                self.scrub(script)
            outputs = self.names["run"](*inputs)
            report["stress"] = script.counts
            return [
                checked_bytes(name, array, script)
                for name, array in zip(script.flow.outputs, outputs, strict=True)
            ]
        finally:
            if "abandon" in script.run or script.functions:
                gc.collect(0)
            self.tidy_up(script, any(map(is_huge, script.flow.values.values())))

    def classify(self, error: Exception) -> str:
        """Returns the type of the reply. After an illegal access it raises, and the worker ends."""
        self.synchronize()
        return "out-of-memory" if self.is_out_of_memory(error) else "rejected"


def checked_bytes(name: str, array: np.ndarray, script: Script) -> bytes:
    value = script.flow.values[name]
    if array.dtype != NUMPY_TYPES[value["dtype"]] or list(array.shape) != value["shape"]:
        raise ValueError(
            f"an output is {array.dtype}{list(array.shape)}, and not {value['dtype']}{value['shape']}"
        )
    return array.tobytes()
