"""The worker for JAX."""

from gpufuzz.core.worker import Worker, start_from
from gpufuzz.jax.writer import JaxWriter

WORKER = Worker(JaxWriter, start_from("jax", "JAX"))
