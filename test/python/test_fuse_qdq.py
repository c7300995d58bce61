"""`--qops-fuse-qdq` on each of upstream's convs and matmuls, against the reference."""

import re

import numpy as np
import pytest

import qops

WINDOW = "{strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}"
TRANSPOSED = """indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (n, k)>,
                                 affine_map<(m, n, k) -> (m, n)>]"""
LINE = "{strides = dense<2> : tensor<1xi64>, dilations = dense<1> : tensor<1xi64>}"
VOLUME = (
    "{strides = dense<[2, 2, 1]> : tensor<3xi64>, dilations = dense<[2, 1, 2]> : tensor<3xi64>}"
)
# An image is `HW`, a kernel `hw` and a result `yx`; the image has a row to spare.
SIZES = {"n": 2, "g": 3, "c": 4, "f": 5, "m": 6, "H": 8, "W": 7, "h": 3, "w": 2, "y": 3, "x": 5}
SIZES |= {"D": 6, "d": 2, "z": 2, "b": 1}
# Name, attributes, then the dimensions of the input, the weights and the result.
WITH_BOTH_FORMS = [
    ("conv_2d_nchw_fchw", WINDOW, "ncHW", "fchw", "nfyx"),
    ("conv_2d_nhwc_fhwc", WINDOW, "nHWc", "fhwc", "nyxf"),
    ("conv_2d_nhwc_hwcf", WINDOW, "nHWc", "hwcf", "nyxf"),
    ("conv_2d_ngchw_gfchw", WINDOW, "ngcHW", "gfchw", "ngfyx"),
    ("conv_2d_nhwgc_gfhwc", WINDOW, "nHWgc", "gfhwc", "nyxgf"),
    ("depthwise_conv_2d_nhwc_hwc", WINDOW, "nHWg", "hwg", "nyxg"),
    ("depthwise_conv_2d_nhwc_hwcm", WINDOW, "nHWg", "hwgf", "nyxgf"),
    ("conv_3d_ndhwc_dhwcf", VOLUME, "nDHWc", "dhwcf", "nzyxf"),
    ("matmul", "", "mc", "cf", "mf"),
    ("batch_matmul", "", "nmc", "ncf", "nmf"),
    ("batch_matmul", "", "bmc", "bcf", "bmf"),
]
PLAIN_CONVS = [
    ("conv_1d_ncw_fcw", LINE, "ncH", "fch", "nfy"),
    ("conv_1d_nwc_wcf", LINE, "nHc", "hcf", "nyf"),
    ("depthwise_conv_1d_ncw_cw", LINE, "ngH", "gh", "ngy"),
    ("conv_3d_ncdhw_fcdhw", VOLUME, "ncDHW", "fcdhw", "nfzyx"),
    ("depthwise_conv_3d_ndhwc_dhwcm", VOLUME, "nDHWg", "dhwgf", "nzyxgf"),
    ("conv_2d_ngchw_fgchw", WINDOW, "ngcHW", "fgchw", "ngfyx"),
    ("depthwise_conv_2d_nchw_chw", WINDOW, "ngHW", "ghw", "ngyx"),
]
FLOAT_ONLY = [
    *PLAIN_CONVS,
    ("batch_matvec", "", "nmc", "nc", "nm"),
    ("matmul", TRANSPOSED, "cm", "fc", "mf"),
    ("matvec", "", "mc", "c", "m"),
    ("vecmat", "", "c", "cf", "f"),
]


def tensor(dims, element, hidden=""):
    return f"tensor<{''.join('?x' if d in hidden else f'{SIZES[d]}x' for d in dims)}{element}>"


def draw(dims, dtype):
    random = np.random.default_rng(len(dims))
    return random.integers(-128, 128, [SIZES[d] for d in dims]).astype(dtype)


def get_channel(result):
    return next(dim for dim in "fgm" if dim in result)


def make_init(kind, result, element, hidden):
    """Defines `%init` from the arguments `%any` and `%vector`."""
    type, channel = tensor(result, element, hidden), get_channel(result)
    if kind == "zero":
        zero = "0.0" if element == "f32" else "0"
        return f"""%zero = arith.constant {zero} : {element}
                   %init = linalg.fill ins(%zero : {element}) outs(%any : {type}) -> {type}"""
    if kind == "bias":
        others = [index for index, dim in enumerate(result) if dim != channel]
        return f"""%init = linalg.broadcast ins(%vector : {tensor(channel, element)})
                   outs(%any : {type}) dimensions = {others}"""
    return f"%init = tensor.cast %any : {type} to {type}"


