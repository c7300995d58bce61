"""Resizing, padding, transposed and 3-D windows, and normalizations, against ONNX Runtime."""

import numpy as np
import pytest
from onnx_models import check, needs_recent_peer

import qops

f32, i8, u8, i64 = np.float32, np.int8, np.uint8, np.int64

TRANSFORMS = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
)
COMPILED = pytest.mark.parametrize("target", ["host", "cuda-sim"])


def images(m, *shapes):
    return [[m.floats(*shape)] for shape in shapes]


def resize(m, x, scales=None, sizes=None, roi="", **attributes):
    extent = [f32(scales)] if sizes is None else ["", i64(sizes)]
    return m.node("Resize", x, roi, *extent, **attributes)


def quantized_weights(m, *shape, axis=None):
    scale = f32(0.01) if axis is None else m.rng.uniform(0.005, 0.01, shape[axis]).astype(f32)
    attributes = {} if axis is None else {"axis": axis}
    zero_point = m.rng.integers(-3, 4, np.shape(scale)).astype(i8)
    return m.node("DequantizeLinear", m.codes(i8, *shape), scale, zero_point, **attributes)


def lowered(m, *outputs):
    return str(qops.import_onnx(m.proto(*outputs)).run_passes("qops-convert-layout{to=nhwc}"))


