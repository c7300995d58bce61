"""TOSA's integer ops against the specification's formulas, written in NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import qops

TARGETS = ["reference", "host", "x86-64", "cuda-sim"]
on_each_target = pytest.mark.parametrize("target", TARGETS)


def spell(array, dynamic=False):
    array = np.asarray(array)
    element = "f32" if array.dtype == np.float32 else f"i{8 * array.dtype.itemsize}"
    sizes = ["?" if dynamic and dim == 0 else size for dim, size in enumerate(array.shape)]
    return f"tensor<{''.join(f'{size}x' for size in sizes)}{element}>"


class Graph:
    """A TOSA function. A value is its name and its type."""

    def __init__(self, dynamic=False):
        self.dynamic, self.lines, self.arguments, self.inputs = dynamic, [], [], []

    def input(self, array, dynamic=None):
        type = spell(array, self.dynamic if dynamic is None else dynamic)
        self.inputs.append(array)
        self.arguments.append((f"%x{len(self.inputs)}", type))
        return self.arguments[-1]

    def constant(self, array, dtype=None):
        array = np.atleast_1d(np.asarray(array, dtype))
        values = f'<{{values = dense<"0x{array.tobytes().hex()}"> : {spell(array)}}}>'
        self.lines.append(f'%{len(self.lines)} = "tosa.const"() {values} : () -> {spell(array)}')
        return f"%{len(self.lines) - 1}", spell(array)

    def shape(self, values):
        result = f"%{len(self.lines)}", f"!tosa.shape<{len(values)}>"
        attribute = f"values = dense<{values}> : tensor<{len(values)}xindex>"
        self.lines.append(f"{result[0]} = tosa.const_shape {{{attribute}}} : () -> {result[1]}")
        return result

    def op(self, name, operands, like, attributes=""):
        operands = [x if isinstance(x, tuple) else self.constant(x) for x in operands]
        names, types = (", ".join(each) for each in zip(*operands, strict=True))
        result = f"%{len(self.lines)}", spell(like, self.dynamic)
        self.lines.append(
            f"{result[0]} = tosa.{name} {names} {{{attributes}}} : ({types}) -> {result[1]}"
        )
        return result

    def text(self, result):
        arguments = ", ".join(f"{name}: {type}" for name, type in self.arguments)
        body = "\n".join([*self.lines, f"return {result[0]} : {result[1]}"])
        return f"func.func @main({arguments}) -> {result[1]} {{\n{body}\n}}"

    def check(self, result, expected, target):
        function = qops.compile(self.text(result), target, threads=1)
        np.testing.assert_array_equal(function(*self.inputs), expected, strict=True)


def draw(shape, dtype, limit=None, seed=0):
    info = np.iinfo(dtype)
    low, high = (info.min, info.max) if limit is None else (-limit, limit - 1)
    return np.random.default_rng(seed).integers(low, high, shape, dtype, endpoint=True)


def apply_scale(value, multiplier, shift, twice):
    value, multiplier, shift = (np.asarray(x, np.int64) for x in (value, multiplier, shift))
    nudge = np.where(twice & (shift > 31), np.where(value < 0, -(1 << 30), 1 << 30), 0)
    return (value * multiplier + (1 << (shift - 1)) + nudge) >> shift


def rescale(graph, x, values, multiplier, shift, zero, dtype, twice, given=False):
    """Adds the op on `x`, which holds `values`. Returns its result, and what that must hold."""
    multiplier, shift = np.atleast_1d(np.int32(multiplier)), np.atleast_1d(np.int8(shift))
    info = np.iinfo(dtype)
    scaled = apply_scale(values, multiplier, shift, twice) + zero
    expected = scaled.clip(info.min, info.max).astype(dtype)
    parameters = [graph.input(p, False) if given else p for p in (multiplier, shift)]
    attributes = f"""scale32 = true, per_channel = {str(len(shift) > 1).lower()},
        rounding_mode = {"DOUBLE" if twice else "SINGLE"}_ROUND,
        input_unsigned = false, output_unsigned = false"""
    zeros = [np.zeros(1, values.dtype), np.array([zero], dtype)]
    return graph.op("rescale", [x, *parameters, *zeros], expected, attributes), expected


def near_ties(multiplier, shift, limit):
    """For each channel, values whose products lie around the middle between two results."""
    halves = (np.arange(-100, 100)[:, None] + 0.5) * 2.0**shift / np.maximum(multiplier, 1)
    around = np.rint(halves) + np.arange(-2, 3)[:, None, None]
    ends = np.broadcast_to([[-limit], [limit - 1], [0], [-1]], (4, len(shift)))
    return np.concatenate([*around.clip(-limit, limit - 1), ends]).astype(np.int32)


SCALES = {
    "high word": ([1518500250, 1 << 30, (1 << 31) - 1, 0, 1234567891], [33, 35, 40, 2, 62]),
    "around 32": ([1518500250, 1 << 30, (1 << 31) - 1, 7], [31, 32, 33, 12]),
    "one shift": ([1518500250], [32]),
    "powers of two": ([1 << 30, 1 << 25], [20, 25]),
}


@on_each_target
@pytest.mark.parametrize("twice", [False, True])
@pytest.mark.parametrize("scales", SCALES)
def test_rescale_rounds_ties_as_specified(scales, twice, target):
    multiplier, shift = map(np.array, SCALES[scales])
    values = near_ties(multiplier, shift, 1 << min(31, shift[multiplier > 0].min() - 1))
    # At a zero point of -128, negative values take a shorter path.
    for dtype, zero, given in (np.int8, 5, False), (np.int8, -128, False), (np.int32, 0, True):
        graph = Graph()
        x = graph.input(values)
        graph.check(
            *rescale(graph, x, values, multiplier, shift, zero, dtype, twice, given), target
        )


@on_each_target
def test_unsigned_and_quantized_types(target):
    text = """
    !q = tensor<256x!quant.uniform<i8:f32, 0.5:-128>>
    func.func @main(%x: tensor<256xui8>) -> (!q, tensor<256xui8>) {
      %m = "tosa.const"() <{values = dense<1073741824> : tensor<1xi32>}> : () -> tensor<1xi32>
      %s = "tosa.const"() <{values = dense<30> : tensor<1xi8>}> : () -> tensor<1xi8>
      %u = "tosa.const"() <{values = dense<0> : tensor<1xui8>}> : () -> tensor<1xui8>
      %z = "tosa.const"() <{values = dense<-128> : tensor<1xi8>}> : () -> tensor<1xi8>
      %0 = tosa.rescale %x, %m, %s, %u, %z {scale32 = true, rounding_mode = SINGLE_ROUND,
          per_channel = false, input_unsigned = true, output_unsigned = false}
          : (tensor<256xui8>, tensor<1xi32>, tensor<1xi8>, tensor<1xui8>, tensor<1xi8>) -> !q
      %1 = tosa.reverse %0 {axis = 0 : i32} : (!q) -> !q
      %2 = tosa.rescale %1, %m, %s, %z, %u {scale32 = true, rounding_mode = SINGLE_ROUND,
          per_channel = false, input_unsigned = false, output_unsigned = true}
          : (!q, tensor<1xi32>, tensor<1xi8>, tensor<1xi8>, tensor<1xui8>) -> tensor<256xui8>
      return %0, %2 : !q, tensor<256xui8>
    }"""
    x = np.arange(256, dtype=np.uint8)
    signed, unsigned = qops.compile(text, target)(x)
    np.testing.assert_array_equal(signed, np.arange(-128, 128, dtype=np.int8), strict=True)
    np.testing.assert_array_equal(unsigned, x[::-1], strict=True)


def windows(x, zero, kernel, pad, stride, dilation):
    """[N, positions..., C, taps...] of the centered, padded `x`."""
    spatial = tuple(range(1, x.ndim - 1))
    padded = np.pad(x.astype(np.int64) - zero, [(0, 0), *np.reshape(pad, (-1, 2)), (0, 0)])
    extent = [(size - 1) * step + 1 for size, step in zip(kernel, dilation, strict=True)]
    view = sliding_window_view(padded, extent, spatial)
    every = [[slice(None, None, step) for step in steps] for steps in (stride, dilation)]
    return view[(slice(None), *every[0], slice(None), *every[1])]


def integers(**lists):
    return ", ".join(f"{name} = array<i64: {str(list(v))[1:-1]}>" for name, v in lists.items())


CONVS = {
    "conv2d": ((2, 9, 8, 5), (24, 3, 2, 5), "nhwcij,fijc->nhwf", (1, 3)),
    "conv3d": ((2, 4, 9, 8, 5), (24, 2, 3, 2, 5), "ndhwckij,fkijc->ndhwf", (1, 4)),
    "depthwise_conv2d": ((2, 9, 8, 24), (3, 2, 24, 1), "nhwcij,ijcm->nhwcm", (0, 2)),
    "depthwise_conv2d x 3": ((2, 9, 8, 8), (3, 2, 8, 3), "nhwcij,ijcm->nhwcm", (0, 2)),
}


def add_layer(graph, kind):
    """A conv with its rescale and clamp, and their result."""
    image, filters, formula, taps = CONVS[kind]
    x, w, bias = draw(image, np.int8), draw(filters, np.int8, seed=1), draw(24, np.int32, 9000)
    rank = len(image) - 2
    geometry = {
        "pad": (1, 0, 1, 1, 2, 0)[-2 * rank :],
        "stride": (1, 2, 1)[-rank:],
        "dilation": (1, 1, 2)[-rank:],
    }
    sums = np.einsum(formula, windows(x, -7, w.shape[slice(*taps)], **geometry), w.astype(int) - 3)
    sums = (sums.reshape(*sums.shape[: rank + 1], 24) + bias).astype(np.int32)
    operands = [graph.input(x), w, bias, np.int8([-7]), np.int8([3])]
    y = graph.op(kind.split()[0], operands, sums, f"acc_type = i32, {integers(**geometry)}")
    multipliers = (1 << 30) + 40_000_001 * np.arange(24)
    y, codes = rescale(graph, y, sums, multipliers, 38 + np.arange(24) % 3, -9, np.int8, True)
    clamp = "min_val = -100 : i8, max_val = 90 : i8"
    return graph.op("clamp", [y], codes, clamp), codes.clip(-100, 90)


@on_each_target
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("kind", CONVS)
def test_conv_with_its_rescale(kind, dynamic, target):
    graph = Graph(dynamic)
    graph.check(*add_layer(graph, kind), target)


@pytest.mark.parametrize("pipeline", ["qops-to-cpu-kernels{target=avx2}", "qops-to-gpu-kernels"])
@pytest.mark.parametrize("kind", ["conv2d", "depthwise_conv2d"])
def test_rescale_runs_in_the_epilogue(kind, pipeline):
    graph = Graph()
    lowered = str(qops.Module(graph.text(add_layer(graph, kind)[0])).run_passes(pipeline))
    assert "linalg.generic" not in lowered
    assert "arith.shrsi" in lowered.partition("qkernel.contract")[2]


@on_each_target
@pytest.mark.parametrize("stride", [(1, 1), (2, 3)])
def test_transposed_conv(stride, target):
    x, w, bias = draw((2, 4, 5, 6), np.int8), draw((8, 3, 4, 6), np.int8), draw(8, np.int32, 999)
    sums = np.zeros((2, 3 * stride[0] + 3, 4 * stride[1] + 4, 8), np.int32)
    for i, j in np.ndindex(3, 4):
        part = (x.astype(np.int32) - 11) @ (w[:, i, j].astype(np.int32) + 2).T
        sums[:, i :: stride[0], j :: stride[1]][:, :4, :5] += part
    expected = np.pad(sums[:, 1:, :-1], [(0, 0), (0, 1), (0, 0), (0, 0)]) + bias
    graph = Graph()
    attributes = f"acc_type = i32, {integers(out_pad=(-1, 1, 0, -1), stride=stride)}"
    operands = [graph.input(x), w, bias, np.int8([11]), np.int8([-2])]
    graph.check(graph.op("transpose_conv2d", operands, expected, attributes), expected, target)


@on_each_target
def test_pools(target):
    x, geometry = draw((2, 7, 7, 20), np.int8), {"pad": (1, 1, 1, 1), "stride": (2, 2)}
    attributes = integers(kernel=(3, 3), **geometry)

    def gather(array, zero):
        return windows(array, zero, (3, 3), dilation=(1, 1), **geometry)

    graph = Graph()
    largest = (gather(x, -128).max((-1, -2)) - 128).astype(np.int8)
    graph.check(graph.op("max_pool2d", [graph.input(x)], largest, attributes), largest, target)

    counts = gather(np.ones_like(x), 0).sum((-1, -2))
    bits = np.ceil(np.log2(counts)).astype(int)
    mean = apply_scale(
        gather(x, 4).sum((-1, -2)), ((2**30 + 1) << bits) // counts, 30 + bits, False
    )
    expected = (mean - 3).clip(-128, 127).astype(np.int8)
    graph = Graph()
    operands = [graph.input(x), np.int8([4]), np.int8([-3])]
    result = graph.op("avg_pool2d", operands, expected, f"acc_type = i32, {attributes}")
    graph.check(result, expected, target)


@on_each_target
@pytest.mark.parametrize("mode", ["BILINEAR", "NEAREST_NEIGHBOR"])
def test_resize_with_half_pixel_centers(mode, target):
    expected = x = draw((2, 3, 5, 7), np.int8)
    for axis, (numerator, denominator, offset) in enumerate([(4, 2, -1), (6, 2, -2)], 1):
        size = x.shape[axis]
        whole, part = np.divmod(np.arange(size * numerator // 2) * denominator + offset, numerator)
        first, second = (expected.take(whole + n, axis, mode="clip") for n in (0, 1))
        part = part.reshape(-1, *[1] * (3 - axis)).astype(np.int32)
        nearest = np.where(2 * part >= numerator, second, first)
        expected = first * (numerator - part) + second * part if mode == "BILINEAR" else nearest
    graph = Graph()
    shapes = [graph.shape(values) for values in ([4, 2, 6, 2], [-1, -2], [1, 2])]
    result = graph.op("resize", [graph.input(x), *shapes], expected, f"mode = {mode}")
    graph.check(result, expected, target)


@on_each_target
def test_tile(target):
    graph, x = Graph(), draw((2, 3), np.int8)
    expected = np.tile(x, (2, 5))
    graph.check(graph.op("tile", [graph.input(x), graph.shape([2, 5])], expected), expected, target)


@on_each_target
def test_shifts_by_any_amount(target):
    """TOSA stops at 31, but TFLite's softmax over 1000 classes goes further."""
    x, amount = draw((5, 40), np.int32), np.tile(np.arange(40, dtype=np.int32), (5, 1))
    wide = x.astype(np.int64)
    for name, attributes, exact in (
        ("arithmetic_right_shift", "round = true", (wide + (np.int64(1) << amount >> 1)) >> amount),
        ("arithmetic_right_shift", "round = false", wide >> amount),
        ("logical_right_shift", "", (wide & 0xFFFFFFFF) >> amount),
        ("logical_left_shift", "", wide << amount),
    ):
        graph = Graph()
        result = graph.op(name, [graph.input(x), graph.input(amount)], x, attributes)
        graph.check(result, exact.astype(np.int32), target)


