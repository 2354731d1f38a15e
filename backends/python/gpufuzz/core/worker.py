"""What a Python worker does when it is started: it serves the harness, or answers one request."""

import dataclasses
import gc
import importlib
import importlib.util
import json
import os
import sys
from collections.abc import Callable

from gpufuzz.core.protocol import PROTOCOL, UnavailableError
from gpufuzz.core.report import write_export
from gpufuzz.core.serving import Runtime, serve
from gpufuzz.core.stream_writer import Options
from gpufuzz.core.writer import Writer

ANY_SIZE = 10**15
# These make a runtime multiply f32 matrices in TF32, which is not the precision that it declares.
TF32_SWITCHES = ("CUPY_TF32", "NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE")


def missing(what: str) -> UnavailableError:
    return UnavailableError(
        f"{sys.executable} has no {what}; install it, or use another Python "
        "(for --backend, name it in GPUFUZZ_PYTHON)"
    )


def start_from(package: str, title: str) -> Callable[[Options], Runtime]:
    """Returns a function that imports gpufuzz.PACKAGE.runtime, and with it the runtime."""

    def start(options: Options) -> Runtime:
        if importlib.util.find_spec(package) is None:
            raise missing(title)
        started: Runtime = importlib.import_module(f"gpufuzz.{package}.runtime").start(options)
        return started

    return start


@dataclasses.dataclass(frozen=True)
class Worker:
    writer: type[Writer]
    start_runtime: Callable[[Options], Runtime]

    def start(self, options: Options) -> Runtime:
        if importlib.util.find_spec("numpy") is None:
            raise missing("NumPy")
        for switch in TF32_SWITCHES:
            os.environ.pop(switch, None)
        # Collections then happen only where a case says, and do not slow down the imports.
        gc.disable()
        return self.start_runtime(options)

    def main(self, name: str, flags: list[str], device: str = "") -> None:
        """`device` is for requests that name none. No flag needs the runtime itself."""
        if not flags:
            serve(name, self.writer, self.start, device)
            return
        request = json.loads(sys.stdin.buffer.read())
        options = Options(name, request["device"] or device, request.get("careless", False))
        if flags == ["--declare"]:
            hello = {"type": "hello", "protocol": PROTOCOL, "huge_bytes": ANY_SIZE}
            json.dump(hello | self.writer.declared(options), sys.stdout)
        else:
            print(f"\n{json.dumps(write_export(request, self.writer, options))}")
