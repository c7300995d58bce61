"""Packs compiled cases, their expected results and the benchmark for a GPU machine."""

import argparse
import fnmatch
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np

import qops

from .cases import ARCHIVE, MANIFEST, Case, encode_runs
from .plan import HOPPER, get_base, needs_qops
from .problems import Problem, digest, list_problems
from .sources import Source, list_corners, list_folder, list_random

MOST_BYTES = 40_000_000
_MAIN = """from pathlib import Path

from gpu_kit.main import main

main(Path(__file__).resolve().parent)
"""


def _compile(source: Source, chip: str, library: Path) -> str | None:
    """The compiler's message, if it refuses."""
    chip = "sm_90a" if source.name.startswith(HOPPER) else chip
    command = ["qops-compile", "--target=cuda", f"--chip={chip}", "-", "-o", str(library)]
    command += ["--dp4a"] if source.dp4a else []
    done = subprocess.run(command, input=source.text, capture_output=True, text=True, check=False)
    return (done.stderr.strip() or f"exit status {done.returncode}") if done.returncode else None


def _check_inputs(source: Source) -> None:
    """A library trusts its caller for element types and static sizes, so the kit must be right."""
    signature = qops.compile(source.text, target="reference", entry="main").inputs
    for run in source.runs:
        fits = len(run.inputs) == len(signature) and all(
            (array.itemsize, array.dtype.kind == "f", array.ndim)
            == (np.dtype(dtype).itemsize, np.dtype(dtype).kind == "f", len(shape))
            and all(size in (None, got) for size, got in zip(shape, array.shape, strict=True))
            for array, (dtype, shape) in zip(run.inputs, signature, strict=True)
        )
        if not fits:
            raise ValueError(f"{source.name}: the inputs do not fit the signature of @main")


@cache
def _run_on_cpu(problem: Problem) -> str:
    x, *others = problem.make_inputs()
    text = problem.to_mlir()
    function = qops.compile(text)
    if "qops.constant" in text:
        return digest(function(function.prepare(*others), x))
    return digest(function(x, *others))


def _may_use_wgmma(source: Source) -> bool:
    return not source.dp4a and any(op in source.text for op in ("conv", "connected", "matmul"))


def _fill(kit: Path, sources: Sequence[Source], problems: Sequence[Problem], chip: str) -> None:
    layers = {problem.name: problem for problem in problems}
    sources = [*sources, *(Source(name, layer.to_mlir(), []) for name, layer in layers.items())]
    if chip == "sm_90":
        sources += [replace(s, name=HOPPER + s.name) for s in sources if _may_use_wgmma(s)]
    cases = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        zipfile.ZipFile(kit / ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        libraries = [Path(scratch, f"case{index}.so") for index in range(len(sources))]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            refusals = list(pool.map(_compile, sources, [chip] * len(sources), libraries))
        faults = []
        for source, library, refusal in zip(sources, libraries, refusals, strict=True):
            if refusal:
                words = refusal.lower()
                if source.runs and all(any(c in words for c in r.causes) for r in source.runs):
                    print(f"{source.name}: left out, as its error comes from the compiler")
                else:
                    faults.append(f"{source.name} does not compile: {refusal}")
                continue
            if source.name.startswith(HOPPER) and b"wgmma" not in library.read_bytes():
                continue
            case = Case(source.name, library.stem)
            if layer := layers.get(get_base(source.name)):
                kind, fields = type(layer).__name__, asdict(layer)
                case.layer = {"kind": kind, "fields": fields, "digest": _run_on_cpu(layer)}
            else:
                _check_inputs(source)
                case.runs, arrays = encode_runs(source.runs)
                archive.writestr(f"{case.stem}.npz", arrays)
            for path in library, library.with_suffix(".h"):
                archive.write(path, path.name)
            cases.append(asdict(case))
    if faults:
        raise ValueError("\n".join(faults))
    (kit / MANIFEST).write_text(json.dumps({"chip": chip, "cases": cases}))
    (kit / "__main__.py").write_text(_MAIN)
    stay_here = shutil.ignore_patterns("__pycache__", "pack.py", "sources.py")
    shutil.copytree(Path(__file__).parent, kit / "gpu_kit", ignore=stay_here)


def pack(kit: Path, sources: Sequence[Source], problems: Sequence[Problem], chip: str) -> int:
    """Makes or replaces a kit, and returns its size. A bad case leaves the old one."""
    if kit.exists() and any(kit.iterdir()) and not (kit / ARCHIVE).exists():
        raise ValueError(f"{kit} is neither empty nor a kit")
    kit.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=kit.parent) as scratch:
        draft = Path(scratch, "kit")
        draft.mkdir()
        _fill(draft, sources, problems, chip)
        size = sum(path.stat().st_size for path in draft.rglob("*") if path.is_file())
        if size > MOST_BYTES:
            raise ValueError(f"the kit would be {size} bytes, over {MOST_BYTES}: pack fewer cases")
        shutil.copytree(draft, kit, dirs_exist_ok=True)
    return size


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/gpu-kit", description=__doc__)
    add = parser.add_argument
    add("folder", type=Path)
    add(
        "--chip",
        default="sm_80",
        help="the oldest GPU that it runs on; sm_90 also packs kernels for sm_90a",
    )
    add("--cases", type=Path, metavar="DIR", help="more cases, as pairs of .mlir and .npz files")
    add("--random", type=int, default=150, metavar="N", help="the number of random programs")
    add("--only", action="append", metavar="GLOB", help="such as 'bert/*'; may be repeated")
    options = parser.parse_args()

    def is_wanted(case: Source | Problem) -> bool:
        return any(fnmatch.fnmatchcase(case.name, pattern) for pattern in options.only or "*")

    try:
        extra = list(list_folder(options.cases)) if options.cases else []
        sources = list(filter(is_wanted, [*list_corners(), *list_random(options.random), *extra]))
        problems = list(filter(is_wanted, list_problems()))
        # The models and the rules are in every kit.
        if not sources and not problems and not all(map(needs_qops, options.only)):
            raise ValueError("no case matches --only")
        size = pack(options.folder, sources, problems, options.chip)
    except (OSError, ValueError, zipfile.BadZipFile, qops.Error) as error:
        sys.exit(f"gpu-kit: {error}")
    print(f"packed {size / 1e6:.1f} MB; on the GPU machine, run: python3 {options.folder}")


if __name__ == "__main__":
    main()
