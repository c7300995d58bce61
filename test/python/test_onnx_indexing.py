"""Gathers, scatters, scans, ranking and Einsum, against ONNX Runtime and NumPy."""

import numpy as np
import pytest
from onnx_models import check

import qops

f32, i8, u8, i32, i64 = np.float32, np.int8, np.uint8, np.int32, np.int64


@pytest.fixture(params=["reference", "host", pytest.param("cuda-sim", marks=pytest.mark.slow)])
def runner(request, capfd):
    yield request.param
    assert "warning" not in capfd.readouterr().err


def compile_model(m, *outputs, target):
    return qops.compile(qops.import_onnx(m.proto(*outputs)), target=target)


def test_gathers(m, runner):
    def draw(rows, count):
        tuples = np.stack([m.rng.integers(-n, n, (rows, count)) for n in (5, 19)], -1)
        return [m.floats(rows, 5, 19), m.rng.integers(-5, 5, (rows, count, 17), i32), tuples]

    x, indices, tuples = (m.input(array, symbolic=[0]) for array in draw(3, 4))
    outputs = [
        m.node("GatherElements", x, indices, axis=1),
        m.node("GatherElements", m.node("Less", x, f32(0)), indices, axis=-2),
        m.node("GatherND", x, tuples, batch_dims=1),
        m.node("GatherND", m.codes(u8, 5, 19, 40), tuples),
    ]
    check(m, *outputs, target=runner, feeds=[draw(3, 4), draw(1, 4)])


@pytest.mark.parametrize("reduction", ["none", "add", "max"])
def test_scatters_meet_in_order(m, runner, reduction):
    def draw(count):
        rows = m.rng.integers(-6, 6, (count, 1))
        return [m.floats(6, 21), rows, m.floats(count, 21), m.rng.integers(-6, 6, (count, 21))]

    x = m.input(draw(0)[0])
    rows, updates, indices = (m.input(array, symbolic=[0]) for array in draw(0)[1:])
    outputs = [
        m.node("ScatterND", x, rows, updates, reduction=reduction),
        m.node("ScatterElements", x, indices, updates, reduction=reduction),
        # The input is still whole.
        m.node("Neg", x),
    ]
    check(m, *outputs, target=runner, feeds=[draw(50), draw(1), draw(0)])


@pytest.mark.parametrize("op", ["GatherElements", "GatherND", "ScatterElements", "ScatterND"])
def test_index_out_of_range(m, runner, op):
    x, indices = m.input(m.floats(3, 1)), m.input(np.zeros((2, 1), i64))
    y = m.node(op, x, indices, *[m.floats(2, 1)] * op.startswith("Scatter"), name="picky")
    function = compile_model(m, y, target=runner)
    for index in (3, -4, 2**40):
        with pytest.raises(qops.Error, match=f"picky.*index {index} is outside .* size 3"):
            function(m.floats(3, 1), i64([[0], [index]]))


