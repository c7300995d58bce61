"""Constant weights that would saturate a 16-bit sum still give the exact accumulator."""

import subprocess

import numpy as np
import pytest
from programs import STORAGE, Program, Quantized, as_list, run_emulated, with_schedule

import qops

#: Each repeats along the sum. With inputs of 255, a 16-bit lane holds weights that add up to 128.
PATTERNS = [
    [127],
    [-128],
    [127, -128],
    [127, 127, -128, -128],
    [64],
    [64, 65],
    [-64],
    [-64, -65],
    [127, 1],
    [127, 2],
    [32],
    [32, 32, 32, 32, 32, 33],
    [-32, -32, -32, -32, -33],
    [0, 127, 127],
]
COLUMNS = 17
X, W = Quantized("u8"), Quantized("i8")


def make_weights(patterns, shape):
    """Columns take the patterns in turn, and start them at different points."""
    columns = [np.roll(patterns[n % len(patterns)], n // len(patterns)) for n in range(COLUMNS)]
    return np.array([np.resize(column, shape) for column in columns], np.int8)


def check(program, results, expected, target):
    function = qops.compile(program.text(*results), target=target)
    for got, wanted in zip(as_list(function(*program.inputs)), expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


def make_inputs(shape):
    """Two samples of 255 alone, and one that shows a weight paired with the wrong input."""
    noise = np.random.default_rng(0).integers(0, 256, shape)
    return np.array([np.full(shape, 255), noise, np.full(shape, 255)], np.uint8)


# One column that is too large changes the packing of its neighbours, so each also goes alone.
@pytest.mark.parametrize("patterns", [PATTERNS, *([one] for one in PATTERNS)], ids=str)
def test_fully_connected(patterns):
    program, results, expected = Program(), [], []
    for depth in (7, 70):
        x, w = make_inputs([depth]), make_weights(patterns, depth)
        operands = [program.tensor(x, X), program.tensor(w, W, constant=True)]
        results.append(program.op("fully_connected", operands, "i32", (3, COLUMNS)))
        expected.append(x.astype(np.int64) @ w.T)
    check(program, results, expected, "host")


@pytest.mark.parametrize("channels", range(1, 10))
def test_short_runs(channels, target):
    """Dilation leaves only the channels of one tap contiguous."""
    program = Program()
    x, w = make_inputs([3, 5, channels]), make_weights(PATTERNS, (3, 3, channels))
    operands = [program.tensor(x, X), program.tensor(w, W, constant=True)]
    y = program.op("conv2d", operands, "i32", (3, 1, 1, COLUMNS), dilations=[1, 2], layout="nhwc")
    expected = np.einsum("nhwc,ohwc->no", x[:, :, ::2].astype(np.int64), w)
    check(program, [y], [expected.reshape(y.shape)], target)


@pytest.mark.parametrize("storage", ["i8", "u8"])
@pytest.mark.parametrize("farthest", [1, 20, 127, 128])
@pytest.mark.parametrize("groups", ["by2", "by2_flips"])
def test_zero_points_leave_weights_beyond_a_byte(storage, farthest, groups, tmp_path):
    """Up to 127 from the middle they are taken off the weights, in two parts if need be."""
    program, middle = Program(), 128 * (storage == "u8")
    x = make_inputs([3, 3, 23])
    w = np.random.default_rng(0).normal(0, 20, (COLUMNS, 3, 3, 23)).astype(np.int64)
    w[:, 1] = make_weights(PATTERNS, (3, 23))
    zero_points = np.resize([-farthest, min(farthest, 127), 0], COLUMNS)
    element = Quantized(storage, np.ones(COLUMNS), zero_points + middle, axis=0)
    weights = program.tensor((w + middle).astype(STORAGE[storage]), element, constant=True)
    operands = [program.tensor(x, Quantized("u8", 1, 7)), weights]
    y = program.op("conv2d", operands, "i32", (3, 1, 1, COLUMNS), strides=[2, 2], layout="nhwc")
    expected = np.einsum("nhwc,ohwc->no", x.astype(np.int64) - 7, (w.T - zero_points).T)
    text = with_schedule(program.text(y), f"contract_3x8_vpmaddubsw_{groups}")
    got = run_emulated(text, program.inputs, "avx2", tmp_path)
    np.testing.assert_array_equal(got, expected.reshape(y.shape))


def make_extremes(shape):
    """Inputs of 0 and 255 alone, which drive a lane to its limit whichever of them are flipped."""
    noise = np.random.default_rng(0).integers(0, 2, (shape[0] - 2, *shape[1:])) * 255
    return np.array([np.zeros(shape[1:]), *noise, np.full(shape[1:], 255)], np.uint8)


@pytest.mark.parametrize("is_prepared", [False, True])
@pytest.mark.parametrize(
    ("depth", "kernel"),
    [
        (23, "3x24_vpmaddubsw_by1_flips"),
        (70, "10x8_vpmaddubsw_by2_flips"),
        (70, "4x16_vpmaddubsw_by2_flips"),
        (530, "4x16_vpmaddubsw_by3_flips"),
    ],
)
def test_every_kind_of_group(depth, kernel, is_prepared, tmp_path):
    """The weights grow along the sum, so each panel has light slots and heavy ones."""
    program, x = Program(), make_extremes([23, depth])
    w = np.random.default_rng(0).normal(0, np.linspace(2, 90, depth), (COLUMNS, depth))
    w = w.clip(-128, 127).astype(np.int8)
    w[:, :8] = make_weights(PATTERNS, 8)
    operands = [program.tensor(x, X), program.tensor(w, W, constant=not is_prepared)]
    y = program.op("fully_connected", operands, "i32", (len(x), COLUMNS))
    text = with_schedule(program.text(y, prepared=operands[1:]), f"contract_{kernel}")
    got = run_emulated(text, program.inputs, "avx2", tmp_path)
    np.testing.assert_array_equal(got, x.astype(np.int64) @ w.T)


@pytest.mark.parametrize(
    "window", [(1, 3), (2, 4), (3, 3), (1, 11), (4, 4), (5, 5), (7, 7)], ids=str
)
def test_depthwise_weights_in_two_parts(window, tmp_path):
    """Each channel has one weight throughout, but for the last tap, which is at either limit."""
    program, channels = Program(), 512
    w = np.broadcast_to(np.arange(channels).astype(np.int8), (*window, channels)).copy()
    w[-1, -1] = np.repeat([127, -128], 256)
    x = make_extremes([8, *window, channels])
    x[1, :] = 255
    x[1, -1, -1] = 0
    x[2] = 255 - x[1]
    weights = program.tensor(w.transpose(2, 0, 1)[..., None], W, constant=True)
    shape = (len(x), 1, 1, channels)
    y = program.op(
        "conv2d", [program.tensor(x, X), weights], "i32", shape, groups=channels, layout="nhwc"
    )
    text = with_schedule(program.text(y), f"depthwise_{np.prod(window)}x1_vpmaddubsw")
    got = run_emulated(text, program.inputs, "avx2", tmp_path)
    np.testing.assert_array_equal(got, (x.astype(np.int64) * w).sum((1, 2)).reshape(shape))


@pytest.mark.parametrize("instruction", ["vpmaddubsw", "vpmaddwd"])
def test_a_library_takes_either_depthwise_kernel(instruction, tmp_path):
    """These weights are large enough that the library would pack them when it is loaded."""
    program, channels = Program(), 1024
    w = np.random.default_rng(0).integers(-128, 128, (channels, 3, 3, 1), np.int8)
    operands = [
        program.tensor(make_inputs([3, 3, channels]), X),
        program.tensor(w, W, constant=True),
    ]
    y = program.op("conv2d", operands, "i32", (3, 1, 1, channels), groups=channels, layout="nhwc")
    kernel = f"depthwise_9x1_{instruction}"
    (tmp_path / "model.mlir").write_text(with_schedule(program.text(y), kernel))
    command = ["qops-compile", "model.mlir", "--target", "avx2", "-o", "model.o"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert kernel.encode() in (tmp_path / "model.o").read_bytes()
