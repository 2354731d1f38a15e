"""The worker for CuPy."""

from cupy_writer import CupyWriter
from main import main

if __name__ == "__main__":
    main("cupy", "CuPy", CupyWriter)
