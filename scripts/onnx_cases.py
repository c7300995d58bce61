"""Runs the node cases of the installed onnx package as they are, and prints the tally.

Every input of a case stays a run-time input. The exit code is 1 if any result is wrong.
"""

import argparse
import re
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.test_case import TestCase
from onnx.backend.test.loader import load_model_tests

import qops
from qops.onnx.low_bits import widened

VERDICTS = ("right", "refused", "disputed", "wrong")

#: Cases whose expected values contradict ONNX's specification. They run, and count apart.
DISPUTED = {
    r"qlinearmatmul_.D_int8": "before onnx 1.24, it expects a result to wrap and not to saturate",
    r"resize_downsample_scales_.*align_corners": "before onnx 1.24, it aligns a fractional length",
    r"logsoftmax_small_log_probability.*expanded": "its nodes round 1 + 3e-8 to 1 in float32",
}


def read_data(case: TestCase) -> tuple[list[Any], list[Any]]:
    """The inputs and the expected outputs, for a model that takes and gives only tensors."""

    def as_array(data: Any) -> Any:
        array = numpy_helper.to_array(data) if isinstance(data, onnx.TensorProto) else data
        # Integers of 2 and 4 bits are passed as bytes.
        return array.astype(widened(array.dtype))

    def read(kind: str) -> list[Any]:
        paths = Path(case.model_dir or "").glob(f"test_data_set_0/{kind}_*.pb")
        ordered = sorted(paths, key=lambda path: (len(path.name), path.name))
        return [onnx.load_tensor(path) for path in ordered]

    inputs, outputs = case.data_sets[0] if case.data_sets else (read("input"), read("output"))
    return list(map(as_array, inputs)), list(map(as_array, outputs))


def judge(case: TestCase, target: str) -> tuple[str, str]:
    """The verdict, and the reason for it."""
    model = case.model or onnx.load(Path(case.model_dir or "") / "model.onnx")
    try:
        function = qops.compile(qops.import_onnx(model, remarks=False), target, threads=1)
    except qops.Error as error:
        return "refused", "; ".join(map(str.strip, str(error).splitlines()[1:])) or str(error)
    inputs, outputs = read_data(case)
    try:
        results = function(*map(np.asarray, inputs))
        for actual, expected in zip(
            results if len(outputs) > 1 else [results], outputs, strict=True
        ):
            if expected.dtype.kind in "biu":
                np.testing.assert_array_equal(actual, expected, strict=True)
            else:
                np.testing.assert_allclose(actual, expected, case.rtol, case.atol, strict=True)
    except (AssertionError, qops.Error) as error:
        for names, reason in DISPUTED.items():
            if re.search(names, case.name):
                return "disputed", reason
        return "wrong", " ".join(str(error).split())[:300]
    return "right", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="host")
    parser.add_argument("--only", default="", metavar="REGEX", help="for the names of cases")
    parser.add_argument("--verbose", action="store_true", help="also list what is refused")
    args = parser.parse_args()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = [case for case in load_model_tests(kind="node") if re.search(args.only, case.name)]
    tally = Counter[str]()
    for case in sorted(cases, key=lambda case: case.name):
        verdict, reason = judge(case, args.target)
        tally[verdict] += 1
        if verdict != "right" and (verdict != "refused" or args.verbose):
            print(f"{case.name}: {verdict}: {reason}", flush=True)
    counts = ", ".join(f"{tally[verdict]} {verdict}" for verdict in VERDICTS)
    print(f"onnx {onnx.__version__} on {args.target}, {len(cases)} cases: {counts}")
    return 1 if tally["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
