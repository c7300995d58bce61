"""An array of bytes must have the sign of its input."""

import subprocess

import numpy as np
import pytest

import qops

SIGNS = [("i8", np.int8, np.uint8), ("u8", np.uint8, np.int8)]


def identity(element):
    type = f"tensor<2x{element}>"
    return f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}"


def refuses(right, wrong):
    names = np.dtype(wrong).name, np.dtype(right).name
    return pytest.raises(qops.Error, match=r"got {}\[2\], expected {}\[2\]".format(*names))


@pytest.mark.parametrize("where", ["reference", "host", "cuda-sim"])
@pytest.mark.parametrize(("storage", "right", "wrong"), SIGNS)
def test_a_call_and_a_saved_function(tmp_path, where, storage, right, wrong):
    functions = [qops.compile(identity(f"!quant.uniform<{storage}:f32, 0.5>"), where)]
    if where != "reference":
        functions[0].save(tmp_path / "f.qops")
        functions.append(qops.load(tmp_path / "f.qops"))
    for function in functions:
        x = np.array([1, 100], right)
        np.testing.assert_array_equal(function(function(x)), x, strict=True)
        with refuses(right, wrong):
            function(x.astype(wrong))


def test_only_signless_bytes_take_both(tmp_path):
    qops.compile(identity("i8")).save(tmp_path / "f.qops")
    assert qops.load(tmp_path / "f.qops")(np.uint8([1, 255])).tolist() == [1, -1]
    for element, right, wrong in [("si8", np.int8, np.uint8), ("ui8", np.uint8, np.int8)]:
        with refuses(right, wrong):
            qops.compile(identity(element), "reference")(np.ones(2, wrong))


@pytest.mark.parametrize(("storage", "right", "wrong"), SIGNS)
def test_freezing(tmp_path, storage, right, wrong):
    module = qops.Module(identity(f"!qops.dynamic<{storage}>"))
    with refuses(right, wrong):
        module.freeze({0: np.ones(2, wrong)})
    np.save(tmp_path / "x.npy", np.ones(2, wrong))
    with pytest.raises(qops.Error, match=f"{np.dtype(wrong)}, expected {np.dtype(right)}"):
        module.run_passes(f"qops-freeze{{bind=0={tmp_path}/x.npy}}")

    # The storage keeps its sign when it is all that is left of the argument.
    function = qops.compile(module.freeze({1: 0.5, 2: 3}))
    np.testing.assert_array_equal(function(np.ones(2, right))[0], np.ones(2, right), strict=True)
    with refuses(right, wrong):
        function(np.ones(2, wrong))


@pytest.mark.parametrize(("storage", "right", "wrong"), SIGNS)
def test_onnx_outputs_are_valid_inputs(m, storage, right, wrong):
    x = m.input(np.ones(2, right))
    cast = m.node("Cast", m.node("Cast", x, to=1), to=m.inputs[0].type.tensor_type.elem_type)
    function = qops.compile(qops.import_onnx(m.proto(m.node("Max", x, x), cast)), "reference")
    for y in function(m.feeds[x]):
        np.testing.assert_array_equal(function(y)[0], m.feeds[x], strict=True)
    with refuses(right, wrong):
        function(np.ones(2, wrong))


def test_qops_run(tmp_path):
    def run(value):
        command = ["qops-run", "--target=reference", "-", "--input", value]
        text = identity("!quant.uniform<u8:f32, 0.5>")
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        return done.stdout + done.stderr

    np.save(tmp_path / "x.npy", np.int8([1, -1]))
    assert "got int8[2], expected uint8[2]" in run(tmp_path / "x.npy")
    assert "got int8[2], expected uint8[2]" in run("dense<1> : tensor<2xsi8>")
    assert "[1, 200]" in run("dense<[1, 200]> : tensor<2xi8>")
    assert "read as uint8[2]" in run("dense<[1, -1]> : tensor<2xi8>")
