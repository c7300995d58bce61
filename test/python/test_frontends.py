"""Files that torch-mlir and TFLite's converter wrote; the scripts beside them say how."""

import re
from pathlib import Path

import numpy as np
import pytest

import qops

FILES = sorted(Path(__file__).with_name("frontends").glob("*.mlir*"))
on_each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


@on_each_file
def test_agrees_with_its_source_and_on_every_target(path, capfd):
    data = np.load(path.with_suffix(".npz"))
    expected = qops.compile(path, "reference")(data["x"])
    # PyTorch adds in float, so a sum near a tie can round the other way.
    assert np.abs(expected.astype(float) - data["y"]).max() <= 1.01 * data["step"]
    assert len(np.unique(expected)) > 3
    for target in ("host", "cuda-sim"):
        np.testing.assert_array_equal(qops.compile(path, target)(data["x"]), expected, strict=True)
    assert capfd.readouterr().err == ""


@on_each_file
def test_every_product_gets_an_integer_kernel(path):
    module = qops.Module(path)
    count = len(re.findall(r"= (?:linalg|tosa)\.\w*(?:conv|matmul)", str(module)))
    kernels = str(module.run_passes("qops-to-cpu-kernels{target=avx512-vnni}"))
    assert len(re.findall(r"input <[su]i8>", kernels)) == kernels.count("#qkernel.") == count > 0


@on_each_file
def test_a_second_run_changes_nothing(path):
    once = qops.Module(path).run_passes("qops-from-upstream")
    assert str(once.run_passes("qops-from-upstream")) == str(once)


def test_an_open_batch_takes_any_size():
    path = next(path for path in FILES if path.stem == "torch_vision_open_batch")
    function, x = qops.compile(path), np.load(path.with_suffix(".npz"))["x"]
    np.testing.assert_array_equal(function(x[1:2]), function(x)[1:2])


def test_float_products_share_one_warning(capfd):
    dequantize = "qops.dequantize %w : (tensor<4x4x!quant.uniform<i8:f32, 0.5>>) -> !f"
    product = "linalg.matmul ins({}, %real : !f, !f) outs(%x : !f) -> !f"
    qops.compile(f"""
    !f = tensor<4x4xf32>
    func.func @main(%x: !f, %w: tensor<4x4x!quant.uniform<i8:f32, 0.5>>) -> !f {{
      %real = {dequantize}
      %0 = {product.format("%x")}
      %1 = {product.format("%0")}
      return %1 : !f
    }}""")
    (line,) = capfd.readouterr().err.splitlines()
    assert line.endswith(
        ":5:12: warning: 'linalg.matmul' op stays float: its input does not come from a dequantize"
        " (the first of 2 such ops)"
    )


@pytest.mark.parametrize("target", ["host", "cuda-sim"])
def test_a_cast_to_a_static_size_is_checked(target):
    """torch-mlir writes a wrong one where two sizes are open before a Linear."""
    text = """
    func.func @main(%x: tensor<?xf32>) -> tensor<2xf32> {
      %0 = math.absf %x : tensor<?xf32>
      %1 = tensor.cast %0 : tensor<?xf32> to tensor<2xf32>
      return %1 : tensor<2xf32>
    }"""
    function = qops.compile(text, target)
    np.testing.assert_array_equal(function(np.float32([-1, 2])), [1, 2])
    with pytest.raises(qops.Error, match="dimension 0 is 3, expected 2"):
        function(np.ones(3, np.float32))


def test_a_tflite_file_is_told_from_mlir(tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(b"\x1c\0\0\0TFL3\x14\0")
    with pytest.raises(qops.Error, match="this is a TFLite file; tosa-converter-for-tflite"):
        qops.compile(path)
