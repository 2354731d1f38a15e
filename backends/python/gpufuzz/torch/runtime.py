"""Starts PyTorch for the workers torch and torch-compile."""

import importlib
import os
from pathlib import Path

import torch

from gpufuzz.core.protocol import Json, UnavailableError
from gpufuzz.core.runtime import Runtime
from gpufuzz.core.stream_writer import MOST_OF_THE_CARD, Options
from gpufuzz.core.translator import Executable
from gpufuzz.torch import helpers
from gpufuzz.torch.disk_cache import DiskCache
from gpufuzz.torch.writer import OVERHEAD, TorchWriter, thread_count

# A dead graph keeps its pool, of 2 or 22 MiB, until the cache is emptied. That takes every stream's
# blocks too, and getting those back costs as much as several cases.
DEAD_GRAPHS_KEPT = 16


class TorchRuntime(Runtime):
    def __init__(self, options: Options) -> None:
        super().__init__(TorchWriter, vars(helpers), options)
        self.dead_graphs = 0
        if options.on_gpu:
            streams = range(TorchWriter.declared(options)["streams"])
            self.names |= {f"s{stream}": torch.cuda.Stream() for stream in streams}
            torch.cuda.set_per_process_memory_fraction(MOST_OF_THE_CARD)

    def describe(self) -> Json:
        versions = {"torch": str(torch.__version__)}
        if not self.options.on_gpu:
            return {"versions": versions}
        versions |= {"gpu": torch.cuda.get_device_name(), "toolkit": str(torch.version.cuda)}
        return {"versions": versions, "free_memory": torch.cuda.mem_get_info()[0]}

    def synchronize(self) -> None:
        if self.options.on_gpu:
            torch.cuda.synchronize()

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)

    def tidy_up(self, program: Executable) -> None:
        has_cap = program.cap is not None
        if has_cap:
            torch.cuda.set_per_process_memory_fraction(MOST_OF_THE_CARD)
        self.dead_graphs += program.has_graphs
        if program.has_huge or self.dead_graphs >= (1 if has_cap else DEAD_GRAPHS_KEPT):
            self.empty_cache()

    def prepare(self, program: Executable) -> None:
        # The blocks that earlier cases left in the cache count towards the cap, and so do the pools
        # of their graphs. PyTorch frees those when it runs short, but not during a capture.
        if program.cap is not None and (program.has_graphs or self.dead_graphs):
            self.empty_cache()
        if program.cap is not None and program.cap < OVERHEAD:
            torch._C._cuda_clearCublasWorkspaces()  # Those of earlier cases would fill such a cap.
        super().prepare(program)

    def empty_cache(self) -> None:
        self.dead_graphs = 0
        if self.options.on_gpu:
            torch.cuda.empty_cache()


class CompilingRuntime(TorchRuntime):
    def __init__(self, options: Options) -> None:
        has_own_triton_cache = "TRITON_CACHE_DIR" in os.environ
        # What this compiles stays in Inductor's usual folder, where exported scripts find it too.
        check_compiler(options.device)
        usual = importlib.import_module("torch._inductor.runtime.runtime_utils").cache_dir()
        self.disk_cache = DiskCache(Path(usual) / "gpufuzz")
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(self.disk_cache.folder)
        if not has_own_triton_cache:
            os.environ["TRITON_CACHE_DIR"] = str(self.disk_cache.folder / "triton")
        super().__init__(options)

    def prepare(self, program: Executable) -> None:
        self.disk_cache.count(len({*program.functions.values()} - self.functions.keys()))
        super().prepare(program)

    def run(self, payload: memoryview, scrub: str, report: Json) -> list[bytes]:
        # Inductor keeps paths in memory, so only a new worker can move to a new folder.
        report["spent"] = self.disk_cache.is_full()
        return super().run(payload, scrub, report)

    def forget_compilations(self) -> None:
        torch.compiler.reset()
        super().forget_compilations()


def check_compiler(device: str) -> None:
    """A toolchain that does not work is the environment's fault, and no finding."""
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    # Inductor builds a probe for each of the CPU's instruction sets, and loads each in a Python
    # that imports PyTorch anew, which is two thirds of a worker's start. Loading the kernel below
    # shows the same.
    importlib.import_module("torch._inductor.cpu_vec_isa").VecISA._avx_py_load = ""
    try:
        torch.compile(lambda x: x + 1, fullgraph=True)(torch.zeros(3, device=device))
    except Exception as error:
        raise UnavailableError(f"torch.compile does not work here: {error}") from error
    # The strides of a function's arguments vary with the stress.
    torch._dynamo.config.recompile_limit = 64


def start(options: Options) -> Runtime:
    if options.on_gpu and not torch.cuda.is_available():
        raise UnavailableError(f"PyTorch {torch.__version__} finds no GPU")
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    torch.set_num_threads(thread_count())
    return (CompilingRuntime if options.runtime == "torch-compile" else TorchRuntime)(options)
