"""The pages that are made of comments.

A file's opening comment, or a module's docstring, belongs to the manual from its first `## `
heading on. So a rule is written beside the code that keeps it.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

_RULE = r"//===-+===//\n"


def _read_opening(path: Path) -> str:
    text = path.read_text()
    if path.suffix == ".py":
        return ast.get_docstring(ast.parse(text)) or ""
    opening = re.match(rf"//===-.*\n((?://.*\n)*?){_RULE}", text)
    return re.sub(r"(?m)^// ?", "", opening[1]).strip() if opening else ""


def read_sections(*names: str) -> Iterator[str]:
    for name in names:
        opening = _read_opening(ROOT / name)
        if not (heading := re.search(r"^## ", opening, re.M)):
            sys.exit(f"the opening comment of {name} has no `## ` heading")
        yield opening[heading.start() :]


def describe_c_api() -> Iterator[str]:
    yield "# The C API"
    yield "[Deploying](#from-c) has an example. Link with `libQopsC.so`."
    for name in "qops-c/Qops.h", "qops-c/Dialect.h":
        path = ROOT / "include" / name
        yield f"## `{name}`"
        yield _read_opening(path)
        declarations = path.read_text().rpartition("#ifdef __cplusplus")[0]
        _, *parts = re.split(rf"{_RULE}// (.*)\n{_RULE}", declarations)
        for title, code in zip(parts[::2], parts[1::2], strict=True):
            yield f"### {title}"
            yield f"```c\n// from include/{name}\n{code.strip()}\n```"


def describe_kernels() -> Iterator[str]:
    yield "# Kernels"
    yield "These are the kernels that qops generates. Their names may change in any version."
    yield from read_sections(
        "lib/Codegen/CPU/Families.cpp",
        "lib/Target/CpuTarget.cpp",
        "lib/Codegen/GPU/Families.cpp",
        "lib/Codegen/GPU/MergeLaunches.cpp",
        "lib/Codegen/GPU/Hopper/WgmmaSchedule.cpp",
    )


def describe_runtime() -> Iterator[str]:
    yield "# The runtime"
    yield "These rules hold for the tools, for Python and for C."
    yield from read_sections(
        "lib/Compiler/Jit/Compile.cpp",
        "lib/Compiler/Jit/SavedFunction.cpp",
        "lib/Compiler/Jit/CachedCall.cpp",
        "lib/Compiler/Aot/CpuLibrary.cpp",
        "lib/Compiler/Aot/CudaLibrary.cpp",
        "lib/Runtime/Cuda/Call.cpp",
        "lib/Runtime/Cuda/Outcome.cpp",
        "lib/Runtime/Cuda/MemoryPool.cpp",
    )


def describe_simulator() -> Iterator[str]:
    yield "# The CUDA simulator"
    yield "[CUDA](#the-simulator) shows how to run it."
    names = "Launch", "Parser", "StreamCalls", "Counters", "Settings"
    yield from read_sections(*(f"lib/CudaSim/{name}.cpp" for name in names))
