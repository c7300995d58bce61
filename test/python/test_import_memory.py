"""A model's weights are in memory only a few times over, on their way to a function."""

import os
import subprocess
import sys
from functools import reduce

import numpy as np
import onnx
import pytest
from onnx_models import Model

import qops
from qops._onnx_file import read_onnx

MEASURE = """
import onnx, qops, qops.onnx, sys

def read_peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024

qops.compile(sys.argv[1])
before = read_peak()
qops.compile(sys.argv[2])
print(read_peak() - before)
"""
WEIGHT_BYTES = 32 << 20


def save_product(m, path, form, size):
    """A product with about `size` bytes of weights."""
    x = m.input(m.floats(1, 2048))
    if form == "qdq":
        codes = m.codes(np.int8, 2048, size // 2048)
        x, w = m.qdq(x, 0.1, np.uint8(3)), m.node("DequantizeLinear", codes, np.float32(0.01))
    else:
        w = m.rng.random((2048, size // 8192), np.float32)
    onnx.save(m.proto(m.node("MatMul", x, w)), path, save_as_external_data=form == "external")
    return path


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="it keeps freed memory")
@pytest.mark.parametrize("form", ["float", "qdq", pytest.param("external", marks=pytest.mark.slow)])
def test_peak_of_a_compile(m, tmp_path, monkeypatch, form):
    monkeypatch.setenv("QOPS_CACHE_DIR", str(tmp_path / "cache"))
    # The small model brings in the compiler's own code.
    small = save_product(type(m)(), tmp_path / "small.onnx", form, 1 << 18)
    large = save_product(m, tmp_path / "large.onnx", form, WEIGHT_BYTES)
    peak = int(subprocess.check_output([sys.executable, "-c", MEASURE, small, large]))
    assert peak <= 3.5 * WEIGHT_BYTES


@pytest.mark.slow
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="it keeps freed memory")
@pytest.mark.parametrize("is_external", [False, True])
def test_peak_of_a_compile_of_many_layers(tmp_path, monkeypatch, is_external):
    monkeypatch.setenv("QOPS_CACHE_DIR", str(tmp_path / "cache"))

    def save(name, layers, width=2048, block=32):
        m = Model()
        x = m.input(m.floats(1, 3, width), (1,))
        for _ in range(layers):
            codes = m.codes(np.uint8, width, width // block, block // 2)
            sizes = {"K": width, "N": width, "bits": 4, "block_size": block, "accuracy_level": 4}
            x = m.node(
                "MatMulNBits",
                x,
                codes,
                m.floats(width, width // block),
                domain="com.microsoft",
                **sizes,
            )
        model = m.proto(m.node("Gather", x, np.int64(-1), axis=1))
        onnx.save(model, tmp_path / name, save_as_external_data=is_external)
        return sum(len(tensor.raw_data) for tensor in m.initializers)

    save("small.onnx", 2)
    size = save("large.onnx", 48)
    command = [sys.executable, "-c", MEASURE, tmp_path / "small.onnx", tmp_path / "large.onnx"]
    assert int(subprocess.check_output(command)) <= 1.5 * size


def test_external_data_beyond_4_gb(m, tmp_path):
    x, w = m.input(m.floats(2, 64)), m.floats(64, 512)
    model = m.proto(y := m.node("MatMul", x, w))
    (wanted,) = m.expected(y)
    tensor, offset = model.graph.initializer[0], 2**32 + 12
    with open(tmp_path / "weights", "wb") as sparse:
        sparse.seek(offset)
        sparse.write(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, "weights", offset, w.nbytes)
    tensor.ClearField("raw_data")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    got = qops.compile(tmp_path / "model.onnx", "reference")(*m.feeds.values())
    np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-4)


def save_sum(m, path):
    """Large weights between small ones, which are read in two ways."""
    y = m.input(m.floats(128, 256))
    for shape in [(256,), (128, 256), (1,), (128, 256)]:
        y = m.node("Sub", y, m.floats(*shape))
    path.write_bytes(m.proto(y).SerializeToString())
    return m.expected(y)[0]


def test_large_weights_are_part_of_the_cache_key(m, tmp_path, monkeypatch):
    monkeypatch.setenv("QOPS_CACHE_DIR", str(tmp_path / "cache"))
    wanted, path = save_sum(m, tmp_path / "model.onnx"), tmp_path / "model.onnx"
    origins = []
    for _ in range(2):
        origins.append(read_onnx(path).digest())
        np.testing.assert_array_equal(qops.compile(path)(*m.feeds.values()), wanted)
        contents, last = path.read_bytes(), m.initializers[-1].raw_data
        path.write_bytes(contents.replace(last, bytes(len(last))))
        first, *others = m.feeds["x0"], *map(onnx.numpy_helper.to_array, m.initializers[:-1])
        wanted = reduce(np.subtract, others, first)
    assert origins[0] != origins[1]


@pytest.mark.parametrize("lost", [1, 100, 100_000])
def test_a_large_file_that_is_cut_short(m, tmp_path, lost):
    save_sum(m, path := tmp_path / "model.onnx")
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(qops.Error, match="is not an ONNX model"):
        qops.import_onnx(path)


def test_large_data_that_does_not_match_its_shape(m, tmp_path):
    y = m.node("Add", m.input(m.floats(1)), m.floats(128, 256))
    m.initializers[0].dims[0] = 127
    (path := tmp_path / "model.onnx").write_bytes(m.proto(y).SerializeToString())
    with pytest.raises(qops.Error, match="its data does not match its type"):
        qops.import_onnx(path)