@on_each_target
def test_gather_and_scatter_check_their_indices(target):
    table, rows = draw((2, 5, 3), np.int8), draw((2, 2, 3), np.int8, seed=1)
    indices, samples = np.int32([[4, 0], [1, 3]]), np.arange(2)[:, None]
    written = table.copy()
    written[samples, indices] = rows
    for name, arrays, expected in (
        ("gather", [table, indices], table[samples, indices]),
        ("scatter", [table, indices, rows], written),
    ):
        graph = Graph()
        result = graph.op(name, list(map(graph.input, arrays)), expected)
        function = qops.compile(graph.text(result), target)
        np.testing.assert_array_equal(function(*arrays), expected, strict=True)
        for bad in (5, -1):
            with pytest.raises(qops.Error, match=f"'tosa.{name}' op has the index {bad}, expected"):
                function(table, np.int32([[4, 0], [bad, 3]]), *arrays[2:])


@on_each_target
def test_division_by_zero_is_an_error(target):
    graph, x = Graph(), np.int32([7, -7, 100])
    function = qops.compile(
        graph.text(graph.op("intdiv", [graph.input(x), graph.input(x)], x)), target
    )
    np.testing.assert_array_equal(function(x, np.int32([2, 2, -7])), [3, -3, -14])
    with pytest.raises(qops.Error, match="divides by zero"):
        function(x, np.int32([2, 0, 1]))


