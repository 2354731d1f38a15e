"""Single words on a CUDA device, through the driver alone."""

import ctypes
from ctypes import byref, c_size_t, c_uint64, c_void_p

driver = ctypes.CDLL("libcuda.so.1")
context = c_void_p()
NON_BLOCKING = 1


def call(name: str, *arguments: object) -> None:
    if not context and name != "cuInit":
        call("cuInit", 0)
        driver.cuDevicePrimaryCtxRetain(byref(context), 0)
        driver.cuCtxSetCurrent(context)
    if result := getattr(driver, name)(*arguments):
        raise RuntimeError(f"{name} gives {result}")


def stream() -> c_void_p:
    call("cuStreamCreate", byref(made := c_void_p()), NON_BLOCKING)
    return made


def allocate(size: int = 4) -> c_uint64:
    call("cuMemAlloc_v2", byref(address := c_uint64()), c_size_t(size))
    return address


def pinned() -> c_uint64:
    call("cuMemHostAlloc", byref(address := c_uint64()), c_size_t(4), 0)
    return address


def on_host(address: c_uint64) -> ctypes.c_uint32:
    return ctypes.c_uint32.from_address(address.value)


def fill(address: c_uint64, value: int, on: c_void_p) -> None:
    call("cuMemsetD32Async", address, value, c_size_t(1), on)


def copy(to: c_uint64, source: c_uint64, on: c_void_p) -> None:
    call("cuMemcpyAsync", to, source, c_size_t(4), on)


def wait(on: c_void_p) -> None:
    call("cuStreamSynchronize", on)


def read(address: c_uint64) -> int:
    call("cuCtxSynchronize")
    call("cuMemcpyDtoH_v2", byref(value := ctypes.c_uint32()), address, c_size_t(4))
    return value.value
