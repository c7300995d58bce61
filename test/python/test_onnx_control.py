"""If, Loop, Scan, sequences and a model's own functions, against ONNX Runtime."""

import ctypes
import subprocess

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper
from onnx_models import Model, check

import qops

f32, i64 = np.float32, np.int64
TRUE = np.array(True)
LIST = helper.make_sequence_type_proto(helper.make_tensor_type_proto(TensorProto.FLOAT, None))
CASES = {}


def case(function):
    """It returns the outputs, and then the inputs of each call."""
    CASES[function.__name__] = function
    return function


def size(m, x, dim):
    return m.node("Gather", m.node("Shape", x), i64(dim))


def total(m, x):
    return m.node("ReduceSum", x, keepdims=0)


def branch(m, flag, first, second, outputs=1):
    bodies = {"then_branch": m.body(first), "else_branch": m.body(second)}
    return m.node("If", flag, outputs=outputs, **bodies)


def loop(m, count, flag, states, build, types=None, scans=0):
    body = m.body(build, i64, bool, *(types or [f32] * len(states)))
    for info in body.input[:2]:
        info.type.tensor_type.shape.SetInParent()
    return m.node("Loop", count, flag, *states, body=body, outputs=len(states) + scans)


def rows(m, *counts):
    return [[m.floats(count, 4)] for count in counts]


@case
def branch_on_data(m):
    x, w = m.input(m.floats(3, 4), [0]), m.floats(4, 4)
    flag = m.node("Greater", total(m, x), f32(0))
    y, z = branch(
        m,
        flag,
        lambda g: [g.node("MatMul", x, w), x],
        lambda g: [g.node("Relu", x), g.node("Concat", x, x, axis=0)],
        outputs=2,
    )
    return [m.node("Add", y, x), z], [[np.abs(m.floats(3, 4))], [-np.abs(m.floats(5, 4))]]


@case
def branch_that_only_chooses(m):
    x, other = m.input(m.floats(3, 4), [0]), m.symbolic("other", 4)
    m.feeds[other] = None
    y = branch(m, m.node("Greater", total(m, x), f32(0)), lambda g: [x], lambda g: [other])
    feeds = [[sign * np.abs(m.floats(3, 4)), m.floats(n, 4)] for sign in (1, -1) for n in (1, 5)]
    return [m.node("Relu", y), m.node("Shape", y)], feeds


@case
def branch_that_gives_a_shape(m):
    x = m.input(m.floats(3, 4), [0])
    flag = m.node("Less", size(m, x, 0), i64(4))
    shape = branch(m, flag, lambda g: [g.constant(i64([2, -1]))], lambda g: g.node("Shape", x))
    return [m.node("Reshape", x, shape)], rows(m, 3, 5)


@case
def checks_of_a_branch_not_taken(m):
    x = m.input(m.floats(3, 4), [0])
    flag = m.node("Greater", size(m, x, 0), i64(4))
    y = branch(m, flag, lambda g: g.node("Gather", x, i64([4])), lambda g: g.node("Neg", x))
    return [y], rows(m, 3, 5)


@case
def loop_over_rows(m):
    x, w = m.input(m.floats(3, 4), [0]), m.floats(4, 4)

    def step(g, i, go, h):
        h = g.node("Tanh", g.node("Add", g.node("MatMul", h, w), g.node("Gather", x, i)))
        return go, h, h

    return loop(m, size(m, x, 0), TRUE, [m.floats(2, 4)], step, scans=1), rows(m, 1, 6)


@case
def loop_until_large(m):
    x = m.input(m.floats(3, 4), [0])

    def step(g, i, go, y):
        y = g.node("Add", g.node("Abs", y), f32(1))
        return g.node("Less", total(g, y), f32(150)), y, y, i

    return loop(m, "", TRUE, [x], step, scans=2), rows(m, 1, 3, 50)


@case
def loop_that_grows_its_state(m):
    x, count = m.input(m.floats(3, 4), [0]), m.input(np.array(0, i64))

    def step(g, i, go, y):
        return go, g.node("Concat", y, g.node("Mul", x, g.node("Cast", i, to=1)), axis=0)

    y = loop(m, count, TRUE, [m.floats(1, 4)], step)
    return [y], [[m.floats(n, 4), np.array(k, i64)] for n, k in [(2, 3), (3, 0), (1, -2)]]


@case
def states_that_trade_places(m):
    x = m.input(m.floats(3, 4), [0])

    def step(g, i, go, a, b, c):
        return go, b, g.node("Add", a, b), a

    return loop(m, i64(5), TRUE, [x, m.node("Neg", m.node("Abs", x)), x], step), rows(m, 2)


