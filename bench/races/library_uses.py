"""Streams, prefetching, offloading, pinned memory, graphs and hand-offs, as manuals describe them.

Usage: gpufuzz races -- python3 library_uses.py NAME. Without a name it lists them.
"""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module as load
from typing import Any

os.environ.update(
    HF_HUB_OFFLINE="1", XLA_PYTHON_CLIENT_PREALLOCATE="false", NCCL_SOCKET_IFNAME="lo"
)
USES: dict[str, Callable[[], None]] = {}


def use(function: Callable[[], None]) -> Callable[[], None]:
    USES[function.__name__] = function
    return function


@cache
def torch() -> Any:
    module = load("torch")
    module.manual_seed(1)
    module.set_num_threads(1)
    return module


def perceptron() -> Any:
    nn = torch().nn
    return nn.Sequential(*(nn.Sequential(nn.Linear(64, 64), nn.Tanh()) for _ in range(3)))


def loader() -> Any:
    data = torch().utils.data
    rows = data.TensorDataset(torch().randn(256, 64), torch().randn(256, 64))
    return data.DataLoader(rows, 32, pin_memory=True)


def uploaded() -> Iterable[list[Any]]:
    return ([part.cuda(non_blocking=True) for part in batch] for batch in loader())


def fit(model: Any, batches: Iterable[Any], parameters: Any = None) -> None:
    optimiser = torch().optim.SGD(parameters or model.parameters(), 0.1)
    losses = []
    for inputs, targets in batches:
        optimiser.zero_grad()
        loss = (model(inputs) - targets).square().mean()
        loss.backward()
        optimiser.step()
        losses.append(loss.detach().clone())
    print(*(f"{float(loss):.5f}" for loss in losses))


def join_a_group_of_one() -> None:
    distributed = load("torch.distributed")
    torch().cuda.set_device(0)
    distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)


def language_model() -> Any:
    torch()
    library = load("transformers")
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_attention_heads": 4}
    config = library.LlamaConfig(vocab_size=256, num_hidden_layers=3, **sizes)
    return library.LlamaForCausalLM(config).cuda().eval()


def generate(**options: Any) -> None:
    model = language_model()
    prompt = torch().randint(3, 256, (2, 16)).cuda()
    result = model.generate(
        prompt, max_new_tokens=6, output_logits=True, return_dict_in_generate=True, **options
    )
    print(*(f"{float(logits.abs().sum()):.3f}" for logits in result.logits))


@use
def transformers_offloaded_cache() -> None:
    generate(cache_implementation="offloaded")


@use
def transformers_offloaded_static_cache() -> None:
    generate(cache_implementation="offloaded_static", disable_compile=True)


@use
def transformers_continuous_batching() -> None:
    model, library = language_model(), load("transformers")
    results = model.generate_batch(
        [list(range(3, 3 + length)) for length in (5, 9, 17, 30)],
        library.GenerationConfig(max_new_tokens=6, do_sample=False, eos_token_id=-1),
        continuous_batching_config=library.ContinuousBatchingConfig(
            num_blocks=16, max_batch_tokens=32, use_async_batching=True
        ),
        progress_bar=False,
    )
    print(sorted(result.generated_tokens for result in results.values()))


@use
def accelerate_cpu_offload() -> None:
    model = load("accelerate").cpu_offload(perceptron(), torch().device("cuda", 0))
    with torch().no_grad():
        print(*(f"{float(model(inputs).sum()):.4f}" for inputs, _ in uploaded()))


@use
def accelerate_non_blocking_loader() -> None:
    library = load("accelerate")
    accelerator = library.Accelerator(
        dataloader_config=library.DataLoaderConfiguration(non_blocking=True)
    )
    fit(*accelerator.prepare(perceptron(), loader()))


@use
def lightning_trainer() -> None:
    library = load("lightning")
    module = library.LightningModule()
    module.model = perceptron()

    def training_step(batch: Any, batch_idx: int = 0) -> Any:
        loss = (module.model(batch[0]) - batch[1]).square().mean()
        module.log("loss", loss, on_epoch=True)
        return loss

    module.training_step = training_step
    module.configure_optimizers = lambda: torch().optim.Adam(module.parameters())
    with tempfile.TemporaryDirectory() as folder:
        trainer = library.Trainer(
            max_epochs=2, precision="16-mixed", default_root_dir=folder, enable_progress_bar=False
        )
        trainer.fit(module, loader())
    print(f"{float(trainer.callback_metrics['loss']):.4f}")


@use
def geometric_prefetch_loader() -> None:
    fit(perceptron().cuda(), load("torch_geometric.loader").PrefetchLoader(loader()))


@use
def torch_graphed_callables() -> None:
    sample = torch().randn(32, 64, device="cuda")
    fit(torch().cuda.make_graphed_callables(perceptron().cuda(), (sample,)), uploaded())


