"""Inputs and outputs by name, and fixed sizes, in Python and in the tools."""

import pickle
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper

import qops

A, B = np.float32([[1, 2], [3, 4]]), np.float32([[10, 20], [30, 40]])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    def info(name):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", 2])

    nodes = [helper.make_node(op, ["a", "b.1"], [op.lower()]) for op in ("Add", "Sub")]
    graph = helper.make_graph(nodes, "g", [info("a"), info("b.1")], [info("add"), info("sub")])
    path = tmp_path_factory.mktemp("names") / "model.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


@pytest.fixture(scope="module")
def function(path):
    return qops.compile(path)


def check_names(function):
    assert (function.input_names, function.output_names) == (("a", "b.1"), ("add", "sub"))
    for outputs in function(**{"b.1": B, "a": A}), function(A, **{"b.1": B}), function(A, B):
        total, difference = outputs
        assert outputs["add"] is outputs.add is outputs[0] is total
        assert dict(outputs)["sub"] is difference
        assert difference.tolist() == (A - B).tolist()


@pytest.mark.parametrize("target", ["reference", "cuda-sim"])
def test_targets(path, target):
    check_names(qops.compile(path, target))


def test_names_are_saved(function, tmp_path):
    check_names(function)
    function.save(tmp_path / "f.qops")
    check_names(qops.load(tmp_path / "f.qops"))


def test_outputs(function):
    outputs = pickle.loads(pickle.dumps(function(A, B)))
    assert isinstance(outputs, qops.Outputs)
    assert outputs.keys()[0] in outputs
    assert "missing" not in outputs
    assert outputs.sub.tolist() == function.run(A, B)["sub"].tolist()
    assert not hasattr(outputs, "mul")
    with pytest.raises(KeyError, match="expected one of"):
        outputs["mul"]


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((), {"a": A}, r"input 1 \('b.1'\) is missing"),
        ((A,), {"a": A}, "both by position and by name"),
        ((A, B), {"c": A}, r"no input 'c', expected one of \('a', 'b.1'\)"),
        ((A,), {"b.1": B[0]}, r"input 1 \('b.1'\) of @main has the wrong number"),
    ],
)
def test_bad_keywords(function, arguments, keywords, message):
    with pytest.raises(qops.Error, match=message):
        function(*arguments, **keywords)


def test_names_in_mlir():
    function = qops.compile("""
        !q = tensor<2x!qops.dynamic<u8>>
        func.func @main(%w: !q {qops.constant, qops.name = "w"},
                        %x: tensor<2xf32> {qops.name = "stream"})
            -> (tensor<2xf32> {tf_saved_model.index_path = ["y"]}) {
          %f = qops.dequantize %w : (!q) -> tensor<2xf32>
          %y = arith.addf %f, %x : tensor<2xf32>
          return %y : tensor<2xf32>
        }""")
    assert function.input_names == ("w", "w_scale", "w_zero_point", "stream")
    weights = function.prepare(np.uint8([3, 5]), 2.0, 1)
    assert function.run(weights, stream=A[0])["y"].tolist() == [5, 10]


def test_calibration_takes_names(path):
    module = qops.import_onnx(path)
    assert qops.calibrate(module, [{"b.1": B, "a": A}]) == qops.calibrate(module, [(A, B)])


def test_sizes(path):
    assert qops.compile(path, "reference", sizes={"batch": 3}).inputs[0][1] == (3, 2)
    with pytest.raises(qops.Error, match="sizes work only"):
        qops.compile(qops.import_onnx(path), sizes={"batch": 3})


def test_qops_run(path, tmp_path):
    def run(*arguments):
        return subprocess.run(
            ["qops-run", *arguments], cwd=tmp_path, capture_output=True, text=True
        )

    np.save(tmp_path / "a.npy", A)
    np.save(tmp_path / "b.npy", B)
    named = "--input", "b.1=b.npy", "--input", "a.npy", "--output", "sub=y.npy"
    assert run(path, "--size", "batch=2", *named).stderr == ""
    assert np.load(tmp_path / "y.npy").tolist() == (A - B).tolist()

    (tmp_path / "m.mlir").write_text(str(qops.import_onnx(path)))
    shapes = "--shape", "a=3x2", "--shape", "b.1=3x2"
    assert "float32[3, 2]" in run("m.mlir", "--random-inputs", *shapes).stdout
    for arguments, message in [
        (["--input", "c=a.npy"], "names no input, expected one of 'a', 'b.1'"),
        (["--input", "a=a.npy"], "no --input is given for input 1 ('b.1')"),
        (["--input", "a=a.npy", "--input", "a=b.npy"], "more than once for 'a'"),
        ([*named[:4], "--output", "add=b.npy"], "it is also the input"),
        (["--size", "batch=2"], "--size works only with an .onnx file"),
    ]:
        assert message in run("m.mlir", *arguments).stderr


def test_qops_compile(path, tmp_path):
    subprocess.run(["qops-compile", path, "--size", "batch=7", "-o", tmp_path / "m.o"], check=True)
    header = (tmp_path / "m.h").read_text()
    assert "in_b_1" in header
    assert "[7, 2]" in header
