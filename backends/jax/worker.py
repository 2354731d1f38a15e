"""The worker for JAX."""

from main import main
from jax_writer import JaxWriter

if __name__ == "__main__":
    main("jax", "JAX", JaxWriter)
