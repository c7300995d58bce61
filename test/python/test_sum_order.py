"""Float sums have the order of docs/arithmetic.md: in the reference, and on every target."""

import numpy as np
import pytest
from programs import ROW_FORMATS, TO_LAYOUT, Program, as_list

import qops

BLOCK, PLAIN_BLOCK = 4096, 256
TYPES = {"float16": "f16", "float32": "f32", "float64": "f64"}


@pytest.fixture(params=["reference", "host", "cuda-sim"])
def machine(request):
    return request.param


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def assert_same_bits(got, wanted):
    for one, other in zip(as_list(got), as_list(wanted), strict=True):
        np.testing.assert_array_equal(one, other, strict=True)
        assert one.tobytes() == other.tobytes()


def fma(x, w, total):
    """Rounds to odd in f64, which f32 then rounds as it would the exact sum."""
    product = np.multiply(x, w, dtype=np.float64)
    rounded = product + total
    added = rounded - product
    lost = (product - (rounded - added)) + (total - added)
    is_even = rounded.view(np.int64) % 2 == 0
    odd = np.nextafter(rounded, np.copysign(np.inf, lost))
    return np.where(is_even & (lost != 0), odd, rounded).astype(np.float32)


def chain(x, w, initial, block=BLOCK):
    """Along the last dimension, as are the other sums."""
    x, w = np.broadcast_arrays(x, w)
    total = np.zeros(x.shape[:-1])
    for first in range(0, x.shape[-1], block):
        part = np.broadcast_to(np.float32(0 if first else initial), total.shape)
        for k in range(first, min(first + block, x.shape[-1])):
            part = fma(x[..., k], w[..., k], part)
        total += part
    return total.astype(np.float32)


def plain_chain(x, initial=0, block=PLAIN_BLOCK):
    total = chain(x[..., :block], 1, initial).astype(np.float64)
    for first in range(block, x.shape[-1], block):
        total += x[..., first : first + block].cumsum(axis=-1, dtype=np.float64)[..., -1]
    return total.astype(np.float32)


def interleaved(x, initial=0):
    total = np.zeros(x.shape[:-1]) + initial
    block = BLOCK if x.dtype == np.float32 else 1 << 30
    for first in range(0, x.shape[-1], block):
        parts = np.zeros((*total.shape, 32), x.dtype)
        for k in range(first, min(first + block, x.shape[-1]), 32):
            terms = x[..., k : k + 32]
            parts[..., : terms.shape[-1]] += terms
        for half in 16, 8, 4, 2, 1:
            parts = parts[..., :half] + parts[..., half:]
        total += parts[..., 0]
    return total.astype(x.dtype)


def type_of(shape, dtype, is_static):
    sizes = "".join(f"{size}x" if is_static else "?x" for size in shape)
    return f"tensor<{sizes}{TYPES[np.dtype(dtype).name]}>"


def reduction(x, dims, is_static, combiner="addf"):
    kept = [size for dim, size in enumerate(x.shape) if dim not in dims]
    source, result = (type_of(shape, x.dtype, is_static) for shape in (x.shape, kept))
    return f"""
    func.func @main(%x: {source}, %start: {result}) -> {result} {{
      %y = linalg.reduce {{ arith.{combiner} }} ins(%x : {source}) outs(%start : {result})
          dimensions = {list(dims)}
      return %y : {result}
    }}"""


def test_rows_of_any_length(machine):
    function = qops.compile(reduction(normal(1, 1), [1], is_static=False), target=machine)
    for length in 0, 1, 7, 8, 31, 32, 33, 75, 384, BLOCK, BLOCK + 1, 2 * BLOCK + 45:
        x, start = normal(3, length), normal(3)
        assert_same_bits(function(x, start), interleaved(x, start))


@pytest.mark.parametrize("length", [1, 3, 20, 77, 2 * BLOCK, BLOCK + 9])
def test_rows_of_static_length(length, machine):
    x, start = normal(3, length), normal(3)
    function = qops.compile(reduction(x, [1], is_static=True), target=machine)
    assert_same_bits(function(x, start), interleaved(x, start))


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_rows_of_other_floats(dtype, machine):
    x, start = normal(2, 75, dtype=dtype), normal(2, dtype=dtype)
    function = qops.compile(reduction(x, [1], is_static=True), target=machine)
    assert_same_bits(function(x, start), interleaved(x, start))


