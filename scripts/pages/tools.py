"""The pages that hold what the tools print. The tools must be on PATH."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator

from pages.comments import ROOT, read_sections
from pages.markdown import make_table

_ONNX_MODULES = """graph folding broadcast scales ops/weighted ops/resize recognition narrow blocked
    ops/halves ops/control ops/recurrent ops/fused rows ops/__init__"""


def _run(*command: str) -> str:
    paths = [str(ROOT / "benchmarks"), *filter(None, [os.environ.get("PYTHONPATH")])]
    settings = {"COLUMNS": "1000", "NO_COLOR": "1", "PYTHONPATH": os.pathsep.join(paths)}
    try:
        return subprocess.check_output(command, text=True, env=os.environ | settings)
    except FileNotFoundError:
        sys.exit(f"{command[0]} is not on PATH: build qops, and add build/bin")


def _tabulate_flags(flags: Iterable[tuple[str, str]]) -> str:
    return make_table(["flag", "meaning"], [[f"`{flag}`", meaning] for flag, meaning in flags])


def _describe_llvm_tool(tool: str) -> Iterator[str]:
    text = _run(tool, "--help")
    flags, _, details = text.partition("qops options:\n\n")[2].partition("\n\n")
    yield f"## `{tool}`"
    yield re.findall(r"OVERVIEW: (.*)", text)[0] + "."
    yield _tabulate_flags(re.findall(r"^  (-.*?) +- (.*)", flags, re.M))
    yield details.strip()


def _list_argparse_flags(*command: str) -> str:
    # Python before 3.13 repeats the value after a short flag.
    text = re.sub(r"(?m)^(  -\w) \w+,", r"\1,", _run(*command, "--help"))
    flags = re.findall(r"^  (-\S+(?: \S+)*)\s{2,}(\S.*)", text, re.M)
    return _tabulate_flags(flag for flag in flags if "--help" not in flag[0])


def _list_script_flags(module: str, arguments: str = "") -> str:
    script = f"import {module}; {module}.main({arguments})"
    return _list_argparse_flags(sys.executable, "-c", script)


def describe_tools() -> Iterator[str]:
    yield "# Tools"
    yield (
        "`qops-run` and `qops-compile` read MLIR text, bytecode or an `.onnx` file. They also\n"
        "take MLIR's flags for watching a pipeline, such as `--mlir-print-ir-after-all` and\n"
        "`--mlir-timing`. A long compile shows its progress if standard error is a terminal."
    )
    yield (
        "A flag that would have no effect, or a value that is given twice, is an error. So is an\n"
        "output whose extension promises another format, or that is also an input, except in\n"
        "`qops-opt`. Text may have CRLF, and be UTF-8 or UTF-16 with a byte order mark."
    )
    yield from _describe_llvm_tool("qops-run")
    yield from _describe_llvm_tool("qops-compile")
    yield "## `qops-import`"
    yield (
        "Converts an ONNX model to MLIR. To read an `.onnx` file, the other tools need it beside\n"
        "them or on `PATH`."
    )
    yield _list_argparse_flags("qops-import")
    yield from read_sections(*(f"tools/{t}/{t}.cpp" for t in ("qops-opt", "qops-lsp-server")))
    yield from _describe_llvm_tool("qops-filecheck")
    yield "## `scripts/gpu-kit`"
    yield "Packs [the GPU kit](#the-gpu-kit) into a folder."
    yield _list_script_flags("gpu_kit.pack")
    yield "The kit itself takes these flags:"
    yield _list_script_flags("gpu_kit.main", "'.'")
    yield from read_sections("benchmarks/gpu_kit/__init__.py")
    yield "## `benchmarks/run.py`"
    yield "Its arguments name the sections to measure again, such as `conv fc-2 models`, or `all`."
    yield _list_script_flags("run")


def describe_onnx() -> Iterator[str]:
    yield "# ONNX"
    yield "[Bringing a model](#from-onnx) shows how to import one."
    yield "## Supported ops"
    yield "`qops-import --list-ops` prints this table. QDQ nodes may surround any op on float32."
    yield _run("qops-import", "--list-ops").strip()
    yield from read_sections(*(f"python/qops/onnx/{name}.py" for name in _ONNX_MODULES.split()))
