"""Padding far larger than the image, a copy of which would not fit any memory."""

import numpy as np
import pytest
from programs import TO_LAYOUT, Program, Quantized

FAR = 2**22
X, W = Quantized("u8", 0.1, 7), Quantized("i8", 0.01, 3)
TARGETS = pytest.mark.parametrize("target", ["host", "cuda-sim"])


def draw(shape, element):
    values = np.random.default_rng(0).integers(-100, 100, shape)
    return values.astype({X: np.uint8, W: np.int8, None: np.float32}[element])


def check(program, y, target):
    (got,), (wanted,) = program.run(y, target), program.run(y, "reference")
    assert len(np.unique(wanted)) > 2
    np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize(
    ("quantized", "groups", "layout", "hidden"),
    [
        (True, 1, "nchw", []),
        (True, 8, "nhwc", []),
        (True, 2, "nhwc", [1, 2]),
        (False, 1, "nhwc", [0]),
    ],
)
@pytest.mark.parametrize(("far", "size"), [("strides", 3), ("dilations", 5)])
@TARGETS
def test_conv(quantized, groups, layout, hidden, far, size, target):
    program, arrange = Program(), TO_LAYOUT[layout]
    channels = 3 if groups == 1 else 8
    x, w = (X, W) if quantized else (None, None)
    operands = [
        program.tensor(arrange(draw((1, channels, 5, 5), x)), x, hidden=hidden),
        program.tensor(arrange(draw((8, channels // groups, 3, 3), w)), w, constant=True),
    ]
    shape = arrange(np.empty((1, 8, size, size))).shape
    clauses = {far: [FAR, FAR], "padding": [FAR] * 4, "groups": groups, "layout": layout}
    check(program, program.op("conv2d", operands, "f32", shape, hidden, **clauses), target)


@pytest.mark.parametrize("element", [X, None], ids=["u8", "f32"])
@pytest.mark.parametrize(
    ("op", "clauses"),
    [
        ("max_pool2d", {}),
        ("avg_pool2d", {}),
        ("avg_pool2d", {"count_padding": True, "dilations": [1, 2]}),
    ],
)
@TARGETS
def test_pool(element, op, clauses, target):
    program = Program()
    x = program.tensor(draw((1, 3, 5, 6), element), element, hidden=[2])
    result = x.element if op == "max_pool2d" else "f32"
    window = {"kernel": [FAR, FAR], "strides": [FAR // 2] * 2, "padding": [FAR - 2] * 4}
    y = program.op(op, [x], result, (1, 3, 3, 3), [2, 3], **window, **clauses)
    check(program, y, target)
