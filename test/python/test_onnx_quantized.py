"""QOperator ops, dynamic quantization and lookups, and whole models from ONNX Runtime's quantizer.

Weights keep to 7 bits where ONNX Runtime multiplies them as integers, so that it cannot saturate.
"""

import re
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_models import Model, check, needs_recent_peer, qops_in, run_onnx_runtime
from onnxruntime import quantization

import qops

f32, i8, u8, i32, i64 = np.float32, np.int8, np.uint8, np.int32, np.int64


def contrib(m, op_type, *inputs, **attributes):
    return m.node(op_type, *inputs, domain="com.microsoft", **attributes)


def float_products(module):
    """The names of the convs and matmuls that have a float input."""
    text = str(module)
    pattern = r"qops\.(?:conv2d|fully_connected|matmul) .* : \(tensor<[\d?x]*f32>.*loc\((#\w+)\)"
    return [re.search(rf'{loc} = loc\("(.*)"\)', text)[1] for loc in re.findall(pattern, text)]


@pytest.mark.parametrize("dtype", [i8, u8])
@pytest.mark.parametrize("channels", [(), (6,)], ids=str)
@pytest.mark.parametrize("kernel", [(3,), (3, 2)], ids=str)
@pytest.mark.parametrize("at_run_time", [False, True])
def test_qlinear_conv(m, dtype, channels, kernel, at_run_time):
    x = m.input(m.codes(dtype, 2, 4, *(7 for _ in kernel)), symbolic=[0])
    scale = np.asarray(m.rng.uniform(0.002, 0.004, channels), f32)
    inputs = [f32(0.05), dtype(9), m.codes(i8, 6, 2, *kernel) // 2, scale, np.zeros(channels, i8)]
    inputs += [f32(0.1), dtype(70), m.rng.integers(-9000, 9000, 6, i32)]
    inputs = list(map(m.input, inputs)) if at_run_time else inputs
    ops = check(m, m.node("QLinearConv", x, *inputs, group=2, pads=[1, 1] * len(kernel)), atol=1)
    assert [op for op in ops if op not in ("reshape", "wrap", "unwrap")] == ["conv2d"]


@pytest.mark.parametrize("to_float", [False, True])
@pytest.mark.parametrize("trans_b", [0, 1])
def test_qgemm(m, to_float, trans_b):
    a = [m.input(m.codes(u8, 3, 8), symbolic=[0]), f32(0.02), u8(100)]
    b = m.codes(i8, *((5, 8) if trans_b else (8, 5))) // 2
    b = [b, f32(m.rng.uniform(0.002, 0.004, 5)), np.zeros(5, i8), i32([900, -50, 0, 7, -3000])]
    result = [] if to_float else [f32(0.01), u8(128)]
    y = contrib(m, "QGemm", *a, *b, *result, alpha=0.5, transB=trans_b)
    assert check(m, y, atol=1e-6 if to_float else 1) == ["fully_connected"]


@pytest.mark.parametrize("dtype", [i8, u8])
@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "ops"),
    [
        ("Add", 2, {}, ["add"]),
        ("Mul", 2, {}, ["dequantize", "dequantize", "quantize"]),
        ("Sigmoid", 1, {}, []),
        ("LeakyRelu", 1, {"alpha": 0.2}, []),
        ("AveragePool", 1, {"kernel_shape": [2, 2], "strides": [2, 1]}, ["avg_pool2d"]),
        ("GlobalAveragePool", 1, {"channels_last": 0}, ["avg_pool2d"]),
    ],
)
def test_qlinear_ops(m, dtype, op, inputs, attributes, ops):
    operands = [[m.input(m.codes(dtype, 2, 3, 4, 5)), f32(0.01), dtype(40)] for _ in range(inputs)]
    flat = [x for operand in operands for x in operand]
    y = contrib(m, f"QLinear{op}", *flat, f32(0.02), dtype(60), **attributes)
    assert check(m, y, atol=1) == ops


def test_qlinear_concat_where_and_softmax(m):
    a, b = ([m.input(m.codes(u8, 2, 3, 4)), f32(scale), u8(40)] for scale in (0.01, 0.03))
    result = f32(0.02), u8(60)
    assert check(m, contrib(m, "QLinearConcat", *result, *a, *b, axis=1), atol=1) == ["concat"]
    outputs = [contrib(m, "QLinearWhere", m.floats(2, 3, 4) > 0, *a, *b, *result)]
    for opset in (12, 13):
        outputs.append(contrib(m, "QLinearSoftmax", *b, f32(1 / 256), u8(0), axis=1, opset=opset))
    check(m, *outputs, atol=1)


