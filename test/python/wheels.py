"""Builds the wheel from a git URL, and installs and runs it as a user would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import reuse_objects

import qops

ROOT = Path(__file__).parents[2]
BUILD = Path(qops.__file__).parents[2]


def run(*command, succeeds=True, **options):
    """The output; with the errors, if the command is to fail."""
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert (result.returncode == 0) == succeeds, result.stdout + result.stderr
    return result.stdout if succeeds else result.stdout + result.stderr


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


def build_wheel(folder, python=sys.executable):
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
        *[python, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", *options],
        f"git+{(folder / 'repository').as_uri()}",
        cwd=folder,
        env=without("GIT_", "PYTHON") | {"CMAKE_CXX_COMPILER_LAUNCHER": launcher},
    )
    (built,) = folder.glob("qops-*.whl")
    return built


def install_alone(wheel, *options):
    """Without the packages that it depends on."""
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile"]
    run(*pip, "--ignore-installed", *options, wheel, env=without("PYTHON"))


class User:
    """A new virtual environment in `home`, which knows nothing of the checkout."""

    def __init__(self, home, python=sys.executable):
        self.home, self.bin, self.sandbox = home, home / "venv/bin", []
        run(os.path.realpath(python), "-m", "venv", home / "venv")
        self.environment = without("PYTHON", "LD_LIBRARY_PATH", "CC")

    def install(self, *requirements):
        pip = [self.bin / "python", "-m", "pip", "install", "--no-compile"]
        run(*pip, *requirements, env=self.environment)

    def run(self, *command, path=(), succeeds=True):
        """Only the environment's own programs are on PATH, and those in `path`."""
        environment = self.environment | {"PATH": os.pathsep.join([str(self.bin), *path])}
        return run(*self.sandbox, *command, succeeds=succeeds, cwd=self.home, env=environment)


def find_sandbox_problem():
    """Why bubblewrap cannot be used here; None if it can."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    tried = subprocess.run([*make_sandbox(), "true"], capture_output=True, text=True, check=False)
    return f"bubblewrap does not work here: {tried.stderr.strip()}" if tried.returncode else None


def make_sandbox():
    """A command that runs another without the build, or any library of LLVM."""
    command = [shutil.which("bwrap"), "--dev-bind", "/", "/"]
    for folder in [BUILD, *Path("/usr/lib").glob("llvm-*")]:
        command += ["--tmpfs", folder]
    mlir = Path(reuse_objects.Build(BUILD).settings["MLIR_DIR"])
    libraries = {
        library.resolve()
        for folder in [mlir.parents[1], *Path("/usr").glob("lib*"), *Path("/usr/lib").glob("*-gnu")]
        for name in ("LLVM", "MLIR", "z3")
        for library in folder.glob(f"lib{name}*.so*")
    }
    for library in libraries:
        if library.exists() and not str(library).startswith("/usr/lib/llvm-"):
            command += ["--ro-bind", os.devnull, library]
    return command


def find_python(minor):
    """Python 3.`minor` on PATH or in pyenv; None if there is none."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for python in [
        shutil.which(f"python3.{minor}"),
        *pyenv.glob(f"versions/3.{minor}.*/bin/python"),
    ]:
        works = [python, "-c", "import ensurepip"]
        if python and subprocess.run(works, capture_output=True, check=False).returncode == 0:
            return python
    return None
