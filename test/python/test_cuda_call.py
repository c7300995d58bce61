"""Calling a function on a CUDA target: device arrays, DLPack and streams."""

import ctypes
import gc
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import qops

DOUBLE = """
func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = arith.addf %x, %x : tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}"""

LAYER = """
!x = tensor<?x64x!quant.uniform<u8:f32, 0.5:3>>
!w = tensor<64x64x!quant.uniform<i8:f32, 0.001>>
func.func @main(%w: !w {qops.constant}, %x: !x) -> !x {
  %y = qops.fully_connected %x, %w : (!x, !w) -> !x
  return %y : !x
}"""

X = np.arange(24, dtype=np.float32).reshape(4, 6)

# The number of CUDA's per-thread stream, which needs no creating.
OTHER_STREAM = 2


class Tensor(ctypes.Structure):
    """DLPack's DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


def open_capsule(capsule, name=b"dltensor", offset=0):
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
    return Tensor.from_address(address + offset)


class Foreign:
    """Another library's tensor, from before DLPack 1. `edit` makes it a view."""

    def __init__(self, array, edit=lambda tensor: None):
        self.array, self.edit, self.streams = array, edit, []

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream):
        self.streams.append(stream)
        capsule = self.array.__dlpack__(stream=stream)
        self.edit(open_capsule(capsule))
        return capsule


@pytest.fixture(scope="module")
def double():
    return qops.compile(DOUBLE, "cuda-sim", chip="sm_75")


def test_numpy_in_gives_numpy_out(double):
    np.testing.assert_array_equal(double(X), 2 * X, strict=True)
    np.testing.assert_array_equal(double(X.T, stream=OTHER_STREAM), 2 * X.T)


@pytest.mark.parametrize("x", [X, X[:0]])
def test_device_in_gives_device_out(double, x):
    y = double(double(double.to_device(x)), stream=OTHER_STREAM)
    assert isinstance(y, qops.DeviceArray)
    assert (y.shape, y.dtype, y.__dlpack_device__()) == (x.shape, np.float32, (2, 0))
    np.testing.assert_array_equal(y.numpy(), 4 * x, strict=True)
    with pytest.raises(TypeError, match="numpy"):
        np.asarray(y)


@pytest.mark.parametrize("dtype", "?bBhHiIlLefd")
def test_dtypes_agree_with_numpys_dlpack(double, dtype):
    x = X.astype(dtype)
    y = double.to_device(x)
    capsules = y.__dlpack__(), x.__dlpack__()
    ours, numpys = ((t.code, t.bits, t.lanes, t.shape[:2]) for t in map(open_capsule, capsules))
    assert ours == numpys
    np.testing.assert_array_equal(y.numpy(), x, strict=True)


def test_exports_in_place(double):
    y = double.to_device(X)
    old, new = y.__dlpack__(stream=-1), y.__dlpack__(max_version=(1, 1), copy=False)
    tensor = open_capsule(new, b"dltensor_versioned", 32)
    assert (tensor.device[:], tensor.shape[:2], tensor.strides[:2]) == ([2, 0], [4, 6], [6, 1])
    assert tensor.data == open_capsule(old).data
    for options in ({"copy": True}, {"dl_device": (2, 1)}, {"dl_device": (1, 0), "copy": False}):
        with pytest.raises(BufferError):
            y.__dlpack__(**options)
    if np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        np.testing.assert_array_equal(np.from_dlpack(y, device="cpu"), X)


def test_takes_both_kinds_of_capsule(double):
    class Versioned(Foreign):
        def __dlpack__(self, *, stream, max_version):
            return self.array.__dlpack__(stream=stream, max_version=max_version)

    for kind in (Foreign, Versioned):
        np.testing.assert_array_equal(double(kind(double.to_device(X))).numpy(), 2 * X)


def test_tells_the_producer_its_stream(double):
    class TorchStream:
        cuda_stream = OTHER_STREAM

    class ProtocolStream:
        def __cuda_stream__(self):
            return 0, OTHER_STREAM

    x = Foreign(double.to_device(X))
    for stream in (None, 0, OTHER_STREAM, TorchStream(), ProtocolStream()):
        double(x, stream=stream)
    assert x.streams == [1, 1, 2, 2, 2]
    for stream in ("default", -1, 1.5, True):
        with pytest.raises(TypeError, match="expected a CUDA stream"):
            double(x, stream=stream)


