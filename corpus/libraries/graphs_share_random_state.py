"""PyTorch's CUDA graphs share one random state, so replays on two streams draw the same."""

import sys

import torch

streams = [torch.cuda.Stream(), torch.cuda.Stream()]
graphs, draws = [torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()], []
for graph, busy_cycles in zip(graphs, (50_000_000, 0), strict=True):
    with torch.cuda.graph(graph):
        torch.cuda._sleep(busy_cycles)  # Stands for the work before a dropout layer.
        draws.append(torch.rand(4, device="cuda"))


def draw_the_same(one_at_a_time: bool) -> bool:
    for graph, stream in zip(graphs, streams, strict=True):
        with torch.cuda.stream(stream):
            graph.replay()
        if one_at_a_time:
            torch.cuda.synchronize()
    torch.cuda.synchronize()
    return torch.equal(*draws)


one_at_a_time, together = draw_the_same(True), any(draw_the_same(False) for _ in range(3))
print(f"the two graphs draw the same numbers: in turn {one_at_a_time}, together {together}")
sys.exit(together)
