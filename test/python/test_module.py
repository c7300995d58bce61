"""qops.Module, and the forms of model that qops.compile takes."""

import copy
import subprocess
import sys

import numpy as np
import pytest

import qops

TEXT = """
func.func @double(%x: tensor<?xi32>) -> tensor<?xi32> {
  %unused = arith.constant 7 : i32
  %y = arith.addi %x, %x : tensor<?xi32>
  return %y : tensor<?xi32>
}
"""


def doubles(model):
    function = qops.compile(model, target="reference")
    return function(np.array([1, 2], np.int32)).tolist() == [2, 4]


def test_every_form_of_model_compiles(tmp_path):
    module = qops.Module(TEXT)
    text_file, bytecode_file = tmp_path / "a modèle {1}.mlir", tmp_path / "model.mlirbc"
    text_file.write_bytes(b"\xef\xbb\xbf" + TEXT.replace("\n", "\r\n").encode())
    bytecode_file.write_bytes(module.to_bytecode())
    forms = [module, TEXT, TEXT.replace("\n", " "), str(module), module.to_bytecode()]
    for model in [*forms, text_file, str(text_file), bytecode_file]:
        assert doubles(model)


def test_compiling_leaves_the_module_as_it_was():
    module = qops.Module(TEXT)
    before = str(module)
    qops.compile(module)
    assert str(module) == before


@pytest.mark.parametrize("pipeline", ["cse", "func.func(cse)", "builtin.module(canonicalize)"])
def test_passes_change_the_module_but_not_its_copy(pipeline):
    module = qops.Module(TEXT)
    before = copy.copy(module)
    assert module.run_passes(pipeline) is module
    assert "constant" not in str(module)
    assert "constant" in str(before)


def test_failed_passes_change_nothing():
    module = qops.Module(TEXT)
    before = str(module)
    with pytest.raises(qops.Error, match="no-such-pass"):
        module.run_passes("cse,no-such-pass")
    with pytest.raises(qops.Error, match="bufferized"):
        module.run_passes("cse,one-shot-bufferize")
    assert str(module) == before


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("missing.mlir", {}, "missing.mlir: No such file"),
        (TEXT.replace("addi", "addf"), {}, "<source>:4:8: 'arith.addf' op"),
        (b"ML\xefR\xff", {}, "<source>"),
        (42, {}, "expected MLIR text, bytecode or a path, got int"),
        (TEXT, {"target": "z80"}, "unknown target 'z80'"),
        (TEXT, {"entry": "other"}, "no function @other"),
        (TEXT, {"threads": 0}, "threads is 0"),
        (TEXT, {"threads": 2**40}, "threads is"),
    ],
)
def test_bad_models_and_options_raise(model, options, message):
    with pytest.raises(qops.Error, match=message):
        qops.compile(model, **options)


DEQUANTIZE = """
func.func @main(%q: tensor<2x!qops.dynamic<u8>>) -> tensor<2xf32> {
  %x = qops.dequantize %q : (tensor<2x!qops.dynamic<u8>>) -> tensor<2xf32>
  return %x : tensor<2xf32>
}
"""


def test_frozen_inputs_become_constants():
    q = np.array([3, 200], np.uint8)
    module = qops.Module(DEQUANTIZE).freeze({1: 0.5, 2: 4}).run_passes("qops-fold-params")
    assert "qops.dynamic" not in str(module)
    assert qops.compile(module)(q).tolist() == [-0.5, 98]
    module.freeze({0: q[::-1]})
    q[:] = 0
    assert qops.compile(module)().tolist() == [98, -0.5]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({1: 0.5, 3: 0}, "@main has no input 3"),
        ({-1: 0}, "not the position"),
        ({"scale": 0.5}, "not the position"),
        ({1: None}, "dtype object"),
        ({1: 0.5, 0: np.zeros(3, np.uint8)}, r"input 0 .* got uint8\[3\], expected uint8\[2\]"),
    ],
)
def test_failed_freezing_changes_nothing(values, message):
    module = qops.Module(DEQUANTIZE)
    with pytest.raises(qops.Error, match=message):
        module.freeze(values)
    assert str(module) == str(qops.Module(DEQUANTIZE))


def test_onnx_is_imported_only_when_needed():
    code = "import sys, qops; assert 'onnx' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
    with pytest.raises(AttributeError):
        _ = qops.no_such_name


def test_a_string_that_is_no_model_gets_a_hint(tmp_path):
    path = tmp_path / "model.mlir"
    path.write_text(TEXT)
    with pytest.raises(qops.Error, match=r"give a pathlib\.Path"):
        qops.Module(str(path))
    with pytest.raises(qops.Error, match="empty string, expected MLIR text or a path"):
        qops.compile("")


@pytest.mark.parametrize("threads", ["2", 1.5])
def test_threads_must_be_an_integer(threads):
    with pytest.raises(qops.Error, match=f"the number of threads is {threads!r}"):
        qops.compile(TEXT, threads=threads)


@pytest.mark.parametrize(
    ("pipeline", "cause"),
    [
        ("qops-fold-params{remarks=maybe}", "--remarks option: 'maybe' is invalid"),
        ("qops-convert-layout{to=nwhc}", "--to option: Cannot find option named 'nwhc'"),
        ("canonicalize{max-iterations=many}", "--max-iterations option: 'many'"),
        ("qops-fold-params{remark=1}", "no such option remark"),
    ],
)
def test_a_bad_pass_option_is_explained_in_the_error(capfd, pipeline, cause):
    with pytest.raises(qops.Error, match=cause):
        qops.Module("module {}").run_passes(pipeline)
    assert capfd.readouterr().err == ""
