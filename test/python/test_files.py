"""Files as people save them give the clean result, and a failed write leaves the old file whole."""

import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import Model

import qops
from qops.onnx import cli

SOURCE = """// Réseau
func.func @main(%pixels: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %y = qops.relu %pixels : (tensor<2x3xf32>) -> tensor<2x3xf32> loc("sortie é")
  return %y : tensor<2x3xf32>
}
"""
X = np.array([[1, -2, 3], [-4, 5, 6]], np.float32)
ENCODINGS = [("utf-8", "\r\n"), ("utf-8-sig", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Every file, temporary or not, is in a folder whose name needs care."""
    folder = tmp_path / "modèle d'été, $(v2) 模型"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    Path("model.mlir").write_text(SOURCE, "utf-8")
    m = Model()
    onnx.save(m.proto(m.node("Relu", m.input(X))), "model.onnx")
    np.save("x.npy", X)
    return folder


def tool(*words, **options):
    result = subprocess.run(words, capture_output=True, check=False, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def interpret(model, array="x.npy"):
    tool(
        "qops-run", "--target=reference", model, "--input", array, "--output", Path.cwd() / "y.npy"
    )
    return np.load("y.npy").tolist()


@pytest.mark.parametrize(("encoding", "newline"), ENCODINGS)
def test_mlir_from_any_editor(folder, encoding, newline):
    path = folder / "mon réseau.mlir"
    path.write_text(SOURCE, encoding, newline=newline)
    assert interpret(path) == X.clip(0).tolist()
    assert qops.compile(path, "reference")(X).tolist() == X.clip(0).tolist()
    tool("qops-opt", path, "-o", folder / "copy.mlir")
    assert (
        tool("qops-opt", path) == Path("copy.mlir").read_bytes() == tool("qops-opt", "model.mlir")
    )


def test_header_names_the_arguments_of_a_file_with_a_byte_order_mark(folder):
    Path("model.mlir").write_text(SOURCE.partition("\n")[2], "utf-8-sig")
    tool("qops-compile", folder / "model.mlir", "-o", folder / "-l é;b.so")
    assert "const float *in_pixels" in Path("-l é;b.h").read_text("utf-8")


@pytest.mark.parametrize(("encoding", "newline"), ENCODINGS)
def test_calibration_table_from_any_editor(folder, encoding, newline):
    table = qops.calibrate(qops.Module(SOURCE), [X], target="reference")
    text = json.dumps({"version": 1, "ranges": table.ranges}, indent=2, ensure_ascii=False)
    path = folder / "ma table.json"
    path.write_text(text, encoding, newline=newline)
    assert qops.Calibration.load(path).ranges == table.ranges
    by_pass = qops.Module(SOURCE).run_passes(f'qops-quantize-graph{{calibration="{path}"}}')
    assert str(by_pass) == str(qops.quantize(qops.Module(SOURCE), table))


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize(("dtype", "order"), [("<f4", "F"), (">f4", "C"), (">f4", "F")])
def test_npy_as_numpy_writes_it(folder, version, dtype, order):
    with (folder / "entrée 1.npy").open("wb") as file:
        np.lib.format.write_array(file, X.astype(dtype, order), (version, 0))
    assert interpret("model.mlir", file.name) == X.clip(0).tolist()


def test_onnx_and_bindings_at_any_path(folder):
    assert interpret(folder / "model.onnx") == X.clip(0).tolist()
    bind = f'--qops-freeze=bind="0={folder}/x.npy"'
    assert qops.compile(tool("qops-opt", "model.mlir", bind), "reference")()[1, 1] == 5


def in_python(statement):
    """A command that runs `statement`, and reports an error as the tools do."""
    handler = "except qops.Error as error: sys.exit(str(error))"
    return [sys.executable, "-c", f"import qops, sys\ntry: {statement}\n{handler}"]


#: A command that writes each file.
WRITERS = {
    "out.mlir": ["qops-opt", "model.mlir", "-o", "out.mlir"],
    "out.npy": ["qops-run", "model.mlir", "--input", "x.npy", "--output", "out.npy"],
    "out.s": ["qops-compile", "model.mlir", "-o", "out.s"],
    "imported.mlir": ["qops-import", "model.onnx", "-o", "imported.mlir"],
    "out.json": in_python("qops.Calibration({'a': (0, 1)}).save('out.json')"),
    "out.qops": in_python("qops.compile('model.mlir').save('out.qops')"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_an_output_is_replaced_whole_or_not_at_all(folder, name):
    # The output is a link, which stays one, to a file that only its owner may read.
    (old := folder / "old").write_text("old")
    old.chmod(0o600)
    Path(name).symlink_to("old")
    before = sorted(os.listdir())

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (32, 32))

    failed = subprocess.run(WRITERS[name], capture_output=True, text=True, preexec_fn=fill_disk)
    assert failed.returncode == 1 and len(failed.stderr.splitlines()) == 1, failed.stderr
    assert name in failed.stderr and "File too large" in failed.stderr
    assert old.read_text() == "old"

    tool(*WRITERS[name])
    assert old.stat().st_size > 32 and old.stat().st_mode & 0o777 == 0o600
    assert Path(name).is_symlink() and sorted(os.listdir()) == before


@pytest.mark.parametrize("name", WRITERS)
def test_a_link_to_no_file_stays_a_link(folder, name):
    Path(name).symlink_to("new")
    tool(*WRITERS[name])
    assert Path(name).is_symlink() and (folder / "new").stat().st_size > 32


@pytest.mark.parametrize("name", ["out.mlir", "out.npy", "out.s"])
def test_a_full_standard_output_is_an_error(folder, name):
    *command, flag, _ = WRITERS[name]
    command += ["-o", "-"] * (flag == "-o")
    with open("/dev/full", "w") as full:
        failed = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert failed.returncode == 1 and len(failed.stderr.splitlines()) == 1, failed.stderr
    assert "standard output cannot be written: No space left" in failed.stderr


def refusal(*words):
    """The message of a command that must fail, and leave every file as it was."""

    def read_folder():
        return {path: path.read_bytes() for path in Path().iterdir()}

    before = read_folder()
    failed = subprocess.run(words, capture_output=True, text=True)
    assert failed.returncode == 1 and read_folder() == before, failed.stderr
    return failed.stderr


def test_only_our_own_header_is_replaced():
    Path("model.h").write_text("int mine;\n")
    for flags in (["-o", "model.so"], ["-o", "model.o"], ["--target=cuda", "-o", "model.so"]):
        assert "model.h would be replaced" in refusal("qops-compile", "model.mlir", *flags)
    # So the first release began one.
    Path("model.h").write_text("// The functions of a library that qops-compile wrote for avx2.\n")
    tool("qops-compile", "model.mlir", "--target=cuda", "-o", "model.so")
    tool("qops-compile", "model.mlir", "-o", "model.o")
    assert "qops_threads" in Path("model.h").read_text()


def test_no_output_replaces_an_input():
    Path("out.s").symlink_to("model.mlir")
    os.link("model.onnx", "out.mlir")
    for command in (
        WRITERS["out.s"],
        ["qops-import", "model.onnx", "-o", "out.mlir"],
        ["qops-run", "model.mlir", "--input", "x.npy", "--output", "./x.npy"],
    ):
        assert "it is also the input" in refusal(*command)
    m = Model()
    model = m.proto(m.node("Add", m.input(m.floats(512)), m.floats(512)))
    onnx.save(model, "split.onnx", save_as_external_data=True, location="weights")
    assert "also the input weights" in refusal("qops-import", "split.onnx", "-o", "weights")
    outputs = ["--output", "y.npy", "--output", "./y.npy"]
    assert "it is also the output" in refusal("qops-run", "model.mlir", *outputs)


def test_an_extension_does_not_mislead():
    for *command, name in (
        [*WRITERS["out.npy"][:-1], "y.npz"],
        [*WRITERS["out.npy"][:-1], "y.txt"],
        ["qops-opt", "model.mlir", "-o", "y.mlirbc"],
        ["qops-opt", "model.mlir", "--emit-bytecode", "-o", "y.mlir"],
        ["qops-import", "model.onnx", "-o", "y.onnx"],
    ):
        assert f"would hold no {Path(name).suffix} file" in refusal(*command, name)
    for saved in (qops.compile(SOURCE), qops.Calibration({"a": (0, 1)})):
        with pytest.raises(qops.Error, match=r"would hold no \.onnx file"):
            saved.save("model.onnx")


@pytest.mark.parametrize("name", ["out.npy", "out.s", "out.json", "out.qops", "cached"])
def test_a_killed_writer_leaves_nothing(folder, tmp_path, name):
    """The kill comes when the draft is whole, as it is about to get a name."""
    (source := tmp_path / "kill.c").write_text(
        "#include <signal.h>\n"
        + "".join(
            f"int {f}() {{ return raise(SIGKILL); }}\n" for f in ("linkat", "renameat", "rename")
        )
    )
    library = tmp_path / "kill.so"
    tool(shutil.which("cc") or "clang-22", "-w", "-shared", "-fPIC", source, "-o", library)
    preloaded = f"{os.environ.get('LD_PRELOAD', '')} {library}"
    environment = {**os.environ, "LD_PRELOAD": preloaded, "PYTHONDONTWRITEBYTECODE": "1"}
    if name == "cached":
        folder.chmod(0o700)
        environment["QOPS_CACHE_DIR"] = str(folder)
        Path("model.mlir").write_text(SOURCE.replace("sortie é", "x" * 2**20), "utf-8")
    before = sorted(os.listdir())
    command = WRITERS.get(name, in_python("qops.compile('model.mlir')"))
    assert subprocess.run(command, env=environment).returncode == -signal.SIGKILL
    assert sorted(os.listdir()) == before


def chain_of_aliases(first, link, length):
    lines = (f"#a{i + 1} = {link.format(f'#a{i}')}\n" for i in range(length))
    return f"#a0 = {first}\n" + "".join(lines)


@pytest.mark.parametrize("link", ['loc(callsite({} at "f"))', 'loc("n"({}))', "loc(fused<1>[{}])"])
def test_a_long_chain_of_locations(link):
    text = chain_of_aliases('loc("net.py":7:1)', link, 50_000)
    text += SOURCE.replace('loc("sortie é")', "loc(#a50000)")
    Path("model.mlir").write_text(text, "utf-8")
    assert interpret("model.mlir") == X.clip(0).tolist()
    module = qops.Module(tool("qops-opt", "model.mlir", "--emit-bytecode"))
    assert qops.compile(module)(X).tolist() == X.clip(0).tolist()
    mistaken = text.replace("3xf32> loc", "4xf32> loc").replace("return %y", "return %pixels")
    with pytest.raises(qops.Error, match=r"net\.py:7:1: .*qops\.relu"):
        qops.Module(mistaken)


@pytest.mark.parametrize(("sigil", "first", "link"), [("#", "1", "[{}]"), ("!", "i1", "tuple<{}>")])
def test_a_long_chain_of_other_aliases_is_refused(sigil, first, link):
    text = chain_of_aliases(first, link, 3000) + "module attributes {my.a = #a3000} {}"
    Path("model.mlir").write_text(text.replace("#", sigil))
    for command in (["qops-opt"], ["qops-run"], ["qops-compile", "-o", "-"]):
        assert re.search("model.mlir:2002:.* its aliases", refusal(*command, "model.mlir"))


def test_many_uses_of_an_alias_are_no_chain():
    uses = "".join(f"func.func private @f{i}(!number)\n" for i in range(3000))
    assert "@f2999(i32)" in str(qops.Module(f"!number = i32\nmodule {{ {uses} }}"))


def test_flags_of_the_importer_are_not_ignored(capsys):
    for words, message in [
        (["--list-ops", "--size", "n=1"], "work only with a model"),
        (["model.onnx", "--size", "n=1", "--size", "n=2"], "more than once for 'n'"),
        (["model.onnx", "-o", "a.mlir", "-o", "b.mlir"], "-o is given more than once"),
    ]:
        with pytest.raises(SystemExit):
            cli.main(words)
        assert message in capsys.readouterr().err


def test_an_onnx_model_in_the_wrong_place_is_named(folder):
    m = Model()
    with pytest.raises(qops.Error, match="looks like an ONNX model"):
        qops.compile(m.proto(m.node("Relu", m.input(m.floats(2)))).SerializeToString())
    (folder / "pointer.onnx").write_text("version https://git-lfs.github.com/spec/v1\nsize 9\n")
    with pytest.raises(qops.Error, match="is a Git LFS pointer"):
        qops.compile(folder / "pointer.onnx")


@pytest.mark.parametrize("tool", ["qops-run", "qops-compile", "qops-opt"])
def test_a_tool_knows_its_version(tool):
    printed = subprocess.check_output([tool, "--version"], text=True)
    assert f"qops version {qops.__version__}\n" in printed


def test_a_dash_is_no_npy_file(folder):
    failed = subprocess.run([*WRITERS["out.npy"][:-1], "-"], capture_output=True, text=True)
    assert failed.returncode == 1 and "--output takes a file" in failed.stderr
    assert not Path("-").exists()


def test_names_stay_text_in_all_that_is_written():
    names = ['*/ "x\\', "%s%n{0}??/", "a\n.error\r#error\0", "$(touch z) `touch z`"]
    m = Model()
    m.input(m.floats(2, 64), symbolic=[0])
    m.inputs[0].name, m.inputs[0].type.tensor_type.shape.dim[0].dim_param = names[:2]
    m.initializers.append(onnx.numpy_helper.from_array(m.floats(64, 64), names[2]))
    y = m.node("MatMul", names[0], names[2], name="".join(names))
    onnx.save(m.proto(m.node("Gather", y, m.input(np.int64([1])), name="".join(names))), "n.onnx")
    tool("qops-import", "n.onnx", "-o", "n.mlir")

    library = "a,-z,b $(touch z) '\"??"
    tool("qops-compile", "n.mlir", "-o", f"{library}.so")
    tool("qops-compile", "n.mlir", "-o", "n.s")
    cc = shutil.which("cc") or "clang-22"
    tool(cc, "-std=c99", "-Wall", "-Werror", "-fsyntax-only", "-x", "c", f"{library}.h")
    tool(cc, "-c", "n.s")
    assert not Path("z").exists()
    for target in ("host", "cuda-sim"):
        with pytest.raises(qops.Error, match=re.escape(names[0] + names[1])):
            qops.compile(Path("n.mlir"), target)(m.feeds["x0"], np.int64([2]))
