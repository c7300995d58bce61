"""The depthwise, grouped and Winograd kernels, at their borders and extremes."""

import re

import numpy as np
import pytest
from programs import STORAGE, Program, Quantized, lower_to_vector, run_emulated, with_schedule

import qops

pytestmark = pytest.mark.filterwarnings("ignore:the qops.constant inputs are packed anew")


def conv(
    shape,
    outputs,
    *,
    storages=("u8", "i8"),
    extreme=False,
    prepared=False,
    symmetric=False,
    known="static",
    per_sample=False,
    hidden=(0,),
    **clauses,
):
    """An NHWC conv with zero points on both sides and a `?` batch, as text and inputs."""
    random, p = np.random.default_rng([*shape, outputs]), Program()
    kernel = clauses.pop("kernel", (3, 3))

    def draw(shape, storage):
        limits = np.iinfo(STORAGE[storage])
        if extreme:
            share = 0.5 if extreme == "mixed" else 0.02
            return random.choice([limits.min, limits.max], shape, p=[share, 1 - share]), limits.min
        return random.integers(limits.min, limits.max + 1, shape), limits.min + 100

    codes, zero_point = draw(shape, storages[0])
    x = Quantized(storages[0], 0.02, zero_point)
    x = p.tensor(codes.astype(STORAGE[storages[0]]), x, hidden=hidden)
    filters = (*shape[:per_sample], outputs, *kernel, shape[3] // clauses.get("groups", 1))
    codes, zero_point = draw(filters, storages[1])
    zero_points = 128 * (storages[1] == "u8") if symmetric else zero_point + np.arange(outputs) % 3
    w = Quantized(storages[1], np.full(outputs, 0.01), zero_points, int(per_sample), known)
    w = p.tensor(codes.astype(STORAGE[storages[1]]), w, constant=known == "static" and not prepared)
    bias = p.tensor(random.integers(-(2**31), 2**31, outputs, np.int32), constant=True)
    op = "batch_conv2d" if per_sample else "conv2d"
    y = p.op(op, [x, w], "i32", (1, 1, 1, outputs), [0, 1, 2], bias=bias, layout="nhwc", **clauses)
    return p.text(y, prepared=[w] if prepared else []), p.inputs


def check(text, inputs, target, kernel):
    assert f'qops.kernel = "{kernel}' in lower_to_vector(text, target)
    expected = qops.compile(text, target="reference")(*inputs)
    np.testing.assert_array_equal(qops.compile(text, target=target, threads=2)(*inputs), expected)


def check_emulated(text, inputs, target, folder):
    expected = qops.compile(text, target="reference")(*inputs)
    np.testing.assert_array_equal(run_emulated(text, inputs, target, folder), expected)


@pytest.mark.parametrize("prepared", [False, True])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 9, 7, 32), {"padding": [1] * 4}),
        ((1, 8, 9, 70), {"padding": [0, 2, 1, 0], "strides": [2, 3], "storages": ("i8", "u8")}),
        ((1, 6, 6, 8), {"padding": [4] * 4, "dilations": [2, 1], "kernel": (5, 2)}),
        ((3, 7, 7, 21), {"kernel": (7, 7), "extreme": True, "storages": ("u8", "u8")}),
        ((0, 3, 3, 16), {"kernel": (1, 1)}),
        ((2, 5, 5, 40), {"per_sample": True}),
        ((1, 5, 5, 40), {"known": "given"}),
        # Whole pairs of taps are known to be padding.
        ((1, 1, 1, 32), {"padding": [1] * 4}),
        ((1, 2, 2, 40), {"padding": [2] * 4, "kernel": (5, 5), "storages": ("i8", "i8")}),
    ],
)
def test_depthwise(shape, options, prepared, target):
    case = conv(shape, shape[3], groups=shape[3], prepared=prepared, **options)
    check(*case, target, "depthwise")


@pytest.mark.parametrize("target_name", ["avx2", "avx512", "avx512-vnni"])
@pytest.mark.parametrize(("length", "channels"), [(7, 16), (5, 32), (6, 40), (9, 96), (1, 17)])
def test_depthwise_pixels_share_a_register(length, channels, target_name, tmp_path):
    options = {"padding": [1] * 4, "strides": [1, 1 + length % 2], "storages": ("i8", "i8")}
    case = conv((2, 3, length, channels), channels, groups=channels, symmetric=True, **options)
    check_emulated(*case, target_name, tmp_path)


@pytest.mark.parametrize("target_name", ["avx-vnni", "avx512-vnni"])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 6, 5, 70), {"padding": [1] * 4, "extreme": "mixed"}),
        ((1, 6, 6, 8), {"kernel": (5, 2), "storages": ("i8", "u8"), "prepared": True}),
    ],
)
def test_depthwise_on_bytes(shape, options, target_name, tmp_path):
    text, inputs = conv(shape, shape[3], groups=shape[3], symmetric=True, **options)
    assert "_vpdpbusd" in lower_to_vector(text, target_name)
    check_emulated(text, inputs, target_name, tmp_path)


