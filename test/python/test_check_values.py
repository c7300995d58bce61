"""The message of a failed check holds the values that failed it, on every target."""

import numpy as np
import pytest
from programs import Program, Quantized

import qops

pytestmark = pytest.mark.parametrize("target", ["reference", "host", "cuda-sim"])


def fails(function, *inputs):
    with pytest.raises(qops.Error) as error:
        function(*inputs)
    return str(error.value)


def test_sizes(target):
    program = Program()
    operands = [program.tensor(np.zeros(size, np.float32), hidden=[0]) for size in (37, 41)]
    text = program.text(program.op("add", operands, "f32", (37,), [0]))
    message = fails(qops.compile(text, target=target), *program.inputs)
    assert "37" in message.partition(" op ")[2] and "41" in message.partition(" op ")[2]


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_the_first_bad_index(dtype, target):
    program = Program()
    table = program.tensor(np.zeros((12, 2), np.float32), hidden=[0])
    indices = program.tensor(np.zeros((2, 2), dtype), hidden=[1])
    text = program.text(program.op("gather", [table, indices], "f32", (2, 2, 2), [1]))
    function = qops.compile(text, target=target)
    for bad in 12, -5, np.iinfo(dtype).min:
        message = fails(function, program.inputs[0], dtype([[1, 2], [bad, 99]]))
        assert message.endswith(f"index {bad} is outside the table's 12 rows")


@pytest.mark.parametrize("axis", [None, 0])
def test_parameters(axis, target):
    program, shape = Program(), [] if axis is None else [3]
    element = Quantized("u8", np.ones(shape), 0, axis, known="given")
    x = program.tensor(np.zeros(3, np.uint8), element)
    function = qops.compile(program.text(program.op("dequantize", [x], "f32", (3,))), target=target)
    codes, scale, zero_point = program.inputs
    assert (
        float(fails(function, codes, scale * np.float32(-0.375), zero_point).split()[-1]) == -0.375
    )
    assert fails(function, codes, scale, zero_point + np.int32(300)).endswith(
        "300, expected 0 to 255"
    )


@pytest.mark.parametrize(
    ("kind", "given", "words"),
    [
        ("lengths", [2, -3, 6], "length of bag 1 is -3, expected 0 to"),
        ("lengths", [1, 1, 1], "lengths add up to 3, expected the 5 indices"),
        ("offsets", [0, 4, 2], "offset of bag 2 is 2, expected 4 to 5"),
    ],
)
def test_bags(kind, given, words, target):
    program = Program()
    operands = [
        program.tensor(np.zeros((1, 2), np.float32)),
        program.tensor(np.zeros(5, np.int32), hidden=[0]),
    ]
    y = program.op(
        "embedding_bag", operands, "f32", (3, 2), **{kind: program.tensor(np.int32(given))}
    )
    assert words in fails(qops.compile(program.text(y), target=target), *program.inputs)


def test_an_assertion_keeps_its_text_and_its_name(target):
    function = qops.compile(
        """
        func.func @main(%x: tensor<?xf32>, %n: i32) -> i32 {
          %c0 = arith.constant 0 : index
          %zero = arith.constant 0.0 : f32
          %size = tensor.dim %x, %c0 : tensor<?xf32>
          %first = tensor.extract %x[%c0] : tensor<?xf32>
          %ok = arith.cmpf olt, %zero, %first : f32
          qops.assert %ok, "100%s? {{0}: {2} of {0} is {1}, not over {3}"
              (%size, %first, %n, %zero : index, f32, i32, f32) loc("what {0}?")
          return %n : i32
        }""",
        target=target,
    )
    assert function(np.float32([1]), 7) == 7
    assert fails(function, np.float32([-1.5, 0]), -7).endswith(
        "what {0}?: 'qops.assert' op failed: 100%s? {0}: -7 of 2 is -1.5, not over 0"
    )
