"""A pick of rows moves ahead of the products that work row by row, and changes no bit."""

import re

import numpy as np
import pytest
from onnx_models import Model, run_onnx_runtime
from programs import as_list

import qops

ROWS, WIDTH = 5, 8


def pick(m, x, kind):
    if kind == "gather":
        return m.node("Gather", x, np.int64(-1), axis=1)
    start, end, step = {"last": (-1, 2**62, 1), "odd": (1, 9, 2), "back": (3, 1, -1)}[kind]
    return m.node("Slice", x, *(np.int64([n]) for n in (start, end, 1, step)))


def feed_forward(m, x, dtype=np.float32):
    """Two products behind a norm, with a residual and another norm."""

    def constant(*shape):
        return m.floats(*shape).astype(dtype)

    square = m.node("Mul", x, x)
    y = m.node("Div", x, m.node("Sqrt", m.node("ReduceMean", square, np.int64([-1]))))
    y = m.node("MatMul", y, constant(WIDTH, 4 * WIDTH))
    gate, up = m.node("Split", y, outputs=2, axis=-1, num_outputs=2)
    y = m.node("Mul", m.node("Mul", gate, m.node("Sigmoid", gate)), up)
    y = m.node("Add", m.node("MatMul", y, constant(2 * WIDTH, WIDTH)), constant(WIDTH))
    return m.node("LayerNormalization", m.node("Add", x, y), constant(WIDTH))


def find_product_rows(module):
    """The second size of each product's result."""
    pattern = r"= qops\.(?:matmul|fully_connected) .* -> tensor<[\d?]+x([\d?]+)x"
    return re.findall(pattern, str(module))


@pytest.mark.parametrize(
    ("kind", "symbolic", "dtype", "target", "rows"),
    [
        ("gather", (0, 1), np.float32, "host", "1"),
        ("gather", (), np.float16, "reference", "1"),
        ("last", (0,), np.float16, "reference", "1"),
        ("last", (0, 1), np.float32, "reference", "?"),
        ("odd", (0,), np.float32, "reference", "2"),
        ("back", (), np.float32, "reference", "2"),
    ],
)
def test_only_the_picked_rows_are_computed(m, kind, symbolic, dtype, target, rows):
    x = m.input(m.floats(2, ROWS, WIDTH).astype(dtype), symbolic)
    y = feed_forward(m, x, dtype)
    picked = pick(m, y, kind)
    moved, whole = qops.import_onnx(m.proto(picked)), qops.import_onnx(m.proto(picked, y))
    assert find_product_rows(moved) == [rows] * 2
    assert find_product_rows(whole) == ["?" if 1 in symbolic else str(ROWS)] * 2
    got = qops.compile(moved, target)(*m.feeds.values())
    wanted = qops.compile(whole, "reference")(*m.feeds.values())[0]
    np.testing.assert_array_equal(got, wanted, strict=True)
    assert np.unique(got).size > WIDTH


def quantize_whole(m, x):
    return m.node("DequantizeLinear", *m.node("DynamicQuantizeLinear", x, outputs=3))


MIXERS = {
    "softmax": lambda m, x: m.node("Softmax", x, axis=1),
    "norm": lambda m, x: m.node("LayerNormalization", x, m.floats(ROWS, WIDTH), axis=1),
    "mean": lambda m, x: m.node("Sub", x, m.node("ReduceMean", x, np.int64([1]))),
    "mean of all": lambda m, x: m.node("Sub", x, m.node("ReduceMean", x)),
    "product": lambda m, x: m.node("MatMul", m.floats(ROWS, ROWS), x),
    "quantization": quantize_whole,
}


@pytest.mark.parametrize("mixer", MIXERS)
def test_an_op_that_mixes_rows_ends_the_way(mixer):
    m = Model()
    y = m.node("MatMul", m.input(m.floats(2, ROWS, WIDTH)), m.floats(WIDTH, WIDTH))
    y = m.node("MatMul", m.node("Tanh", MIXERS[mixer](m, y)), m.floats(WIDTH, WIDTH))
    model = m.proto(pick(m, y, "gather"))
    module = qops.import_onnx(model, remarks=False)
    rows = find_product_rows(module)
    assert (rows[0], rows[-1]) == (str(ROWS), "1")
    (got,) = as_list(qops.compile(module, "reference")(*m.feeds.values()))
    np.testing.assert_allclose(got, run_onnx_runtime(model, m.feeds)[0], rtol=0, atol=1e-4)


def test_no_last_row_is_still_an_error(m):
    y = m.node("MatMul", m.input(m.floats(2, ROWS, WIDTH), (1,)), m.floats(WIDTH, WIDTH))
    function = qops.compile(qops.import_onnx(m.proto(pick(m, y, "gather"))), "reference")
    with pytest.raises(qops.Error, match="index -1 is outside dimension 1, of size 0"):
        function(np.zeros((2, 0, WIDTH), np.float32))