@pytest.mark.parametrize("target_name", ["avx2", "avx-vnni", "avx512-vnni"])
@pytest.mark.parametrize(
    ("shape", "width", "options"),
    [
        ((2, 5, 7, 70), 2, {"padding": [1] * 4, "symmetric": True, "extreme": "mixed"}),
        ((1, 6, 9, 40), 4, {"strides": [2, 2], "storages": ("i8", "i8"), "symmetric": True}),
        ((2, 4, 4, 12), 4, {"kernel": (1, 2), "per_sample": True, "known": "given"}),
        # The weights are too large to take all channels for each pixel.
        ((1, 3, 4, 500), 4, {"padding": [1] * 4, "storages": ("u8", "u8"), "prepared": True}),
    ],
)
def test_narrow_groups(shape, width, options, target_name, tmp_path):
    text, inputs = conv(shape, shape[3], groups=shape[3] // width, **options)
    assert 'qops.kernel = "grouped' in lower_to_vector(text, target_name)
    check_emulated(text, inputs, target_name, tmp_path)


@pytest.mark.parametrize(
    ("target_name", "inputs", "outputs", "kernel"),
    [
        ("avx512-vnni", 8, 8, "grouped_72"),
        ("avx512-vnni", 16, 16, "contract"),
        ("avx512-vnni", 4, 8, "contract"),
        ("avx2", 8, 8, "contract"),
    ],
)
def test_groups_that_fill_a_register_stay_direct(target_name, inputs, outputs, kernel, tmp_path):
    case = conv((1, 5, 5, 9 * inputs), 9 * outputs, groups=9, symmetric=True)
    assert f'qops.kernel = "{kernel}' in lower_to_vector(case[0], target_name)
    check_emulated(*case, target_name, tmp_path)


@pytest.mark.parametrize(
    ("indices", "shape", "kernel"),
    [
        ("w + t, 0, g * 2 + k", (99, 7, 1, 16), "grouped"),
        ("w + t, g * 2 + k, g * 2 + k", (99, 7, 16, 16), "reduce"),
    ],
)
def test_groups_move_only_the_last_index_of_the_input(indices, shape, kernel, target):
    x = f"tensor<{'x'.join(map(str, shape))}xi8>"
    text = f"""
    !y = tensor<99x5x8x2xi32>
    func.func @main(%x: {x}, %w: tensor<16x3x2xi8>) -> !y {{
      %zero = arith.constant 0 : i32
      %empty = tensor.empty() : !y
      %initial = linalg.fill ins(%zero : i32) outs(%empty : !y) -> !y
      %y = linalg.generic {{
          indexing_maps = [affine_map<(n, w, g, c, t, k) -> (n, {indices})>,
                           affine_map<(n, w, g, c, t, k) -> (g * 2 + c, t, k)>,
                           affine_map<(n, w, g, c, t, k) -> (n, w, g, c)>],
          iterator_types = ["parallel", "parallel", "parallel", "parallel",
                            "reduction", "reduction"]}}
          ins(%x, %w : {x}, tensor<16x3x2xi8>) outs(%initial : !y) {{
      ^bb0(%input: i8, %weight: i8, %sum: i32):
        %0 = arith.extsi %input : i8 to i32
        %1 = arith.extsi %weight : i8 to i32
        %2 = arith.muli %0, %1 : i32
        %3 = arith.addi %sum, %2 : i32
        linalg.yield %3 : i32
      }} -> !y
      return %y : !y
    }}"""
    random = np.random.default_rng(0)
    inputs = [random.integers(-128, 128, size, np.int8) for size in (shape, (16, 3, 2))]
    check(text, inputs, target, kernel)


def test_depthwise_overlaps_blocks_rather_than_load_an_odd_width():
    text, _ = conv((1, 28, 28, 58), 58, groups=58, symmetric=True)
    assert "depthwise_9x2" in lower_to_vector(text, "avx512-vnni")


def name_winograd(form, target):
    if target == "host":
        pytest.skip("its schedules have other names on each machine")
    return form + ("x16_vpmaddwd" if target == "avx2" else "x8_pmaddwd")


WINOGRAD_CASES = [
    ((2, 14, 14, 64), 64, {"padding": [1] * 4}),
    ((1, 9, 13, 37), 17, {"storages": ("i8", "u8"), "prepared": True}),
    ((2, 7, 10, 3), 5, {"padding": [2, 0, 1, 3], "storages": ("i8", "i8"), "hidden": (0, 1, 2)}),
    ((3, 6, 5, 1), 40, {"padding": [1] * 4, "per_sample": True}),
    ((2, 6, 9, 18), 20, {"per_sample": True, "known": "given"}),
    # The transforms near their largest, and then the sums, with the most channels allowed.
    ((4, 22, 22, 16), 16, {"extreme": "mixed", "storages": ("u8", "u8")}),
    ((1, 6, 6, 608), 16, {"padding": [1] * 4, "extreme": True, "storages": ("u8", "u8")}),
    ((0, 14, 14, 16), 16, {}),
]


@pytest.mark.parametrize("form", ["winograd2_5", "winograd4_3"])
@pytest.mark.parametrize(("shape", "outputs", "options"), WINOGRAD_CASES)
def test_winograd(shape, outputs, options, form, target):
    text, inputs = conv(shape, outputs, **options)
    check(with_schedule(text, name_winograd(form, target) + "/7"), inputs, target, form)


@pytest.mark.parametrize(("shape", "outputs", "options"), WINOGRAD_CASES[:3])
@pytest.mark.parametrize(("name", "dot"), [("avx512", "vpmaddwd"), ("avx512-vnni", "vpdpwssd")])
def test_winograd_in_512_bits(shape, outputs, options, name, dot, tmp_path):
    text, inputs = conv(shape, outputs, **options)
    check_emulated(with_schedule(text, f"winograd4_14x32_{dot}"), inputs, name, tmp_path)


def test_winograd_takes_a_large_image_in_slabs(target):
    text, inputs = conv((1, 400, 400, 2), 2)
    text = with_schedule(text, name_winograd("winograd4_6", target) + "/12")
    assert "winograd_input" in lower_to_vector(text, target)
    check(text, inputs, target, "winograd4")


@pytest.mark.parametrize(
    "options", [{"padding": [1] * 4, "hidden": (0, 1, 2)}, {"per_sample": True}], ids=str
)
def test_winograd_keeps_the_inputs_of_few_channels_in_their_task(options, target):
    text, inputs = conv((2, 69, 75, 19), 9 if target == "x86-64" else 18, **options)
    text = with_schedule(text, name_winograd("winograd4_5", target))
    assert "winograd_input" not in lower_to_vector(text, target)
    check(text, inputs, target, "winograd4")


@pytest.mark.parametrize(
    ("target_name", "side", "channels", "kernel"),
    [
        ("avx2", 56, 64, "winograd4"),
        ("avx2", 14, 256, "winograd4"),
        ("avx2", 7, 512, "contract"),
        ("avx512-vnni", 28, 128, "winograd4"),
        ("avx512-vnni", 14, 256, "contract"),
    ],
)
def test_winograd_is_for_images_that_outweigh_their_weights(side, channels, kernel, target_name):
    text, _ = conv(
        (1, side, side, channels), channels, padding=[1] * 4, prepared=True, symmetric=True
    )
    assert f'qops.kernel = "{kernel}' in lower_to_vector(text, target_name)


def test_winograd_stops_before_its_sums_could_overflow():
    check(*conv((1, 12, 12, 1024), 32, extreme=True, storages=("u8", "u8")), "x86-64", "contract")


@pytest.mark.parametrize(("groups", "kernel"), [(40, "depthwise"), (10, "grouped")])
def test_depthwise_weights_are_prepared_even_after_a_check(groups, kernel):
    text, _ = conv((1, 5, 5, 40), 40, groups=groups, prepared=True, hidden=(0, 1, 2))
    main = lower_to_vector(text, "avx2").partition("func.func @main(")[2].partition("func.func")[0]
    assert re.findall(r'qops.kernel = "([a-z]+)', main) == [kernel]


@pytest.mark.parametrize("target_name", ["host", "cuda-sim"])
def test_a_dynamic_loop_may_slide_over_static_weights(target_name):
    text = """
    func.func @main(%x: tensor<4x8xf32>, %y: tensor<4x?xf32>) -> tensor<4x?xf32> {
      %w = arith.constant dense<[0., 1., 2., 3., 4., 5., 6., 7., 8., 9.]> : tensor<10xf32>
      %sums = linalg.generic {
          iterator_types = ["parallel", "parallel", "reduction"],
          indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j + k)>,
                           affine_map<(i, j, k) -> (i, j)>]}
          ins(%x, %w : tensor<4x8xf32>, tensor<10xf32>) outs(%y : tensor<4x?xf32>) {
      ^bb0(%a: f32, %b: f32, %sum: f32):
        %product = arith.mulf %a, %b : f32
        %next = arith.addf %sum, %product : f32
        linalg.yield %next : f32
      } -> tensor<4x?xf32>
      return %sums : tensor<4x?xf32>
    }"""
    x, y = np.ones((4, 8), np.float32), np.zeros((4, 3), np.float32)
    np.testing.assert_array_equal(qops.compile(text, target_name)(x, y), [[28, 36, 44]] * 4)
