"""-0 is below +0 in every minimum, maximum, relu and max pool, on every target."""

import itertools

import numpy as np
import pytest

import qops

VALUES = [-0.0, 0.0, np.nan, -1.0, 1.0]
OPS = ["maximumf", "minimumf", "maxnumf", "minnumf"]
TYPES = {"f16": np.float16, "f32": np.float32, "f64": np.float64}

pytestmark = pytest.mark.parametrize("machine", ["reference", "host", "cuda-sim"])


def extreme(op, a, b):
    numbers = [x for x in (a, b) if not np.isnan(x)]
    if not numbers or (len(numbers) == 1 and "num" not in op):
        return np.nan
    return (max if op.startswith("max") else min)(numbers, key=lambda x: (x, not np.signbit(x)))


def assert_same(got, wanted):
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(np.signbit(got) & (got == 0), np.signbit(wanted) & (wanted == 0))


def run(machine, arguments, body, result, *inputs):
    text = f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %y : {result}\n}}"
    return np.asarray(qops.compile(text, target=machine)(*inputs))


@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize("op", OPS)
def test_of_two_tensors(op, element, machine):
    a, b = np.array(list(itertools.product(VALUES, repeat=2)), TYPES[element]).T.copy()
    t = f"tensor<{len(a)}x{element}>"
    got = run(machine, f"%a: {t}, %b: {t}", f"%y = arith.{op} %a, %b : {t}", t, a, b)
    assert_same(got, np.array([extreme(op, *pair) for pair in zip(a, b, strict=True)]))


@pytest.mark.parametrize("zero", [0.0, -0.0], ids=str)
@pytest.mark.parametrize("op", OPS)
def test_with_a_constant(op, zero, machine):
    t = f"tensor<{len(VALUES)}xf32>"
    body = f"%b = arith.constant dense<{zero}> : {t}\n%y = arith.{op} %a, %b : {t}"
    got = run(machine, f"%a: {t}", body, t, np.float32(VALUES))
    assert_same(got, np.array([extreme(op, a, zero) for a in VALUES]))


@pytest.mark.parametrize("op", OPS)
def test_of_a_row(op, machine):
    a, b = np.float32(list(itertools.product(VALUES, repeat=2))).T.copy()
    rows = np.repeat(a[:, None], 40, axis=1)
    rows[:, 17] = b
    t, matrix = f"tensor<{len(a)}xf32>", f"tensor<{len(a)}x40xf32>"
    body = f"%y = linalg.reduce {{ arith.{op} }} ins(%m : {matrix}) outs(%a : {t}) dimensions = [1]"
    got = run(machine, f"%m: {matrix}, %a: {t}", body, t, rows, a)
    assert_same(got, np.array([extreme(op, *pair) for pair in zip(a, b, strict=True)]))


@pytest.mark.parametrize(
    "op",
    [
        "relu %a : ({t})",
        *(f"add %a, %a activation = {name} : ({{t}}, {{t}})" for name in ("relu", "relu6")),
    ],
)
def test_relu(op, machine):
    t = "tensor<4xf32>"
    got = run(machine, f"%a: {t}", f"%y = qops.{op.format(t=t)} -> {t}", t, np.float32(VALUES[:4]))
    assert_same(got, np.float32([0.0, 0.0, np.nan, 0.0]))


def test_max_pool(machine):
    x, y = "tensor<1x1x1x4xf32>", "tensor<1x1x1x3xf32>"
    body = f"%y = qops.max_pool2d %a kernel = [1, 2] : ({x}) -> {y}"
    got = run(machine, f"%a: {x}", body, y, np.float32([[[[-0.0, 0.0, -0.0, -0.0]]]]))
    assert_same(got.ravel(), np.float32([0.0, 0.0, -0.0]))
