"""Symbolic sizes at every small value, 0 and 1 included, give ONNX's result or its error."""

import itertools
import re

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from onnx_models import needs_recent_peer, open_session, qops_in
from programs import as_list

import qops

f32, i8, u8, i32, i64 = np.float32, np.int8, np.uint8, np.int32, np.int64
CASES = {}
COMPILED = []


def case(function):
    """Builds a model, and returns its output."""
    CASES[function.__name__] = function
    return function


def compiled_too(function):
    COMPILED.append(function.__name__)
    return function


def sizes(m, *names):
    """A vector of symbolic sizes, from an input that is there for nothing else."""
    return m.node("Shape", m.symbolic(*names))


def dequantized(m, *shape):
    return m.node("DequantizeLinear", m.symbolic(*shape, dtype=u8), f32(0.25), u8(1))


for op in ("Add", "Sub", "Pow", "Less", "Max", "PRelu"):
    CASES[op] = lambda m, op=op: m.node(op, m.symbolic("a", "b"), m.symbolic("c"))


@compiled_too
@case
def both_operands_stretch(m):
    return m.node("Add", m.symbolic("a", "b"), m.symbolic("c", "d"))


@compiled_too
@case
def against_static_sizes(m):
    return m.node("Mul", m.symbolic("a", 1, "b", dtype=i64), np.arange(18).reshape(3, 2, 3))


@case
def against_an_empty_size(m):
    return m.node("Add", m.symbolic("a"), m.symbolic(0))


@case
def where(m):
    return m.node("Where", m.symbolic("a", dtype=bool), m.symbolic("b"), m.symbolic("c"))


@case
def sum_of_three(m):
    a, b = m.symbolic("a"), m.symbolic("b")
    return m.node("Sum", a, b, m.symbolic("c"), a, b)


@case
def division(m):
    return m.node("Div", m.symbolic("a", dtype=i32), m.symbolic("b", dtype=i32))


@case
def expand(m):
    return m.node("Expand", m.symbolic("a", 2), sizes(m, "b", "c"))


@case
def expand_to_a_difference(m):
    return m.node("Expand", m.symbolic("a"), m.node("Sub", sizes(m, "b"), [1]))


@case
def slice_of_a_table(m):
    rows = m.node("Slice", m.floats(2), [0], m.node("Shape", x := m.symbolic("a")))
    return m.node("Add", x, rows)


@case
def shorter_slices(m):
    x = m.symbolic("a")
    return m.node("Add", m.node("Slice", x, [1], [2]), m.node("Slice", x, [1], [9]))


@compiled_too
@case
def qdq_add(m):
    y = m.node("Add", dequantized(m, "a", 2), m.node("Transpose", dequantized(m, "b", "c")))
    return m.node("QuantizeLinear", y, f32(0.25))


@case
def qlinear_mul(m):
    a, b = ([m.symbolic(name, dtype=u8), f32(1), u8(0)] for name in "ab")
    return m.node("QLinearMul", *a, *b, f32(1), u8(0), domain="com.microsoft")


@compiled_too
@case
def matmul(m):
    return m.node("MatMul", m.symbolic("a", 2, "k"), m.symbolic("b", "j", 3))


@case
def qdq_matmul(m):
    return m.node("MatMul", dequantized(m, "a", 2, 3), dequantized(m, "b", 3, 2))


@case
def matmul_with_a_scale_at_run_time(m):
    x = m.node("DequantizeLinear", m.symbolic("a", 2, 3, dtype=u8), m.symbolic())
    return m.node("MatMul", x, dequantized(m, "b", 3, 2))


