"""The offloaded caches of transformers prefetch a layer without waiting for the compute stream."""

import sys

import torch
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)
config = LlamaConfig(vocab_size=256, hidden_size=128, intermediate_size=256, num_hidden_layers=3)
model = LlamaForCausalLM(config).cuda().eval()
prompt = torch.randint(3, 256, (2, 16)).cuda()


def logits(cache: str) -> torch.Tensor:
    result = model.generate(
        prompt,
        max_new_tokens=6,
        cache_implementation=cache,
        disable_compile=True,
        output_logits=True,
        return_dict_in_generate=True,
    )
    return torch.stack(result.logits)


expected = logits("dynamic")
for layer in model.model.layers:
    # Stands for a larger layer, which keeps the GPU busy.
    layer.register_forward_pre_hook(lambda *_: torch.cuda._sleep(20_000_000))
errors = {
    cache: float((logits(cache) - expected).abs().max())
    for cache in 2 * ("dynamic", "static", "offloaded", "offloaded_static")
}
print("the largest error of a logit:", errors)
sys.exit(not all(error < 1e-3 for error in errors.values()))
