"""Plays another library on the lazy stand-in driver, where a missing wait gives stale data."""

import ctypes

import numpy as np
from test_cuda_call import DOUBLE, Foreign, X, open_capsule

import qops

DRIVER = ctypes.CDLL("libcuda.so.1")
Handle = ctypes.c_void_p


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


def check_a_result_follows_each_replay(function, stream):
    x, graph = function.to_device(X), Handle()
    call("cuStreamBeginCapture_v2", stream, 0)
    y = function(x, stream=stream.value)
    call("cuStreamEndCapture", stream, ctypes.byref(graph))
    executable = create("cuGraphInstantiateWithFlags", graph, ctypes.c_uint64(0))
    for value in (3, 5):
        fill(get_address(x), value, stream)
        call("cuGraphLaunch", executable, stream)
        np.testing.assert_array_equal(y.numpy(), np.full_like(X, 2 * value))


def main():
    function = qops.compile(DOUBLE, "cuda")
    call("cuCtxSetCurrent", create("cuDevicePrimaryCtxRetain", 0))
    non_blocking = 1
    stream = create("cuStreamCreate", non_blocking)
    check_a_producer_may_write_after_a_call(function, stream)
    check_a_call_on_a_chosen_stream_does_not_wait(function, stream)
    check_a_result_follows_each_replay(function, stream)


if __name__ == "__main__":
    main()
