"""Overlapped epilogues, paired products, lines, residuals in place and prefetched weights."""

import numpy as np
import pytest
from programs import STORAGE, Program, Quantized, lower_to_vector, run_emulated, with_schedule
from test_windows import conv

import qops

pytestmark = pytest.mark.filterwarnings("ignore:the qops.constant inputs are packed anew")

TARGET = "avx512-vnni"


@pytest.fixture
def check(tmp_path):
    """Compares with the reference, on the target itself if this machine has it."""

    def run(text, inputs, target):
        try:
            function = qops.compile(text, target=target, threads=2)
        except qops.Error as error:
            if "this machine cannot run" not in str(error):
                raise
            return run_emulated(text, inputs, target, tmp_path)
        return function(*inputs)

    def compare(text, inputs, target=TARGET):
        expected = qops.compile(text, target="reference")(*inputs)
        np.testing.assert_array_equal(run(text, inputs, target), expected)

    return compare


def slide(x, kernel, clauses):
    """The batch, height and width of the result of a window over `x`."""
    pads = np.reshape(clauses.get("padding", [0] * 4), (2, 2)).sum(axis=0)
    spans = (np.array(kernel) - 1) * clauses.get("dilations", 1) + 1
    return x.shape[0], *((x.shape[1:3] + pads - spans) // clauses.get("strides", 1) + 1)


class Layers(Program):
    """Quantized layers with random weights, whose results neither saturate nor vanish."""

    def __init__(self):
        super().__init__()
        self.random = np.random.default_rng(0)

    def image(self, shape, storage="u8", zero_point=0, hidden=()):
        limits = np.iinfo(STORAGE[storage])
        codes = self.random.integers(limits.min, limits.max + 1, shape).astype(STORAGE[storage])
        return self.tensor(codes, Quantized(storage, 0.02, zero_point), hidden=hidden)

    def conv(self, x, outputs, kernel=(1, 1), weight_zero=0, **clauses):
        filters = (outputs, *kernel, x.shape[3] // clauses.get("groups", 1))
        element = Quantized("i8", 0.01 / np.prod(filters[1:]) ** 0.5, weight_zero)
        w = self.tensor(self.random.integers(-128, 128, filters, np.int8), element, constant=True)
        shape = (*slide(x, kernel, clauses), outputs)
        y = Quantized("u8", 0.04, 130)
        return self.op("conv2d", [x, w], y, shape, x.hidden, layout="nhwc", **clauses)

    def pool(self, kind, x, kernel, **clauses):
        shape = (*slide(x, kernel, clauses), x.shape[3])
        clauses |= {"kernel": list(kernel), "layout": "nhwc"}
        return self.op(f"{kind}_pool2d", [x], x.element, shape, x.hidden, **clauses)

    def add(self, x, y):
        return self.op("add", [x, y], Quantized("u8", 0.05, 90), x.shape, x.hidden)


@pytest.mark.parametrize(
    ("tile", "shape", "outputs", "hidden"),
    [
        ("4x64", (1, 7, 9, 64), 150, ()),
        ("5x64", (2, 5, 7, 20), 64, (0, 1)),
        ("8x32", (1, 6, 7, 28), 24, ()),
        ("8x16", (1, 1, 3, 136), 16, (2,)),
        ("6x48", (1, 5, 5, 24), 96, ()),
    ],
)
def test_an_overlapped_epilogue_finishes_each_row(tile, shape, outputs, hidden, check):
    p = Layers()
    y = p.conv(p.image(shape, zero_point=7, hidden=hidden), outputs, weight_zero=2)
    y = p.add(y, p.image(y.shape, "i8", hidden=hidden))
    check(with_schedule(p.text(y), f"contract_{tile}_vpdpbusd_overlapped/16"), p.inputs)


@pytest.mark.parametrize(
    ("kernel", "shape", "outputs", "options"),
    [
        ("winograd4_8", (2, 9, 11, 64), 40, {"padding": [1] * 4, "extreme": "mixed"}),
        ("winograd4_3", (1, 8, 8, 32), 32, {"storages": ("i8", "u8"), "extreme": True}),
        ("winograd2_12", (2, 7, 6, 32), 7, {"prepared": True, "hidden": (0, 1, 2)}),
        ("winograd4_2", (2, 35, 35, 32), 8, {"per_sample": True}),
        # Large weights, which the groups of a task share point by point.
        ("winograd4_4", (1, 12, 12, 128), 64, {"padding": [1] * 4, "hidden": ()}),
    ],
)
def test_paired_products(kernel, shape, outputs, options, check):
    text, inputs = conv(shape, outputs, **options)
    check(with_schedule(text, f"{kernel}x32_vpdpwssd_paired"), inputs)


@pytest.mark.parametrize(
    ("kernel", "shape", "outputs", "options"),
    [
        ("winograd4_6", (2, 9, 11, 37), 70, {"padding": [1] * 4, "extreme": "mixed"}),
        ("winograd2_3", (2, 7, 6, 32), 64, {"prepared": True, "hidden": (0, 1, 2)}),
        # Large weights, and a last run with fewer groups.
        ("winograd4_5", (1, 30, 42, 128), 70, {}),
        ("winograd4_5", (1, 12, 12, 128), 64, {"hidden": (0, 1, 2)}),
    ],
)
def test_winograd_with_wide_panels(kernel, shape, outputs, options, check):
    text, inputs = conv(shape, outputs, **options)
    check(with_schedule(text, f"{kernel}x64_vpdpwssd"), inputs)


def test_paired_winograd_without_vnni(check):
    text, inputs = conv((2, 9, 11, 32), 20, padding=[1] * 4, extreme="mixed")
    check(with_schedule(text, "winograd4_4x16_vpmaddwd_paired"), inputs, "avx2")


@pytest.mark.parametrize("kind", ["", "_paired"])
@pytest.mark.parametrize(
    ("tile", "shape", "outputs", "image", "options"),
    [
        ("4x16", (2, 7, 5, 24), 41, {"zero_point": 7}, {"weight_zero": 2}),
        ("2x24", (2, 9, 8, 4), 24, {"hidden": (0, 1, 2)}, {"strides": [2, 3]}),
        ("8x8", (1, 11, 6, 132), 5, {"storage": "i8", "zero_point": 100}, {"strides": [2, 1]}),
        ("4x16", (1, 6, 6, 8), 16, {"zero_point": 9}, {"strides": [2, 2], "padding": [1] * 4}),
    ],
)
def test_a_1x1_conv_of_widened_inputs(kind, tile, shape, outputs, image, options, check):
    p = Layers()
    y = p.conv(p.image(shape, **image), outputs, **options)
    check(with_schedule(p.text(y), f"contract_{tile}_vpmaddwd{kind}"), p.inputs, "avx2")


def test_a_stride_widens_only_the_pixels_that_are_read():
    p = Layers()
    y = p.conv(p.image((1, 20, 20, 7)), 16, strides=[2, 2])
    lowered = lower_to_vector(with_schedule(p.text(y), "contract_4x16_vpmaddwd_7"), "avx2")
    assert "1x10x10x8xi16" in lowered
    assert "20x20x8xi16" not in lowered


@pytest.mark.parametrize(
    ("tile", "shape", "image", "options"),
    [
        ("7x32", (2, 7, 7, 12), {"hidden": (0,)}, {"kernel": (3, 3), "padding": [1] * 4}),
        (
            "4x64",
            (1, 9, 8, 8),
            {"storage": "i8", "zero_point": -128},
            {"kernel": (3, 3), "padding": [0, 1, 1, 0], "strides": [2, 2], "weight_zero": 3},
        ),
        # Three tiles in a line, of which the last is short, and a last panel of one vector.
        ("5x48", (2, 5, 13, 8), {}, {"kernel": (3, 3), "padding": [1] * 4, "weight_zero": 1}),
        # Some windows, and some of their columns, see nothing but padding.
        ("6x16", (1, 2, 2, 4), {}, {"kernel": (2, 5), "padding": [3, 6] * 2, "dilations": [1, 2]}),
    ],
)
def test_a_line_skips_the_padding(tile, shape, image, options, check):
    p = Layers()
    y = p.conv(p.image(shape, **image), 64, **options)
    check(with_schedule(p.text(y), f"line_{tile}_vpdpbusd"), p.inputs)


@pytest.mark.parametrize(("zero_point", "kernel"), [(0, "line"), (1, "contract")])
def test_only_padding_of_the_lowest_code_is_skipped(zero_point, kernel):
    p = Layers()
    x = p.image((1, 7, 7, 64), zero_point=zero_point)
    y = p.conv(x, 128, (3, 3), padding=[1] * 4, strides=[2, 1])
    assert f'qops.kernel = "{kernel}_' in lower_to_vector(p.text(y), TARGET)


@pytest.mark.parametrize("hidden", [(), (0, 1, 2)])
def test_a_residual_is_overwritten_only_after_its_last_use(hidden, target):
    p = Layers()
    a = p.conv(p.image((2, 5, 7, 8), hidden=hidden), 72)
    # Here the residual is also the input, then it is needed again, and then it is not.
    b = p.add(p.conv(a, 72), a)
    c = p.add(p.conv(p.conv(b, 8), 72), b)
    d = p.add(p.conv(p.conv(c, 8), 72), b)
    for ours, expected in zip(
        *(
            qops.compile(p.text(c, d), target=each, threads=2)(*p.inputs)
            for each in (target, "reference")
        ),
        strict=True,
    ):
        np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("kind", ["max", "avg"])
@pytest.mark.parametrize("hidden", [(), (0, 1, 2)])
def test_a_pool_of_many_channels_pads_no_copy(kind, hidden, target):
    p = Layers()
    x = p.image((2, 9, 7, 40), "i8", zero_point=3, hidden=hidden)
    y = p.pool(kind, x, (3, 2), strides=[2, 1], padding=[2, 1, 1, 0])
    assert "subview" not in lower_to_vector(p.text(y), target)
    np.testing.assert_array_equal(p.run(y, target), p.run(y, "reference"))


@pytest.mark.parametrize(("rows", "target_name"), [(1, "avx2"), (3, TARGET), (13, TARGET)])
def test_few_rows_stream_large_weights(rows, target_name, check):
    p = Layers()
    x = p.image((rows, 4096))
    w = p.tensor(p.random.integers(-30, 30, (3100, 4096), np.int8), Quantized("i8"), constant=True)
    text = p.text(p.op("fully_connected", [x, w], "i32", (rows, 3100)))
    assert "memref.prefetch" in lower_to_vector(text, target_name)
    check(text, p.inputs, target_name)


@pytest.mark.parametrize("count", [1000, 300_001])
def test_only_a_large_result_is_prefetched(count, check):
    p = Layers()
    text = p.text(p.op("dequantize", [p.image((count,))], "f32", (count,)))
    assert ("memref.prefetch" in lower_to_vector(text, TARGET)) == (count > 1000)
    check(text, p.inputs)


def test_layers_share_a_kernel_whatever_their_weights_can_saturate(check):
    p = Layers()
    y = p.image((1, 6, 6, 256))
    for _ in range(6):
        weights = p.random.normal(0, 30, (256, 1, 1, 256)).clip(-127, 127).astype(np.int8)
        w = p.tensor(weights, Quantized("i8", 0.002), constant=True)
        y = p.op("conv2d", [y, w], Quantized("u8", 0.02), y.shape, layout="nhwc")
    text = p.text(y)
    assert lower_to_vector(text, "avx2").count('vpmaddubsw_by2_flips"') == 1
    check(text, p.inputs, "avx2")


@pytest.mark.parametrize("hidden", [(), (2, 3)])
@pytest.mark.parametrize("storage", ["u8", "i8"])
@pytest.mark.parametrize(("channels", "width"), [(2, 32), (3, 45), (3, 20)])
def test_planes_are_widened_as_they_are_interleaved(channels, width, storage, hidden, check):
    p = Layers()
    x = p.image((2, channels, 5, width), storage, 9, hidden)
    weights = p.random.integers(-127, 128, (16, channels, 3, 3)).astype(np.int8)
    w = p.tensor(weights, Quantized("i8", 0.002), constant=True)
    shape = (2, 16, 5, width)
    y = p.op(
        "conv2d", [x, w], Quantized("u8", 0.02, 128), shape, hidden, padding=[1] * 4, layout="nchw"
    )
    text = with_schedule(p.text(y), "contract_6x16_vpmaddwd")
    assert hidden or ('"interleave"' in lower_to_vector(text, "avx2")) == (width >= 32)
    check(text, p.inputs, "avx2")
