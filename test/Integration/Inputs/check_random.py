"""Compares each case of an MLIR file with the reference, on random inputs and each target.

    check_random.py FILE.mlir TARGET...

Cases are separated by `// -----`, and what comes before the first is shared. A warning, such as
that of an op left scalar, is a failure, unless the case has a line `// warning: PART OF IT`.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path


def are_expected(warnings, case):
    expected = re.findall(r"^// warning: (.*)", case, re.M)
    return len(warnings) == len(expected) and all(map(str.__contains__, warnings, expected))


def main(path, *targets):
    shared, *cases = Path(path).read_text().split("// -----\n")
    faults = []
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "case.mlir"
        for case in cases:
            source.write_text(shared + case)
            for target in targets:
                command = ["qops-run", source, f"--target={target}", "--threads=2"]
                command += ["--random-inputs", "--dynamic-size=19", "--verify"]
                result = subprocess.run(command, capture_output=True, text=True, check=False)
                warnings = [line for line in result.stderr.splitlines() if "warning:" in line]
                if result.returncode != 0 or not are_expected(warnings, case):
                    title = case.partition("\n")[0]
                    faults.append(f"{target}, exit {result.returncode}: {title}\n{result.stderr}")
    sys.exit("\n".join(faults) or None)


main(*sys.argv[1:])