def test_takes_a_view_that_is_not_aligned(double):
    def drop_first_row(tensor):
        tensor.shape[0] -= 1
        tensor.byte_offset = 24

    y = double(Foreign(double.to_device(X), drop_first_row))
    np.testing.assert_array_equal(y.numpy(), 2 * X[1:])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda t: t.strides.__setitem__(0, 7), "not contiguous"),
        (lambda t: t.shape.__setitem__(0, 5), "its allocation ends"),
        (lambda t: setattr(t, "data", X.ctypes.data), "not in the memory of a CUDA device"),
        (lambda t: setattr(t, "code", 0), "wrong element type"),
        (lambda t: setattr(t, "code", 5), "has a dtype other than"),
        (lambda t: setattr(t, "ndim", 17), "17 dimensions"),
        (lambda t: setattr(t, "ndim", -1), "no valid DLPack capsule"),
        (lambda t: t.device.__setitem__(1, 9), "no CUDA device 9"),
        (lambda t: 1 / 0, "cannot be passed by DLPack: division"),
    ],
)
def test_refuses_bad_tensors(double, edit, message):
    with pytest.raises(qops.Error, match=message):
        double(Foreign(double.to_device(X), edit))


def test_refuses_what_is_no_capsule_of_version_1(double):
    class Newer(Foreign):
        def __dlpack__(self, stream):
            capsule = self.array.__dlpack__(max_version=(1, 0))
            start = ctypes.addressof(open_capsule(capsule, b"dltensor_versioned"))
            ctypes.c_uint32.from_address(start).value = 2
            return capsule

    class Array(Foreign):
        def __dlpack__(self, stream):
            return X

    for kind in (Newer, Array):
        with pytest.raises(qops.Error, match="no valid DLPack capsule of version 1"):
            double(kind(double.to_device(X)))


@pytest.mark.parametrize("ending", ["read", "destroy"])
def test_keeps_inputs_until_the_work_is_done(ending):
    function = qops.compile(DOUBLE, "cuda-sim")
    on_device = function.to_device(X)
    source = on_device.__dlpack__()

    # NumPy's capsule refers to its array, which tells when the capsule is gone.
    class Watched(Foreign):
        def __dlpack__(self, stream):
            array = X.copy()
            self.alive, capsule = weakref.ref(array), array.__dlpack__()
            tensor = open_capsule(capsule)
            tensor.data, tensor.device = open_capsule(source).data, (2, 0)
            return capsule

    x = Watched(on_device)
    y = function(x, stream=OTHER_STREAM)
    gc.collect()
    assert x.alive() is not None
    if ending == "read":
        y.numpy()
    else:
        del function
    assert x.alive() is None
    np.testing.assert_array_equal(y.numpy(), 2 * X)


def test_bare_scalars_are_host_values():
    function = qops.compile(
        """
        func.func @main(%x: tensor<?xf32>, %s: f32) -> (tensor<?xf32>, f32) {
          %y = linalg.fill ins(%s : f32) outs(%x : tensor<?xf32>) -> tensor<?xf32>
          return %y, %s : tensor<?xf32>, f32
        }""",
        "cuda-sim",
    )
    for scalar in (2.5, function.to_device(np.float32(2.5))):
        y, same = function(function.to_device(X[0]), scalar)
        assert y.numpy().tolist() == [2.5] * 6
        assert isinstance(same, np.ndarray) and same == 2.5