@use
def torch_reduce_overhead() -> None:
    fit(torch().compile(perceptron().cuda(), mode="reduce-overhead"), uploaded())


@use
def torch_data_parallel() -> None:
    join_a_group_of_one()
    fit(torch().nn.parallel.DistributedDataParallel(perceptron().cuda(), [0]), uploaded())


@use
def torch_sharded_offload() -> None:
    join_a_group_of_one()
    fsdp = load("torch.distributed.fsdp")
    policy = fsdp.wrap.ModuleWrapPolicy({torch().nn.Linear})
    model = fsdp.FullyShardedDataParallel(
        perceptron(), cpu_offload=fsdp.CPUOffload(True), auto_wrap_policy=policy, device_id=0
    )
    fit(model, uploaded())


@use
def torch_activation_offload() -> None:
    wrappers = load("torch.distributed.algorithms._checkpoint.checkpoint_wrapper")
    fit(wrappers.offload_wrapper(perceptron().cuda()), uploaded())


@use
def torch_checkpoint_on_a_side_stream() -> None:
    checkpoint, model = load("torch.distributed.checkpoint"), perceptron().cuda()
    with tempfile.TemporaryDirectory() as folder, torch().cuda.stream(torch().cuda.Stream()):
        torch().cuda.current_stream().wait_stream(torch().cuda.default_stream())
        fit(model, uploaded())
        checkpoint.save(model.state_dict(), checkpoint_id=folder)


@use
def torch_asynchronous_checkpoint() -> None:
    checkpoint, model = load("torch.distributed.checkpoint"), perceptron().cuda()
    staging = load("torch.distributed.checkpoint.staging")
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(3):
            with torch().no_grad():
                model[0][0].bias.add_(1)
            stager = staging.DefaultStager(staging.StagingOptions())
            saving = checkpoint.async_save(
                model.state_dict(), checkpoint_id=folder, async_stager=stager, no_dist=True
            )
            saving.staging_completion.result()
            saving.upload_completion.result()
            saved = {"0.0.bias": torch().empty(64)}
            checkpoint.load(saved, checkpoint_id=folder, no_dist=True)
            print(f"{float(saved['0.0.bias'].sum()):.4f}")
            stager.close()


@use
def numba_streams() -> None:
    numpy: Any = load("numpy")
    numpy.row_stack = numpy.vstack  # numba-cuda's compiler asks for it, and NumPy 2.5 has none.
    cuda = load("numba.cuda")

    def double(values: Any) -> None:
        values[cuda.grid(1)] *= 2

    kernel, streams = cuda.jit(double), [cuda.stream() for _ in range(4)]
    rows = cuda.pinned_array((4, 1024), numpy.float32)
    rows[:] = 1
    for row, stream in zip(rows, streams, strict=True):
        on_device = cuda.to_device(row, stream=stream)
        kernel[4, 256, stream](on_device)
        on_device.copy_to_host(row, stream=stream)
    for row, stream in zip(rows, streams, strict=True):
        stream.synchronize()
        print(row.sum())


@use
def numba_takes_from_cupy() -> None:
    cuda, cupy = load("numba.cuda"), load("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        print(cuda.as_cuda_array(cupy.arange(4096) * 2).copy_to_host().sum())


@use
def cupy_graph_capture() -> None:
    cupy = load("cupy")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        values = cupy.arange(4096.0) * 2 + 1
        stream.begin_capture()
        result = values * 2 + 1
        graph = stream.end_capture()
        for _ in range(3):
            graph.launch()
        print(float(result.sum()))


@use
def jax_host_offload() -> None:
    jax = load("jax")
    on_device = jax.sharding.SingleDeviceSharding(jax.devices()[0])
    on_host = on_device.with_memory_kind("pinned_host")
    step = jax.jit(lambda w: jax.numpy.tanh(jax.device_put(w, on_device)), out_shardings=on_host)
    weights = jax.device_put(jax.numpy.ones((256, 256)), on_host)
    for _ in range(6):
        weights = step(weights)
    print(f"{float(jax.device_put(weights, on_device).sum()):.2f}")


@use
def jax_donation_and_asynchronous_copies() -> None:
    jax, numpy = load("jax"), load("numpy")
    step = jax.jit(lambda w, x: (w + x @ x, w.sum()), donate_argnums=0)
    weights, sums = jax.numpy.zeros((128, 128)), []
    for number in range(8):
        weights, total = step(weights, jax.device_put(numpy.full((128, 128), number, "f")))
        total.copy_to_host_async()
        sums.append(total)
    print(*map(float, sums))


@use
def jax_and_torch_through_dlpack() -> None:
    jax = load("jax")
    totals = []
    for number in range(6):
        doubled = jax.dlpack.from_dlpack(torch().full((4096,), float(number), device="cuda")) * 2
        totals.append(torch().from_dlpack(doubled).sum())
    print(*map(float, totals))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        USES[sys.argv[1]]()
    else:
        print(*USES)