def mark_as_float(match):
    return match[1] + ("{qops.keep_float, " if match[2] == "{" else " {qops.keep_float} ins")


def run_before_and_after(text, options, inputs):
    fused = qops.Module(text).run_passes(f"qops-fuse-qdq{{{options}}}")
    # Otherwise the reference would fuse a float sum too.
    text = re.sub(r"(%sum = [^{]*?)(\{| ins)", mark_as_float, text, count=1)
    once = str(fused)
    assert not any(f"linalg.{kind}" in once for kind in ("conv", "depth", "quant", "mat", "batch"))
    assert any(f"qops.{op}" in once for op in ("conv2d", "matmul", "fully_connected"))
    assert str(fused.run_passes(f"qops-fuse-qdq{{{options}}}")) == once
    return [qops.compile(module, target="reference")(*inputs) for module in (text, fused)]


@pytest.mark.parametrize("hidden", ["", "nm", "nDHWzyx"])
@pytest.mark.parametrize("init", ["zero", "bias", "any"])
@pytest.mark.parametrize("form", WITH_BOTH_FORMS, ids=lambda form: form[0])
def test_integer_op_keeps_its_bits(form, init, hidden):
    name, attributes, image, weights, result = form
    name = f"{name}_q" if "conv" in name else f"quantized_{name}"
    x, w = tensor(image, "i8", hidden), tensor(weights, "i8")
    y, channel = tensor(result, "i32", hidden), get_channel(result)
    text = f"""
    func.func @main(%x: {x}, %w: {w}, %any: {y}, %vector: {tensor(channel, "i32")},
                    %byte: tensor<i8>) -> {y} {{
      %zx = arith.constant -128 : i32
      %code = tensor.extract %byte[] : tensor<i8>
      %zw = arith.extsi %code : i8 to i32
      {make_init(init, result, "i32", hidden)}
      %y = linalg.{name} {attributes} ins(%x, %w, %zx, %zw : {x}, {w}, i32, i32)
          outs(%init : {y}) -> {y}
      return %y : {y}
    }}"""
    inputs = [draw(image, np.int8), draw(weights, np.int8), draw(result, np.int32) << 24]
    inputs += [draw(channel, np.int32) << 24, np.array(-7, np.int8)]
    before, after = run_before_and_after(text, "exact-only=true", inputs)
    np.testing.assert_array_equal(after, before, strict=True)


@pytest.mark.parametrize("hidden", ["", "nDHWzyx"])
@pytest.mark.parametrize("form", WITH_BOTH_FORMS[:8] + PLAIN_CONVS, ids=lambda form: form[0])
def test_plain_conv_keeps_its_bits(form, hidden):
    name, attributes, image, weights, result = form
    x, w, y = tensor(image, "i8", hidden), tensor(weights, "i8"), tensor(result, "i32", hidden)
    text = f"""
    func.func @main(%x: {x}, %w: {w}, %any: {y}) -> {y} {{
      %y = linalg.{name} {attributes} ins(%x, %w : {x}, {w}) outs(%any : {y}) -> {y}
      return %y : {y}
    }}"""
    inputs = [draw(image, np.int8), draw(weights, np.int8), draw(result, np.int32)]
    before, after = run_before_and_after(text, "exact-only=true", inputs)
    np.testing.assert_array_equal(after, before, strict=True)


@pytest.mark.parametrize("maps", ["km nk mn", "mk kn nm", "kbm nbk mbn", "mjk njk mn"])
def test_generic_matmul_in_any_order_gets_a_kernel(maps):
    sizes, operands = {"m": 6, "n": 16, "k": 8, "b": 2, "j": 3}, maps.split()
    loops = sorted(set(maps) - {" "})
    x, w, y = (
        f"tensor<{''.join(f'{sizes[d]}x' for d in dims)}{element}>"
        for dims, element in zip(operands, ("i8", "i8", "i32"), strict=True)
    )
    spelled = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(d)})>" for d in operands)
    text = f"""
    func.func @main(%x: {x}, %w: {w}) -> {y} {{
      %zero = arith.constant dense<0> : {y}
      %y = linalg.contract indexing_maps = [{spelled}] ins(%x, %w : {x}, {w})
          outs(%zero : {y}) -> {y}
      return %y : {y}
    }}"""
    assert "#qkernel.direct" in str(
        qops.Module(text).run_passes("qops-to-cpu-kernels{target=avx2}")
    )
    random = np.random.default_rng(0)
    a, b = (random.integers(-128, 128, [sizes[d] for d in dims], np.int8) for dims in operands[:2])
    expected = np.einsum("{},{}->{}".format(*operands), a.astype(np.int32), b.astype(np.int32))
    np.testing.assert_array_equal(qops.compile(text)(a, b), expected, strict=True)


