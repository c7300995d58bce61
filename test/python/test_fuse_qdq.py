"""`--qops-fuse-qdq` on each of upstream's convs and matmuls, against the reference."""

import numpy as np
import pytest

import qops

WINDOW = "{strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}"
TRANSPOSED = """indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (n, k)>,
                                 affine_map<(m, n, k) -> (m, n)>]"""
# An image is `HW`, a kernel `hw` and a result `yx`; the image has a row to spare.
SIZES = {"n": 2, "g": 3, "c": 4, "f": 5, "m": 6, "H": 8, "W": 7, "h": 3, "w": 2, "y": 3, "x": 5}
# Name, attributes, then the dimensions of the input, the weights and the result.
WITH_BOTH_FORMS = [
    ("conv_2d_nchw_fchw", WINDOW, "ncHW", "fchw", "nfyx"),
    ("conv_2d_nhwc_fhwc", WINDOW, "nHWc", "fhwc", "nyxf"),
    ("conv_2d_nhwc_hwcf", WINDOW, "nHWc", "hwcf", "nyxf"),
    ("conv_2d_ngchw_gfchw", WINDOW, "ngcHW", "gfchw", "ngfyx"),
    ("conv_2d_nhwgc_gfhwc", WINDOW, "nHWgc", "gfhwc", "nyxgf"),
    ("depthwise_conv_2d_nhwc_hwc", WINDOW, "nHWg", "hwg", "nyxg"),
    ("depthwise_conv_2d_nhwc_hwcm", WINDOW, "nHWg", "hwgf", "nyxgf"),
    ("matmul", "", "mc", "cf", "mf"),
    ("batch_matmul", "", "nmc", "ncf", "nmf"),
]
FLOAT_ONLY = [
    ("conv_2d_ngchw_fgchw", WINDOW, "ngcHW", "fgchw", "ngfyx"),
    ("depthwise_conv_2d_nchw_chw", WINDOW, "ngHW", "ghw", "ngyx"),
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


def run_before_and_after(text, options, inputs):
    fused = qops.Module(text).run_passes(f"qops-fuse-qdq{{{options}}}")
    once = str(fused)
    assert not any(f"linalg.{kind}" in once for kind in ("conv", "depth", "quant", "mat", "batch"))
    assert any(f"qops.{op}" in once for op in ("conv2d", "matmul", "fully_connected"))
    assert str(fused.run_passes(f"qops-fuse-qdq{{{options}}}")) == once
    return [qops.compile(module, target="reference")(*inputs) for module in (text, fused)]


@pytest.mark.parametrize("hidden", ["", "nm", "nHWyx"])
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


@pytest.mark.parametrize("hidden", ["", "nHWyx"])
@pytest.mark.parametrize("init", ["zero", "bias", "any"])
@pytest.mark.parametrize("form", WITH_BOTH_FORMS + FLOAT_ONLY, ids=lambda form: form[0])
def test_float_op_stays_within_a_step(form, init, hidden):
    name, attributes, image, weights, result = form
    channel = get_channel(result)
    filter_type = "!quant.uniform<i8:f32, 0.01:2>"
    if channel in weights and not {"g", "f"} <= set(weights):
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
