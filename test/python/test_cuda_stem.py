"""Convs of few channels on the tensor cores, with the ops that make their input."""

import numpy as np
import pytest
from cuda_kernels import conv, draw_codes, list_schedules, run_profiled, slow, with_gpu_schedule
from programs import Program, Quantized

import qops


def stem(kernel, filters, size=(37, 42), *, channels=3, stride=2, dilation=1, hidden=()):
    """From a float NCHW image, to codes in NHWC, as the next layer would take them."""
    random, p = np.random.default_rng(kernel), Program()
    x = p.tensor(random.normal(size=(2, channels, *size)).astype(np.float32), hidden=hidden)
    x = p.op("quantize", [x], Quantized("u8", 0.02, 114), x.shape, hidden)
    element = Quantized("i8", random.uniform(0.005, 0.01, filters), axis=0)
    w = draw_codes(random, (filters, channels, kernel, kernel), "i8")
    bias = p.tensor(random.integers(-9999, 9999, filters, np.int32), constant=True)
    before = kernel // 2
    height, width = ((n + 2 * before - dilation * (kernel - 1) - 1) // stride + 1 for n in size)
    window = {"strides": [stride] * 2, "dilations": [dilation] * 2, "padding": [before] * 4}
    operands, result = [x, p.tensor(w, element, constant=True)], Quantized("u8", 0.03 * kernel, 9)
    shape = (2, filters, height, width)
    y = p.op("conv2d", operands, result, shape, hidden, bias=bias, activation="relu", **window)
    moved = [(0, 3, 1, 2)[dim] for dim in hidden]
    shape = (2, height, width, filters)
    return p, p.op("convert_layout", [y], result, shape, moved, text="from nchw to nhwc")


@pytest.mark.parametrize(
    ("kernel", "filters", "chip", "hidden"),
    [
        (7, 64, "sm_80", []),
        (3, 32, "sm_75", [0]),
        slow(7, 64, "sm_75", []),
        slow(7, 64, "sm_90a", [0]),
        slow(7, 64, "sm_80", [0, 2, 3]),
        slow(3, 32, "sm_80", []),
        slow(3, 32, "sm_90a", []),
    ],
    ids=str,
)
def test_a_stem_is_one_launch_on_tensor_cores(kernel, filters, chip, hidden, tmp_path):
    program, y = stem(kernel, filters, hidden=hidden)
    got, launches = run_profiled(tmp_path, program, y, chip=chip)
    np.testing.assert_array_equal(got, program.run(y, "reference")[0])
    (counters,) = launches.values()
    assert counters["mma"] > 0
    assert counters["dp4a"] == counters["conflicts"] == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"kernel": 5, "filters": 200, "channels": 6, "stride": 1, "dilation": 2},
        {"kernel": 2, "filters": 17, "channels": 1, "stride": 3, "size": (4, 50)},
        {"kernel": 16, "filters": 48, "stride": 16},
        {"kernel": 7, "filters": 16, "channels": 15, "size": (1, 1), "hidden": [2, 3]},
    ],
    ids=str,
)
def test_other_windows(options):
    program, y = stem(**options)
    assert list_schedules(program.text(y), "sm_80")[0].startswith("mma_patch")
    np.testing.assert_array_equal(program.run(y, "cuda-sim"), program.run(y, "reference"))


@pytest.mark.parametrize(("channels", "count"), [(3, 1), slow(8, 4)])
def test_every_tile_gives_the_same_bits(channels, count):
    program, y = conv(19, channels, 72, 3, 1, batch=2, hard=True)
    (expected,) = program.run(y, "reference")
    for name in list_schedules(program.text(y), "sm_80")[:count]:
        function = qops.compile(with_gpu_schedule(program.text(y), name), "cuda-sim")
        np.testing.assert_array_equal(function(*program.inputs), expected, err_msg=name)
