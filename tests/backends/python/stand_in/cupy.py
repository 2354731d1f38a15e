"""NumPy under CuPy's name, with no device: enough to check what the CuPy worker writes."""

import contextlib
import ctypes
import functools
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np

__version__ = "stand-in"


class ndarray(np.ndarray):  # noqa: N801
    def get(self, stream=None, order="C", out=None, blocking=True):
        if out is None:
            return np.array(self, order=order)
        out[...] = self
        return out

    def set(self, source):
        self[...] = source

    def __getitem__(self, index):
        return wrap(super().__getitem__(index))

    def take(self, *arguments):
        return wrap(super().take(*arguments))

    def diagonal(self, *arguments):
        view = super().diagonal(*arguments)
        view.flags.writeable = self.flags.writeable
        return view

    @property
    def data(self):
        def copy(address, size, stream):
            ctypes.memmove(self.ctypes.data, address, size)

        return SimpleNamespace(copy_from_host_async=copy)


def wrap(value):
    return np.asarray(value).view(ndarray)


def asarray(source, blocking=False):
    return wrap(np.array(source))


def asnumpy(source, blocking=True):
    return source.get()


class Stream(contextlib.nullcontext):
    def __init__(self, non_blocking=False):
        super().__init__()
        self.use = self.record = self.wait_event = self.begin_capture = lambda *_: None
        self.end_capture = Mock


Stream.null = Stream()
cuda = Mock(Stream=Stream, get_current_stream=Stream)
cuda.runtime.runtimeGetVersion = lambda: 0
cuda.runtime.getDeviceProperties = lambda _: {"name": b"none"}
cuda.runtime.memGetInfo = lambda: (1 << 32, 1 << 32)
get_default_memory_pool = Mock(return_value=Mock(used_bytes=lambda: 0))
ElementwiseKernel = Mock()


def __getattr__(name):
    found = getattr(np, name)
    if isinstance(found, np.ufunc | type) or not callable(found):
        return found
    return functools.wraps(found)(lambda *arguments, **keys: wrap(found(*arguments, **keys)))