@pytest.mark.parametrize("seed", range(24))
def test_generic_conv_in_any_layout(seed):
    random = np.random.default_rng(seed)
    image, weights, result = (
        "".join(random.permutation(list(d))) for d in ("ngcHW", "gfchw", "ngfyx")
    )
    loops = ", ".join(order := random.permutation(list("ngfyxchw")))
    indices = {"H": "y * 2 + h", "W": "w * 2 + x"}
    maps = ", ".join(
        f"affine_map<({loops}) -> ({', '.join(indices.get(d, d) for d in dims)})>"
        for dims in (image, weights, result)
    )
    kinds = ", ".join('"reduction"' if loop in "chw" else '"parallel"' for loop in order)
    hidden = ["", "n", "nHWyx"][seed % 3]
    x, w, y = tensor(image, "i8", hidden), tensor(weights, "i8"), tensor(result, "i32", hidden)
    text = f"""
    func.func @main(%x: {x}, %w: {w}, %any: {y}) -> {y} {{
      %zero = arith.constant 200 : i32
      %y = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
          ins(%x, %w : {x}, {w}) outs(%any : {y}) {{
      ^bb0(%a: i8, %b: i8, %sum: i32):
        %0 = arith.extui %a : i8 to i32
        %1 = arith.subi %0, %zero : i32
        %2 = arith.extsi %b : i8 to i32
        %3 = arith.muli %2, %1 : i32
        %4 = arith.addi %3, %sum : i32
        linalg.yield %4 : i32
      }} -> {y}
      return %y : {y}
    }}"""
    inputs = [draw(image, np.int8), draw(weights, np.int8), draw(result, np.int32)]
    raised = str(qops.Module(text).run_passes("qops-from-upstream"))
    assert "qops.conv2d" in raised or (image[-1], result[-1]) == ("c", "f")
    expected, actual = (qops.compile(text, target)(*inputs) for target in ("reference", "host"))
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("hidden", ["", "nDHWzyx"])
@pytest.mark.parametrize("init", ["zero", "bias", "any"])
@pytest.mark.parametrize("form", WITH_BOTH_FORMS + FLOAT_ONLY, ids=lambda form: form[0])
def test_float_op_stays_within_a_step(form, init, hidden):
    name, attributes, image, weights, result = form
    channel = get_channel(result)
    filter_type = "!quant.uniform<i8:f32, 0.01:2>"
    if channel in weights:
        scales = ", ".join(f"{0.01 + 0.002 * i}:{i}" for i in range(SIZES[channel]))
        filter_type = f"!quant.uniform<i8:f32:{weights.index(channel)}, {{{scales}}}>"
    x, w = tensor(image, "!quant.uniform<i8:f32, 0.1:-9>", hidden), tensor(weights, filter_type)
    xf, wf = tensor(image, "f32", hidden), tensor(weights, "f32")
    y, yf = tensor(result, "!quant.uniform<i8:f32, 1.0:-50>", hidden), tensor(result, "f32", hidden)
    text = f"""
    func.func @main(%x: {x}, %w: {w}, %any: {yf}, %vector: {tensor(channel, "f32")}) -> {y} {{
      %xf = quant.dcast %x : {x} to {xf}
      %wf = quant.dcast %w : {w} to {wf}
      {make_init(init, result, "f32", hidden)}
      %sum = linalg.{name} {attributes} ins(%xf, %wf : {xf}, {wf}) outs(%init : {yf}) -> {yf}
      %floor = arith.constant 0.0 : f32
      %zeros = linalg.fill ins(%floor : f32) outs(%any : {yf}) -> {yf}
      %relu = linalg.max ins(%sum, %zeros : {yf}, {yf}) outs(%any : {yf}) -> {yf}
      %y = quant.qcast %relu : {yf} to {y}
      return %y : {y}
    }}"""
    inputs = [draw(image, np.int8), draw(weights, np.int8)]
    inputs += [draw(result, np.float32) / 8, draw(channel, np.float32) / 8]
    before, after = run_before_and_after(text, "", inputs)
    assert len(np.unique(before)) > 1
    assert np.abs(after.astype(int) - before).max() <= 1
