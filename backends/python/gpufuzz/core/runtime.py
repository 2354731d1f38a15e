"""Runs the code that the translator makes of each program."""

import abc
import ctypes
import gc
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gpufuzz.core import script_helpers
from gpufuzz.core.element_types import ELEMENT_TYPES, is_widened_on_host
from gpufuzz.core.host_memory import host_memory
from gpufuzz.core.piecewise import piecewise
from gpufuzz.core.protocol import Json
from gpufuzz.core.stream_writer import MOST_OF_THE_CARD, Options
from gpufuzz.core.translator import Executable
from gpufuzz.core.writer import Writer

GIBIBYTE = 1 << 30
# Rounds and most of the reducer's edits leave the compiled functions as they are.
FUNCTIONS_KEPT = 64
# Even op by op, a runtime keeps something for each new shape.
PROGRAMS_KEPT = 2000


def find_end_stalls() -> Callable[[], int] | None:
    """Returns None without the preloaded library."""
    return getattr(ctypes.CDLL(None), "gpufuzz_end_stalls", None)


def free_device_memory() -> int:
    """Asks the driver, for a runtime that only knows of its own pool."""
    driver, context, free = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_size_t()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxPushCurrent_v2(context)
    driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(ctypes.c_size_t()))
    driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    return free.value


class Runtime(abc.ABC):
    """Create it once its runtime is imported."""

    # Of the free memory. The rest is for temporaries, and for whoever shares the device.
    huge_share = 0.5

    def __init__(self, writer: type[Writer], helpers: Mapping[str, Any], options: Options) -> None:
        self.writer, self.options = writer, options
        self.names: dict[str, Any] = {**vars(script_helpers), **helpers, "memory": []}
        self.functions: dict[str, object] = {}  # By their source.
        self.prepared: Executable | None = None
        self.end_stalls = find_end_stalls()
        self.programs = 0
        gc.collect()
        gc.freeze()  # Collections then skip the runtime's own objects.

    @abc.abstractmethod
    def describe(self) -> Json:
        """Returns the versions, and on a GPU its free memory."""

    @abc.abstractmethod
    def synchronize(self) -> None:
        """Waits for the device. Raises if the device is of no further use."""

    @abc.abstractmethod
    def is_out_of_memory(self, error: Exception) -> bool: ...

    def tidy_up(self, program: Executable) -> None:  # noqa: B027
        """Undoes what a run has set, and hands back what later runs would not use."""

    def forget_compilations(self) -> None:
        self.programs = 0
        self.functions.clear()
        gc.collect()

    def declare(self) -> Json:
        declared = self.writer.declared(self.options) | self.describe()
        if self.end_stalls is None:
            declared["driver_stress"] = []
        room = declared.get("free_memory", host_memory() // 2)
        if "free_memory" in declared:
            declared["free_memory"] = int(room * MOST_OF_THE_CARD)
        return declared | {"huge_bytes": int(room * self.huge_share) // GIBIBYTE * GIBIBYTE}

    def prepare(self, program: Executable) -> None:
        self.prepared = None
        self.names.pop("scrub", None)
        self.programs += 1
        known = all(text in self.functions for text in program.functions.values())
        if self.programs > PROGRAMS_KEPT or (len(self.functions) >= FUNCTIONS_KEPT and not known):
            self.forget_compilations()
        for name, text in program.functions.items():
            if text not in self.functions:
                exec(text, self.names)
                self.functions[text] = self.names[name]
            self.names[name] = self.functions[text]
        if isinstance(program.run, str):
            self.names["run"] = piecewise(program.run, self.names)
        else:
            exec(program.run, self.names)
        self.prepared = program

    def scrub(self, source: str) -> None:
        if "scrub" not in self.names:
            exec(source, self.names)
        self.names["scrub"]()
        self.synchronize()

    def run(self, payload: memoryview, scrub: str, report: Json) -> list[bytes]:
        if (program := self.prepared) is None:
            raise ValueError("no program is prepared")
        inputs = [
            host_array(bytearray(payload[start:end]), dtype, shape)
            for start, end, dtype, shape in program.inputs
        ]
        report["memory"] = self.names["memory"] = []
        stress = report["stress"] = {}
        try:
            if scrub:
                self.scrub(scrub)
            outputs = self.names["run"](*inputs)
            stress |= program.counts
            return [
                checked_bytes(array, *wanted)
                for array, wanted in zip(outputs, program.outputs, strict=True)
            ]
        finally:
            if program.has_stalls and self.end_stalls:
                stress["stall"] = self.end_stalls()
            if program.has_cycles:
                gc.collect(0)
            self.tidy_up(program)

    def classify(self, error: Exception) -> str:
        """Returns the type of the reply. After an illegal access it raises, and the worker ends."""
        self.synchronize()
        return "out-of-memory" if self.is_out_of_memory(error) else "rejected"


def host_array(data: bytearray, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    if is_widened_on_host(dtype):  # A bfloat16 is the upper half of a float32.
        data = bytearray((np.frombuffer(data, np.uint16).astype(np.uint32) << 16).tobytes())
    return np.ndarray(shape, ELEMENT_TYPES[dtype].on_host, data)


def checked_bytes(array: np.ndarray, dtype: str, shape: tuple[int, ...]) -> bytes:
    wanted = ELEMENT_TYPES[dtype].on_host
    if array.dtype != wanted or array.shape != shape:
        raise ValueError(
            f"an output is {array.dtype}{list(array.shape)}, and not {wanted}{list(shape)}"
        )
    if is_widened_on_host(dtype):
        return np.frombuffer(array.tobytes(), np.uint16)[1::2].tobytes()
    return array.tobytes()
