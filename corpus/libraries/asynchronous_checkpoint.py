"""PyTorch's DefaultStager copies a state dict without waiting for the work that updates it."""

import sys
import tempfile

import torch
from torch.distributed import checkpoint
from torch.distributed.checkpoint.staging import DefaultStager, StagingOptions

weights = torch.zeros(4, device="cuda")


def step_and_save(busy_cycles: int) -> float:
    torch.cuda._sleep(busy_cycles)  # Stands for a training step that is still running.
    weights.add_(1)
    stager = DefaultStager(StagingOptions())
    with tempfile.TemporaryDirectory() as folder:
        saving = checkpoint.async_save(
            {"weights": weights}, checkpoint_id=folder, async_stager=stager, no_dist=True
        )
        saving.staging_completion.result()
        saving.upload_completion.result()
        saved = {"weights": torch.empty(4)}
        checkpoint.load(saved, checkpoint_id=folder, no_dist=True)
    stager.close()
    torch.cuda.synchronize()
    return float(saved["weights"][0])


actual = [step_and_save(cycles) for cycles in (0, 0, 1_000_000_000)]
print("expected [1.0, 2.0, 3.0] and got", actual)
sys.exit(actual != [1.0, 2.0, 3.0])