def test_prepared_weights_stay_with_their_target():
    rng = np.random.default_rng(3)
    w = rng.integers(-128, 128, (64, 64), dtype=np.int8)
    x = rng.integers(0, 256, (5, 64), dtype=np.uint8)
    cpu, gpu = qops.compile(LAYER), qops.compile(LAYER, "cuda-sim")
    expected = cpu(cpu.prepare(w), x)
    for weights in (gpu.prepare(w), gpu.prepare(Foreign(gpu.to_device(w)), stream=OTHER_STREAM)):
        np.testing.assert_array_equal(gpu(weights, x), expected)
        np.testing.assert_array_equal(gpu(weights, gpu.to_device(x)).numpy(), expected)
    with pytest.warns(RuntimeWarning, match="packed anew"):
        np.testing.assert_array_equal(gpu(w, x), expected)
    for function, other in ((cpu, gpu), (gpu, cpu)):
        with pytest.raises(qops.Error, match="packs them in another way"):
            function(other.prepare(w), x)


def test_bad_data_on_the_device_gives_the_cpus_message():
    source = """
    !y = tensor<4x6x!qops.dynamic<u8>>
    func.func @main(%x: tensor<4x6xf32>, %s: tensor<f32>, %z: tensor<i32>) -> !y {
      %y = qops.quantize %x params(%s, %z) : (tensor<4x6xf32>, tensor<f32>, tensor<i32>) -> !y
      return %y : !y
    }"""
    cpu, gpu = qops.compile(source), qops.compile(source, "cuda-sim")
    with pytest.raises(qops.Error, match="scale") as on_cpu:
        cpu(X, -1.0, 0)
    with pytest.raises(qops.Error) as on_gpu:
        gpu(X, Foreign(gpu.to_device(np.float32(-1))), 0)
    assert str(on_gpu.value) == str(on_cpu.value)
    for got, expected in zip(gpu(gpu.to_device(X), 0.5, 3), cpu(X, 0.5, 3), strict=True):
        np.testing.assert_array_equal(got.numpy(), expected, strict=True)


def test_threads(double):
    def work(factor):
        x = Foreign(double.to_device(X * factor))
        return double(double(x, stream=OTHER_STREAM if factor % 2 else None)).numpy()

    with ThreadPoolExecutor(4) as pool:
        for factor, y in enumerate(pool.map(work, range(100))):
            np.testing.assert_array_equal(y, 4 * factor * X)


def test_cpu_functions_refuse_what_is_for_cuda(double):
    cpu = qops.compile(DOUBLE)
    for misuse, message in [
        (lambda: qops.compile(DOUBLE, chip="sm_80"), "only for the targets cuda"),
        (lambda: qops.compile(DOUBLE, "reference", dp4a=True), "only for the targets cuda"),
        (lambda: cpu(X, stream=1), "compiled for CUDA"),
        (lambda: cpu.to_device(X), "not compiled for CUDA"),
        (lambda: cpu(double.to_device(X)), "is on a CUDA device"),
        (lambda: double(X, device=0), "by position"),
    ]:
        with pytest.raises(qops.Error, match=message):
            misuse()


def run_on_driver_library(*arguments, **settings):
    folder = Path(qops.__file__).parents[2] / "lib" / "cuda-sim"
    if not folder.exists():
        pytest.skip("only a build tree has the stand-in driver library")
    environment = {**os.environ, "LD_LIBRARY_PATH": str(folder), **settings}
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)


def test_through_the_driver_library():
    """With two devices, a fork, and an exit while everything is still alive."""
    script = f"""
import os, numpy as np, qops
function = qops.compile({DOUBLE!r}, "cuda")
x = np.ones((3, 5), np.float32)
y = function(function.to_device(x, device=1))
assert y.__dlpack_device__() == (2, 1) and (y.numpy() == function(x)).all()
if os.fork() == 0:
    try:
        function(x)
    except qops.Error as error:
        print(error)
else:
    assert os.wait()[1] == 0
    print(function(y).numpy().sum())
"""
    output = run_on_driver_library("-c", script, QOPS_CUDA_SIM_DEVICES="2")
    assert "forked" in output and output.endswith("60.0\n")


@pytest.mark.parametrize(
    "reader", ["1", *(pytest.param(x, marks=pytest.mark.slow) for x in ("-1", "graph"))]
)
def test_order_on_a_lazy_driver(reader):
    """What reads a graph's result is DLPack with this stream, or a later call in the graph."""
    run_on_driver_library(Path(__file__).with_name("cuda_order.py"), reader, QOPS_CUDA_SIM_LAZY="1")