@case
def states_that_alias_and_change_shape(m):
    """A buffer that two states share, or that is from outside, must not be updated in place."""
    x = m.input(m.floats(3, 4), [0])
    outside = m.node("Neg", x)

    def step(g, i, go, a, b, c, d):
        longer = g.node("Concat", a, c, axis=0)
        is_odd = g.node("Cast", g.node("Mod", i, i64(2)), to=TensorProto.BOOL)
        changed = g.node(
            "ScatterND", b, i64([[0, 1]]), g.node("Reshape", g.node("ReduceMax", d), i64([1]))
        )
        either = branch(g, is_odd, lambda h: [outside], lambda h: [changed])
        return go, longer, longer, either, b

    return [*loop(m, i64(4), TRUE, [outside] * 4, step), outside], rows(m, 1, 3)


@case
def branch_and_loop_in_a_loop(m):
    x = m.input(m.floats(3, 4), [0])

    def step(g, i, go, y):
        inner = loop(g, i, TRUE, [y], lambda h, j, go, z: [go, h.node("Sub", z, x)])
        flag = g.node("Greater", total(g, inner), f32(0))
        return go, branch(g, flag, lambda h: h.node("Neg", inner), lambda h: h.node("Relu", y))

    return [loop(m, i64(4), TRUE, [x], step)], rows(m, 1, 2, 7)


@case
def quantized_product_in_a_loop(m):
    x, codes = m.input(m.floats(3, 4), [0]), m.codes(np.int8, 4, 4)
    weights = m.node("DequantizeLinear", codes, f32(2**-7), np.int8(0))

    def step(g, i, go, y):
        product = g.node("MatMul", g.qdq(y, 2**-5, np.uint8(128)), weights)
        return go, g.qdq(product, 2**-5, np.uint8(128))

    return [loop(m, i64(3), TRUE, [x], step)], rows(m, 1, 5)


@case
def scan_both_ways(m):
    x = m.input(m.floats(3, 4), [0])

    def step(g, state, a, b):
        state = g.node("Add", state, g.node("Mul", a, b))
        return state, state, g.node("Neg", state)

    results = m.node(
        "Scan",
        *(m.floats(4), x, m.node("Transpose", x)),
        body=m.body(step, f32, f32, f32),
        num_scan_inputs=2,
        scan_input_axes=[0, 1],
        scan_input_directions=[0, 1],
        scan_output_axes=[1, 0],
        scan_output_directions=[0, 1],
        outputs=3,
    )
    return results, rows(m, 1, 5)


@case
def list_built_in_a_loop(m):
    x = m.input(m.floats(3, 4), [0])
    parts = m.node("SplitToSequence", x, keepdims=0)

    def step(g, i, go, items):
        row = g.node("SequenceAt", parts, i)
        return go, g.node(
            "SequenceInsert", g.node("SequenceInsert", items, row), g.node("Neg", row)
        )

    first = m.node("SequenceConstruct", m.floats(4))
    items = loop(m, m.node("SequenceLength", parts), TRUE, [first], step, [LIST])
    outputs = [m.node("ConcatFromSequence", items, axis=-1, new_axis=new) for new in (0, 1)]
    return [*outputs, m.node("SequenceAt", items, i64(-2))], rows(m, 1, 5)


@case
def list_of_known_length(m):
    x = m.input(m.floats(3, 4), [0])
    items = m.node("SplitToSequence", x, i64(3), axis=1)
    items = m.node("SequenceInsert", items, m.node("Neg", x), i64(-1))
    shorter = m.node("SequenceErase", items, i64(0))
    joined = [m.node("ConcatFromSequence", each, axis=1) for each in (items, shorter)]
    return [*joined, m.node("SequenceAt", items, i64(2))], rows(m, 1, 5)


@pytest.mark.parametrize("target", ["reference", "host", "cuda-sim"])
@pytest.mark.parametrize("name", CASES)
def test_case(m, name, target):
    outputs, feeds = CASES[name](m)
    check(m, *outputs, atol=1e-5, target=target, feeds=feeds)


def test_product_in_a_loop_is_an_integer_one(m):
    outputs, _ = quantized_product_in_a_loop(m)
    module = str(qops.import_onnx(m.proto(*outputs)))
    (line,) = (line for line in module.splitlines() if "qops.matmul" in line)
    assert line.count("!quant.uniform") == 3


