"""Starts CuPy."""

import os

from gpufuzz.core.protocol import Json, UnavailableError
from gpufuzz.core.runtime import Runtime
from gpufuzz.core.stream_writer import MOST_OF_THE_CARD, Options
from gpufuzz.core.translator import Executable

# Parsing the same headers is much of each kernel's compilation. CuPy reads this when imported.
os.environ.setdefault("CUPY_NVRTC_USE_PCH", "1")
try:
    import cupy as cp

    from gpufuzz.cupy import helpers
except ImportError as error:
    raise UnavailableError(f"CuPy cannot be imported: {error}") from error
from gpufuzz.cupy.writer import CupyWriter


class CupyRuntime(Runtime):
    def __init__(self, options: Options) -> None:
        super().__init__(CupyWriter, vars(helpers), options)
        streams = range(CupyWriter.declared(options)["streams"])
        self.names |= {f"s{stream}": cp.cuda.Stream(non_blocking=True) for stream in streams}
        self.pool = cp.get_default_memory_pool()
        self.pool.set_limit(fraction=MOST_OF_THE_CARD)
        self.usual_limit = self.pool.get_limit()  # A fraction takes a slow call of the driver.

    def describe(self) -> Json:
        toolkit = cp.cuda.runtime.runtimeGetVersion()
        versions = {
            "cupy": cp.__version__,
            "gpu": cp.cuda.runtime.getDeviceProperties(0)["name"].decode(),
            "toolkit": f"{toolkit // 1000}.{toolkit % 1000 // 10}",
        }
        return {"versions": versions, "free_memory": cp.cuda.runtime.memGetInfo()[0]}

    def synchronize(self) -> None:
        cp.cuda.Stream.null.use()
        cp.cuda.Device().synchronize()

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, MemoryError) or "out of memory" in str(error)

    def tidy_up(self, program: Executable) -> None:
        if program.cap is not None:
            self.pool.set_limit(self.usual_limit)
        if program.has_huge:
            self.pool.free_all_blocks()


def start(options: Options) -> Runtime:
    try:
        int(cp.arange(3).sum())  # It takes a driver, a GPU and a compiler.
    except Exception as error:
        raise UnavailableError(f"CuPy {cp.__version__} cannot run a kernel: {error}") from error
    return CupyRuntime(options)
