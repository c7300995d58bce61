"""Where the cases of a kit come from."""

import importlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

import numpy as np

import qops

from .cases import Run
from .device import Array

_TESTS = Path(__file__).resolve().parents[2] / "test"


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    runs: list[Run]
    dp4a: bool = False


def _import_from_tests(folder: str, name: str) -> ModuleType:
    if (path := str(_TESTS / folder)) not in sys.path:
        sys.path.append(path)
    return importlib.import_module(name)


def _with_dp4a(source: Source) -> Iterator[Source]:
    yield source
    if "conv2d" in source.text:
        yield replace(source, name=f"dp4a/{source.name}", dp4a=True)


def list_corners() -> Iterator[Source]:
    """Every op at its corners, and errors inside control flow, as the lit tests have them."""
    corners = _import_from_tests("Integration/Inputs", "check_corners")

    def parse(text: str) -> list[Array]:
        return [
            np.frombuffer(data, corners.TYPES[element][0]).reshape(shape)
            for element, shape, data in corners.parse_arrays(text)
        ]

    for path in sorted(_TESTS.glob("Integration/*/*.mlir")):
        if "%check_corners" not in path.read_text():
            continue
        for index, (text, runs) in enumerate(corners.read_cases(path)):
            calls = [
                Run(parse(inputs), parse(expected))
                if kind == "out"
                else Run(parse(inputs), causes=[expected.strip()])
                for inputs, kind, expected in runs
            ]
            yield from _with_dp4a(Source(f"corners/{path.stem}-{index}", text, calls))


def list_random(count: int) -> Iterator[Source]:
    """Chains of random ops, each also with inputs that it must refuse."""
    programs = _import_from_tests("python", "random_programs")
    outcomes = _import_from_tests("python", "random_outcomes")
    for seed in range(count):
        chain = programs.Chain(seed)
        text, inputs = chain.program.text(chain.chain[-1]), chain.program.inputs
        reference = qops.compile(text, target="reference")
        good = Run(inputs, outcomes.as_list(reference(*inputs)))
        bad = []
        for spoiled in (outcomes.spoil(chain) for _ in range(4 if inputs else 0)):
            error = outcomes.call(reference, spoiled)
            # A library's caller cannot get a static size wrong: it passes none.
            if isinstance(error, qops.Error) and "' op " in str(error):
                bad.append(Run(spoiled, causes=sorted(outcomes.causes(error))))
        # The good run comes last, to show that an error leaves nothing behind.
        yield from _with_dp4a(Source(f"random/{seed}", text, [*bad[:2], good]))


def list_folder(folder: Path) -> Iterator[Source]:
    """Pairs of NAME.mlir and NAME.npz, as the package's docstring describes."""
    paths = sorted(folder.rglob("*.mlir"))
    if not paths:
        raise ValueError(f"there is no .mlir file in {folder}")
    for path in paths:
        text = path.read_text()
        comments = dict(re.findall(r"^// (tolerance|error): (.*\S)", text, re.MULTILINE))
        terms = comments.get("tolerance", "exact").removeprefix("exact").split()
        if not all(re.fullmatch(r"(steps|atol|rtol)=\d+\.?\d*(e-?\d+)?", term) for term in terms):
            raise ValueError(f"{path}: the tolerance is neither 'exact' nor steps=, atol=, rtol=")
        with np.load(path.with_suffix(".npz")) as archive:
            inputs, outputs = (
                [archive[f"{role}{i}"] for i in range(len(archive)) if f"{role}{i}" in archive]
                for role in ("in", "out")
            )
        causes = [comments["error"].lower()] if "error" in comments else []
        if not outputs and not causes:
            raise ValueError(f"{path}: the case expects neither an output nor an error")
        tolerance = {key: float(value) for key, value in (term.split("=") for term in terms)}
        name = f"extra/{path.relative_to(folder).with_suffix('').as_posix()}"
        yield Source(name, text, [Run(inputs, outputs, causes, tolerance)])
