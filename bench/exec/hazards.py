"""Eight ordering bugs in PyTorch and CuPy programs that an idle GPU hides.

Usage: hazards.py NAME [ROUNDS [LOG]]. Exits with 1 if a round gives a wrong result. With LOG, the
time of a round is added to that file, and processes that share it take turns on the GPU.
"""

import ctypes
import fcntl
import os
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any, TextIO

LENGTH = 2048

# Plays one round on the given number, and says whether the result was right. Given False, it waits
# where the faulty form does not.
Round = Callable[[int, bool], bool]


class Torch:
    def __init__(self) -> None:
        self.api: Any = import_module("torch")
        self.main = self.api.cuda.current_stream()
        self.worker = self.api.cuda.Stream()

    def constant(self, number: int) -> Any:
        return self.api.empty(LENGTH, dtype=self.api.int32, device="cuda").fill_(number)

    def settle(self, needed: bool = True) -> None:
        if needed:
            self.api.cuda.synchronize()

    def equals(self, array: Any, number: int) -> bool:
        self.settle()
        return set(array.tolist()) == {number}


def new_cupy_stream() -> Any:
    return import_module("cupy").cuda.Stream(non_blocking=True)


def missing_record_stream() -> Round:
    torch = Torch()

    def play(number: int, faulty: bool) -> bool:
        operand = torch.constant(number)
        torch.worker.wait_stream(torch.main)
        with torch.api.cuda.stream(torch.worker):
            result = operand + 1
        torch.settle(not faulty)
        del operand
        torch.constant(0)
        return torch.equals(result, number + 1)

    return play


def missing_wait_stream() -> Round:
    torch = Torch()

    def play(number: int, faulty: bool) -> bool:
        operand = torch.constant(number)
        torch.settle(not faulty)
        with torch.api.cuda.stream(torch.worker):
            return torch.equals(operand + 1, number + 1)

    return play


def staging_buffer_refilled() -> Round:
    torch = Torch()
    staging = torch.api.zeros(LENGTH, dtype=torch.api.int32, pin_memory=True)

    def play(number: int, faulty: bool) -> bool:
        staging[:] = number
        uploaded = staging.cuda(non_blocking=True)
        torch.settle(not faulty)
        staging[:] = 0
        return torch.equals(uploaded, number)

    return play


def cupy_pool_reuse() -> Round:
    cupy = import_module("cupy")
    producer, consumer = new_cupy_stream(), new_cupy_stream()

    def play(number: int, faulty: bool) -> bool:
        producer.use()
        operand = cupy.full(LENGTH, number)
        consumer.use().wait_event(producer.record())
        result = operand + 1
        if not faulty:
            consumer.synchronize()
        del operand
        producer.use()
        cupy.full(LENGTH, 1)
        cupy.cuda.runtime.deviceSynchronize()
        return set(result.tolist()) == {number + 1}

    return play


def dlpack_owner_dropped() -> Round:
    torch, cupy, borrower = Torch(), import_module("cupy"), new_cupy_stream()

    def play(number: int, faulty: bool) -> bool:
        owner = torch.constant(number)
        with borrower:
            result = cupy.from_dlpack(owner) + 1
        torch.settle(not faulty)
        del owner
        torch.constant(0)
        return torch.equals(result, number + 1)

    return play


def array_interface_unordered() -> Round:
    torch, cupy, producer = Torch(), import_module("cupy"), new_cupy_stream()

    def play(number: int, faulty: bool) -> bool:
        with producer:
            lent = cupy.full(LENGTH, number)
            torch.settle(not faulty)
            borrowed = torch.api.as_tensor(lent, device="cuda")
        return torch.equals(borrowed + 1, number + 1)

    return play


def cupy_pinned_source_dropped() -> Round:
    cupy, cupyx = import_module("cupy"), import_module("cupyx")
    stream = new_cupy_stream().use()
    target = cupy.empty(LENGTH, int)

    def pinned(number: int) -> Any:
        block = cupyx.empty_pinned(LENGTH, int)
        block.fill(number)
        return block

    def play(number: int, faulty: bool) -> bool:
        target.set(pinned(number))
        if not faulty:
            stream.synchronize()
        pinned(0)
        return set(target.tolist()) == {number}

    return play


def cupy_shared_fft_plan() -> Round:
    cupy = import_module("cupy")
    streams = new_cupy_stream(), new_cupy_stream()
    prime_length = 65537  # Such a transform needs a work area.

    def play(number: int, faulty: bool) -> bool:
        signals = [cupy.full(prime_length, number * sign, cupy.complex64) for sign in (1, -1)]
        cupy.cuda.runtime.deviceSynchronize()
        spectra = []
        for stream, signal in zip(streams, signals, strict=True):
            with stream:
                spectra.append(cupy.fft.fft(signal))
            if not faulty:
                stream.synchronize()
        cupy.cuda.runtime.deviceSynchronize()
        means = [round(complex(spectrum[0]).real / prime_length) for spectrum in spectra]
        return means == [number, -number]

    return play


HAZARDS: list[Callable[[], Round]] = [
    missing_record_stream,
    missing_wait_stream,
    staging_buffer_refilled,
    cupy_pool_reuse,
    dlpack_owner_dropped,
    array_interface_unordered,
    cupy_pinned_source_dropped,
    cupy_shared_fft_plan,
]


def count_wrong(play: Round, rounds: int) -> int:
    wrong = sum(not play(number, True) for number in range(10, 10 + rounds))
    print(f"wrong results: {wrong}", flush=True)
    return wrong


def warmed_up(name: str) -> Round:
    play = {hazard.__name__: hazard for hazard in HAZARDS}[name]()
    if not all(play(number, False) for number in (2, 3, 4)):
        raise RuntimeError("the careful form is wrong")
    print("the careful form is right", flush=True)
    return play


def run_in_turn(name: str, rounds: int, log: TextIO) -> None:
    """Any other work on the GPU delays kernels enough to show some of the bugs."""
    for library in ["cupy", "cupyx"] + ([] if name.startswith("cupy_") else ["torch"]):
        import_module(library)
    fcntl.flock(log, fcntl.LOCK_EX)
    play = warmed_up(name)
    start = time.perf_counter()
    wrong = count_wrong(play, rounds)
    seconds = (time.perf_counter() - start) / rounds
    print(os.environ["HAZARD_LABEL"], seconds, file=log, flush=True)
    # The context must be gone before the lock is, and Python need not clean up after that.
    ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxReset_v2(0)
    os._exit(wrong > 0)


def main(name: str, rounds: str = "20", log_path: str = "") -> bool:
    if log_path:
        with open(log_path, "a") as log:
            run_in_turn(name, int(rounds), log)
    return count_wrong(warmed_up(name), int(rounds)) > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
