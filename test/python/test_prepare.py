"""Weights that are packed once, at load time."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qops

X = "!quant.uniform<u8:f32, 0.02:117>"
Y = "!quant.uniform<u8:f32, 0.3:100>"
STATIC = "!quant.uniform<i8:f32, 0.01>"
DYNAMIC = "!qops.dynamic<i8, axis = 0>"


def tensor(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def layer(op, x, w, y, element=STATIC, options=""):
    x, w, b, y = tensor(x, X), tensor(w, element), tensor(w[:1], "i32"), tensor(y, Y)
    return f"""
    func.func @main(%w: {w} {{qops.constant}}, %x: {x}, %b: {b} {{qops.constant}}) -> {y} {{
      %y = qops.{op} %x, %w bias(%b) {options} : ({x}, {w}, {b}) -> {y}
      return %y : {y}
    }}"""


def fc(rows, element=STATIC):
    return layer("fully_connected", [rows, 301], [37, 301], [rows, 37], element)


def evaluate(text, *inputs):
    return qops.compile(text.replace("{qops.constant}", ""), "reference")(*inputs)


def draw(x_shape, w_shape, spread=35):
    rng = np.random.default_rng(7)
    w = np.clip(np.rint(rng.normal(0, spread, w_shape)), -128, 127).astype(np.int8)
    bias = rng.integers(-5000, 5000, w_shape[0], dtype=np.int32)
    return rng.integers(0, 256, x_shape, dtype=np.uint8), w, bias


@pytest.mark.parametrize(
    ("op", "x", "w", "y", "options"),
    [
        ("fully_connected", [9, 301], [37, 301], [9, 37], ""),
        ("fully_connected", [1, 3], [5, 3], [1, 5], ""),
        ("conv2d", [1, 3, 20, 20], [20, 3, 7, 7], [1, 20, 7, 7], "strides = [2, 2]"),
        ("conv2d", [2, 6, 6, 48], [24, 3, 3, 24], [2, 4, 4, 24], "groups = 2 layout = nhwc"),
        ("conv2d", [1, 6, 6, 40], [40, 3, 3, 1], [1, 4, 4, 40], "groups = 40 layout = nhwc"),
    ],
)
# The wide spread gives weights that clash everywhere, and so the most slots.
@pytest.mark.parametrize("spread", [35, 1000])
def test_gives_the_reference_bits(target, op, x, w, y, options, spread):
    text = layer(op, x, w, y, options=options)
    x, w, bias = draw(x, w, spread)
    expected = evaluate(text, w, x, bias)
    function = qops.compile(text, target)
    with pytest.warns(RuntimeWarning, match="packed anew"):
        np.testing.assert_array_equal(function(w, x, bias), expected)

    prepared = function.prepare(w, bias)
    w[...] = bias[...] = 0
    np.testing.assert_array_equal(function(prepared, x), expected)


@pytest.mark.parametrize("zero_point", [0, -9])
def test_takes_parameters_at_load_time(target, zero_point):
    x, w, bias = draw([9, 301], [37, 301])
    scales = np.linspace(0.005, 0.02, 37, dtype=np.float32)
    zero_points = np.zeros(37, np.int32)
    zero_points[20] = zero_point
    reference = qops.compile(fc(9, DYNAMIC), "reference")
    expected = evaluate(fc(9, DYNAMIC), w, scales, zero_points, x, bias)
    for function in (reference, qops.compile(fc(9, DYNAMIC), target)):
        prepared = function.prepare(w, scales, zero_points, bias)
        np.testing.assert_array_equal(function(prepared, x), expected)


def test_checks_constants_when_it_prepares(target):
    _, w, bias = draw([1], [37, 301])
    function = qops.compile(fc(9, DYNAMIC), target)
    with pytest.raises(qops.Error, match="scale is not positive"):
        function.prepare(w, np.zeros(37, np.float32), np.zeros(37, np.int32), bias)
    with pytest.raises(qops.Error, match="@main_prepare takes 4 inputs"):
        function.prepare(w)


@pytest.mark.parametrize("rows", [-2, 2**40])
def test_allocates_nothing_for_sizes_that_only_a_call_can_check(rows, target):
    text = """
    func.func @main(%x: tensor<?xf32>, %shape: tensor<2xi64> {qops.constant}) -> tensor<?x?xf32> {
      %0 = qops.reshape %x shape(%shape) : (tensor<?xf32>, tensor<2xi64>) -> tensor<?x?xf32>
      %1 = qops.relu %0 : (tensor<?x?xf32>) -> tensor<?x?xf32>
      return %1 : tensor<?x?xf32>
    }"""
    function = qops.compile(text, target)
    prepared = function.prepare(np.array([rows, 3]))
    with pytest.raises(qops.Error, match="expected ones that hold the input's 6 elements"):
        function(prepared, np.zeros(6, np.float32))


def test_is_shared_by_batch_sizes_and_threads(target):
    x, w, bias = draw([64, 301], [37, 301])
    expected = evaluate(fc(64), w, x, bias)
    prepared = qops.compile(fc(1), target).prepare(w, bias)
    calls = [(qops.compile(fc(rows), target), n) for rows, n in ((1, 1), (64, 64), ("?", 13))]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda call: call[0](prepared, x[: call[1]]), calls * 20)
    for y in results:
        np.testing.assert_array_equal(y, expected[: len(y)])


def test_is_refused_by_a_function_that_packs_differently(target):
    x, w, bias = draw([9, 301], [37, 301])
    prepared = qops.compile(fc(9), target).prepare(w, bias)
    unsigned = fc(9, "!quant.uniform<u8:f32, 0.01:128>")
    for other in (qops.compile(unsigned, target), qops.compile(fc(9), "reference")):
        with pytest.raises(qops.Error, match="packs them in another way"):
            other(prepared, x)


@pytest.mark.filterwarnings("ignore:the qops.constant inputs")
def test_prepared_weights_come_first():
    function = qops.compile(fc(2), "reference")
    x, w, bias = draw([2, 301], [37, 301])
    with pytest.raises(qops.Error, match="must be the first argument"):
        function(x, function.prepare(w, bias))
