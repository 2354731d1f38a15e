"""A correct training loop: a side stream uploads the batches, and a CUDA graph takes each step."""

from importlib import import_module
from typing import Any

torch: Any = import_module("torch")
torch.manual_seed(0)

layers = [torch.nn.Linear(64, 256), torch.nn.GELU(), torch.nn.Linear(256, 10)]
model = torch.nn.Sequential(*layers).cuda()
optimiser = torch.optim.Adam(model.parameters(), lr=0.01, capturable=True)
features = torch.randn(60, 128, 64).pin_memory()
labels = (features @ torch.randn(64, 10)).argmax(-1).pin_memory()
graph_features, graph_labels = features[0].cuda(), labels[0].cuda()
main, side = torch.cuda.current_stream(), torch.cuda.Stream()


def train() -> Any:
    loss = torch.nn.functional.cross_entropy(model(graph_features), graph_labels)
    loss.backward()
    optimiser.step()
    return loss.detach()


side.wait_stream(main)
with torch.cuda.stream(side):
    for _ in range(3):
        train()
        optimiser.zero_grad()
main.wait_stream(side)

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    graph_loss = train()

for step in range(len(features)):
    with torch.cuda.stream(side):
        batch = [host[step].cuda(non_blocking=True) for host in (features, labels)]
    main.wait_stream(side)
    for target, uploaded in zip((graph_features, graph_labels), batch, strict=True):
        target.copy_(uploaded)
        uploaded.record_stream(main)
    graph.replay()
    if step % 10 == 9:
        print(f"step {step + 1}: loss {graph_loss.item():.6f}")
