"""Calling compiled functions: arrays in and out, threads and memory."""

import gc
import multiprocessing
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qops

TARGETS = ["reference", "host"]

DEQUANTIZE = """
!q = !qops.dynamic<u8>
func.func @main(%q: tensor<?x?x!q>) -> tensor<?x?xf32> {
  %x = qops.dequantize %q : (tensor<?x?x!q>) -> tensor<?x?xf32>
  return %x : tensor<?x?xf32>
}
"""

WEIGHTS = np.random.default_rng(0).integers(-128, 128, (256, 256), dtype=np.int8)

# Large enough to be split between threads, with temporaries and weights of its own.
LAYERS = f"""
!x = !quant.uniform<u8:f32, 0.02:128>
!w = !quant.uniform<i8:f32, 0.001>
func.func @main(%f: tensor<?x256xf32>) -> tensor<?x256x!x> {{
  %bytes = arith.constant dense<"0x{WEIGHTS.tobytes().hex()}"> : tensor<256x256xi8>
  %w = quant.scast %bytes : tensor<256x256xi8> to tensor<256x256x!w>
  %x = qops.quantize %f : (tensor<?x256xf32>) -> tensor<?x256x!x>
  %h = qops.fully_connected %x, %w : (tensor<?x256x!x>, tensor<256x256x!w>) -> tensor<?x256x!x>
  %y = qops.fully_connected %h, %w : (tensor<?x256x!x>, tensor<256x256x!w>) -> tensor<?x256x!x>
  return %y : tensor<?x256x!x>
}}
"""


@pytest.fixture(scope="module", params=TARGETS)
def dequantize(request):
    return qops.compile(DEQUANTIZE, target=request.param)


@pytest.fixture(scope="module")
def layers():
    return qops.compile(LAYERS, threads=2)


def batch(rows):
    return np.random.default_rng(rows).standard_normal((rows, 256), dtype=np.float32)


def test_signature(dequantize):
    assert dequantize.inputs == ((np.uint8, (None, None)), (np.float32, ()), (np.int32, ()))
    assert dequantize.outputs == ((np.float32, (None, None)),)


def test_arrays_as_people_hold_them(dequantize):
    q = np.arange(200, 224, dtype=np.uint8).reshape(4, 6)
    read_only = np.frombuffer(q.tobytes(), np.uint8).reshape(4, 6)
    for array in [q, read_only, q.T, q[::-1, ::2], q[:0], np.broadcast_to(q[0], (3, 6))]:
        assert np.array_equal(dequantize(array, 0.5, 3), (array - 3.0) * 0.5)
    misaligned = np.frombuffer(b"\0" + np.float32(0.5).tobytes(), np.float32, offset=1).reshape(())
    swapped = np.array(0.5, ">f4")
    for scale in [np.float32(0.5), swapped, memoryview(swapped), misaligned]:
        assert np.array_equal(dequantize(q, scale, np.int32(3)), (q - 3.0) * 0.5)
    assert np.array_equal(dequantize(memoryview(q), 1, 0), q)


BYTES = np.zeros((2, 2), np.uint8)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ((BYTES,), r"takes 3 inputs \(uint8\[\?, \?\], float32\[\], int32\[\]\), but got 1"),
        ((BYTES,) * 40, "but got 40"),
        ((BYTES.astype(np.int16), 1.0, 0), r"input 0 .* got int16\[2, 2\], expected uint8"),
        ((BYTES, np.float64(1), 0), r"input 1 .* got float64\[\], expected float32"),
        ((BYTES, 1.0, 0.5), r"input 2 .* got float64\[\], expected int32"),
        ((BYTES, 1.0, 2**40), "cannot be made into an array"),
        ((BYTES[0], 1.0, 0), "wrong number of dimensions"),
        ((np.zeros((1,) * 20, np.uint8), 1.0, 0), "20 dimensions"),
        ((None, 1.0, 0), "dtype object"),
        (([[1], [1, 2]], 1.0, 0), "cannot be made into an array"),
        ((BYTES, 0.0, 0), r"<source>:4:8: 'qops.dequantize' op .*scale"),
    ],
)
def test_bad_inputs_raise_and_do_no_harm(dequantize, inputs, message):
    with pytest.raises(qops.Error, match=message):
        dequantize(*inputs)
    assert dequantize(BYTES, 2.0, 1).tolist() == [[-2, -2], [-2, -2]]


