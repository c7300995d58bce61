"""Function.save and qops.load."""

import platform
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import qops

KEPT = Path(__file__).with_name("saved")

# Weights of its own and weights to prepare, a parallel loop, temporaries, and a check.
CODES = (np.arange(32 * 64) * 37 % 255 - 127).astype(np.int8)
MODEL = f"""
!x = tensor<?x64x!qops.dynamic<u8>>
!h = tensor<?x32x!quant.uniform<u8:f32, 0.5:128>>
!v = tensor<32x64x!quant.uniform<i8:f32, 0.01>>
!w = tensor<16x32x!quant.uniform<i8:f32, 0.01>>
func.func @main(%w: !w {{qops.constant}}, %x: !x) -> tensor<?x16xf32> {{
  %codes = arith.constant dense<"0x{CODES.tobytes().hex()}"> : tensor<32x64xi8>
  %v = quant.scast %codes : tensor<32x64xi8> to !v
  %h = qops.fully_connected %x, %v : (!x, !v) -> !h
  %y = qops.fully_connected %h, %w : (!h, !w) -> tensor<?x16xf32>
  return %y : tensor<?x16xf32>
}}
"""
W = CODES[::4].reshape(16, 32)
X = np.random.default_rng(0).integers(0, 256, (70, 64), np.uint8)


def check(function):
    reference = qops.compile(MODEL, "reference")
    assert (function.inputs, function.outputs) == (reference.inputs, reference.outputs)
    weights = function.prepare(W)
    expected = reference(reference.prepare(W), X, 0.05, 120)
    np.testing.assert_array_equal(function(weights, X, 0.05, 120), expected)
    with pytest.raises(qops.Error, match=r"'qops\.fully_connected' op .*scale"):
        function(weights, X, -1.0, 0)


@pytest.fixture(scope="module")
def function():
    return qops.compile(MODEL)


@pytest.fixture
def path(function, tmp_path):
    function.save(tmp_path / "a modèle.qops")
    return tmp_path / "a modèle.qops"


def test_a_loaded_function_is_the_one_that_was_saved(function, path, tmp_path):
    loaded = qops.load(str(path), threads=2)
    loaded.save(str(tmp_path / "again"))
    assert (tmp_path / "again").read_bytes() == path.read_bytes()
    path.unlink()
    check(loaded)
    np.testing.assert_array_equal(
        loaded(function.prepare(W), X, 1.0, 0), function(loaded.prepare(W), X, 1.0, 0)
    )


def test_another_process_loads_it(path):
    code = "import sys, qops, test_saving; test_saving.check(qops.load(sys.argv[1]))"
    subprocess.run([sys.executable, "-c", code, path], cwd=Path(__file__).parent, check=True)


def test_cuda_functions_keep_their_target_and_chip(tmp_path):
    qops.compile(MODEL, "cuda-sim", chip="sm_75").save(tmp_path / "f")
    assert (tmp_path / "f").read_bytes().split(b"\n")[1].endswith(b" cuda-sim sm_75")
    loaded = qops.load(tmp_path / "f")
    check(loaded)
    on_device = loaded(loaded.prepare(W), loaded.to_device(X), 1.0, 0)
    assert isinstance(on_device, qops.DeviceArray)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the files hold x86 code")
@pytest.mark.parametrize("name", ["x86-64", "avx2", "cuda-sim"])
def test_files_of_an_earlier_build_still_run(name):
    """These are never written anew. test/Compatibility has more, for each runtime symbol."""
    try:
        kept = qops.load(KEPT / f"{name}.qops")
    except qops.Error as error:
        if "this machine cannot run" not in str(error):
            raise
        pytest.skip(str(error))
    check(kept)


def relabel(label):
    return lambda saved: re.sub(rb"\n.*\n", f"\n{label}\n".encode(), saved, count=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda saved: b"", "not a function that qops has saved"),
        (lambda saved: MODEL.encode(), "not a function that qops has saved"),
        (lambda saved: re.sub(rb"\d+", b"999", saved, count=1), "another version.* format 999"),
        (lambda saved: saved[:-1], "damaged"),
        (lambda saved: saved[:20], "damaged"),
        (lambda saved: saved + b"\0", "damaged"),
        (relabel("riscv64 rvv"), f"compiled on riscv64, but this machine is {platform.machine()}"),
        (relabel(f"{platform.machine()} z80"), "unknown target 'z80'"),
    ],
)
def test_a_file_that_cannot_run_says_why(path, change, message):
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(qops.Error, match=f"modèle.qops: .*{message}"):
        qops.load(path)


@pytest.mark.parametrize("name", ["avx-vnni", "avx512-vnni", "aarch64", "cuda sm_80"])
def test_a_target_is_refused_as_it_is_by_compile(path, name):
    try:
        qops.compile("func.func @main() { return }", name.split()[0])
    except qops.Error as error:
        expected = str(error)
    else:
        pytest.skip(f"this machine runs {name}")
    path.write_bytes(relabel(f"{platform.machine()} {name}")(path.read_bytes()))
    with pytest.raises(qops.Error, match=re.escape(expected)):
        qops.load(path)


def test_no_changed_byte_goes_unnoticed(path):
    saved = path.read_bytes()
    for position in [*range(64), *range(64, len(saved), len(saved) // 100), len(saved) - 1]:
        path.write_bytes(saved[:position] + bytes([saved[position] ^ 1]) + saved[position + 1 :])
        with pytest.raises(qops.Error):
            qops.load(path)


def test_a_failure_writes_nothing(function, path, tmp_path):
    saved = path.read_bytes()
    with pytest.raises(qops.Error, match="'reference' has no compiled code"):
        qops.compile(MODEL, "reference").save(path)
    for place in (tmp_path, tmp_path / "missing" / "f"):
        with pytest.raises(qops.Error, match="cannot be written"):
            function.save(place)
        with pytest.raises(qops.Error, match=r"Is a directory|No such file"):
            qops.load(place)
    with pytest.raises(qops.Error, match="threads is 0"):
        qops.load(path, threads=0)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == saved


def test_a_saved_function_is_no_model(tmp_path):
    qops.compile(MODEL).save(tmp_path / "net.qops")
    with pytest.raises(qops.Error, match=r"not a model; qops\.load opens it"):
        qops.compile(tmp_path / "net.qops")
