"""The package as users get it: from a git URL, as a wheel, into a new environment."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import reuse_objects

import qops

ROOT = Path(__file__).parents[2]
BUILD = Path(qops.__file__).parents[2]
TOOLS = ["qops-compile", "qops-import", "qops-lsp-server", "qops-opt", "qops-run"]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def without(*prefixes):
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


def commit_sources(repository):
    """The tree as it is now, whether or not it is in git itself."""
    git = ["git", "--git-dir", repository / ".git", "--work-tree", ROOT]
    git += ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    environment = without("GIT_") | {"GIT_CONFIG_GLOBAL": os.devnull}
    repository.mkdir()
    for step in (["init"], ["add", "--all"], ["commit", "--message", "Test"]):
        run(*git, *step, cwd=ROOT, env=environment)


def build_wheel(folder):
    commit_sources(folder / "repository")
    build = reuse_objects.Build(BUILD)
    build.write_index(folder / "index.json")
    # With the settings of the build under test, most of its objects serve this one too.
    shared = r"MLIR_DIR|CMAKE_BUILD_TYPE|CMAKE_(C|CXX)_(COMPILER|FLAGS\w*)|LLVM_USE_LINKER"
    shared += "|QOPS_ENABLE_ASSERTIONS|QOPS_QUICK_BUILD"
    options = [
        f"--config-settings=cmake.define.{name}={value}"
        for name, value in build.settings.items()
        if re.fullmatch(shared, name)
    ]
    launcher = f"{sys.executable};{reuse_objects.__file__};{folder / 'index.json'}"
    run(
        *[sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", *options],
        f"git+{(folder / 'repository').as_uri()}",
        cwd=folder,
        env=without("GIT_", "PYTHON") | {"CMAKE_CXX_COMPILER_LAUNCHER": launcher},
    )
    (built,) = folder.glob("qops-*.whl")
    return built


def install(wheel, folder):
    """Runs a command in a folder and an environment that know nothing of the checkout."""
    run(sys.executable, "-m", "venv", folder / "venv")
    environment = without("PYTHON", "LD_LIBRARY_PATH")
    run(folder / "venv/bin/python", "-m", "pip", "install", "--no-compile", wheel, env=environment)
    environment["PATH"] = str(folder / "venv/bin")
    return lambda *command: run(*command, cwd=folder, env=environment)


def check_it_holds_the_package_and_the_tools_and_no_more(wheel):
    assert wheel.name.startswith(f"qops-{qops.__version__}-")
    names = zipfile.ZipFile(wheel).namelist()
    assert {"qops/py.typed", "qops/_native.pyi"} <= set(names)
    ours = r"qops/.*\.(py|pyi|typed|so)|qops-.*\.(dist-info/.*|data/scripts/qops-[a-z-]+)"
    assert [name for name in names if not re.fullmatch(ours, name)] == []


def check_the_example(installed, tmp_path):
    printed = installed("python", shutil.copy(ROOT / "examples/python/deploy.py", tmp_path))
    assert float(re.search(r"float model: (.*)%", printed)[1]) < 3
    assert "the bits of the interpreter: True" in printed


def check_the_tools_work_together(installed, tmp_path):
    model = tmp_path / "model.onnx"
    graph = '<ir_version: 8, opset_import: ["" : 17]> g (float[2] x) => (float[2] y) {y = Relu(x)}'
    installed(
        "python", "-c", f"import onnx; onnx.save(onnx.parser.parse_model({graph!r}), '{model}')"
    )
    assert "[0, 2]" in installed("qops-run", model, "--input", "dense<[-1., 2.]> : tensor<2xf32>")
    installed("qops-import", model, "-o", "model.mlir")
    assert "linalg.generic" in installed("qops-opt", "model.mlir", "--qops-lower-to-linalg")
    assert ".entry" in installed("qops-compile", "--target", "cuda", "model.mlir", "-o", "-")


def test_the_wheel(tmp_path, tmp_path_factory):
    """One test, since each worker that took a part of it would build a wheel of its own."""
    wheel = build_wheel(tmp_path_factory.mktemp("wheel"))
    check_it_holds_the_package_and_the_tools_and_no_more(wheel)
    installed = install(wheel, tmp_path_factory.mktemp("a user's é"))
    for tool in TOOLS:
        assert tool in installed(tool, "--help")
    check_the_example(installed, tmp_path)
    check_the_tools_work_together(installed, tmp_path)
