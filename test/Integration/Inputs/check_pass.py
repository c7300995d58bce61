"""Checks that a pass keeps every bit of each public function's results, on random inputs.

    check_pass.py FILE.mlir FLAG TARGET...

The reference runs the file as it is, and each target runs what the pass makes of it.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path


def run(source, entry, target, outputs):
    command = ["qops-run", source, f"--entry={entry}", f"--target={target}"]
    command += [f"--output={output}" for output in outputs]
    subprocess.run([*command, "--random-inputs", "--dynamic-size=3"], check=True)
    return [output.read_bytes() for output in outputs]


def main(path, flag, *targets):
    faults, text = [], Path(path).read_text()
    with tempfile.TemporaryDirectory() as folder:
        rewritten = Path(folder, "rewritten.mlir")
        subprocess.run(["qops-opt", path, flag, "-o", rewritten], check=True)
        for entry, signature in re.findall(r"func\.func @(\w+)(.*?) \{$", text, re.M | re.S):
            count = len(re.findall(r", (?:tensor|!)", signature.rpartition("-> ")[2])) + 1
            outputs = [Path(folder, f"{n}.npy") for n in range(count)]
            expected = run(path, entry, "reference", outputs)
            for target in targets:
                if run(rewritten, entry, target, outputs) != expected:
                    faults.append(f"@{entry} differs on {target}")
    sys.exit("\n".join(faults) or None)


main(*sys.argv[1:])