@pytest.mark.parametrize(("dims", "is_static"), [((1, 2), False), ((0, 2), True)])
def test_a_row_of_several_dimensions(dims, is_static, machine):
    x = normal(5, 5, 13)
    function = qops.compile(reduction(x, dims, is_static), target=machine)
    rows = np.moveaxis(x, dims, (1, 2)).reshape(5, -1)
    assert_same_bits(function(x, normal(5)), interleaved(rows, normal(5)))


def test_columns(machine):
    function = qops.compile(reduction(normal(1, 1), [0], is_static=False), target=machine)
    for shape in (70, 1), (70, 19), (PLAIN_BLOCK + 1, 40), (1000, 2):
        x, start = normal(*shape), normal(shape[1])
        assert_same_bits(function(x, start), plain_chain(x.T, start))


@pytest.mark.parametrize("is_static", [False, True])
def test_blocks_hold_whole_inner_loops(is_static, machine):
    x, start = normal(5, 100, 9), normal(9)
    function = qops.compile(reduction(x, [0, 1], is_static), target=machine)
    assert_same_bits(function(x, start), plain_chain(x.reshape(-1, 9).T, start, block=200))


@pytest.mark.parametrize(("columns", "depth"), [(1, 200), (19, 37), (3, BLOCK + 50)])
def test_fully_connected(columns, depth, machine):
    p, x, w, bias = Program(), normal(2, depth), normal(columns, depth), normal(columns)
    operands = [p.tensor(x), p.tensor(w, constant=True)]
    y = p.op("fully_connected", operands, "f32", (2, columns), bias=p.tensor(bias))
    assert_same_bits(p.run(y, machine)[0], chain(x[:, None], w, bias))


@pytest.mark.parametrize(("columns", "depth"), [(1, 70), (3, 32)])
def test_few_columns_in_any_batch(columns, depth, target):
    """These have a row in each lane: whole tiles, and what is left of the rows and the depth."""
    p, x, w, bias = Program(), normal(150, depth), normal(columns, depth), normal(columns)
    operands = [p.tensor(x, hidden=[0]), p.tensor(w, constant=True)]
    bias_operand = p.tensor(bias, constant=True)
    y = p.op("fully_connected", operands, "f32", (150, columns), [0], bias=bias_operand)
    function, wanted = qops.compile(p.text(y), target=target), chain(x[:, None], w, bias)
    for rows in 0, 1, 17, 64, 150:
        assert_same_bits(function(x[:rows]), wanted[:rows])


@pytest.mark.parametrize(("columns", "hidden"), [(1, [0]), (20, [0, 1])])
def test_blocks_are_read_in_place(columns, hidden):
    p, x, w = Program(), normal(3, 11, BLOCK + 50), normal(BLOCK + 50, columns)
    operands = [p.tensor(x, hidden=hidden), p.tensor(w, constant=True)]
    text = p.text(p.op("matmul", operands, "f32", (3, 11, columns), hidden))
    passes = "qops-to-cpu-kernels,qops-cpu-pack-operands,canonicalize"
    assert f"+ {BLOCK}]" in str(qops.Module(text).run_passes(passes))
    assert_same_bits(qops.compile(text)(x), chain(x[..., None, :], w.T, 0))


def test_one_column_for_each_sample_with_an_epilogue():
    text = """
    !x = tensor<?x?x?x?xf32>
    !w = tensor<?x1x?xf32>
    !f = tensor<?x?xf32>
    !y = tensor<?x?x?x1xf32>
    #each = affine_map<(n, h, w, c) -> (n, h, w, c)>
    func.func @main(%x: !x, %w: !w, %start: !y, %factors: !f) -> !y {
      %sums = linalg.generic {
          indexing_maps = [affine_map<(n, h, w, c, k) -> (n, h, w, k)>,
                           affine_map<(n, h, w, c, k) -> (n, c, k)>,
                           affine_map<(n, h, w, c, k) -> (n, h, w, c)>],
          iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction"]}
          ins(%x, %w : !x, !w) outs(%start : !y) {
      ^bb0(%a: f32, %b: f32, %sum: f32):
        %next = math.fma %a, %b, %sum : f32
        linalg.yield %next : f32
      } -> !y
      %y = linalg.generic {
          indexing_maps = [#each, affine_map<(n, h, w, c) -> (w, h)>, #each],
          iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
          ins(%sums, %factors : !y, !f) outs(%start : !y) {
      ^bb0(%sum: f32, %factor: f32, %unused: f32):
        %product = arith.mulf %sum, %factor : f32
        linalg.yield %product : f32
      } -> !y
      return %y : !y
    }"""
    x, w, start, factors = (
        normal(2, 7, 11, 37),
        normal(2, 1, 37),
        normal(2, 7, 11, 1),
        normal(11, 7),
    )
    wanted = chain(x[..., None, :], w[:, None, None], start) * factors.T[..., None]
    assert_same_bits(qops.compile(text)(x, w, start, factors), wanted)


