"""Runs the before and after examples of a Markdown page.

An example is an `mlir` block whose first line is `// qops-opt FLAGS`, and the next `mlir` block,
which is what the flags make of it. Both go through qops-opt, so names and line breaks are free.
A line of the result that starts with `// remark:` must be among the diagnostics.
"""

import difflib
import re
import shlex
import subprocess
import sys
from pathlib import Path


def run(flags, source, folder):
    result = subprocess.run(
        ["qops-opt", *flags], input=source, capture_output=True, text=True, cwd=folder, check=False
    )
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result


def main(page, folder="."):
    blocks = iter(re.findall(r"^```mlir\n(.*?)^```", Path(page).read_text(), re.M | re.S))
    for before in blocks:
        command = re.match(r"// qops-opt (.*)", before)
        if not command:
            sys.exit(f"this block is part of no example:\n{before}")
        after = next(blocks)
        got = run(shlex.split(command[1]), before, folder)
        want = run([], after, folder)
        if got.stdout != want.stdout:
            lines = want.stdout.splitlines(), got.stdout.splitlines()
            sys.exit("\n".join(difflib.unified_diff(*lines, page, command[1], lineterm="")))
        for remark in re.findall(r"// (remark: .*)", after):
            if remark not in got.stderr:
                sys.exit(f"{command[1]} did not say: {remark}\n{got.stderr}")
        print("ran", command[1])


main(*sys.argv[1:])
