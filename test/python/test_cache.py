"""The cache of compiled models, and the progress line of a compile."""

import os
import pty
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import onnx
import pytest
from onnx_models import Model

import qops

X = np.arange(-8, 8, dtype=np.int32)


def chain(length=8, step=1, check="too large"):
    """Adds `length * step` to its input, and fails unless its second input is true."""
    adds = "".join(f"%{i + 1} = arith.addi %{i}, %c : !t\n" for i in range(length))
    return f"""!t = tensor<16xi32>
    func.func @main(%0: !t, %ok: i1) -> !t {{
      cf.assert %ok, "{check}"
      %c = arith.constant dense<{step}> : !t
      {adds} return %{length} : !t
    }}"""


def layers(seed=0, count=8):
    """A quantized ONNX model of several kernels, whose last matmul stays float."""
    model = Model()
    x = model.input(model.floats(512, 64))
    rng = np.random.default_rng(seed)
    for index in range(count):
        codes = rng.integers(-127, 128, (64, 64), np.int8)
        weights = model.node("DequantizeLinear", codes, np.float32(0.002))
        x = model.node("MatMul", model.qdq(x, 0.05 + index / 100, np.uint8(128)), weights)
    x = model.node("MatMul", model.node("Tanh", x), model.floats(64, 4), name="head")
    return model.proto(x), model.feeds["x0"]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("QOPS_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def contents(folder):
    """A miss shows here, since it replaces the file."""
    return {path.name: path.lstat().st_ino for path in folder.glob("*")}


def check_chain(**options):
    np.testing.assert_array_equal(qops.compile(chain(), **options)(X, True), X + 8)


def run_python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, **options)


@pytest.mark.parametrize("target", ["host", "cuda-sim"])
def test_a_second_compile_loads_the_first(cache, target):
    check_chain(target=target)
    before = contents(cache)
    assert len(before) == 1
    assert cache.stat().st_mode & 0o777 == 0o700
    check_chain(target=target, threads=1)
    with pytest.raises(qops.Error, match="too large"):
        qops.compile(chain(), target=target)(X, False)
    assert contents(cache) == before


def test_prepared_weights_pass_between_compiled_and_loaded(cache):
    adds = "".join(f"%{i + 1} = arith.addi %{i}, %w : !t\n" for i in range(8))
    text = f"""!t = tensor<16xi32>
    func.func @main(%0: !t, %w: !t {{qops.constant}}) -> !t {{ {adds} return %8 : !t }}"""
    compiled, loaded = qops.compile(text), qops.compile(text)
    assert len(contents(cache)) == 1
    assert (loaded.inputs, loaded.outputs) == (compiled.inputs, compiled.outputs)
    np.testing.assert_array_equal(loaded(compiled.prepare(X), X), 9 * X)
    np.testing.assert_array_equal(compiled(loaded.prepare(X), X), 9 * X)


def test_whatever_matters_is_in_the_key(cache):
    both = chain() + chain(step=2).split("\n", 1)[1].replace("@main", "@other")
    variants = [
        (chain(), {}),
        (chain(step=2), {}),
        (chain(check="other words"), {}),
        ("\n" + chain(), {}),
        (both, {}),
        (both, {"entry": "other"}),
        (chain(), {"target": "cuda-sim"}),
        (chain(), {"target": "cuda-sim", "chip": "sm_90"}),
        (chain(), {"target": "cuda-sim", "dp4a": True}),
        (chain(), {"target": "cuda-sim", "reorder_sums": True}),
    ]
    for number, (text, options) in enumerate(variants, 1):
        qops.compile(text, **options)
        assert len(contents(cache)) == number


def test_resources_are_in_the_key(cache):
    for value in (1, 2):
        blob = "04000000" + np.full(16, value, np.int32).tobytes().hex()
        text = chain().replace("dense<1>", "dense_resource<c>")
        text += f'{{-# dialect_resources: {{ builtin: {{ c: "0x{blob}" }} }} #-}}'
        np.testing.assert_array_equal(qops.compile(text)(X, True), X + 8 * value)
    assert len(contents(cache)) == 2


def test_small_functions_and_the_reference_are_not_cached(cache):
    qops.compile(chain(length=2))
    check_chain(target="reference")
    assert not cache.exists()


def test_where_the_cache_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    for off in ("off", ""):
        monkeypatch.setenv("QOPS_CACHE_DIR", off)
        check_chain()
    assert not contents(tmp_path)
    monkeypatch.delenv("QOPS_CACHE_DIR")
    check_chain()
    assert len(contents(tmp_path / ".cache" / "qops" / "compiled")) == 1
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    check_chain()
    assert len(contents(tmp_path / "xdg" / "qops" / "compiled")) == 1


def test_a_bad_file_is_replaced(cache):
    qops.compile(chain(step=2))
    (other,) = cache.iterdir()
    check_chain()
    (path,) = set(cache.iterdir()) - {other}
    good = path.read_bytes()
    flips = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in (0, 90, 900, -33)]
    for bad in (b"", good[:20], good[:-1], good + b"\0", other.read_bytes(), *flips):
        path.write_bytes(bad)
        check_chain()
        assert path.read_bytes() == good

    def share(path):
        path.write_bytes(good)
        path.chmod(0o666)

    (cache.parent / "good").write_bytes(good)
    for make in (share, os.mkfifo, lambda path: path.symlink_to(cache.parent / "good")):
        path.unlink()
        make(path)
        check_chain()
        assert path.lstat().st_mode == 0o100600


def test_a_folder_that_others_can_write_is_not_used(cache, capfd):
    check_chain()
    (path,) = cache.iterdir()
    os.utime(path, (0, 0))
    cache.chmod(0o777)
    check_chain()
    assert "other users can write" in capfd.readouterr().err
    assert path.stat().st_mtime == 0


