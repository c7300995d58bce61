"""One stream of the first GPU, through the driver alone."""

import ctypes
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .foreign import Api, CallError, load

Array = NDArray[Any]
Call = Callable[[], None]

CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75
CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76
CU_STREAM_NON_BLOCKING = 1
CU_STREAM_CAPTURE_MODE_GLOBAL = 0
CU_STREAM_CAPTURE_MODE_RELAXED = 2
CUDA_ERROR_NOT_READY = 600

#: What fresh memory holds, so that an element that was never written shows.
POISON = 0xA5


class Device(Api):
    PROTOTYPES: ClassVar[Mapping[str, str]] = {
        "cuInit": "i",
        "cuDriverGetVersion": "p",
        "cuDeviceGet": "pi",
        "cuDeviceGetName": "pii",
        "cuDeviceGetAttribute": "pii",
        "cuDevicePrimaryCtxRetain": "pi",
        "cuCtxSetCurrent": "p",
        "cuStreamCreate": "pi",
        "cuStreamDestroy_v2": "p",
        "cuStreamSynchronize": "p",
        "cuMemAlloc_v2": "pz",
        "cuMemFree_v2": "z",
        "cuMemcpyHtoDAsync_v2": "zpzp",
        "cuMemcpyDtoHAsync_v2": "pzzp",
        "cuMemcpyDtoDAsync_v2": "zzzp",
        "cuMemsetD8Async": "zizp",
        "cuEventCreate": "pi",
        "cuEventRecord": "pp",
        "cuEventElapsedTime": "ppp",
        "cuStreamBeginCapture_v2": "pi",
        "cuStreamEndCapture": "pp",
        "cuGraphInstantiateWithFlags": "ppz",
        "cuGraphLaunch": "pp",
    }

    def __init__(self) -> None:
        super().__init__(load("libcuda.so.1"))
        self.call("cuInit", 0)
        self._ordinal = self._query("cuDeviceGet", 0)
        # The primary context is also the one that cuDNN and cuBLASLt work in.
        self.call("cuCtxSetCurrent", self.create("cuDevicePrimaryCtxRetain", self._ordinal))
        self.stream = self.create_stream()
        self._allocations: list[int] = []
        self._events: list[int] = []

    def describe(self, status: int) -> str:
        name = ctypes.c_char_p()
        self.library.cuGetErrorName(status, ctypes.byref(name))
        return name.value.decode() if name.value else f"error {status}"

    def _query(self, name: str, *arguments: int) -> int:
        value = ctypes.c_int()
        self.call(name, ctypes.byref(value), *arguments)
        return value.value

    def identify(self) -> dict[str, Any]:
        name = ctypes.create_string_buffer(256)
        self.call("cuDeviceGetName", name, len(name), self._ordinal)
        major, minor = (
            self._query("cuDeviceGetAttribute", attribute, self._ordinal)
            for attribute in (
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            )
        )
        version = self._query("cuDriverGetVersion")
        return {
            "name": name.value.decode(),
            "chip": f"sm_{major}{minor}",
            "cuda": f"{version // 1000}.{version % 1000 // 10}",
        }

    def create_stream(self) -> int:
        return self.create("cuStreamCreate", CU_STREAM_NON_BLOCKING)

    def is_busy(self) -> bool:
        status: int = self.library.cuStreamQuery(ctypes.c_void_p(self.stream))
        return status == CUDA_ERROR_NOT_READY

    def wait(self) -> None:
        self.call("cuStreamSynchronize", self.stream)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Frees what is allocated within it."""
        first = len(self._allocations)
        try:
            yield
        finally:
            # After a fault every call fails, and the first failure is the one to tell.
            with suppress(CallError):
                self.wait()
                while len(self._allocations) > first:
                    self.call("cuMemFree_v2", self._allocations.pop())

    def allocate(self, size: int) -> int:
        if size == 0:
            return 0
        self._allocations.append(self.create("cuMemAlloc_v2", size))
        return self._allocations[-1]

    def poison(self, address: int, size: int) -> None:
        if size:
            self.call("cuMemsetD8Async", address, POISON, size, self.stream)

    def copy(self, target: int, source: int, size: int) -> None:
        self.call("cuMemcpyDtoDAsync_v2", target, source, size, self.stream)

    def upload(self, array: Array) -> int:
        array = np.asarray(array, order="C")
        address = self.allocate(array.nbytes)
        if address:
            self.call("cuMemcpyHtoDAsync_v2", address, array.ctypes.data, array.nbytes, self.stream)
            self.wait()
        return address

    def download(self, address: int, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        array = np.empty(shape, dtype)
        if array.size:
            self.call("cuMemcpyDtoHAsync_v2", array.ctypes.data, address, array.nbytes, self.stream)
        self.wait()
        return array

    def time(self, call: Call) -> float:
        """The seconds that the stream spends on what `call` queues."""
        self._events = self._events or [self.create("cuEventCreate", 0) for _ in range(2)]
        start, end = self._events
        self.call("cuEventRecord", start, self.stream)
        call()
        self.call("cuEventRecord", end, self.stream)
        self.wait()
        milliseconds = ctypes.c_float()
        self.call("cuEventElapsedTime", ctypes.byref(milliseconds), start, end)
        return milliseconds.value / 1000

    def capture(self, call: Call, mode: int = CU_STREAM_CAPTURE_MODE_RELAXED) -> Call:
        """A replay of what `call` queues, as one CUDA graph."""
        graph = ctypes.c_void_p()
        self.call("cuStreamBeginCapture_v2", self.stream, mode)
        try:
            call()
        except Exception:
            with suppress(CallError):
                self.call("cuStreamEndCapture", self.stream, ctypes.byref(graph))
            raise
        self.call("cuStreamEndCapture", self.stream, ctypes.byref(graph))
        executable = self.create("cuGraphInstantiateWithFlags", graph, 0)
        return lambda: self.call("cuGraphLaunch", executable, self.stream)
