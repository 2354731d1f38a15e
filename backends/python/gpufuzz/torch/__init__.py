"""The worker for PyTorch."""

from gpufuzz.core.worker import Worker, start_from
from gpufuzz.torch.writer import TorchWriter

WORKER = Worker(TorchWriter, start_from("torch", "PyTorch"))
