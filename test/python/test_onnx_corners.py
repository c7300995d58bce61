"""Extreme numbers, empty tensors, and scales that no quantized type holds."""

import numpy as np
import pytest
from onnx import helper
from onnx_models import Model, check
from programs import as_list

import qops

f32, i8, u8, i32, i64 = np.float32, np.int8, np.uint8, np.int32, np.int64
LARGEST = np.finfo(f32).max
EXTREMES = f32([-np.inf, -LARGEST, -2, -1, -0.0, 0, 1e-42, 1, 4, LARGEST, np.inf, np.nan])


@pytest.fixture(params=["reference", "host", "cuda-sim"])
def runner(request):
    return request.param


def run(m, *outputs, target="reference"):
    module = qops.import_onnx(m.proto(*outputs), remarks=False)
    return as_list(qops.compile(module, target=target)(*m.feeds.values()))


def assert_same(results, expected):
    """Down to the sign of a zero."""
    for got, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-6, strict=True)
        assert ((np.signbit(got) == np.signbit(wanted)) | np.isnan(wanted)).all()


def test_cast_saturates_at_the_limits(m, runner):
    powers = f32([2**7, 2**8, 2**31, 2**63])
    finite = np.concatenate([powers, np.nextafter(powers, f32(0)), f32([2.7, 1e30])])
    reals = np.concatenate([finite, -finite, f32([np.inf, -np.inf, np.nan])])
    outputs, expected = [], []
    for x in (m.input(reals), m.constant(reals)):
        for dtype in map(np.dtype, (i8, u8, i32, i64)):
            outputs.append(m.node("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype)))
            limits = np.iinfo(dtype)
            whole = map(int, np.nan_to_num(reals))
            expected.append([min(max(n, limits.min), limits.max) for n in whole])
    assert [y.tolist() for y in run(m, *outputs, target=runner)] == expected


def test_clip_keeps_infinity_only_under_an_infinite_bound(m, runner):
    bounds = [[], [f32(0)], [f32(0), LARGEST], [f32(0), f32(np.inf)], ["", f32(6)]]
    outputs = [m.node("Clip", x, *b) for x in (m.input(EXTREMES), EXTREMES) for b in bounds]
    check(m, *outputs, target=runner)


def test_clip_of_an_old_opset_has_finite_bounds():
    m = Model(10)
    x = m.input(EXTREMES)
    check(m, m.node("Clip", x), m.node("Clip", x, min=0.0))


def test_clip_at_the_largest_float_is_still_fused(m):
    x = m.qdq(m.input(m.floats(3, 8)), 0.03, u8(128))
    y = m.node("Gemm", x, m.node("DequantizeLinear", m.codes(i8, 8, 4), f32(0.01)))
    y = m.node("QuantizeLinear", m.node("Clip", y, f32(0), LARGEST), f32(0.05), u8(9))
    assert check(m, y, atol=1) == ["quantize", "fully_connected"]


def test_powers_with_a_form_of_their_own(m, runner):
    exponents = f32([0.5, -0.5, -1, 2, 3])
    outputs = [m.node("Pow", x, y) for x in (m.input(EXTREMES), EXTREMES) for y in exponents]
    with np.errstate(all="ignore"):
        # NumPy too takes a square root for a scalar 0.5.
        expected = [f32(np.float64(EXTREMES) ** np.full(EXTREMES.shape, y)) for y in exponents]
    assert_same(run(m, *outputs, target=runner), expected * 2)


@pytest.mark.parametrize("target", ["reference", "host"])
def test_large_odd_exponent_keeps_the_sign(m, target):
    x, y = f32([[-1], [-0.0], [-np.inf], [2]]), i64([2**24 + 1, 2**24, -(2**40) - 1, 5, 0])
    outputs = [m.node("Pow", m.input(x), m.input(y)), m.node("Pow", x, y)]
    with np.errstate(all="ignore"):
        assert_same(run(m, *outputs, target=target), [f32(np.float64(x) ** y)] * 2)


def test_folded_extremes_of_zeros_are_those_that_are_computed(m):
    a, b = f32([0, -0.0]), f32([-0.0, 0])
    outputs = [m.node(op, x, b) for op in ("Max", "Min") for x in (a, m.input(a))]
    assert_same(run(m, *outputs), [f32([0, 0])] * 2 + [f32([-0.0, -0.0])] * 2)


def test_empty_gather_and_division(m, runner):
    none = [m.input(i64([]), symbolic=[0]), m.input(i64([])), i64([])]
    tables = [m.floats(2, 3), m.input(m.floats(0, 0), symbolic=[1]), m.input(np.ones((2, 3), i32))]
    outputs = [m.node("Gather", x, i, axis=axis) for x in tables for i in none for axis in (0, 1)]
    outputs += [m.node(op, m.input(i64([7])), b) for op in ("Div", "Mod") for b in none]
    check(m, *outputs, target=runner)


def test_nothing_divided_by_zero_is_no_error(m):
    y = m.node("Div", m.input(i64([]), symbolic=[0]), m.input(i64([0])))
    assert run(m, y)[0].shape == (0,)


SCALES = {"dead": f32([0.5, 0, -0.25, -2]), "subnormal": f32([0.5, 1e-40, 1, 1])}


def weights_with_extremes(m, dtype):
    """Of four channels. Only the third can be negated around its zero point."""
    codes, zero_points = m.codes(dtype, 4, 3), dtype([3, 3, 3, 3])
    codes[2], codes[3, :2] = [1, 3, 6], (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return codes, zero_points


@pytest.mark.parametrize("dtype", [i8, u8])
@pytest.mark.parametrize("kind", SCALES)
def test_bad_scales_of_weights(m, kind, dtype, capfd):
    codes, zero_points = weights_with_extremes(m, dtype)
    w = m.node("DequantizeLinear", codes, SCALES[kind], zero_points, axis=0)
    x = m.node("DequantizeLinear", m.input(m.codes(u8, 2, 3)), f32(1))
    check(m, w)
    # Sums are exact, but for the last bit of the subnormal channel's.
    ops = check(m, m.node("Gemm", x, w, transB=1), atol=1e-42)
    assert ("dequantize" in ops) == ("stays float" in capfd.readouterr().err) == (kind != "dead")


def test_subnormal_scale_of_a_channel_of_zeros_is_repaired(m):
    w = m.node("DequantizeLinear", i8([[1, 0], [2, 0]]), f32([1, 1e-40]), axis=1)
    x = m.node("DequantizeLinear", m.input(m.codes(u8, 2, 2)), f32(1))
    assert check(m, m.node("MatMul", x, w)) == ["matmul"]


def test_bad_scales_of_activations(m, runner):
    reals, codes = m.input(f32([[-3, 1e-39, 2.5, 900]] * 2)), m.input(m.codes(i8, 2, 4))
    parameters = [(f32(scale), i8(5)) for scale in (0, -0.5, 1e-40)]
    parameters += [(SCALES["dead"], i8([1, 2, 3, 4])), (f32(-2), m.input(i8(7)))]
    outputs = [m.node("QuantizeLinear", reals, *pair) for pair in parameters]
    outputs += [m.node("DequantizeLinear", codes, *pair) for pair in parameters]
    check(m, *outputs, target=runner)


@pytest.mark.parametrize(
    ("input_scale", "kind", "result_scale", "is_integer"),
    [
        (0.5, "dead", 64, True),
        (0.5, "dead", -64, True),
        (-0.5, "dead", 64, False),
        (0, "dead", 64, False),
        (0.5, "subnormal", 64, False),
    ],
)
def test_bad_scales_of_integer_products(m, runner, input_scale, kind, result_scale, is_integer):
    (w, zero_points), scales = weights_with_extremes(m, i8), SCALES[kind]
    x, bias = m.codes(u8, 2, 3) // 4, i32([900, 800, -700, 600])
    left, result = [f32(input_scale), u8(9)], [f32(result_scale), u8(128)]
    right = [scales, zero_points]
    image, filters = m.input(x.reshape(2, 3, 1)), w.reshape(4, 3, 1)
    outputs = [
        m.node("QLinearConv", image, *left, filters, *right, *result, bias),
        m.node("QGemm", m.input(x), *left, w.T, *right, bias, *result, domain="com.microsoft"),
        m.node("QLinearMatMul", m.input(x), *left, w.T, *right, *result),
    ]
    sums = (x - 9.0) @ (w.T - 3.0)
    for y, added in zip(run(m, *outputs, target=runner), [bias, bias, 0], strict=True):
        steps = np.rint((sums + added) * input_scale * np.float64(scales) / result_scale)
        np.testing.assert_array_equal(y.reshape(2, 4), np.clip(steps + 128, 0, 255))
    text = str(qops.import_onnx(m.proto(outputs[2]), remarks=False))
    assert ("xf32>) ->" not in text) == is_integer


def test_bad_scales_of_other_contrib_ops(m):
    def contrib(op_type, *inputs, **attributes):
        return m.node(op_type, *inputs, domain="com.microsoft", **attributes)

    x, w, scales = m.input(m.codes(u8, 2, 3)), m.codes(i8, 3, 4) // 2, SCALES["dead"]
    products = [
        contrib("MatMulIntegerToFloat", x, w, f32(0.5), scales),
        contrib("DynamicQuantizeMatMul", m.input(m.floats(2, 3)), w, scales),
        contrib("QGemm", x, f32(1), u8(0), w, f32(1), i8(0), alpha=-2.0),
    ]
    assert "dequantize" not in check(m, *products, atol=1e-4)
    operands = [x, f32(-0.5), u8(3), x, f32(0), u8(0)]
    check(m, contrib("QLinearAdd", *operands, f32(-1), u8(7)), atol=1)