@on_each_target
def test_open_sizes_broadcast(target):
    graph, x = Graph(dynamic=True), draw((3, 4), np.int32, 1000)
    function = qops.compile(
        graph.text(graph.op("sub", [graph.input(x), graph.input(x)], x)), target
    )
    for a, b in (x, x[::-1]), (x, x[:1]), (x[:1], x):
        np.testing.assert_array_equal(function(a, b), a - b, strict=True)
    with pytest.raises(qops.Error, match="cannot broadcast the sizes 3 and 2"):
        function(x, x[:2])


def test_one_open_size_needs_no_broadcast():
    graph, x = Graph(dynamic=True), draw((3, 4), np.int32, 1000)
    source = graph.input(x)
    result = graph.op("add", [graph.op("abs", [source], x), source], x)
    assert "scf.if" not in str(qops.Module(graph.text(result)).run_passes("qops-lower-tosa"))
    graph.check(result, np.abs(x) + x, "host")


@pytest.mark.parametrize(
    "lengths",
    [[3, 40, 104], pytest.param(range(1, 132), marks=pytest.mark.slow)],
    ids=["some", "all"],
)
def test_table_at_each_length(lengths, target):
    """LLVM once never finished selecting instructions for 40 bytes."""
    table = draw(256, np.int8)
    for length in lengths:
        graph, x = Graph(), draw(length, np.int8)
        result = graph.op("table", [graph.input(x), table], x)
        graph.check(result, table[x.astype(int) + 128], target)


