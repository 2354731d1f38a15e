"""The command line of a Python worker: `worker.py NAME`, and for exports `worker.py NAME VERB`."""

import importlib
import importlib.util
import json
import os
import sys
from pathlib import Path

from export import write_script
from protocol import PROTOCOL, UnavailableError
from serving import Runtime, serve
from stream_writer import Options
from writer import Writer

ANY_SIZE = 10**15
# These make a runtime multiply f32 matrices in TF32, which is not the precision that it declares.
TF32_SWITCHES = ("CUPY_TF32", "NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE")


def main(package: str, title: str, writer: type[Writer]) -> None:
    """Serves a runtime whose worker has the modules PACKAGE_runtime and PACKAGE_helpers."""
    name, *verb = sys.argv[1:] or [package]

    def start(options: Options) -> Runtime:
        for needed, called in ((package, title), ("numpy", "NumPy")):
            if importlib.util.find_spec(needed) is None:
                raise UnavailableError(
                    f"{sys.executable} has no {called}; "
                    "install it, or name another in GPUFUZZ_PYTHON"
                )
        for switch in TF32_SWITCHES:
            os.environ.pop(switch, None)
        started: Runtime = importlib.import_module(f"{package}_runtime").start(options)
        return started

    if not verb:
        serve(name, writer, start)
        return
    request = json.loads(sys.stdin.buffer.read())
    options = Options(name, request["device"] or "cuda", request.get("careless", False))
    if verb == ["declare"]:
        hello = {"type": "hello", "protocol": PROTOCOL, "huge_bytes": ANY_SIZE}
        text = json.dumps(hello | writer.declared(options))
    else:
        text = write_script(
            request, writer, Path(sys.argv[0]).with_name(f"{package}_helpers.py"), options
        )
    sys.stdout.buffer.write(text.encode())
