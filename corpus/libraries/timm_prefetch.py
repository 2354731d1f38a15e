"""timm's PrefetchLoader overwrites a batch that queued work has yet to read."""

import sys

import torch
from timm.data.loader import PrefetchLoader

labels = torch.arange(8).repeat_interleave(4)
images = torch.zeros(32, 3, 8, 8, dtype=torch.uint8)
batches = torch.utils.data.DataLoader(
    torch.utils.data.TensorDataset(images, labels), 4, pin_memory=True
)
loader = PrefetchLoader(batches)


def labels_seen(busy_cycles: int) -> list[int]:
    seen = []
    for _, target in loader:
        torch.cuda._sleep(busy_cycles)  # Stands for a model that keeps the GPU busy.
        seen.append(target.max())
    return torch.stack(seen).tolist()


labels_seen(0)  # Loading a kernel waits for the GPU, so that is done first.
actual = labels_seen(50_000_000)
print("expected", list(range(8)), "and got", actual)
sys.exit(actual != list(range(8)))
