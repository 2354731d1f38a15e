"""Starts JAX."""

import os

import jax
import numpy as np

from gpufuzz.core.protocol import Json, UnavailableError
from gpufuzz.core.runtime import Runtime, free_device_memory
from gpufuzz.core.stream_writer import Options
from gpufuzz.jax import helpers
from gpufuzz.jax.writer import JaxWriter


class JaxRuntime(Runtime):
    huge_share = 0.15  # Its pool grows by doubling, and tuning a kernel copies the operands.

    def describe(self) -> Json:
        if not self.options.on_gpu:
            return {"versions": {"jax": jax.__version__}}
        versions = {"jax": jax.__version__, "gpu": jax.devices()[0].device_kind}
        return {"versions": versions, "free_memory": free_device_memory()}

    def forget_compilations(self) -> None:
        jax.clear_caches()
        super().forget_compilations()

    def synchronize(self) -> None:
        jax.device_put(np.zeros(1)).block_until_ready()

    def is_out_of_memory(self, error: Exception) -> bool:
        return "RESOURCE_EXHAUSTED" in str(error)


def start(options: Options) -> Runtime:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    settings = {
        "platforms": options.device,
        "enable_x64": True,
        "default_matmul_precision": "highest",
    }
    for name, value in settings.items():
        jax.config.update(f"jax_{name}", value)
    try:
        jax.devices()
    except (RuntimeError, AssertionError) as error:
        raise UnavailableError(f"JAX {jax.__version__} finds no such device: {error}") from error
    return JaxRuntime(JaxWriter, vars(helpers), options)
