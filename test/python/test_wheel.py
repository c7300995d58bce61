"""The package as users get it: from a git URL, as a wheel, into a new environment."""

import copy
import fcntl
import importlib.util
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
import wheels
from wheels import BUILD, ROOT, User, run

import qops

LAUNCHERS = ["qops-compile", "qops-filecheck", "qops-lsp-server", "qops-opt", "qops-run"]


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built once, by whichever worker asks first."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "wheel"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not list(folder.glob("*.whl")):
            folder.mkdir()
            wheels.build_wheel(folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="session")
def user(wheel, tmp_path_factory):
    user = User(tmp_path_factory.mktemp("a user's é"))
    user.install(wheel, "lit")
    return user


@pytest.fixture(scope="session")
def target_folder(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("target") / "[a] {b,c}*"
    wheels.install_alone(wheel, "--target", folder)
    return folder


def check_the_example(user):
    printed = user.run("python", shutil.copy(ROOT / "examples/python/deploy.py", user.home))
    assert float(re.search(r"float model: (.*)%", printed)[1]) < 3
    assert "the bits of the interpreter: True" in printed


def check_the_tools_work_together(user):
    graph = '<ir_version: 8, opset_import: ["" : 17]> g (float[2] x) => (float[2] y) {y = Relu(x)}'
    user.run(
        "python", "-c", f"import onnx; onnx.save(onnx.parser.parse_model({graph!r}), 'm.onnx')"
    )
    for target in ("host", "cuda-sim"):
        x = "dense<[-1., 2.]> : tensor<2xf32>"
        assert "[0, 2]" in user.run("qops-run", "m.onnx", "--target", target, "--input", x)
    user.run("qops-import", "m.onnx", "-o", "m.mlir")
    assert "linalg.generic" in user.run("qops-opt", "m.mlir", "--qops-lower-to-linalg")
    for target, text in [("cuda", ".entry"), ("avx2", "\tretq\n"), ("aarch64", "\tret\n")]:
        assert text in user.run("qops-compile", "--target", target, "m.mlir", "-o", "-")


def check_a_library_needs_only_a_c_compiler(user):
    command = ["qops-compile", "m.mlir", "-o", "libm1.so"]
    assert "needs a C compiler" in user.run(*command, succeeds=False)
    user.run(*command, path=[os.path.dirname(shutil.which("cc"))])
    user.run("python", "-c", "import ctypes; ctypes.CDLL('./libm1.so')")


def check_a_lit_test(user):
    # Not in the user's home, since lit does not quote paths.
    tests = shutil.copytree(ROOT / "examples/lit", user.home.parent / "lit-tests")
    wrong = (tests / "relu.mlir").read_text().replace("[0, 2]", "[0, 3]")
    (tests / "wrong.mlir").write_text(wrong)
    printed = user.run("lit", "-j1", "-v", tests, succeeds=False)
    assert "PASS: example :: relu.mlir" in printed
    assert "FAIL: example :: wrong.mlir" in printed
    assert "VALUES: expected string not found in input" in printed


def check_everything(user):
    for tool in [*LAUNCHERS, "qops-import"]:
        assert tool in user.run(tool, "--help")
    check_the_example(user)
    check_the_tools_work_together(user)
    check_a_library_needs_only_a_c_compiler(user)
    check_a_lit_test(user)


def test_it_holds_one_copy_of_llvm_and_its_notice(wheel):
    assert wheel.stat().st_size <= 100e6
    with zipfile.ZipFile(wheel) as archive:
        sizes = {file.filename: file.file_size for file in archive.filelist if not file.is_dir()}
        notice = archive.read(f"qops-{qops.__version__}.dist-info/licenses/NOTICE")
    assert b"LLVM and MLIR" in notice
    assert {"qops/py.typed", "qops/_native.pyi"} <= set(sizes)
    ours = r"qops/.*\.(py|pyi|typed|so)|qops-.*\.(dist-info/.*|data/scripts/qops-[a-z-]+)"
    ours += r"|qops\.libs/libzstd.*"
    assert [name for name in sizes if not re.fullmatch(ours, name)] == []
    large = [name for name, size in sizes.items() if size > 5e6]
    assert large == [f"qops/libQopsBundle-{qops.__version__}.so"]


def test_its_tags(wheel):
    _, version, python, abi, platform = wheel.stem.split("-")
    assert version == qops.__version__
    own = f"cp3{sys.version_info.minor}"
    assert (python, abi) == (("cp312", "abi3") if sys.version_info >= (3, 12) else (own, own))
    assert platform.startswith("manylinux_")
    verdict = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert f'consistent with the following platform tag: "{platform}"' in verdict


def test_it_neither_exports_nor_imports_a_symbol_of_llvm(target_folder):
    (bundle,) = target_folder.glob("qops/libQopsBundle*.so")
    (extension,) = target_folder.glob("qops/_native*.so")
    exports = run("nm", "--dynamic", "--defined-only", bundle).splitlines()
    assert exports
    assert [line for line in exports if not line.split()[-1].startswith("qops")] == []
    for library in (bundle, extension):
        assert re.findall(r"(?i).*(?:llvm|mlir).*", run("nm", "--dynamic", library)) == []


def test_it_works_where_no_llvm_can_be_seen(user):
    if problem := wheels.find_sandbox_problem():
        check_everything(user)
        pytest.skip(f"it works with LLVM in sight, but {problem}")
    user = copy.copy(user)
    user.sandbox = wheels.make_sandbox()
    needs_llvm = shutil.copy(BUILD / "bin/qops-filecheck", user.home)
    assert "error while loading shared libraries" in user.run(needs_llvm, succeeds=False)
    check_everything(user)


def test_the_tools_find_the_package(user, target_folder, tmp_path):
    assert "LLVM version 22" in run(target_folder / "bin/qops-opt", "--version")
    # As pipx does it.
    (tmp_path / "qops-opt").symlink_to(user.bin / "qops-opt")
    assert "LLVM version 22" in run(tmp_path / "qops-opt", "--version")
    alone = shutil.copy(user.bin / "qops-run", tmp_path)
    assert "link to it and do not copy it" in run(alone, "--version", succeeds=False)
    # As uv may do it.
    (target_folder / "bin/link").symlink_to(alone)
    assert "LLVM version 22" in run(target_folder / "bin/link", "--version")


def test_a_plugin_is_refused(user):
    flag = f"--load-dialect-plugin={BUILD / 'lib/libQopsPlugin.so'}"
    assert "cannot load a plugin" in user.run("qops-opt", flag, os.devnull, succeeds=False)


def test_a_build_without_mlir_says_what_to_install(tmp_path):
    command = ["cmake", "-G", "Ninja", "-S", ROOT, "-B", tmp_path]
    printed = run(*command, "-DCMAKE_DISABLE_FIND_PACKAGE_MLIR=ON", succeeds=False)
    assert "apt-get install libmlir-22-dev" in printed


@pytest.mark.slow
@pytest.mark.parametrize("qops_is_first", [True, False])
@pytest.mark.parametrize("neighbour", ["triton", "torch_mlir", "iree"])
def test_it_shares_a_process(target_folder, neighbour, qops_is_first):
    if not importlib.util.find_spec(neighbour):
        pytest.skip(f"{neighbour} is not installed")
    order = ["qops", neighbour] if qops_is_first else [neighbour, "qops"]
    script = Path(__file__).with_name("neighbours.py")
    printed = run(
        sys.executable, script, *order, env=os.environ | {"PYTHONPATH": str(target_folder)}
    )
    assert printed.startswith(str(target_folder))


@pytest.mark.slow
def test_the_wheel_of_one_python_works_in_a_later_one(request, tmp_path):
    """Only this builds against the stable ABI, if the tests run on an older Python."""
    first, later = wheels.find_python(12), wheels.find_python(14) or wheels.find_python(13)
    if not (first and later):
        pytest.skip("it needs Python 3.12 and a later one")
    if sys.version_info[:2] == (3, 12):
        wheel = request.getfixturevalue("wheel")
    else:
        wheel = wheels.build_wheel(tmp_path, User(tmp_path / "builder", first).bin / "python")
    user = User(tmp_path / "user", later)
    user.install(wheel)
    check_the_example(user)
