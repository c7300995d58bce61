"""What the manual promises of streams and graphs, tried on the real driver.

Each rule queues slow work first where a missing wait would otherwise go unseen.
"""

import ctypes
import gc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .device import CU_STREAM_CAPTURE_MODE_GLOBAL, Array, Device
from .foreign import CallError

_DOUBLE = """
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.addf %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}"""
#: It checks its indices on the device.
_GATHER = """
func.func @main(%table: tensor<8x4xf32>, %indices: tensor<2xi32>) -> tensor<2x4xf32> {
  %y = qops.gather %table, %indices : (tensor<8x4xf32>, tensor<2xi32>) -> tensor<2x4xf32>
  return %y : tensor<2x4xf32>
}"""
_APPEND = """
func.func @main(%past: tensor<?xf32>, %new: tensor<?xf32>) -> tensor<?xf32> {
  %y = qops.append %past, %new axis = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}"""
_X = np.arange(1, 4097, dtype=np.float32)
_TABLE = np.arange(32, dtype=np.float32).reshape(8, 4)
_GOOD, _BAD = np.array([1, 5], np.int32), np.array([1, 8], np.int32)


class BrokenRuleError(Exception):
    """What happened instead."""


class NotShownError(Exception):
    """Why this machine cannot show whether the rule holds."""


def _expect(got: Array, want: Array, what: str) -> None:
    if not np.array_equal(got, want):
        raise BrokenRuleError(f"{what} starts {got.flat[:3]}, expected {want.flat[:3]}")


def _expect_error(action: Callable[[], object], words: str) -> None:
    import qops

    try:
        action()
    except (qops.Error, CallError) as error:
        if words not in str(error):
            raise BrokenRuleError(f"the error lacks '{words}': {error}") from error
    else:
        raise BrokenRuleError(f"no error, expected one with '{words}'")


def _get_address(array: Any) -> int:
    """The first field of a DLPack tensor."""
    capsule = array.__dlpack__(stream=-1)
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    return ctypes.c_uint64.from_address(tensor).value


class Bench:
    """A function that has been called on the device's stream, and its input there."""

    def __init__(self, device: Device, *, small: bool) -> None:
        self.device, self.stream = device, device.stream
        # About 50 ms of work for an H100.
        self._delay_bytes, self._delay_count = (1024, 1) if small else (256 << 20, 600)
        self._scratch = device.allocate(self._delay_bytes)
        self.double, (self.x,) = self.compile(_DOUBLE, _X)

    def compile(self, text: str, *arrays: Array, caches: bool = True) -> tuple[Any, list[Any]]:
        import qops

        function = qops.compile(text, "cuda", caches=caches)
        inputs = [function.to_device(array, stream=self.stream) for array in arrays]
        function(*inputs, stream=self.stream)
        self.device.wait()
        return function, inputs

    def delay(self, stream: int) -> None:
        for _ in range(self._delay_count):
            self.device.call("cuMemsetD8Async", self._scratch, 0, self._delay_bytes, stream)

    def capture(self, function: Any, *inputs: Any) -> tuple[Callable[[], None], Any]:
        """A launch of the call's graph, and its result."""
        results = []
        launch = self.device.capture(
            lambda: results.append(function(*inputs, stream=self.stream)),
            CU_STREAM_CAPTURE_MODE_GLOBAL,
        )
        return launch, results[0]

    def overwrite(self, array: Any, values: Array) -> None:
        self.device.copy(_get_address(array), self.device.upload(values), values.nbytes)


def a_call_does_not_wait(b: Bench) -> None:
    was_busy = False
    # This process may be held up for longer than the delay.
    for _ in range(5):
        b.delay(b.stream)
        was_busy |= b.device.is_busy()
        b.double(b.x, stream=b.stream)
        if b.device.is_busy():
            return
    if not was_busy:
        raise NotShownError("this driver does work as it is queued")
    raise BrokenRuleError("the stream was idle after each call")


def a_result_crosses_streams(b: Bench) -> None:
    other = b.device.create_stream()
    b.delay(b.stream)
    y = b.double(b.double(b.x, stream=b.stream), stream=b.stream)
    _expect(b.double(y, stream=other).numpy(), 8 * _X, "the result on the second stream")


def a_result_is_released_while_in_use(b: Bench) -> None:
    other = b.device.create_stream()
    y = b.double(b.x, stream=b.stream)
    b.delay(other)
    z = b.double(y, stream=other)
    del y
    zeros = b.double.to_device(0 * _X, stream=b.stream)
    # One of these would take the memory of `y`, if that were free too soon.
    later = [b.double(zeros, stream=b.stream) for _ in range(4)]
    _expect(later[-1].numpy(), 0 * _X, "a later result")
    _expect(z.numpy(), 4 * _X, "the result of the released one")