@case
def integer_matmul(m):
    return m.node("MatMulInteger", m.symbolic("a", 2, 3, dtype=u8), m.codes(i8, 3, 3, 2) // 2)


@case
def gemm(m):
    return m.node("Gemm", m.symbolic("a", 2), m.floats(2, 3), m.symbolic("b", "c"))


@case
def layer_normalization(m):
    return m.node("LayerNormalization", m.symbolic("a", 3), m.symbolic("b"), m.symbolic("c"))


@case
def batch_normalization(m):
    return m.node("BatchNormalization", m.symbolic(2, "a", 2), m.symbolic("b"), *f32([[1, 2]] * 3))


@case
def scales(m):
    return m.node("DequantizeLinear", m.symbolic(2, "a", dtype=i8), m.symbolic("b"))


@case
def concat(m):
    return m.node("Concat", m.symbolic("a", "b"), m.symbolic("c", "d"), axis=1)


@case
def conv(m):
    return m.node("Conv", m.symbolic(1, "a", 3, 3), m.floats(2, 2, 3, 3), m.symbolic("b"))


@case
def gather(m):
    return m.node("Gather", m.symbolic(2, "a"), m.symbolic("b", dtype=i32), axis=1)


@case
def mean(m):
    return m.node("ReduceMean", m.symbolic("a", "b", 2, 2), [2, 3])


@case
def softmax(m):
    return m.node("Softmax", m.symbolic("a", "b"))


@case
def reshape(m):
    return m.node("Reshape", m.symbolic("a", "b"), sizes(m, "c", "d"))


@case
def reshape_with_zeros_allowed(m):
    return m.node("Reshape", m.symbolic("a", "b"), sizes(m, "c", "d"), allowzero=1)


@compiled_too
@case
def reshape_to_differences(m):
    return m.node("Reshape", m.symbolic("a", 2), m.node("Sub", sizes(m, "b", "c"), [1]))


@case
def reshape_to_a_higher_rank(m):
    return m.node("Reshape", m.symbolic("a"), sizes(m, "b", "c"))


@case
def reshape_with_copies(m):
    return m.node("Reshape", m.symbolic("a", 3), [0, 2])


@case
def rows_and_back(m):
    x = m.symbolic("a", "b", 3)
    rows = m.node("Reshape", x, [-1, 3])
    return m.node("Add", x, m.node("Reshape", rows, m.node("Shape", x)))


@case
def inferred_beside_a_copy(m):
    x = m.symbolic(2, "a", 3)
    shape = m.node("Concat", m.node("Shape", x, start=1, end=2), [-1], axis=0)
    return m.node("Reshape", x, shape)


def each_feed(m):
    dims = [info.type.tensor_type.shape.dim for info in m.inputs]
    names = sorted({dim.dim_param for shape in dims for dim in shape} - {""})
    for values in itertools.product(range(4), repeat=len(names)):
        feeds, given = {}, dict(zip(names, values, strict=True))
        for info, shape in zip(m.inputs, dims, strict=True):
            dtype = helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
            sizes = [given.get(dim.dim_param, dim.dim_value) for dim in shape]
            feeds[info.name] = np.asarray(m.rng.integers(int(dtype.kind != "b"), 3, sizes), dtype)
        yield given, feeds


#: ONNX Runtime mishandles empty operands of these, so NumPy is the oracle.
BY_NUMPY = re.compile(r"matmul|concat")


def compare(m, name, target, is_dead=False):
    y = CASES[name](m)
    shape = m.node("Shape", y)
    model = m.proto(y, shape)
    oracle = ReferenceEvaluator(model) if BY_NUMPY.search(name) else open_session(model)
    module = qops.import_onnx(m.proto(shape) if is_dead else model, remarks=False)
    function = qops.compile(module, target=target)
    for given, feeds in each_feed(m):
        try:
            expected = oracle.run(None, feeds)[is_dead:]
        except Exception:  # The oracles' errors have no other base.
            with pytest.raises(qops.Error, match=r"dimension|channel|axis|index"):
                function(*feeds.values())
                pytest.fail(f"{given} is accepted")
            continue
        for got, wanted in zip(as_list(function(*feeds.values())), expected, strict=True):
            np.testing.assert_allclose(got, wanted, atol=1e-5, strict=True, err_msg=str(given))


@pytest.mark.parametrize("is_dead", [False, True], ids=["used", "only_its_shape"])
@pytest.mark.parametrize("name", CASES)
def test_every_size(m, name, is_dead):
    if name in ("conv", "layer_normalization"):
        needs_recent_peer("accepts other empty operands than later versions")
    compare(m, name, "reference", is_dead)


@pytest.mark.parametrize("target", ["host", "cuda-sim"])
@pytest.mark.parametrize("name", COMPILED)
def test_every_size_compiled(m, name, target):
    compare(m, name, target)


@pytest.mark.parametrize(
    ("name", "op"),
    [("qdq_add", "add"), ("qdq_matmul", "matmul"), ("matmul_with_a_scale_at_run_time", "matmul")],
)
def test_stretched_operands_stay_integers(m, name, op):
    ops = qops_in(qops.import_onnx(m.proto(CASES[name](m))))
    assert op in ops
    assert "dequantize" not in ops


def test_sizes_of_one_name_need_no_branch(m):
    x, mask = m.symbolic("batch", 2, "length"), m.symbolic("batch", 1, "length")
    x, mask = (m.node("MaxPool", x, kernel_shape=[2], strides=[2]) for x in (x, mask))
    positions = m.node("Slice", m.floats(512), [0], m.node("Shape", x, start=2))
    module = qops.import_onnx(m.proto(m.node("Mul", m.node("Add", x, positions), mask)))
    assert "scf.if" not in str(module)
    with pytest.raises(qops.Error, match="the model declares them equal"):
        qops.compile(module, target="reference")(m.floats(3, 2, 4), m.floats(1, 1, 4))


def test_sizes_of_one_name_may_differ_where_they_never_meet(m):
    y = m.node("Concat", m.symbolic("n"), m.symbolic("n"), axis=0)
    function = qops.compile(qops.import_onnx(m.proto(y, m.node("Shape", y))), target="reference")
    assert [x.tolist() for x in function(f32([1]), f32([2, 3]))] == [[1, 2, 3], [3]]


@pytest.mark.parametrize("name", [None, "?", "None"])
def test_sizes_without_a_name_are_not_declared_equal(m, name):
    model = m.proto(m.node("Add", m.symbolic(name), m.symbolic(name)))
    function = qops.compile(qops.import_onnx(model), target="reference")
    assert function(f32([1]), f32([2, 3])).tolist() == [3, 4]


def test_mismatch_in_an_unused_node(m):
    x = m.symbolic("n")
    m.node("Add", x, m.floats(3), name="unused")
    model = m.proto(m.node("Neg", x))
    with pytest.raises(qops.Error, match=r"unused.*dimension"):
        qops.compile(qops.import_onnx(model))(m.floats(2))
    with pytest.raises(qops.Error, match=r"unused.*do not broadcast"):
        qops.import_onnx(model, sizes={"n": 2})


def test_window_that_does_not_fit_in_an_unused_node(m):
    y = m.node("MaxPool", m.symbolic(1, 1, "n"), kernel_shape=[3])
    function = qops.compile(qops.import_onnx(m.proto(m.node("Shape", y))), target="reference")
    assert function(m.floats(1, 1, 3)).tolist() == [1, 1, 1]
    with pytest.raises(qops.Error, match="a window of 3 does not fit"):
        function(m.floats(1, 1, 2))


@pytest.mark.parametrize("target", ["reference", "host", "cuda-sim"])
def test_sizes_wrap_as_their_type_does(m, target):
    size = m.node("Shape", m.symbolic("n", 0), end=1)
    narrow = m.node("Cast", size, to=TensorProto.INT32)
    values = [narrow, m.node("Mul", narrow, i32(2**30)), m.node("Mul", size, [2**62])]
    values.append(m.node("Cast", m.node("Add", size, [2**32]), to=TensorProto.INT32))
    outputs = [m.node("Cast", x, to=TensorProto.INT64) for x in values]
    outputs += [m.node("Less", x, [0]) for x in outputs]
    outputs.append(m.node("Div", values[1], i32(4)))
    model = m.proto(*outputs)
    function, session = qops.compile(qops.import_onnx(model), target=target), open_session(model)
    for n in (1, 3, 2**31 + 6):
        x = np.empty((n, 0), f32)
        np.testing.assert_equal(list(function(x)), session.run(None, {"x0": x}))


def test_sizes_cancel_through_int32(m):
    x = m.symbolic("batch", "length", 12)
    narrow = m.node("Cast", m.node("Shape", x, end=2), to=TensorProto.INT32)
    shape = m.node("Cast", m.node("Concat", narrow, i32([-1, 4]), axis=0), to=TensorProto.INT64)
    module = qops.import_onnx(m.proto(m.node("Reshape", x, shape)))
    assert "-> tensor<?x?x3x4xf32>" in str(module)
    function = qops.compile(module, target="reference")
    assert function(m.floats(2, 5, 12)).shape == (2, 5, 3, 4)
    with pytest.raises(qops.Error, match="overflowed int32"):
        function(np.empty((2**32 + 1, 0, 12), f32))


def test_long_arithmetic_on_sizes_stays_short(m):
    size, expected = sizes(m, "n"), 2
    for _ in range(40):
        size = m.node("Add", m.node("Mul", size, size), [1])
        expected = (expected**2 + 1 + 2**63) % 2**64 - 2**63
    function = qops.compile(qops.import_onnx(m.proto(size)), target="reference")
    assert function(m.floats(2)).tolist() == [expected]
