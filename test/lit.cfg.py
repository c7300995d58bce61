# ruff: noqa: F821 (lit provides `config`)
import os
import platform
import shlex
import sys

import lit.formats

config.name = "qops"
config.test_format = lit.formats.ShTest()
config.suffixes = [".c", ".mlir", ".test"]
config.excludes = ["Inputs", "python"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.qops_build_dir, "test")
config.environment["PATH"] = os.pathsep.join(
    [os.path.join(config.qops_build_dir, "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
config.available_features.add(platform.machine())
config.substitutions.append(("%libs", shlex.quote(os.path.join(config.qops_build_dir, "lib"))))

# A test that imports qops or NumPy says `REQUIRES: python`.
config.substitutions.append(("%python", shlex.quote(config.qops_python or sys.executable)))
if config.qops_python:
    config.available_features.add("python")
    config.environment["PYTHONPATH"] = os.path.join(config.qops_build_dir, "python")

check_corners = os.path.join(config.test_source_root, "Integration", "Inputs", "check_corners.py")
config.substitutions.append(("%check_corners", f'python3 "{check_corners}"'))
config.substitutions.append(("%targets", "reference folded"))
