"""Plays another library on the lazy stand-in driver, where a missing wait gives stale data."""

import ctypes
import sys

import numpy as np
import pytest
from test_cuda_call import DOUBLE, Foreign, X, open_capsule

import qops

DRIVER = ctypes.CDLL("libcuda.so.1")
Handle = ctypes.c_void_p
LOOKUP = """
func.func @main(%table: tensor<?x6xf32>, %indices: tensor<2xi32>) -> tensor<2x6xf32> {
  %rows = qops.gather %table, %indices : (tensor<?x6xf32>, tensor<2xi32>) -> tensor<2x6xf32>
  return %rows : tensor<2x6xf32>
}
"""


def call(name, *arguments):
    assert getattr(DRIVER, name)(*arguments) == 0, name


def create(name, *arguments):
    handle = Handle()
    call(name, ctypes.byref(handle), *arguments)
    return handle


def fill(address, value, stream):
    bits = int(np.float32(value).view(np.uint32))
    call("cuMemsetD32Async", Handle(address), bits, ctypes.c_size_t(X.size), stream)


def get_address(array):
    capsule = array.__dlpack__(stream=-1)
    return open_capsule(capsule).data


def check_a_producer_may_write_after_a_call(function, stream):
    for wrap in (Foreign, lambda exported: exported):
        x = function.to_device(X)
        address = get_address(x)
        y = function(wrap(x))
        fill(address, 0, stream)
        call("cuStreamSynchronize", stream)
        np.testing.assert_array_equal(y.numpy(), 2 * X)


def check_a_call_on_a_chosen_stream_does_not_wait(function, stream):
    y = function(Foreign(function.to_device(X)), stream=stream.value)
    assert DRIVER.cuStreamQuery(stream) != 0
    np.testing.assert_array_equal(y.numpy(), 2 * X)


def capture(stream, queue):
    graph = Handle()
    call("cuStreamBeginCapture_v2", stream, 0)
    result = queue()
    call("cuStreamEndCapture", stream, ctypes.byref(graph))
    return result, create("cuGraphInstantiateWithFlags", graph, ctypes.c_uint64(0))


def check_a_result_follows_each_replay(function, stream):
    x = function.to_device(X)
    y, executable = capture(stream, lambda: function(x, stream=stream.value))
    for value in (3, 5):
        fill(get_address(x), value, stream)
        call("cuGraphLaunch", executable, stream)
        np.testing.assert_array_equal(y.numpy(), np.full_like(X, 2 * value))


def capture_a_lookup(stream, consume=lambda rows: rows):
    """Gives the function, its result, and a way to launch its graph on an index."""
    function = qops.compile(LOOKUP, "cuda")
    table, indices = function.to_device(X), function.to_device(np.int32([0, 0]))
    function(table, indices)
    rows, executable = capture(
        stream, lambda: consume(function(table, indices, stream=stream.value))
    )

    def replay(index):
        call("cuMemsetD32Async", Handle(get_address(indices)), index, ctypes.c_size_t(2), stream)
        call("cuGraphLaunch", executable, stream)

    return function, rows, replay


def check_a_graph_reports_bad_data_when_it_is_read(double, stream):
    function, rows, replay = capture_a_lookup(stream)
    for index in (1, 7, 0, 9):
        replay(index)
        if index < len(X):
            np.testing.assert_array_equal(rows.numpy(), X[[index, index]])
            continue
        for read in (rows.numpy, lambda rows=rows: double(rows)):
            with pytest.raises(qops.Error, match=f"index {index} is outside"):
                read()
    del function, replay
    for read in (rows.numpy, rows.__dlpack__):
        with pytest.raises(qops.Error, match="index 9 is outside"):
            read()


def check_a_graph_traps_where_others_read_its_results(double, stream, reader):
    """This loses the context."""
    consume = {"graph": lambda rows: double(rows, stream=stream.value)}.get(reader, lambda x: x)
    _function, rows, replay = capture_a_lookup(stream, consume)
    if reader != "graph":
        rows.__dlpack__(stream=int(reader))
    replay(1)
    call("cuStreamSynchronize", stream)
    replay(7)
    assert DRIVER.cuStreamSynchronize(stream) != 0


def main():
    function = qops.compile(DOUBLE, "cuda")
    call("cuCtxSetCurrent", create("cuDevicePrimaryCtxRetain", 0))
    non_blocking = 1
    stream = create("cuStreamCreate", non_blocking)
    check_a_producer_may_write_after_a_call(function, stream)
    check_a_call_on_a_chosen_stream_does_not_wait(function, stream)
    check_a_result_follows_each_replay(function, stream)
    check_a_graph_reports_bad_data_when_it_is_read(function, stream)
    check_a_graph_traps_where_others_read_its_results(function, stream, sys.argv[1])


if __name__ == "__main__":
    main()
