"""The worker for CuPy."""

from main import main
from cupy_writer import CupyWriter

if __name__ == "__main__":
    main("cupy", "CuPy", CupyWriter)