@pytest.mark.parametrize(("exclusive", "reverse"), [(0, 0), (1, 1)])
def test_running_sums(m, runner, exclusive, reverse):
    x = m.input(m.codes(i32, 2, 3), symbolic=[0, 1])
    outputs = [
        m.node("CumSum", x, i64(axis), exclusive=exclusive, reverse=reverse) for axis in (0, -1)
    ]
    # These lengths end on and around the edges of blocks.
    shapes = [(2, 3), (16, 17), (33, 1), (0, 4), (1, 4097)][: 4 if runner == "reference" else None]
    check(m, *outputs, target=runner, feeds=[[m.codes(i32, *shape) // 2**13] for shape in shapes])


def test_running_sum_is_not_spoiled_by_later_elements(m, runner):
    x = np.ones(100, f32)
    x[40], x[70] = np.inf, np.nan
    check(m, *(m.node("CumSum", m.input(x), i64(0), exclusive=n) for n in (0, 1)), target=runner)


def test_first_and_last_extremes(m, runner):
    x = m.input(m.codes(i8, 3, 70, 5) // 32, symbolic=[1])
    outputs = [
        m.node(op, y, axis=axis, keepdims=last, select_last_index=last)
        for op, y in (("ArgMax", m.node("Cast", x, to=1)), ("ArgMin", x))
        for axis, last in ((1, 0), (-1, 1))
    ]
    check(m, *outputs, target=runner)


@pytest.mark.parametrize(
    ("dtype", "largest"), [(f32, 1), pytest.param(i64, 0, marks=pytest.mark.slow)]
)
def test_top_k_keeps_ties_in_order(m, runner, dtype, largest):
    def draw(length, k):
        return [m.rng.integers(-9, 9, (2, length)).astype(dtype), i64([k])]

    x, k = m.input(draw(1, 1)[0], symbolic=[1]), m.input(i64([1]))
    feeds = [draw(*sizes) for sizes in [(1, 1), (7, 0), (70, 1), (70, 33), (37, 37)]]
    check(m, *m.node("TopK", x, k, largest=largest, outputs=2), target=runner, feeds=feeds)


@pytest.mark.slow
def test_top_k_of_long_rows(m, runner):
    x = m.input(m.codes(i32, 2, 3), symbolic=[1])
    feeds = [[m.rng.integers(0, top, (2, n), i32)] for n, top in [(3, 2), (64, 9), (299, 99)]]
    feeds.append([np.arange(400, dtype=i32).reshape(2, 200)])
    check(m, *m.node("TopK", x, [3], outputs=2), target=runner, feeds=feeds)


def test_top_k_of_static_sizes(m, runner):
    x = m.input(m.floats(150, 3).round(1))
    cases = [(1, 0), (5, 0), (40, 0), (2, 1)]
    outputs = [y for k, axis in cases for y in m.node("TopK", x, [k], axis=axis, outputs=2)]
    check(m, *outputs, target=runner)


def test_top_k_of_special_floats(m, runner):
    x = f32([-0.0, np.inf, 0, np.nan, -np.inf, 1e-45, -1e-45] + [-1] * 40)
    places = m.node("TopK", m.input(x), [6], outputs=2)[1]
    assert compile_model(m, places, target=runner)(x).tolist() == [3, 1, 5, 0, 2, 6]


def test_patterns(m, runner):
    x = m.input(m.floats(2, 3, 5), symbolic=[1, 2])
    offset, labels = m.input(np.array(1)), m.input(i64([[0, -1], [4, -5]]))
    outputs = [
        m.node("Tile", x, [1, 3, 2]),
        m.node("Tile", labels, m.node("Shape", x, start=1)),
        m.node("Trilu", x, offset),
        m.node("Trilu", x, upper=0),
        m.node("OneHot", labels, i64(4), f32([-1, 2]), axis=1),
        m.node("Hardmax", x, axis=1),
        m.node("Sign", labels),
    ]
    feeds = [m.feeds.values(), [m.floats(2, 4, 1), np.array(-2), i64([[3, 2], [1, -4]])]]
    check(m, *outputs, target=runner, feeds=feeds)


@pytest.mark.parametrize(
    ("equation", "shapes", "matmuls"),
    [
        ("bqhd,bkhd->bhqk", [(2, 3, 4, 5), (2, 6, 4, 5)], 1),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)], 1),
        ("abc,cde->abde", [(2, 3, 4), (4, 5, 6)], 1),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)], 2),
        ("iij,jk->k", [(3, 3, 4), (4, 2)], 1),
        ("i,j->ji", [(3,), (4,)], 0),
        ("bA", [(3, 4)], 0),
    ],
)
def test_einsum(m, runner, equation, shapes, matmuls):
    arrays = [m.floats(*shape) for shape in shapes]
    inputs = [m.input(x, symbolic=[] if number else [0]) for number, x in enumerate(arrays)]
    module = qops.import_onnx(m.proto(m.node("Einsum", *inputs, equation=equation)))
    assert str(module).count("qops.matmul") == matmuls
    actual = qops.compile(module, target=runner)(*arrays)
    np.testing.assert_allclose(actual, np.einsum(equation, *arrays), atol=1e-5, strict=True)


def test_quantized_einsum_is_an_integer_matmul(m, capfd):
    x = m.qdq(m.input(m.floats(2, 3, 8)), 0.03, u8(128))
    weights = m.node("DequantizeLinear", m.codes(i8, 4, 8, 5), f32(0.01))
    y = m.node("Einsum", x, weights, equation="bsd,hde->bshe")
    assert "dequantize" not in check(m, y, atol=1e-5, target="host")
    assert "stays float" not in capfd.readouterr().err


def test_results_whose_length_is_data(m, runner):
    x, flags = m.input(m.floats(3, 40), symbolic=[0]), m.input(np.ones(37, bool))
    outputs = [m.node("NonZero", m.node("Relu", x)), m.node("Compress", x, flags, axis=-1)]
    feeds = [[m.floats(3, 40) + shift, m.floats(37) + shift > 0] for shift in (0, -9, 9)]
    check(m, *outputs, target=runner, feeds=feeds)


def test_reverse_sequence(m, runner):
    x, lengths = m.input(m.floats(3, 4, 9), symbolic=[1]), m.input(i64([4, 1, 2]))
    check(m, m.node("ReverseSequence", x, lengths, batch_axis=0, time_axis=1), target=runner)


def test_scatter_is_parallel_on_a_gpu(m, capfd):
    x, rows = m.input(m.floats(5, 3)), m.input(m.rng.integers(0, 5, (700, 1)))
    check(m, m.node("ScatterND", x, rows, m.floats(700, 3), reduction="add"), target="cuda-sim")
    assert "single GPU thread" not in capfd.readouterr().err