def test_long_loop_copies_and_holds_little(m, tmp_path):
    x = m.input(m.floats(256))

    def step(g, i, go, count):
        return g.node("Less", count, total(g, x)), g.node("Add", count, f32(1)), x

    _, y = loop(m, "", TRUE, [f32(1)], step, scans=1)
    module = qops.import_onnx(m.proto(y))
    (tmp_path / "m.mlir").write_text(str(module))
    subprocess.run(["qops-compile", "m.mlir", "-o", "m.so"], cwd=tmp_path, check=True)
    ones, size = np.ones(256, f32), ctypes.c_size_t()
    measure = ctypes.CDLL(tmp_path / "m.so").m_main_workspace_size
    assert measure(ones.ctypes, ctypes.byref(size)) == 0
    assert ones.nbytes * 256 < size.value < 32 * ones.nbytes * 256

    before = str(module.run_passes("qops-lower-to-linalg,canonicalize,qops-bufferize")).partition(
        "scf.while"
    )[2]
    assert "memref.copy" not in before.partition("scf.condition")[0]


def test_known_condition_leaves_one_branch(m):
    x = m.input(m.floats(3, 1), [0])
    flag = m.node("Equal", size(m, x, 1), i64(1))
    y = branch(m, flag, lambda g: g.node("Squeeze", x, i64([1])), lambda g: g.node("Det", x))
    check(m, y)
    assert "scf.if" not in str(qops.import_onnx(m.proto(y)))


def squeeze_if_one(m, x, dim):
    flag = m.node("Equal", size(m, x, dim), i64(1))
    return branch(m, flag, lambda g: g.node("Squeeze", x, i64([dim])), lambda g: [x])


def test_rank_that_the_rest_of_the_model_decides(m):
    y = m.input(m.floats(3, 1, 1, 2), [1, 2])
    y = m.node("Transpose", squeeze_if_one(m, squeeze_if_one(m, y, 2), 1), perm=[1, 0])
    function = qops.compile(qops.import_onnx(m.proto(y)), "reference")
    x = m.floats(3, 1, 1, 2)
    np.testing.assert_array_equal(function(x), x.squeeze().T, strict=True)
    with pytest.raises(qops.Error, match="chose the branch"):
        function(m.floats(3, 2, 1, 2))


def test_rank_that_nothing_decides(m):
    model = m.proto(squeeze_if_one(m, m.input(m.floats(3, 1), [1]), 1))
    with pytest.raises(qops.Error, match="rank 1 or 2"):
        qops.import_onnx(model)
    assert qops.compile(qops.import_onnx(model, sizes={"n1": 1}), "reference").outputs[0][1] == (3,)


def test_one_error_names_all_that_bodies_lack(m):
    x = m.input(m.floats(4, 4))
    flag = m.node("Greater", total(m, x), f32(0))

    def inner(g):
        return loop(g, i64(2), TRUE, [x], lambda h, i, go, y: [go, h.node("Det", y, name="deep")])

    y = branch(m, flag, inner, lambda g: g.node("RandomNormalLike", x, name="noise"))
    unknown = m.node("Unheard", y, domain="mine", name="outer")
    z = branch(m, unknown, lambda g: g.node("Bernoulli", x, name="late"), lambda g: [x])
    with pytest.raises(qops.Error) as error:
        qops.import_onnx(m.proto(z))
    lines = str(error.value).splitlines()[1:]
    assert [line.split("'")[1] for line in lines] == ["deep", "noise", "outer", "late"]


@pytest.mark.parametrize("target", ["reference", "host", "cuda-sim"])
def test_errors_inside_a_loop(m, target):
    x, count = m.input(m.floats(3, 4), [0]), m.input(np.array(0, i64))

    def step(g, i, go, y):
        return go, g.node("Add", y, g.node("Gather", x, i, name="row"))

    y = loop(m, count, TRUE, [m.floats(4)], step)
    function = qops.compile(qops.import_onnx(m.proto(y)), target=target)
    with pytest.raises(qops.Error, match=r"row.*index 3 is outside"):
        function(m.floats(3, 4), 4)
    assert function(m.floats(3, 4), 3).shape == (4,)


def test_functions_of_the_model(m):
    inner = Model(prefix="f.")
    y = inner.node("LeakyRelu", inner.node("Add", "a", "b"))
    slope = AttributeProto(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT)
    inner.nodes[-1].attribute.append(slope)
    opsets = [helper.make_opsetid("", 21)]
    function = helper.make_function("mine", "F", ["a", "b"], [y], inner.nodes, opsets, ["slope"])
    x = m.input(f32([-1, 2]))
    first = m.node("F", x, x, domain="mine", slope=0.5)
    model = m.proto(m.node("F", first, x, domain="mine", slope=0.25))
    model.functions.append(function)
    assert qops.compile(qops.import_onnx(model), "reference")(f32([-1, 2])).tolist() == [-0.5, 6]

    model.functions[0].node[0].CopyFrom(helper.make_node("F", ["a", "b"], ["f.t0"], domain="mine"))
    with pytest.raises(qops.Error, match="calls itself"):
        qops.import_onnx(model)
