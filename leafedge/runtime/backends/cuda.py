"""The few CUDA driver calls that TensorRT needs, so that a device needs no torch or pycuda.

The driver's library has one name on every JetPack and desktop; the runtime's does not.
"""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

import numpy as np

from leafedge._support.errors import LeafedgeError

_COMPUTE_MAJOR, _COMPUTE_MINOR = 75, 76
_NON_BLOCKING = 1


class CudaError(LeafedgeError):
    pass


def load_driver() -> Any:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise CudaError("there is no CUDA driver") from error


class Gpu:
    """The first GPU, with one stream."""

    def __init__(self) -> None:
        self._driver = load_driver()
        self._device, self._context, self.stream = c_int(), c_void_p(), c_void_p()
        self._buffers: list[tuple[c_void_p, c_uint64]] = []
        self._call("cuInit", c_uint(0))
        self._call("cuDeviceGet", byref(self._device), c_int(0))
        # TensorRT works in the primary context.
        self._call("cuDevicePrimaryCtxRetain", byref(self._context), self._device)
        self.make_current()
        self._call("cuStreamCreate", byref(self.stream), c_uint(_NON_BLOCKING))

    def describe(self) -> str:
        name, major, minor = ctypes.create_string_buffer(256), c_int(), c_int()
        self._call("cuDeviceGetName", name, c_int(len(name)), self._device)
        self._call("cuDeviceGetAttribute", byref(major), c_int(_COMPUTE_MAJOR), self._device)
        self._call("cuDeviceGetAttribute", byref(minor), c_int(_COMPUTE_MINOR), self._device)
        return f"{name.value.decode()} (sm_{major.value}{minor.value})"

    def make_current(self) -> None:
        self._call("cuCtxSetCurrent", self._context)

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype) -> tuple[np.ndarray, int]:
        """A page-locked array, and the address of as much memory on the GPU."""
        size = int(np.prod(shape)) * dtype.itemsize
        host, device = c_void_p(), c_uint64()
        self._call("cuMemAllocHost_v2", byref(host), c_size_t(size))
        self._call("cuMemAlloc_v2", byref(device), c_size_t(size))
        self._buffers.append((host, device))
        memory = (ctypes.c_byte * size).from_address(host.value or 0)
        return np.ctypeslib.as_array(memory).view(dtype).reshape(shape), device.value

    def upload(self, array: np.ndarray, address: int) -> None:
        host, size = c_void_p(array.ctypes.data), c_size_t(array.nbytes)
        self._call("cuMemcpyHtoDAsync_v2", c_uint64(address), host, size, self.stream)

    def download(self, array: np.ndarray, address: int) -> None:
        host, size = c_void_p(array.ctypes.data), c_size_t(array.nbytes)
        self._call("cuMemcpyDtoHAsync_v2", host, c_uint64(address), size, self.stream)

    def wait(self) -> None:
        self._call("cuStreamSynchronize", self.stream)

    def release(self) -> None:
        """Errors are ignored: at exit the driver may already be gone."""
        self._driver.cuCtxSetCurrent(self._context)
        for host, device in self._buffers:
            self._driver.cuMemFreeHost(host)
            self._driver.cuMemFree_v2(device)
        self._driver.cuStreamDestroy_v2(self.stream)

    def _call(self, function: str, *arguments: object) -> None:
        if code := getattr(self._driver, function)(*arguments):
            raise CudaError(f"the CUDA call {function} failed with error {code}")
