"""The worker for PyTorch."""

from main import main
from torch_writer import TorchWriter

if __name__ == "__main__":
    main("torch", "PyTorch", TorchWriter)
