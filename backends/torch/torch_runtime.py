"""Runs programs on eager PyTorch, as its notes on CUDA streams ask of a careful user."""

import ctypes
import dataclasses

import torch
import torch_ops
from interpreter import STALL, Interpreter, size_in_bytes, take_over_collections, value_statements
from protocol import Json, UnavailableError
from torch import Tensor

STREAMS = 4
SCRUB_BYTE = 0x5A
MEBIBYTE = 1 << 20


@dataclasses.dataclass(slots=True)
class Array:
    tensor: Tensor
    stream: int
    ready: torch.cuda.Event | None
    evicted: bool = False


def to_bytes(tensor: Tensor) -> bytes:
    dense = tensor.contiguous()
    return ctypes.string_at(dense.data_ptr(), dense.numel() * dense.element_size())


class TorchRuntime:
    def __init__(self, start: Json) -> None:
        self.on_gpu = start["device"] == "cuda"
        if self.on_gpu and not torch.cuda.is_available():
            raise UnavailableError(f"PyTorch {torch.__version__} finds no GPU")
        self.device = torch.device("cuda" if self.on_gpu else "cpu")
        self.careless: bool = start["careless"]
        self.streams = [torch.cuda.Stream() for _ in range(STREAMS if self.on_gpu else 0)]
        self.current = -1
        torch.set_float32_matmul_precision("highest")
        torch.set_num_threads(1)  # Campaigns run one worker for each core.
        take_over_collections()

    def declare(self) -> Json:
        declared: Json = {
            "name": f"torch:{self.device.type}",
            "versions": {"torch": str(torch.__version__)},
            "dtypes": list(torch_ops.DTYPES),
            "ops": torch_ops.declared_ops(self.device),
            "loops": True,
            "stress": ["tiny-nursery", "lazy-gc", "early-release", "poison"],
        }
        if not self.on_gpu:
            # On x86 the square root is MKL's, which promises 1 ULP.
            return declared | {"ulps": {"sqrt": 1}}
        declared["versions"] |= {"gpu": torch.cuda.get_device_name(), "toolkit": torch.version.cuda}
        return declared | {
            "stress": [*declared["stress"], "evict"],
            "driver_stress": [] if STALL is None else ["stall", "poison", "evict"],
            "streams": STREAMS,
            "hints": ["pinned"],
            "measures": True,
            "flush_to_zero": True,  # Atomic additions do.
            "careless": "calling record_stream",
            # Each stream has a cuBLAS workspace of up to 32 MiB, and segments of 2 and 20 MiB.
            "overhead": 512 * MEBIBYTE,
            "granule": 512,
            "free_memory": torch.cuda.mem_get_info()[0],
            "footprint": 1536 * MEBIBYTE,
        }

    def switch_to(self, stream: int) -> None:
        if self.on_gpu and stream != self.current:
            torch.cuda.set_stream(self.streams[stream])
            self.current = stream

    def mark(self) -> torch.cuda.Event | None:
        return self.streams[self.current].record_event() if self.on_gpu else None

    def finish(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def scribble(self, size: int, stream: int, byte: int) -> Tensor:
        """Fills a block as its next owner could; the allocator hands it out again afterwards."""
        self.switch_to(stream)
        return torch.full((size,), byte, dtype=torch.uint8, device=self.device)

    def run(self, program: Json, inputs: bytearray, scrub: bool, report: Json) -> list[bytes]:
        if scrub:
            values = value_statements(program["statements"])
            blocks = [self.scribble(size_in_bytes(s), s["stream"], SCRUB_BYTE) for s in values]
            self.finish()
            del blocks
        run = TorchRun(self, program, inputs, report)
        try:
            run.run(program["statements"])
            self.finish()
            return [to_bytes(tensor) for tensor in run.outputs]
        finally:
            run.collect()

    def classify(self, error: Exception) -> str:
        self.finish()  # After an illegal access this raises too, and the worker is replaced.
        return "out-of-memory" if isinstance(error, torch.OutOfMemoryError) else "rejected"


class TorchRun(Interpreter[Array]):
    def __init__(self, runtime: TorchRuntime, program: Json, inputs: bytearray, report: Json):
        super().__init__(program, inputs, report)
        self.runtime = runtime
        self.outputs: list[Tensor] = []

    def use(self, array: Array, stream: int) -> Tensor:
        """Returns the array's tensor, made safe to use on the current stream."""
        runtime = self.runtime
        if array.ready is not None and array.stream != stream:
            runtime.streams[stream].wait_event(array.ready)
            if not array.evicted and not runtime.careless:
                array.tensor.record_stream(runtime.streams[stream])
        if array.evicted:
            array.tensor = array.tensor.to(runtime.device, non_blocking=True)
            array.stream, array.ready, array.evicted = stream, runtime.mark(), False
        return array.tensor

    def upload(self, statement: Json) -> Tensor:
        dtype = torch_ops.DTYPES[statement["dtype"]]
        if statement["bytes"] == 0:
            return torch.empty(statement["shape"], dtype=dtype, device=self.runtime.device)
        # The slice is a copy, which also aligns the elements.
        data = self.inputs[statement["offset"] : statement["offset"] + statement["bytes"]]
        host = torch.frombuffer(data, dtype=dtype).view(statement["shape"])
        if "hints" in statement:
            host = host.pin_memory()
        return host.to(self.runtime.device, non_blocking=True, copy=True)

    def define(self, statement: Json) -> Array:
        runtime, stream = self.runtime, statement["stream"]
        runtime.switch_to(stream)
        self.poison_block(size_in_bytes(statement), stream)
        if statement["op"] == "input":
            tensor = self.upload(statement)
        else:
            operands = [self.use(self.values[name], stream) for name in statement["args"]]
            tensor = torch_ops.compute(statement, operands, runtime.device)
        if list(tensor.shape) != statement["shape"]:
            raise ValueError(f"{statement['op']} gave the shape {list(tensor.shape)}")
        return Array(tensor, stream, runtime.mark())

    def poison_block(self, size: int, stream: int) -> None:
        if self.poison is not None and size > 0:
            self.runtime.scribble(size, stream, self.poison)
            self.counts["poison"] += 1

    def drop(self, name: str) -> None:
        size, stream = self.values[name].tensor.nbytes, self.values[name].stream
        self.release(name)
        self.poison_block(size, stream)

    def download(self, array: Array) -> Tensor:
        self.runtime.switch_to(array.stream)
        return array.tensor.to("cpu", non_blocking=True)

    def output(self, array: Array) -> None:
        self.outputs.append(self.download(array))

    def evict(self, array: Array) -> None:
        if not array.evicted:
            array.tensor = self.download(array)
            array.ready, array.evicted = self.runtime.mark(), True
            self.counts["evict"] += 1

    def bytes_in_use(self) -> int:
        self.runtime.finish()
        return torch.cuda.memory_allocated()
