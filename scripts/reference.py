#!/usr/bin/env python3
"""Writes the pages of docs/reference from .td files, comments, docstrings and --help.

It needs a build with the Python package: run it with build/bin on PATH and build/python on
PYTHONPATH. benchmarks/run.py writes the page of benchmarks.
"""

import argparse
import sys

from pages import comments, docstrings, tablegen, tools
from pages.comments import ROOT
from pages.markdown import find_anchors, resolve_links

#: For each page, its writer and where its text comes from.
PAGES = {
    "ops": (tablegen.describe_ops, "the .td files in include/qops"),
    "passes": (tablegen.describe_passes, "the .td files in include/qops, and opening comments"),
    "kernel-dialect": (tablegen.describe_kernel_dialect, "the .td files in include/qops"),
    "codegen-passes": (tablegen.describe_codegen_passes, "the .td files in include/qops"),
    "kernels": (comments.describe_kernels, "opening comments in lib"),
    "runtime": (comments.describe_runtime, "opening comments in lib"),
    "cuda-sim": (comments.describe_simulator, "opening comments in lib/CudaSim"),
    "c-api": (comments.describe_c_api, "the headers in include/qops-c"),
    "python": (docstrings.describe_python_api, "the docstrings in python/qops"),
    "onnx": (tools.describe_onnx, "the docstrings in python/qops/onnx"),
    "tools": (tools.describe_tools, "--help, and opening comments"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only compare the pages")
    check = parser.parse_args().check

    drafts = {}
    for name, (describe, source) in PAGES.items():
        notice = f"<!-- scripts/reference.py writes this page from {source}. -->"
        parts = filter(None, [notice, *describe()])
        drafts[ROOT / f"docs/reference/{name}.md"] = "\n\n".join(parts) + "\n"
    manual = {page: page.read_text() for page in ROOT.glob("docs/**/*.md")} | drafts
    anchors = {page: find_anchors(text) for page, text in manual.items()}

    for page, draft in drafts.items():
        text = resolve_links(draft, page, anchors)
        if not check:
            page.write_text(text)
        elif page.read_text() != text:
            sys.exit(f"{page} is out of date: edit its sources, and run scripts/reference.py")


if __name__ == "__main__":
    main()
