"""The worker for JAX."""

from jax_writer import JaxWriter
from main import main

if __name__ == "__main__":
    main("jax", "JAX", JaxWriter)