@pytest.mark.parametrize("target", ["host", "cuda-sim"])
def test_open_sizes_are_checked(target):
    x = draw((3, 4), np.int8)

    def build(name, arrays, shapes, like, attributes=""):
        graph = Graph(dynamic=True)
        operands = [*map(graph.input, arrays), *map(graph.shape, shapes)]
        graph.dynamic = name != "slice"
        return qops.compile(graph.text(graph.op(name, operands, like, attributes)), target)

    concat = build("concat", [x, x], [], np.hstack([x, x]), "axis = 1 : i32")
    np.testing.assert_array_equal(concat(x, x), np.hstack([x, x]))
    with pytest.raises(qops.Error, match="has the size 2, expected 3"):
        concat(x, x[:2])
    with pytest.raises(qops.Error, match="ends at 5, past the size 3"):
        build("slice", [x], [[2, 0], [3, 4]], x)(x)
    with pytest.raises(qops.Error, match="has 12 elements, expected a multiple of 8"):
        build("reshape", [x], [[-1, 8]], np.hstack([x, x]))(x)

    graph, cube = Graph(dynamic=True), draw((3, 4, 4), np.int8)
    operands = [graph.input(cube), graph.input(cube), np.int8([0]), np.int8([0])]
    matmul = qops.compile(graph.text(graph.op("matmul", operands, cube.astype(np.int32))), target)
    with pytest.raises(qops.Error, match="has the size 2, expected 3"):
        matmul(cube, cube[:2])


def test_keep_float_reaches_the_lowered_op():
    graph, x = Graph(), np.ones((1, 4, 4), np.float32)
    operands = [graph.input(x), graph.input(x), np.float32([0]), np.float32([0])]
    module = qops.Module(graph.text(graph.op("matmul", operands, x, "qops.keep_float")))
    assert "batch_matmul {qops.keep_float}" in str(module.run_passes("qops-lower-tosa"))