def a_result_outlives_its_stream(b: Bench) -> None:
    other = b.device.create_stream()
    b.delay(other)
    y = b.double(b.x, stream=other)
    b.device.call("cuStreamDestroy_v2", other)
    _expect(b.double(y, stream=b.stream).numpy(), 4 * _X, "the result")


def threads_share_a_function(b: Bench) -> None:
    def work(stream: int) -> None:
        y = b.x
        for _ in range(20):
            y = b.double(y, stream=stream)
        _expect(y.numpy(), 2**20 * _X, "a thread's result")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [b.device.create_stream() for _ in range(4)]))


def a_graph_writes_its_results_anew(b: Bench) -> None:
    launch, y = b.capture(b.double, b.x)
    for values in _X + 1, -_X:
        b.overwrite(b.x, values)
        b.delay(b.stream)
        launch()
        _expect(y.numpy(), 2 * values, "the result of a launch")


def a_capture_survives_other_work(b: Bench) -> None:
    other, doomed = b.device.create_stream(), [b.compile(_DOUBLE, _X)]
    beside = []

    def call(x: Any, stream: int) -> Any:
        y = b.double(x, stream=stream)
        beside.append(b.double(x, stream=other))
        doomed.clear()
        gc.collect()
        return b.double(y, stream=stream)

    launch, y = b.capture(call, b.x)
    launch()
    _expect(y.numpy(), 4 * _X, "the graph's result")
    _expect(beside[0].numpy(), 2 * _X, "the other stream's result")


def a_capture_refuses_host_memory(b: Bench) -> None:
    _expect_error(lambda: b.capture(b.double, _X), "cannot be captured")
    _expect(b.double(_X, stream=b.stream), 2 * _X, "the next result")


def a_graph_appends_without_caches(b: Bench) -> None:
    function, (past, new) = b.compile(_APPEND, _X, _X[:3], caches=False)
    launch, present = b.capture(function, past, new)
    b.overwrite(past, -_X)
    launch()
    _expect(present.numpy(), np.concatenate([-_X, _X[:3]]), "the present")


def a_graph_reports_a_failed_check(b: Bench) -> None:
    function, (table, indices) = b.compile(_GATHER, _TABLE, _GOOD)
    launch, y = b.capture(function, table, indices)
    b.overwrite(indices, _BAD)
    launch()
    _expect_error(y.numpy, "index")
    b.overwrite(indices, _GOOD)
    launch()
    _expect(y.numpy(), _TABLE[_GOOD], "the result of the next launch")


def an_exported_result_traps(b: Bench) -> None:
    function, (table, indices) = b.compile(_GATHER, _TABLE, _GOOD)
    launch, y = b.capture(function, table, indices)
    launch()
    _get_address(y)
    b.overwrite(indices, _BAD)

    def finish() -> None:
        launch()
        b.device.wait()

    _expect_error(finish, "CUDA_ERROR_")


def pytorch_shares_tensors_and_graphs(b: Bench) -> None:
    try:
        import torch
    except ImportError as error:
        raise NotShownError(f"PyTorch is missing: {error}") from error
    if not torch.cuda.is_available():
        raise NotShownError("PyTorch finds no GPU")
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.stream(stream):
        x = torch.from_numpy(_X).cuda()
        b.delay(stream.cuda_stream)
        y = torch.from_dlpack(b.double(x + 1, stream=stream)) + 1
        _expect(y.cpu().numpy(), 2 * _X + 3, "the result on PyTorch's stream")
    with torch.cuda.graph(graph, stream=stream):
        y = torch.from_dlpack(b.double(x + 1, stream=stream)) + 1
    x.neg_()
    graph.replay()
    _expect(y.cpu().numpy(), 3 - 2 * _X, "the result of PyTorch's graph")


RULES = {
    rule.__name__.replace("_", "-"): rule
    for rule in (
        a_call_does_not_wait,
        a_result_crosses_streams,
        a_result_is_released_while_in_use,
        a_result_outlives_its_stream,
        threads_share_a_function,
        a_graph_writes_its_results_anew,
        a_capture_survives_other_work,
        a_capture_refuses_host_memory,
        a_graph_appends_without_caches,
        a_graph_reports_a_failed_check,
        pytorch_shares_tensors_and_graphs,
        an_exported_result_traps,
    )
}


def check_rule(name: str, device: Device, *, small: bool) -> dict[str, Any]:
    try:
        with device.scope():
            RULES[name](Bench(device, small=small))
    except BrokenRuleError as error:
        return {"fault": str(error)}
    except NotShownError as error:
        return {"fault": None, "left_out": str(error)}
    return {"fault": None, "ends_context": RULES[name] is an_exported_result_traps}