def test_a_cache_that_cannot_be_written_is_no_error(cache):
    cache.write_text("a file")
    check_chain()
    cache.unlink()
    code = """import resource, signal, sys, qops
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
qops.compile(sys.argv[1])"""
    assert not run_python(code, chain()).stderr
    assert not contents(cache)


def test_the_least_recently_used_is_evicted(cache):
    check_chain()
    (used,) = cache.iterdir()
    os.utime(used, (0, 0))
    oldest, newer = (cache / f"{digit * 64}.qops" for digit in "01")
    dead_draft, live_draft = (cache / f"{'2' * 64}.qops.{number}" for number in (1, 2))
    notes = cache / "notes.qops"
    for time, path in enumerate((notes, dead_draft, oldest, newer), 1):
        with path.open("wb") as file:
            file.truncate(1 << 30)  # With no data, it takes no room.
        os.utime(path, (time, time))
    live_draft.touch()
    check_chain()
    qops.compile(chain(step=2))
    assert all(path.exists() for path in (used, newer, live_draft, notes))
    assert not oldest.exists()
    assert not dead_draft.exists()


def test_concurrent_writers_readers_and_removers(cache):
    code = """import os, shutil, sys, numpy as np, qops
for turn in range(6):
    assert (qops.compile(sys.argv[1])(np.zeros(16, np.int32), True) == 8).all()
    if turn == 2:
        shutil.rmtree(os.environ["QOPS_CACHE_DIR"], ignore_errors=True)"""
    with ThreadPoolExecutor(6) as pool:
        jobs = [pool.submit(run_python, code, chain()) for _ in range(3)]
        jobs += [pool.submit(check_chain) for _ in range(6)]
    for job in jobs:
        job.result()
    check_chain()
    assert len(contents(cache)) == 1


def test_warnings_are_repeated(cache, capfd):
    scan = """%9 = linalg.generic {iterator_types = ["reduction"],
          indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>]}
        ins(%8 : !t) outs(%0 : !t) {
      ^bb0(%a: i32, %b: i32):
        %sum = arith.addi %a, %b : i32
        linalg.yield %sum : i32
    } -> !t
    return %9"""
    text = chain().replace("return %8", scan)
    qops.compile(text)
    first, before = capfd.readouterr().err, contents(cache)
    assert "warning: this op has no vector form" in first
    qops.compile(text)
    assert (capfd.readouterr().err, contents(cache)) == (first, before)


def test_an_onnx_file_is_not_imported_again(cache, tmp_path):
    code = """import sys, numpy as np, qops
y = qops.compile(sys.argv[1])(np.ones((512, 64), np.float32))
print("onnx" in sys.modules, y[0].tobytes().hex())"""
    path = tmp_path / "model.onnx"
    onnx.save(layers()[0], path)
    first, second = run_python(code, path), run_python(code, path)
    imported, result = first.stdout.split()
    assert (imported, second.stdout.split()) == ("True", ["False", result])
    assert "head: remark:" in first.stderr
    assert second.stderr == first.stderr


@pytest.mark.parametrize("is_external", [False, True])
def test_changed_onnx_weights_are_seen(cache, tmp_path, is_external):
    path, data = tmp_path / "model.onnx", tmp_path / "weights"
    for seed in (0, 1, 0):
        proto, x = layers(seed)
        expected = qops.compile(qops.import_onnx(proto), target="reference")(x)
        data.unlink(missing_ok=True)
        onnx.save(proto, path, save_as_external_data=is_external, location=data.name)
        np.testing.assert_allclose(qops.compile(path)(x), expected, atol=1e-4)
    assert len(contents(cache)) == 2


def test_the_code_does_not_depend_on_the_number_of_cpus(cache, tmp_path):
    path = tmp_path / "model.mlir"
    path.write_text(str(qops.import_onnx(layers()[0])))
    qops.compile(path)
    (file,) = cache.iterdir()
    on_all = file.read_bytes()
    assert on_all.count(b"\x7fELF") > 1
    file.unlink()
    code = """import os, sys
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import qops
qops.compile(sys.argv[1])"""
    run_python(code, path)
    assert file.read_bytes() == on_all


def test_qops_run(cache, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(layers()[0], path)

    def run(*flags):
        command = ["qops-run", path, "--random-inputs", *flags]
        result = subprocess.run(command, check=True, capture_output=True, text=True)
        return result.stdout, result.stderr

    first, before = run(), contents(cache)
    assert (run(), contents(cache)) == (first, before)
    # Whoever watches the passes wants them run.
    assert "Canonicalizer" in run("--mlir-timing")[1]
    # The profile's code is another, and so is that of another build.
    assert "GOPS" in run("--profile")[0]
    assert len(contents(cache)) == 2
    qops.compile(path)
    assert len(contents(cache)) == 3


def test_progress_is_for_terminals(tmp_path):
    # Longer and longer, until it takes long enough on this machine to be shown.
    code = "import sys, qops; qops.compile(sys.argv[1])"
    path, shown = tmp_path / "model.mlir", b""
    for count in (16, 64, 256):
        path.write_text(str(qops.import_onnx(layers(count=count)[0], remarks=False)))
        screen, terminal = pty.openpty()
        environment = os.environ | {"TERM": "xterm"}
        with subprocess.Popen([sys.executable, "-c", code, path], stderr=terminal, env=environment):
            os.close(terminal)
            with open(screen, "rb", buffering=0) as file, suppress(OSError):
                while chunk := file.read(4096):
                    shown += chunk
        if shown:
            break
    line = rb"(lowering|generating code): \d+ of \d+\x1b\[K\r"
    assert re.fullmatch(rb"((%s)+\x1b\[K)+" % line, shown)
    assert not run_python(code, path).stderr