@pytest.mark.parametrize("symbolic", [[], [0, 2, 3]], ids=str)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_resize(m, transform, symbolic):
    x = m.input(m.floats(2, 2, 5, 7), symbolic)
    modes = [{"nearest_mode": f"{a}{b}"} for a in ("", "round_prefer_") for b in ("floor", "ceil")]
    if transform == "half_pixel_symmetric":
        needs_recent_peer("gives other results for this transform than later versions")
        # The centres meet at a whole coordinate, where a floor would show ONNX Runtime's roundings.
        del modes[:2]
    modes += [{"mode": "linear"}, {"mode": "cubic"}]
    modes += [{"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1}]
    modes += [{"mode": mode, "antialias": 1} for mode in ("linear", "cubic")]
    extents = [
        {"scales": [1, 1, 2, 3]},
        {"scales": [1, 1, 0.7, 1.6]},
        {"sizes": [3, 1], "axes": [2, 3]},
    ]
    common = {"coordinate_transformation_mode": transform}
    check(m, *(resize(m, x, **e, **mode, **common) for mode in modes for e in extents), atol=1e-5)


@COMPILED
def test_resize_compiled(m, target):
    x = m.input(m.floats(2, 3, 5, 7), symbolic=[0, 2, 3])
    results = [resize(m, x, [1, 1, 2, 2]), resize(m, x, [1, 1, 0.7, 1.6])]
    results += [resize(m, x, [1, 1, 1.5, 2], mode=mode) for mode in ("linear", "cubic")]
    results += [resize(m, x, sizes=[3, 2], axes=[2, 3], mode="linear", antialias=1)]
    check(m, *results, atol=1e-5, target=target, feeds=images(m, (2, 3, 5, 7), (1, 3, 12, 9)))


@pytest.mark.parametrize("opset", [7, 9, 10])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_upsample_and_the_first_resize(m, opset, mode):
    m.opset, x = opset, m.input(m.floats(1, 2, 5, 4), symbolic=[2])
    scales = [1.0, 1.0, 0.6 if opset == 10 else 2.0, 2.5]
    inputs, attributes = ([], {"scales": scales}) if opset == 7 else ([f32(scales)], {})
    op_type = "Resize" if opset == 10 else "Upsample"
    check(m, m.node(op_type, x, *inputs, mode=mode, **attributes), atol=1e-6)


def test_scales_computed_from_shapes_leave_the_channels_static(m):
    x = m.input(m.floats(1, 3, 4, 6), symbolic=[2, 3])
    sizes = m.node("Cast", m.node("Shape", x, start=2), to=1)
    scales = m.node("Concat", f32([1, 1]), m.node("Div", sizes, f32(2.5)), axis=0)
    y = m.node("Resize", x, "", scales, mode="cubic")
    check(m, y, atol=1e-5)
    assert "-> (tensor<1x3x?x?xf32>" in str(qops.import_onnx(m.proto(y)))


def test_bad_resizes(m):
    x, scales = m.input(m.floats(2, 3), symbolic=[0]), m.input(f32([1, 2]))
    run = qops.compile(
        qops.import_onnx(m.proto(m.node("Resize", x, "", scales))), target="reference"
    )
    for bad, message in [(0, "not positive"), (np.nan, "not positive"), (1e30, "too large")]:
        with pytest.raises(qops.Error, match=message):
            run(m.floats(2, 3), f32([1, bad]))
    run = qops.compile(qops.import_onnx(m.proto(resize(m, x, sizes=[2, 2]))), target="reference")
    with pytest.raises(qops.Error, match="dimension 0 is empty"):
        run(m.floats(0, 3), f32([1, 1]))


@pytest.mark.parametrize("symbolic", [[], [0, 1]], ids=str)
@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad_by_run_time_amounts(m, mode, symbolic):
    array = m.floats(4, 5)
    x, amounts = m.input(array, symbolic), m.input(i64([0, 0, 0, 0]))
    module = qops.import_onnx(m.proto(m.node("Pad", x, amounts, mode=mode)))
    for target in ("reference", "host", "cuda-sim") if symbolic else ["reference"]:
        run = qops.compile(module, target=target)
        for pads in ([1, 2, 3, 0], [9, 0, 0, 11], [-1, 2, 1, -2], [-3, 0, 2, 0]):
            (top, left, bottom, right), cut = np.maximum(pads, 0), np.maximum(np.negative(pads), 0)
            kept = array[cut[0] : 4 - cut[2], cut[1] : 5 - cut[3]]
            expected = np.pad(kept, [(top, bottom), (left, right)], mode)
            np.testing.assert_array_equal(run(array, i64(pads)), expected, strict=True)
        with pytest.raises(qops.Error, match="cuts off more"):
            run(array, i64([-3, 0, -2, 0]))
    if mode != "constant":
        with pytest.raises(qops.Error, match="nothing to pad with"):
            run(array, i64([-4, 0, 1, 0]))


TRANSPOSED = [
    ([3], {"strides": [2], "pads": [1, 0]}),
    ([3, 2], {"dilations": [2, 1], "pads": [5, 0, 1, 1]}),
    ([2, 2], {"strides": [2, 2]}),
    ([4, 3], {"strides": [2, 2], "pads": [1, 1, 1, 1], "output_padding": [0, 1]}),
    ([1, 5], {"strides": [3, 2], "pads": [2, 5, 0, 3], "output_padding": [2, 0]}),
    ([3, 2], {"strides": [2, 3], "dilations": [2, 2]}),
    ([3, 4], {"strides": [2, 3], "auto_pad": "SAME_UPPER"}),
    ([3, 4], {"strides": [2, 3], "auto_pad": "SAME_LOWER"}),
    ([3, 3], {"strides": [2, 2], "output_shape": [10, 11]}),
    ([2, 3, 2], {"strides": [2, 1, 2], "pads": [1, 0, 0, 0, 1, 0]}),
]


@pytest.mark.parametrize(("kernel", "window"), TRANSPOSED, ids=str)
@pytest.mark.parametrize("groups", [1, 2, 4])
def test_conv_transpose(m, kernel, window, groups):
    shape = (2, 4, 5, 6, 3)[: 2 + len(kernel)]
    x = m.input(m.floats(*shape), symbolic=[0, 2, 3] if groups == 2 else [])
    weights, bias = m.floats(4, 3, *kernel), m.floats(3 * groups)
    operands = [(weights, bias), (m.input(weights), m.input(bias))]
    ys = [m.node("ConvTranspose", x, *pair, group=groups, **window) for pair in operands]
    check(m, *ys, atol=1e-5)


@pytest.mark.parametrize(("kernel", "window"), TRANSPOSED, ids=str)
@pytest.mark.parametrize(("axis", "groups"), [(None, 2), (1, 1), (1, 2), (0, 4)])
def test_quantized_conv_transpose_is_one_integer_conv(m, kernel, window, axis, groups):
    x = m.qdq(m.input(m.floats(*(1, 4, 5, 6, 3)[: 2 + len(kernel)]), symbolic=[3]), 0.03, u8(120))
    weights = quantized_weights(m, 4, 3, *kernel, axis=axis)
    y = m.node("ConvTranspose", x, weights, m.floats(3 * groups), group=groups, **window)
    ops = check(m, m.qdq(m.node("Relu", y), 0.05, u8(3)), atol=0.0501)
    assert [op for op in ops if op.endswith(("quantize", "conv2d"))] == [
        "quantize",
        "conv2d",
        "dequantize",
    ]


VOLUMES = [
    {"kernel_shape": [3, 3, 3], "pads": [1] * 6},
    {"kernel_shape": [1, 2, 3], "strides": [1, 2, 2]},
    {
        "kernel_shape": [2, 1, 2],
        "strides": [2, 1, 1],
        "dilations": [2, 1, 2],
        "pads": [1, 0, 0, 0, 0, 1],
    },
    {"kernel_shape": [3, 3, 2], "strides": [2, 3, 2], "auto_pad": "SAME_UPPER"},
]


@pytest.mark.parametrize("window", VOLUMES, ids=str)
@pytest.mark.parametrize("symbolic", [[], [0, 1, 2, 3, 4]], ids=str)
def test_volumes(m, window, symbolic):
    x, kernel = m.input(m.floats(2, 4, 6, 5, 7), symbolic), window["kernel_shape"]
    ys = [
        m.node("Conv", x, m.floats(6, 4 // n, *kernel), m.floats(6), group=n, **window)
        for n in (1, 2)
    ]
    ys += [
        m.node(op, x, ceil_mode=n, **window) for op in ("MaxPool", "AveragePool") for n in (0, 1)
    ]
    check(m, *ys, m.node("GlobalAveragePool", x), atol=2e-5)


@pytest.mark.parametrize("window", VOLUMES, ids=str)
def test_integer_convs_of_volumes(m, window):
    needs_recent_peer("has no ConvInteger of signed weights")
    x, zero = m.input(m.codes(u8, 2, 4, 6, 5, 7), symbolic=[0, 2, 4]), m.input(u8(77))
    # Without VNNI, ONNX Runtime saturates on weights of more than 7 bits.
    w = m.codes(i8, 6, 2, *window["kernel_shape"]) // 2
    scales = f32(np.linspace(0.002, 0.004, 6))
    operands = x, f32(0.5), u8(77), w, scales, np.zeros(6, i8), f32(0.5), u8(128)
    sums = m.node("ConvInteger", x, w, zero, group=2, **window)
    check(
        m, m.node("QLinearConv", *operands, np.arange(6, dtype=np.int32), group=2, **window), sums
    )


@COMPILED
def test_a_quantized_network_of_volumes_transposes_only_at_its_ends(m, target):
    x = m.qdq(m.input(m.floats(2, 2, 4, 6, 6), symbolic=[0, 2]), 0.03, u8(120))
    x = m.qdq(
        m.node("Conv", x, quantized_weights(m, 8, 2, 3, 3, 3, axis=0), pads=[1] * 6), 0.2, u8(99)
    )
    x = m.qdq(m.node("MaxPool", x, kernel_shape=[2] * 3, strides=[2] * 3), 0.2, u8(99))
    x = m.node("ConvTranspose", x, quantized_weights(m, 8, 3, 2, 2, 2, axis=1), strides=[2] * 3)
    ops = check(m, m.qdq(x, 0.5, u8(128)), atol=0.501, target=target)
    assert [ops.count(op) for op in ("transpose", "quantize", "dequantize")] == [2, 1, 1]


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("target", ["reference", "host", "cuda-sim"])
def test_same_padding_of_a_symbolic_image(m, mode, target):
    x = m.input(m.floats(1, 4, 8, 9), symbolic=[2, 3])
    window = {"auto_pad": mode, "strides": [2, 3]}
    ys = [m.node(op, x, kernel_shape=[3, 4], **window) for op in ("MaxPool", "AveragePool")]
    ys += [m.node("MaxPool", x, kernel_shape=[4, 3], ceil_mode=1, auto_pad=mode, strides=[2, 1])]
    q = m.qdq(x, 0.03, u8(120))
    convs = [m.node("Conv", q, quantized_weights(m, 4, 4, n, n), **window) for n in (5, 2)]
    feeds = images(m, *((1, 4, n, n + 1) for n in range(1, 8)))
    ops = check(m, *ys, m.node("Add", *convs), atol=1e-4, target=target, feeds=feeds)
    assert "dequantize" not in ops
    assert "scf.if" not in str(qops.import_onnx(m.proto(m.nodes[-1].output[0])))


@pytest.mark.parametrize("symbolic", [[2], [2, 3]], ids=str)
def test_same_padding_of_an_empty_image(m, symbolic):
    x = m.input(m.floats(1, 2, 5, 0), symbolic)
    y = m.node("Conv", x, m.floats(3, 2, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER")
    run = qops.compile(qops.import_onnx(m.proto(y)), target="reference")
    assert run(m.feeds[x]).shape == (1, 3, 3, 0)


@pytest.mark.parametrize("symbolic", [[], [0, 2, 3], [1]], ids=str)
def test_blocks(m, symbolic):
    x = m.input(m.floats(2, 18, 3, 6), symbolic)
    ys = [m.node("DepthToSpace", x, blocksize=3, mode=mode) for mode in ("DCR", "CRD")]
    check(
        m, *ys, m.node("SpaceToDepth", x, blocksize=3), target="host" if symbolic else "reference"
    )


@COMPILED
def test_moves_between_convs_keep_the_codes_and_the_layout(m, target):
    x = m.qdq(m.input(m.floats(1, 16, 4, 6), symbolic=[2, 3]), 0.03, u8(120))

    def conv(x, inputs):
        return m.node("Conv", x, quantized_weights(m, 16, inputs, 1, 1))

    x = m.qdq(conv(x, 16), 0.1, u8(120))
    x = resize(m, resize(m, x, [1, 1, 2, 2]), [1, 1, 1.5, 1])
    x = m.node("Pad", x, i64([0, 0, 1, 2, 0, 0, 1, 0]), mode="reflect")
    x = m.node("DepthToSpace", m.node("SpaceToDepth", x, blocksize=2), blocksize=2, mode="CRD")
    x = m.node("Pad", x, i64([0, -8, 1, 0, 0, 0, 0, 1]))
    x = m.qdq(resize(m, x, [1, 1, 2, 2], mode="linear"), 0.1, u8(120))
    y = conv(x, 8)
    assert check(m, y, atol=0.3, target=target).count("dequantize") == 0
    assert lowered(m, y).count("qops.convert_layout") == 2


@pytest.mark.parametrize("shape", [(2, 6, 5), (2, 6, 3, 5), (1, 6, 2, 3, 4)], ids=str)
@pytest.mark.parametrize("symbolic", [False, True])
def test_normalizations(m, shape, symbolic):
    x = m.input(m.floats(*shape) + 10, range(len(shape)) if symbolic else ())
    vectors = m.floats(6), m.floats(6)
    ys = [m.node("InstanceNormalization", x, *vectors, epsilon=0.01)]
    ys += [m.node("LpNormalization", x, axis=axis, p=p) for axis, p in [(1, 1), (-1, 2)]]
    if len(shape) == 4:
        ys += [m.node("LRN", x, size=3), m.node("LRN", x, size=11, alpha=0.1, beta=0.4, bias=2.0)]
    for target in ("host", "cuda-sim") if symbolic and len(shape) == 4 else ["reference"]:
        check(m, *ys, atol=1e-4, target=target)
    # ONNX Runtime expands this op into a variance that cancels.
    x = m.node("Sub", x, f32(10))
    check(m, m.node("GroupNormalization", x, *vectors, num_groups=2), atol=1e-5)


@pytest.mark.parametrize("shape", [(2, 6, 35), (2, 6, 9, 5), (1, 6, 2, 3, 4)], ids=str)
def test_normalized_codes_have_the_same_bits_everywhere(m, shape):
    codes = m.codes(i8, *shape)
    # This channel's variance is far below its mean.
    codes[0, 0] = -127
    codes.flat[0] = -126
    x = m.node("DequantizeLinear", m.input(codes, symbolic=[0, 2]), f32(0.5), i8(-120))
    vectors = m.floats(6), m.floats(6)
    ys = (
        m.node("InstanceNormalization", x, *vectors),
        m.node("GroupNormalization", x, *vectors, num_groups=3),
    )
    assert "dequantize" not in check(m, *ys, atol=1e-4)
    module = qops.import_onnx(m.proto(*ys))
    expected = qops.compile(module, target="reference")(codes)
    for target in ("host", "cuda-sim") if len(shape) == 4 else ():
        np.testing.assert_array_equal(qops.compile(module, target=target)(codes), expected)


@pytest.mark.parametrize("zero_point", [np.uint16(30000), np.int16(-1234)], ids=str)
@pytest.mark.parametrize("target", ["reference", "host", "cuda-sim"])
def test_16_bit_activations_take_integer_kernels(m, zero_point, target, capfd):
    x = m.qdq(m.input(m.floats(2, 4, 5, 5), symbolic=[0]), 7e-5, zero_point)
    y = m.node("Conv", x, quantized_weights(m, 3, 4, 3, 3, axis=0), m.floats(3), pads=[1] * 4)
    y = m.qdq(m.node("Flatten", m.qdq(y, 1e-3, zero_point)), 1e-3, zero_point)
    y = m.node("Gemm", y, quantized_weights(m, 75, 4), m.floats(4))
    ops = check(m, x, y, atol=3e-3, target=target)
    assert (ops.count("conv2d"), ops.count("fully_connected"), ops.count("dequantize")) == (2, 2, 0)
    assert not capfd.readouterr().err


def test_16_bit_codes_round_and_saturate(m, capfd):
    x = m.input(f32([[0.5, 1.5, -2.5, 1e9], [-1e9, 32767.4, 65535.5, np.inf]]))
    ys = [m.qdq(x, [1, 0.5], dtype([0, 7]), axis=0) for dtype in (np.int16, np.uint16)]
    check(m, *ys, target="host")
    weights = m.node("DequantizeLinear", m.codes(np.int16, 4, 2), f32(1e-9))
    check(m, m.node("MatMul", ys[0], weights), atol=1e-6)
    assert "stays float: 16 bits" in capfd.readouterr().err
    check(m, m.node("QuantizeLinear", x, f32(1), np.int16(-5)))
    with pytest.raises(qops.Error, match="is uint16"):
        check(m, m.node("QuantizeLinear", x, f32(1), np.uint16(5)))


def test_a_table_gives_every_byte_at_every_width(m, target):
    """Each target looks bytes up with permutes of its own."""
    codes = m.rng.permutation(256).astype(u8)

    def silu(x):
        x = m.node("DequantizeLinear", x, f32(0.03), u8(100))
        return m.node("QuantizeLinear", m.node("Mul", x, m.node("Sigmoid", x)), f32(0.02), u8(15))

    inputs = m.input(np.tile(codes, 2)[:407]), m.input(np.tile(codes, 2)[:299], symbolic=[0])
    check(m, *map(silu, inputs), target=target)


def test_transposes_with_leftover_tiles(m, target):
    """A wide register holds several tiles, along whichever side is the longer."""
    arrays = m.codes(u8, 2, 150, 19), m.codes(u8, 1, 17, 77), m.floats(2, 37, 5), m.floats(1, 6, 9)
    ys = [m.node("Transpose", m.input(array), perm=[0, 2, 1]) for array in arrays]
    cells = m.node("Transpose", m.input(m.codes(u8, 5, 35, 4)), perm=[1, 0, 2])
    check(m, *ys, cells, target=target)


@pytest.mark.parametrize("symbolic", [[], [0, 1], [0, 2]], ids=str)
def test_transposes_of_short_rows(m, symbolic, target):
    """A few planes are interleaved, and a `?` count of 1 or 4 has a kernel of its own."""
    arrays = [m.codes(u8, 2, planes, 45) for planes in (1, 3, 4, 5)]
    arrays += [m.codes(u8, 2, 45, 4), m.codes(u8, 2, 3, 9), m.floats(2, 2, 35), m.floats(2, 35, 1)]
    ys = [m.node("Transpose", m.input(array, symbolic), perm=[0, 2, 1]) for array in arrays]
    check(m, *ys, target=target)


@pytest.mark.parametrize("target", ["reference", "host", "cuda-sim"])
def test_an_empty_batch(m, target):
    x = m.input(m.floats(0, 4, 3, 4), symbolic=[0])
    q, volume = m.qdq(x, 0.03, u8(120)), m.node("Unsqueeze", x, i64([2]))
    ys = [
        resize(m, q, [1, 1, 2, 1.5], mode="linear"),
        m.node("ConvTranspose", q, quantized_weights(m, 4, 4, 2, 2), strides=[2, 2]),
        m.node("Conv", volume, m.floats(4, 4, 3, 1, 1), pads=[1, 0, 0] * 2),
        m.node("Pad", x, i64([0, 0, 1, 1] * 2), mode="reflect"),
        m.node("InstanceNormalization", q, m.floats(4), m.floats(4)),
    ]
    results = qops.compile(qops.import_onnx(m.proto(*ys)), target=target)(m.feeds[x])
    sizes = [(6, 6), (6, 8), (1, 3, 4), (5, 6), (3, 4)]
    assert [y.shape for y in results] == [(0, 4, *rest) for rest in sizes]
