"""Chains of layers that run on a few rows of an image at a time."""

import re
import threading

import numpy as np
import pytest
from programs import Quantized, as_list, lower_to_vector
from test_layer_kernels import Layers

import qops

SAME = {"padding": [1] * 4}


def list_kernels(text, target):
    """Each chain as the kinds of its kernels, such as "depthwise contract"."""
    names = re.findall(r'qops.kernel = "(\w+)"', lower_to_vector(text, target))
    return [" ".join(part.split("_")[0] for part in name.split("_then_")) for name in names]


def check(p, results, target):
    text = p.text(*results)
    ours, expected = (
        as_list(qops.compile(text, target=each, threads=2)(*p.inputs))
        for each in (target, "reference")
    )
    for pair in zip(ours, expected, strict=True):
        np.testing.assert_array_equal(*pair)


def depthwise(p, x, kernel=(3, 3), **clauses):
    return p.conv(x, x.shape[3], kernel, groups=x.shape[3], **clauses)


def residual_block(p):
    x = p.conv(p.image((4, 56, 40, 4)), 8)
    return [p.add(p.conv(depthwise(p, p.conv(x, 256), **SAME), 8), x)]


def strided_block(p):
    x = p.conv(p.image((3, 83, 61, 8), "i8", zero_point=3), 128, weight_zero=2)
    y = depthwise(p, x, (5, 3), strides=[2, 1], padding=[2, 0, 3, 1])
    return [p.conv(y, 8)]


def more_rows_than_its_input(p):
    x = p.conv(p.image((1, 64, 61, 4)), 128)
    return [depthwise(p, x, (1, 1), padding=[0, 0, 1, 1])]


def conv_and_max_pool(p):
    x = p.conv(p.image((3, 112, 112, 3), zero_point=9), 64, (3, 3), **SAME)
    return [p.pool("max", x, (3, 3), strides=[2, 2], **SAME)]


def conv_and_average_pool(p):
    return [p.pool("avg", p.conv(p.image((1, 128, 96, 8)), 48), (2, 2), strides=[2, 2])]


CHAINS = {
    residual_block: "contract depthwise contract",
    strided_block: "depthwise contract",
    more_rows_than_its_input: "contract depthwise",
    conv_and_max_pool: "contract map",
    conv_and_average_pool: "contract map",
}


@pytest.mark.parametrize("build", CHAINS)
def test_a_chain_runs_in_bands(build, target):
    p = Layers()
    results = build(p)
    assert any(CHAINS[build] in chain for chain in list_kernels(p.text(*results), "avx512-vnni"))
    check(p, results, target)


def test_an_image_that_is_needed_later_stays_whole(target):
    p = Layers()
    wide = depthwise(p, p.image((1, 64, 96, 96)), **SAME)
    y = p.conv(wide, 8)
    assert list_kernels(p.text(y), "avx512-vnni") == ["depthwise contract"]
    assert list_kernels(p.text(y, wide), "avx512-vnni") == ["depthwise", "contract"]
    check(p, [y, wide], target)


def test_small_images_are_not_cut():
    p = Layers()
    y = p.conv(depthwise(p, p.image((1, 28, 28, 96)), **SAME), 8)
    assert list_kernels(p.text(y), "avx512-vnni") == ["depthwise", "contract"]


def draw_chain(seed):
    """Layers with any window, on images that are large enough for bands."""
    p, random = Layers(), np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    shape = (pick(1, 2, 3), pick(60, 64, 75, 96), pick(61, 80), pick(3, 8))
    x = p.conv(p.image(shape, pick("u8", "i8"), pick(0, 5)), pick(96, 136))
    results = []
    for _ in range(pick(2, 3)):
        kernel = (pick(1, 2, 3, 5), pick(1, 3))
        window = {
            "strides": [pick(1, 1, 2, 3), 1],
            "dilations": [pick(1, 1, 2), 1],
            "padding": [pick(0, 1, 2), 0, pick(0, 1, 3), pick(0, 1)],
        }
        kind = pick("depthwise", "depthwise", "max", "avg", "conv", "add")
        if kind == "depthwise":
            x = depthwise(p, x, kernel, weight_zero=pick(0, 1), **window)
        elif kind == "conv":
            x = p.conv(x, pick(8, 40), strides=window["strides"], weight_zero=pick(0, 1))
        elif kind == "add":
            x = p.add(depthwise(p, x, **SAME), x)
        else:
            window["padding"] = np.minimum(window["padding"], np.array(kernel * 2) - 1).tolist()
            x = p.pool(kind, x, kernel, **window)
        results += [x] * (random.random() < 0.1)
    if random.random() < 0.2:
        x = p.op("dequantize", [x], "f32", x.shape)
    elif random.random() < 0.2:
        x = p.op("requantize", [x], Quantized("i8", 0.1), x.shape)
    return p, [x, *results]


@pytest.mark.parametrize("seed", range(3))
def test_random_chains(seed, target):
    check(*draw_chain(seed), target)


def test_kernels_fit_the_documented_stack():
    """Bands and Winograd's sums are the largest things on it. Tables by channel stay off it."""
    p = Layers()
    x = p.image((1, 28, 1, 65536), zero_point=1)
    results = [*residual_block(p), p.conv(depthwise(p, x, (3, 1), padding=[1, 0, 1, 0]), 8)]
    results += [p.conv(p.image((1, 28, 28, 128)), 128, (3, 3), **SAME)]
    function = qops.compile(p.text(*results), threads=1)
    found = []
    default = threading.stack_size(256 << 10)
    try:
        thread = threading.Thread(target=lambda: found.extend(function(*p.inputs)))
        thread.start()
    finally:
        threading.stack_size(default)
    thread.join()
    for pair in zip(found, function(*p.inputs), strict=True):
        np.testing.assert_array_equal(*pair)
