"""Nodes of constants, which are computed at import, and shapes and axes that are data."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import check

import qops

f32, i32, i64 = np.float32, np.int32, np.int64


@pytest.fixture(params=["reference", "host", pytest.param("cuda-sim", marks=pytest.mark.slow)])
def runner(request):
    return request.param


def test_supported_ops_of_constants_leave_nothing(m):
    sums = m.node("CumSum", [1, 1, 0], i64(0))
    shape = m.node("ScatterND", sums, [[2]], m.node("ArgMax", f32([0, 1, 2, 9])))
    weights = m.node("Softmax", m.node("MatMul", m.floats(3, 4), m.floats(4, 3)))
    y = m.node("MatMul", m.node("Reshape", m.input(m.floats(6)), shape), weights)
    text = str(qops.import_onnx(m.proto(y)))
    assert "-> tensor<1x2x3xf32>" in text
    assert "linalg" not in text
    assert check(m, y, atol=1e-6) == ["reshape", "matmul"]


def test_unsupported_ops_and_types_of_constants(m):
    frequencies = m.node("Pow", np.float64(100), m.node("Div", np.arange(4.0), np.float64(-4)))
    scale = m.node("Mul", m.node("Cast", frequencies, to=1), m.node("Det", m.floats(4, 2, 2)))
    places = m.node("Unique", [2, 1, 2])
    y = m.node("Gather", m.node("Mul", m.input(m.floats(3, 4)), scale), places)
    check(m, y, atol=1e-6)


@pytest.mark.parametrize(("dtype", "element"), [(f32, "f32"), (np.float64, "f64")])
@pytest.mark.parametrize("op", ["Erf", "Exp", "Log", "Sin", "Tanh"])
def test_functions_fold_to_the_bits_of_compiled_code(m, op, dtype, element):
    x = np.linspace(0.1, 3, 64, dtype=dtype)
    text = f"""!v = tensor<64x{element}>
      func.func @main(%x: !v) -> !v {{ %y = math.{op.lower()} %x : !v return %y : !v }}"""
    # The difference keeps the last bits of an f64 through the cast.
    error = m.node("Sub", m.node(op, x), qops.compile(text, "reference")(x))
    y = m.node("Add", m.input(np.zeros(64, f32)), m.node("Cast", error, to=1))
    assert not qops.compile(qops.import_onnx(m.proto(y)), "reference")(np.zeros(64, f32)).any()


def test_weights_that_are_folded_to_floats_get_a_remark(m, capfd):
    codes, scales = m.codes(np.int8, 4, 3), m.floats(2, 3)
    weights = m.node("DequantizeLinear", codes, scales, axis=0, block_size=2, name="blocks")
    check(m, m.node("MatMul", m.input(m.floats(2, 4)), weights), atol=1e-4)
    assert "blocks: remark: these weights do not stay packed" in capfd.readouterr().err


def test_large_constants_are_folded_too(m):
    y = m.node("CumSum", m.codes(np.int8, 300, 300).astype(i32), i64(1))
    assert "linalg" not in str(qops.import_onnx(m.proto(y)))
    check(m, y)


def test_large_result_of_small_constants_is_not_stored(m):
    y = m.node("MatMul", m.floats(300, 1), m.floats(1, 300))
    assert check(m, y) == ["matmul"]


@pytest.mark.parametrize(
    ("op", "inputs", "reason"),
    [
        ("RandomUniformLike", [f32([1])], "not supported"),
        ("Det", [f32([1, 2])], "not supported"),
        ("GatherND", [f32([1, 2]), [[2]]], "index 2 is outside"),
        ("Div", [[1], [0]], "zero"),
    ],
)
def test_what_is_not_folded(m, op, inputs, reason):
    with pytest.raises(qops.Error, match=rf"'bad' \({op}\): .*{reason}"):
        qops.import_onnx(m.proto(m.node(op, *inputs, name="bad")))


def test_shape_arithmetic_in_int32(m):
    """As tf2onnx writes a reshape to `[-1, s, 2, d / 2]`."""
    x = m.input(m.floats(2, 5, 12), symbolic=[0, 1])
    shape = m.node("Cast", m.node("Shape", x), to=TensorProto.INT32)
    count = m.node("ReduceProd", m.node("Gather", shape, i32([0, 1])), keepdims=0)
    half = m.node("Div", m.node("Slice", shape, [2], [3]), i32(2))
    wanted = m.node("Concat", m.node("Unsqueeze", count, [0]), i32([2]), half, axis=0)
    y = m.node("Reshape", x, m.node("Cast", wanted, to=TensorProto.INT64))
    assert "-> tensor<?x2x6xf32>" in str(qops.import_onnx(m.proto(y)))
    check(m, y, feeds=[[m.floats(2, 5, 12)], [m.floats(1, 3, 12)]], target="host")


def test_shapes_that_are_data(m, runner):
    x, shape = m.input(m.floats(2, 1, 6), symbolic=[0]), m.input(i64([0, 0, 0]))
    start, limit, step = (m.input(np.array(0)) for _ in range(3))
    outputs = [
        m.node("Reshape", x, shape),
        m.node("Tile", x, m.node("Abs", shape)),
        m.node("ConstantOfShape", m.node("Abs", shape)),
        m.node("Range", start, limit, step),
        m.node("Range", *(m.node("Cast", n, to=1) for n in (start, limit, step))),
    ]
    cases = [([0, -1, 2], 1, 8, 3), ([3, 2, 2], 5, -4, -2), ([-1, 1, 1], 3, 3, 1)]
    feeds = [[m.floats(2, 1, 6), *map(np.array, case)] for case in cases]
    check(m, *outputs, feeds=feeds, target=runner)


def test_length_of_a_float_range_is_found_in_double(m, runner):
    y = m.node("Range", *(m.input(f32(0)) for _ in range(3)))
    feeds = [[np.array(n, f32) for n in case] for case in [(0, 0.3, 0.1), (1, 1.6, 0.2), (1, 0, 1)]]
    check(m, y, feeds=feeds, target=runner, atol=1e-6)


def test_axes_that_are_data(m, runner):
    x, axes, axis = m.input(m.floats(3, 4, 5), symbolic=[1]), m.input(i64([0, 1])), m.input(i64(0))
    steps = m.input(i64([1, 1]))
    wider = m.node("Unsqueeze", x, axes)
    outputs = [
        wider,
        m.node("Squeeze", m.node("ReduceMax", x, axes), axes),
        m.node("ReduceMean", x, axes, keepdims=0),
        m.node("CumSum", x, axis),
        m.node("Slice", x, [1, -1], [2**63 - 1, -(2**63)], axes, steps),
    ]
    cases = [([0, 1], 0, [1, -1]), ([-1, 0], -1, [2, -3]), ([1, 2], 1, [9, 1])]
    feeds = [[m.floats(3, 4, 5), *map(np.array, case)] for case in cases]
    check(m, *outputs, feeds=feeds, target=runner, atol=1e-6)


@pytest.mark.parametrize(
    ("op", "numbers", "message"),
    [
        ("Reshape", [4, 2], "has 6 elements, and the new dimensions hold 8"),
        ("Reshape", [2**63 - 1, 2**63 - 6], "too large"),
        ("Tile", [2**31, 2**31], "too large"),
        ("Expand", [-2, 3], "negative"),
        ("ReduceSum", [0, -2], "name dimension 0 twice"),
        ("Unsqueeze", [0, 4], "axis 4 is out of range"),
        ("Squeeze", [0, 1], "dimension 0 is 2, expected 1"),
    ],
)
def test_bad_data_is_an_error(m, runner, op, numbers, message):
    y = m.node(op, m.input(m.floats(2, 3), symbolic=[1]), m.input(i64(numbers)), name="bad")
    function = qops.compile(qops.import_onnx(m.proto(y)), target=runner)
    with pytest.raises(qops.Error, match=f"bad.*{message}"):
        function(*m.feeds.values())
