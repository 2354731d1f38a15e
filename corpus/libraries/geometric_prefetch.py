"""PyTorch Geometric's PrefetchLoader overwrites a batch that queued work has yet to read."""

import sys

import torch
from torch_geometric.loader import PrefetchLoader

loader = PrefetchLoader(torch.utils.data.DataLoader(torch.arange(8).repeat_interleave(4), 4))


def values_seen(busy_cycles: int) -> list[int]:
    seen = []
    for batch in loader:
        torch.cuda._sleep(busy_cycles)  # Stands for a model that keeps the GPU busy.
        seen.append(batch.max())
    return torch.stack(seen).tolist()


values_seen(0)  # Loading a kernel waits for the GPU, so that is done first.
actual = values_seen(50_000_000)
print("expected", list(range(8)), "and got", actual)
sys.exit(actual != list(range(8)))