def test_inputs_are_positional(dequantize):
    with pytest.raises(qops.Error, match="by position"):
        dequantize(BYTES, 1.0, zero_point=0)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("count", [0, 1, 2, 40])
def test_outputs_are_arrays_of_their_own(target, count):
    types = ", ".join(["tensor<3xi64>"] * count)
    returned = f"{', '.join(['%x'] * count)} : {types}" if count else ""
    text = f"func.func @main(%x: tensor<3xi64>) -> ({types}) {{ return {returned} }}"
    x = np.array([1, 2, 3], np.longlong)
    result = qops.compile(text, target=target)(x)
    gc.collect()  # The function is gone by now.
    assert type(result) is {0: type(None), 1: np.ndarray}.get(count, tuple)
    for y in result if count > 1 else [result] * count:
        assert y.tolist() == [1, 2, 3]
        y[:] = 0
    assert x.tolist() == [1, 2, 3]


def test_numpy_copies_neither_inputs_nor_outputs(layers):
    x = batch(1024)
    x.flags.writeable = False
    tracemalloc.start()
    y = layers(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.nbytes / 10


def test_many_calls_from_many_threads_give_the_same_bits(layers):
    reference = qops.compile(LAYERS, target="reference")
    batches = [batch(rows) for rows in (1, 7, 64, 150)]

    def repeat(x):
        expected = reference(x)
        return all(np.array_equal(layers(x), expected) for _ in range(200))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(repeat, batches))
    for threads in (1, 3, 16):
        assert np.array_equal(qops.compile(LAYERS, threads=threads)(batches[3]), layers(batches[3]))


def test_other_threads_run_during_a_call(layers):
    x, calls, stop = batch(64), [], threading.Event()

    def call_until_stopped():
        while not stop.is_set() and len(calls) < 50_000:
            calls.append(layers(x).size)

    # Now the lock changes hands only when its holder lets go.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        caller = threading.Thread(target=call_until_stopped)
        caller.start()
        stop.set()
        caller.join()
    finally:
        sys.setswitchinterval(interval)
    assert len(calls) < 50_000


def test_a_forked_child_can_call_and_compile(layers):
    x = batch(150)
    y = layers(x)

    def child():
        assert np.array_equal(layers(x), y)
        assert np.array_equal(qops.compile(LAYERS, threads=2)(x), y)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(120)
    assert process.exitcode == 0


def test_calls_that_succeed_or_fail_keep_no_input(dequantize):
    references = sys.getrefcount(BYTES)
    dequantize(BYTES, 1.0, 0)
    with pytest.raises(qops.Error):
        dequantize(BYTES, 0.0, 0)
    gc.collect()
    assert sys.getrefcount(BYTES) == references


def test_an_absurd_size_raises():
    function = qops.compile("""
    func.func @main(%size: index) -> tensor<?xi8> {
      %one = arith.constant 1 : i8
      %empty = tensor.empty(%size) : tensor<?xi8>
      %x = linalg.fill ins(%one : i8) outs(%empty : tensor<?xi8>) -> tensor<?xi8>
      return %x : tensor<?xi8>
    }""")
    for size in (2**60, -5):
        with pytest.raises(qops.Error, match="out of memory"):
            function(size)
    assert function(3).tolist() == [1, 1, 1]


@pytest.mark.parametrize("size", [2**30, 2**31, 2**32, 2**40])
def test_a_size_that_overflows_raises(size):
    function = qops.compile("""
    func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %c = qops.matmul %a, %b : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
      return %c : tensor<?x?xf32>
    }""")
    with pytest.raises(qops.Error, match=r"out of memory|dimension"):
        function(np.empty((size, 0), np.float32), np.empty((0, size), np.float32))
