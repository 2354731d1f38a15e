"""The worker for CuPy."""

from gpufuzz.core.worker import Worker, start_from
from gpufuzz.cupy.writer import CupyWriter

WORKER = Worker(CupyWriter, start_from("cupy", "CuPy"))