def test_contrib_matmuls_and_casts(m):
    x = m.input(m.floats(2, 3, 8), symbolic=[0, 1])
    w, scale, zero_point = (
        m.codes(i8, 8, 5) // 2,
        f32(m.rng.uniform(0.01, 0.02, 5)),
        np.zeros(5, i8),
    )
    codes = contrib(m, "QuantizeLinear", x, f32(0.02), u8(128))
    outputs = [
        contrib(m, "DynamicQuantizeMatMul", x, w, scale, zero_point, m.floats(5)),
        contrib(m, "MatMulIntegerToFloat", codes, w, f32(0.02), scale, u8(128), zero_point),
        contrib(m, "DequantizeLinear", codes, f32(0.02), u8(128)),
    ]
    assert "add" not in check(m, *outputs, atol=1e-5)


def scaled_product(m, op, x, weights, scale):
    codes, chosen, zero_point = m.node("DynamicQuantizeLinear", x, outputs=3)
    sums = m.node(op, codes, weights // 2, zero_point, i8(0), name="layer")
    return m.node("Mul", m.node("Cast", sums, to=TensorProto.FLOAT), m.node("Mul", chosen, scale))


@pytest.mark.parametrize(
    ("op", "shapes", "scale", "is_fused"),
    [
        ("MatMulInteger", [(2, 4, 8), (8, 4)], f32(0.01), True),
        ("MatMulInteger", [(2, 4, 8), (8, 4)], f32([1, 2, 3, 4]), True),
        ("MatMulInteger", [(2, 4, 8), (8, 4)], f32([[1], [2], [3], [4]]), False),
        ("MatMulInteger", [(2, 4, 8), (8, 4)], f32([1, 0, -3, 4]), False),
        ("MatMulInteger", [(2, 4, 8), (8, 4)], np.ones((1, 1, 1, 1), f32), False),
        ("ConvInteger", [(1, 3, 4, 4), (2, 3, 3, 3)], f32(0.01), True),
        ("ConvInteger", [(1, 3, 4, 4), (2, 3, 3, 3)], f32([[[1]], [[2]]]), True),
        ("ConvInteger", [(1, 3, 4, 4), (2, 3, 3, 3)], f32([1, 2]), False),
    ],
)
def test_integer_product_takes_its_scaling(m, op, shapes, scale, is_fused):
    if op == "ConvInteger":
        needs_recent_peer("has no ConvInteger of signed weights")
    x = m.input(m.floats(*shapes[0]), symbolic=[0])
    y = scaled_product(m, op, x, m.codes(i8, *shapes[1]), scale)
    ops = check(m, y)
    text = str(qops.import_onnx(m.proto(y)))
    assert (len(ops) == 2 and "linalg" not in text) == is_fused
    assert 'loc("layer")' in text


def test_quantized_product_is_not_taken_for_a_scaling(m):
    sums = m.node("MatMulInteger", m.input(u8([[1, 2], [3, 4]])), u8([[1, 2], [3, 4]]))
    codes = m.node("Cast", sums, to=TensorProto.UINT8)
    check(m, contrib(m, "QLinearMul", codes, f32(2), u8(1), u8(3), f32(1), u8(0), f32(1), u8(0)))


def test_integer_matmul_takes_its_bias(m):
    y = scaled_product(m, "MatMulInteger", m.input(m.floats(3, 8)), m.codes(i8, 8, 4), f32(0.01))
    ops = check(m, m.node("Relu", m.node("Add", m.floats(4), y)), atol=1e-6)
    assert ops == ["quantize", "transpose", "fully_connected"]


def swish_in_two_steps(m, x):
    return m.node("Mul", x, m.qdq(m.node("Sigmoid", x), 1 / 256, u8(0)))


def gelu_in_parts(m, x):
    gate = m.node("Add", m.node("Erf", m.node("Div", x, f32(2**0.5))), f32(1))
    return m.node("Mul", m.node("Mul", x, gate), f32(0.5))


@pytest.mark.parametrize("dtype", [i8, u8])
@pytest.mark.parametrize(
    "function",
    [
        pytest.param(lambda m, x: m.node("Tanh", x), id="tanh"),
        pytest.param(lambda m, x: m.node("Relu", m.node("HardSwish", x)), id="hard_swish_relu"),
        swish_in_two_steps,
        gelu_in_parts,
    ],
)
def test_function_of_one_byte_is_one_lookup(m, dtype, function):
    codes = m.input(np.arange(256).astype(dtype).reshape(4, 64), symbolic=[0])
    y = function(m, m.node("DequantizeLinear", codes, f32(0.031), dtype(100)))
    y = m.node("QuantizeLinear", y, f32(0.023), dtype(50))
    assert check(m, y) == check(m, y, target="host") == []
    text = str(qops.import_onnx(m.proto(y)))
    assert (text.count("linalg.generic"), text.count("tensor.extract")) == (1, 1)


def test_function_of_more_is_no_lookup(m):
    a, b = (m.node("DequantizeLinear", m.input(m.codes(u8, 3, 4)), f32(0.02)) for _ in range(2))
    products = [m.node("Mul", a, other) for other in (b, m.floats(4), m.floats(1, 1, 1))]
    ops = check(m, *(m.node("QuantizeLinear", y, f32(0.1)) for y in products))
    assert ops.count("quantize") == 3


def test_weights_that_the_model_quantizes_are_stored_as_integers(m):
    w = m.qdq(m.floats(5, 8), m.rng.uniform(0.01, 0.02, 5), np.zeros(5, i8), axis=0)
    y = m.node("MatMul", m.qdq(m.input(m.floats(3, 8)), 0.03, u8(128)), m.node("Transpose", w))
    assert check(m, y, atol=1e-5) == ["quantize", "matmul"]


def test_each_float_product_gets_one_remark(m, capfd):
    raw, w = m.input(m.floats(4, 4)), m.floats(4, 4)
    x = m.node("Transpose", m.qdq(raw, 0.03, u8(128)))
    by_row, by_column = (
        m.node("DequantizeLinear", m.codes(i8, 4, 4), f32([1, 2, 3, 4]), axis=axis)
        for axis in (0, 1)
    )
    operands = {"neither": (raw, w), "weights": (x, w), "input": (raw, by_column)}
    operands |= {"axis": (x, by_row), "fine": (x, by_column)}
    model = m.proto(*(m.node("MatMul", *pair, name=name) for name, pair in operands.items()))
    assert float_products(qops.import_onnx(model)) == ["neither", "weights", "input", "axis"]
    assert capfd.readouterr().err.replace("remark: 'qops.matmul' op stays float: ", "") == (
        "neither: the model quantizes neither of its operands\n"
        "weights: its weight tensor does not come from a dequantize\n"
        "input: its input does not come from a dequantize\n"
        "axis: its weight tensor is quantized along axis 0, not the output channel\n"
    )
    qops.import_onnx(model, remarks=False)
    qops.import_onnx(m.proto(m.node("MatMul", raw, w)))
    assert capfd.readouterr().err == ""


def save_float(m, y, rank, path):
    model = m.proto(y)
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info(y, TensorProto.FLOAT, [None] * rank)
    )
    onnx.save(model, path)
    return path


