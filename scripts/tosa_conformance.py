"""Runs TOSA's conformance tests for the integer profile, and prints the tally.

The programs of the package tosa-tools must be on PATH. They generate the tests, turn them into
MLIR, and give the expected results. The exit code is 1 unless every test gives the same bits.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import qops

VERDICTS = ("right", "refused", "wrong")
_GENERATOR = """tosa_verif_conformance_generator --profile tosa-pro-int
    --extension tosa-ext-doubleround --test-type positive --tosa-version 1.0.2
    --output-type binary --output-directory tests --build-directory build"""


def prepare(test: Path) -> None:
    """Writes the test as MLIR, and the reference model's results."""
    if (test / "test.mlir").exists():
        return
    run = partial(subprocess.run, cwd=test, check=True, capture_output=True, text=True)
    run(["tosa_reference_model", "--test_desc", "desc.json"])
    # The tools are built on a later MLIR. Ours reads its generic syntax, but neither its packing of
    # booleans nor the flag that TOSA 1.1 adds to a cast.
    flags = ["--mlir-print-op-generic", "--mlir-print-elementsattrs-with-hex-if-larger=-1"]
    run(["tosa-translate", "--deserialize", *flags, "test.tosa", "-o", "later.mlir"])
    text = (test / "later.mlir").read_text()
    (test / "test.mlir").write_text(text.replace("<{input_unsigned = false}>", ""))


def judge(test: Path, target: str) -> tuple[str, str]:
    """The verdict, and the reason for it."""
    description = json.loads((test / "desc.json").read_text())

    def load(kind: str) -> list[Any]:
        return [np.load(test / name) for name in description[kind]]

    try:
        function = qops.compile(test / "test.mlir", target, threads=1)
        # The files hold narrow integers in wider types.
        inputs = zip(load("ifm_file"), function.inputs, strict=True)
        results = function(*(array.astype(dtype) for array, (dtype, _) in inputs))
    except qops.Error as error:
        return "refused", str(error).replace(f"{test}/", "")
    expected = load("ofm_file")
    for ours, theirs in zip(results if len(expected) > 1 else [results], expected, strict=True):
        if not np.array_equal(ours, theirs.astype(ours.dtype)):
            return "wrong", "the results differ"
    return "right", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the tests, which take 400 MB")
    parser.add_argument("--target", default="host")
    parser.add_argument("--only", default="", metavar="REGEX", help="for the names of tests")
    args = parser.parse_args()
    if not (args.folder / "tests").exists():
        args.folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(_GENERATOR.split(), cwd=args.folder, check=True)
    tests = [path.parent for path in sorted(args.folder.glob("tests/**/desc.json"))]
    tally = Counter[str]()
    for test in tests:
        if re.search(args.only, test.name):
            prepare(test)
            verdict, reason = judge(test, args.target)
            tally[verdict] += 1
            if verdict != "right":
                print(f"{test.name}: {verdict}: {reason}", flush=True)
    counts = ", ".join(f"{tally[verdict]} {verdict}" for verdict in VERDICTS)
    print(f"{tally.total()} tests on {args.target}: {counts}")
    return 0 if tally["right"] == tally.total() > 0 else 1


if __name__ == "__main__":
    sys.exit(main())
