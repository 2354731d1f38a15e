"""Continuous batching in transformers zeroes its buffers on a stream that nothing waits for."""

import sys

import torch
from transformers import ContinuousBatchingConfig, GenerationConfig, LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)
config = LlamaConfig(vocab_size=256, hidden_size=128, intermediate_size=256, num_hidden_layers=3)
model = LlamaForCausalLM(config).cuda().eval()


def tokens(busy_cycles: int) -> list[list[int]]:
    torch.cuda.synchronize()
    torch.cuda._sleep(busy_cycles)  # Stands for other work on the default stream.
    results = model.generate_batch(
        [list(range(3, 3 + length)) for length in (5, 9, 17, 30)],
        GenerationConfig(max_new_tokens=24, do_sample=False, eos_token_id=-1),
        ContinuousBatchingConfig(num_blocks=16, max_batch_tokens=32, use_async_batching=True),
        persistent_manager=True,
        warmup=False,
    )
    return sorted(result.generated_tokens for result in results.values())


expected = tokens(0)
wrong_when_idle = sum(tokens(0) != expected for _ in range(8))
wrong_when_busy = sum(tokens(30_000_000 * length) != expected for length in range(1, 9))
print(
    f"of 8 calls, {wrong_when_idle} were wrong on an idle GPU, and {wrong_when_busy} on a busy one"
)
sys.exit(wrong_when_busy > 0)
