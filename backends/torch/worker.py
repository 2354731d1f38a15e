"""The worker for torch:cpu and torch:cuda."""

import importlib.util
import sys

from protocol import Json, Runtime, UnavailableError, serve


def start_torch(start: Json) -> Runtime:
    if importlib.util.find_spec("torch") is None:
        raise UnavailableError(
            f"{sys.executable} has no PyTorch; install it, or name another in GPUFUZZ_PYTHON"
        )
    from torch_runtime import TorchRuntime

    return TorchRuntime(start)


if __name__ == "__main__":
    serve(start_torch)