@pytest.mark.parametrize("half", ["f16", "bf16"])
def test_rounded_operands(half, target):
    p = Program()
    operands = [p.tensor(normal(7, 100)), p.tensor(normal(20, 100), constant=True)]
    y = p.op("fully_connected", operands, "f32", (7, 20), round_operands=half)
    assert_same_bits(p.run(y, target)[0], p.run(y, "reference")[0])


def test_upstream_matmul_of_any_depth(machine):
    text = """
    !t = tensor<?x?xf32>
    func.func @main(%x: !t, %w: !t, %start: !t) -> !t {
      %y = linalg.matmul ins(%x, %w : !t, !t) outs(%start : !t) -> !t
      return %y : !t
    }"""
    function = qops.compile(text, target=machine)
    for rows, depth, columns in (1, 50, 1), (7, 33, 20), (2, BLOCK + 3, 2):
        x, w, start = normal(rows, depth), normal(depth, columns), normal(rows, columns)
        assert_same_bits(function(x, w, start), chain(x[:, None], w.T, start))


@pytest.mark.parametrize(("layout", "channels"), [("nchw", 8), ("nhwc", 8), ("nchw", 512)])
def test_a_conv_adds_its_taps_in_order_and_each_taps_channels(layout, channels, machine):
    p, x, w, bias = Program(), normal(1, channels, 3, 3), normal(4, channels, 3, 3), normal(4)
    arrange = TO_LAYOUT[layout]
    operands = [p.tensor(arrange(x)), p.tensor(arrange(w), constant=True)]
    shape = arrange(np.empty((1, 4, 1, 1))).shape
    y = p.op("conv2d", operands, "f32", shape, bias=p.tensor(bias), layout=layout)
    x, w = (TO_LAYOUT["nhwc"](each).reshape(len(each), -1) for each in (x, w))
    line = 3 * channels
    assert_same_bits(p.run(y, machine)[0].ravel(), chain(x, w, bias, BLOCK // line * line))


@pytest.mark.parametrize("padding", [(1, 1), (1, 40), (40, 40)])
def test_a_pool_counts_its_padding_in_its_blocks(padding, machine):
    p, (rows, columns) = Program(), padding
    x = normal(1, 9, 90 - 2 * rows, 100 - 2 * columns)
    window = {"kernel": [90, 100], "padding": [rows, columns] * 2, "count_padding": True}
    y = p.op("avg_pool2d", [p.tensor(x)], "f32", (1, 9, 1, 1), **window)
    padded = np.pad(x[0], [(0, 0), (rows, rows), (columns, columns)]).reshape(9, -1)
    assert_same_bits(
        p.run(y, machine)[0].ravel(), plain_chain(padded, block=200) / np.float32(9000)
    )


def other_sums():
    """What has no formula above, with its inputs."""
    text = """
    #all = affine_map<(i, j) -> (i, j)>
    #row = affine_map<(i, j) -> (i)>
    !x = tensor<?x?xf32>
    !y = tensor<?xf32>
    func.func @main(%x: !x, %start: !y) -> (!x, !x, !y, !y, !y, !y) {
      %rows = linalg.softmax dimension(1) ins(%x : !x) outs(%x : !x) -> !x
      %columns = linalg.softmax dimension(0) ins(%x : !x) outs(%x : !x) -> !x
      %y:4 = linalg.generic {indexing_maps = [#all, #row, #row, #row, #row],
                             iterator_types = ["parallel", "reduction"]}
          ins(%x : !x) outs(%start, %start, %start, %start : !y, !y, !y, !y) {
      ^bb0(%in: f32, %squares: f32, %repeated: f32, %product: f32, %most: f32):
        %square = arith.mulf %in, %in : f32
        %i = linalg.index 0 : index
        %j = linalg.index 1 : index
        %two = arith.constant 2 : index
        %half = arith.divui %j, %two : index
        %other = tensor.extract %x[%i, %half] : !x
        %0 = arith.addf %squares, %square : f32
        %1 = arith.addf %other, %repeated : f32
        %2 = arith.mulf %product, %in : f32
        %3 = arith.maximumf %most, %in : f32
        linalg.yield %0, %1, %2, %3 : f32, f32, f32, f32
      } -> (!y, !y, !y, !y)
      return %rows, %columns, %y#0, %y#1, %y#2, %y#3 : !x, !x, !y, !y, !y, !y
    }"""
    yield text, [normal(9, 45), normal(9)]

    p, random = Program(), np.random.default_rng(0)
    ids, lengths = p.tensor(random.integers(0, 30, 620)), p.tensor(np.array([1, 0, 17, 602]))
    results = []
    for number, element in enumerate([None, *ROW_FORMATS]):
        # Rows of unlike scales, whose sums are not exact.
        values = normal(30, 40) * np.exp2(random.integers(-6, 6, (30, 1))).astype(np.float32)
        operands = [p.tensor(values, element, hidden=[1] * (number % 2)), ids]
        for weights in None, p.tensor(normal(620)):
            options = {"lengths": lengths, "weights": weights}
            results.append(
                p.op("embedding_bag", operands, "f32", (4, 40), [1] * (number % 2), **options)
            )
    operands = [p.tensor(normal(1, 8, 6, 6)), p.tensor(normal(8, 1, 3, 3))]
    results.append(p.op("conv2d", operands, "f32", (1, 8, 6, 6), groups=8, padding=[1] * 4))
    results.append(p.op("matmul", [p.tensor(normal(50))] * 2, "f32", ()))
    yield p.text(*results), p.inputs


def compare_other_sums(target):
    for text, inputs in other_sums():
        wanted = qops.compile(text, target="reference")(*inputs)
        assert_same_bits(qops.compile(text, target=target)(*inputs), wanted)


def test_other_sums(target):
    compare_other_sums(target)


def test_other_sums_on_a_gpu():
    compare_other_sums("cuda-sim")


def test_a_multiply_add_rounds_once(target):
    """Sums that are ties in f64 but not in truth, also among subnormals, and infinite ones."""
    text = """
    func.func @main(%x: tensor<64xf32>, %w: tensor<64xf32>, %s: tensor<64xf32>) -> tensor<64xf32> {
      %y = math.fma %x, %w, %s : tensor<64xf32>
      return %y : tensor<64xf32>
    }"""
    above, below = 1 + 2**-23, 1 - 2**-23
    cases = [
        (above, below * 2**-24, above),
        (above, -below * 2**-24, above),
        (1 + 2**-12, 1 + 2**-12, 2**-100),
        (above * 2**-75, below * 2**-75, 2**-127 + 2**-149),
        (2**100, 2**100, -np.inf),
        (2**100, 2**100, 1),
        (-(2**-100), 2**-100, 0),
        (3, 5, -15),
    ]
    sums = [above, above, 1 + 2**-11 + 2**-23, cases[3][2], -np.inf, np.inf, -0.0, 0]
    function = qops.compile(text, target=target)
    for case, wanted in zip(cases, sums, strict=True):
        got = function(*(np.full(64, operand, np.float32) for operand in case))
        assert_same_bits(got, np.full(64, wanted, np.float32))


@pytest.mark.parametrize("dim", [0, 1])
def test_zeros_at_the_end_change_nothing(dim, machine):
    function = qops.compile(reduction(normal(1, 1), [dim], is_static=False), target=machine)
    x, start = normal(4, 45), normal(4)
    sums = [
        function(np.moveaxis(np.pad(x, [(0, 0), (0, zeros)]), 1, dim).copy(), start)
        for zeros in (0, 19, BLOCK)
    ]
    assert_same_bits(tuple(sums), (sums[0],) * 3)


@pytest.mark.parametrize("length", [100, BLOCK, 100_000])
def test_the_error_against_f64(length):
    """Each term meets so many roundings, and the usual error is far below that bound."""
    x = np.abs(normal(2, length))
    exact, zeros = x.sum(axis=1, dtype=np.float64), np.zeros(2, np.float32)
    for dim, roundings in (0, min(length, PLAIN_BLOCK)), (1, min(length, BLOCK) // 32 + 7):
        terms = np.moveaxis(x, 1, dim).copy()
        got = qops.compile(reduction(terms, [dim], is_static=True), target="reference")(
            terms, zeros
        )
        np.testing.assert_allclose(got, exact, rtol=np.sqrt(roundings) * 2.0**-24)