def cosine(a, b):
    return np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b))


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize("activations", ["QUInt8", "QInt8"])
def test_statically_quantized_classifier(tmp_path, capfd, form, activations):
    m = Model(17)

    def conv(x, *shape, **window):
        weights = m.floats(*shape) * f32(np.sqrt(2 / np.prod(shape[1:])))
        return m.node(
            "Conv", x, weights, m.floats(shape[0]) / 9, pads=[shape[2] // 2] * 4, **window
        )

    x = m.node("Relu", conv(m.input(m.floats(2, 3, 16, 16), [0]), 8, 3, 3, 3, strides=[2, 2]))
    x = m.node("MaxPool", x, kernel_shape=[2, 2])
    y = m.node("Clip", conv(x, 8, 1, 3, 3, group=8), f32(0), f32(6))
    gate = m.node("Sigmoid", conv(m.node("GlobalAveragePool", y), 8, 8, 1, 1))
    y = m.node("Add", conv(m.node("Mul", y, gate), 8, 8, 1, 1), x)
    y = m.node("Flatten", m.node("GlobalAveragePool", m.node("Concat", x, y, axis=1)))
    y = m.node("Gemm", y, m.floats(10, 16), m.floats(10), transB=1)

    batches, path = iter([m.feeds]), tmp_path / "int8.onnx"
    quantization.quantize_static(
        save_float(m, y, 2, tmp_path / "float.onnx"),
        path,
        SimpleNamespace(get_next=lambda: next(batches, None)),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType[activations],
        per_channel=True,
        reduce_range=True,
    )
    capfd.readouterr()
    module = qops.import_onnx(path)
    assert float_products(module) == []
    assert qops_in(module).count("conv2d") == 4
    ours, exact = (qops.compile(module, target=t)(m.feeds["x0"]) for t in ("host", "reference"))
    np.testing.assert_array_equal(ours, exact)
    assert cosine(ours, *run_onnx_runtime(onnx.load(path), m.feeds)) > 0.9995
    assert capfd.readouterr().err == ""


def test_dynamically_quantized_transformer(tmp_path, capfd):
    m, width = Model(17), 16

    def linear(x, inputs=width, outputs=width):
        return m.node("Add", m.floats(outputs), m.node("MatMul", x, m.floats(inputs, outputs) / 4))

    def normalize(x):
        return m.node("LayerNormalization", x, 1 + m.floats(width) / 9, m.floats(width))

    def heads(x, order):
        shape = m.node("Concat", m.node("Shape", x, end=2), [2, -1], axis=0)
        return m.node("Transpose", m.node("Reshape", linear(x), shape), perm=order)

    ids, mask = (m.input(np.ones((1, 1), i64), symbolic=[0, 1]) for _ in range(2))
    positions = m.node("Slice", np.arange(64)[None], [0], m.node("Shape", ids, start=1), [1])
    x = m.node("Gather", m.floats(50, width), ids)
    x = normalize(m.node("Add", x, m.node("Gather", m.floats(64, width), positions)))
    scores = m.node("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1]), name="scores")
    is_seen = m.node("Cast", m.node("Unsqueeze", mask, [1, 2]), to=TensorProto.BOOL)
    scores = m.node("Softmax", m.node("Where", is_seen, m.node("Div", scores, f32(8)), f32(-1e9)))
    y = m.node("MatMul", scores, heads(x, [0, 2, 1, 3]), name="mix")
    y = m.node("Reshape", m.node("Transpose", y, perm=[0, 2, 1, 3]), m.node("Shape", x))
    x = normalize(m.node("Add", linear(y), x))
    y = linear(gelu_in_parts(m, linear(x, outputs=32)), inputs=32)

    path = tmp_path / "int8.onnx"
    source = save_float(m, y, 3, tmp_path / "float.onnx")
    quantization.quantize_dynamic(source, path, per_channel=True, reduce_range=True)
    module = qops.import_onnx(path, remarks=False)
    assert float_products(module) == ["scores", "mix"]
    assert qops_in(module).count("fully_connected") == 6
    assert "wrap" not in qops_in(module)
    capfd.readouterr()
    functions = [qops.compile(module, target=target) for target in ("host", "reference")]
    for shape in [(1, 5), (3, 17)]:
        feeds = {ids: m.rng.integers(0, 50, shape), mask: m.rng.integers(0, 2, shape)}
        (expected,) = run_onnx_runtime(onnx.load(path), feeds)
        assert all(cosine(function(*feeds.values()), expected) > 0.9995 for function in functions)
    assert capfd.readouterr().err == ""
    for function in functions:
        with pytest.raises(qops.Error, match="dimension"):
            function(np.ones((1, 65), i64), np.ones((1, 65), i64))


@pytest.mark.parametrize("layout", ["nhwc", "nchw4"])
@pytest.mark.parametrize("is_quantized", [False, True])
def test_mobile_block_changes_layout_only_at_its_ends(m, layout, is_quantized):
    def step(op_type, *inputs, **attributes):
        y = m.node(op_type, *inputs, **attributes)
        return m.qdq(y, 0.05, u8(120)) if is_quantized else y

    def conv(x, kernel=1, group=1):
        codes = m.codes(i8, 8, 8 // group, kernel, kernel)
        w = m.node("DequantizeLinear", codes, f32(0.005)) if is_quantized else codes * f32(0.005)
        return step("Conv", x, w, group=group, pads=[kernel // 2] * 4)

    x = step("Identity", m.input(m.floats(2, 8, 5, 6), symbolic=[0]))
    x = conv(step("HardSwish", conv(x)), kernel=3, group=8)
    x = step("Mul", x, step("Sigmoid", x))
    gate = step("HardSigmoid", conv(step("GlobalAveragePool", x)))
    module = qops.import_onnx(m.proto(conv(step("Mul", x, gate))))
    expected = qops.compile(module, target="reference")(*m.feeds.values())

    module = module.run_passes(f"qops-convert-layout{{to={layout}}}")
    assert qops_in(module).count("convert_layout") == 2
    for target in ["reference", "host"] if is_quantized else ["reference"]:
        actual = qops.compile(module, target=target)(*m.feeds.values())
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_qdq_around_moves_leaves_no_float(m):
    params = f32(0.05), u8(120)

    def step(op_type, x, *inputs):
        y = m.node(op_type, m.node("DequantizeLinear", x, *params), *inputs)
        return m.node("QuantizeLinear", y, *params)

    x = step("Slice", m.input(m.codes(u8, 1, 9)), [7], [1], [1], [-2])
    x = step("Pad", x, [0, 1, 0, 2], f32(1.5))
    x = step("Slice", step("Expand", x, [4, 6]), [1], [3])
    assert not {"quantize", "dequantize"} & set(check(m, x))
