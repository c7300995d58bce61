"""A model's weights are in memory only a few times over, on their way to a function."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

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
