# ruff: noqa: F821 (lit provides `config`)
import os

import lit.formats

config.name = "qops"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "python"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.qops_build_dir, "test")
config.environment["PATH"] = os.pathsep.join(
    [os.path.join(config.qops_build_dir, "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)

check_corners = os.path.join(config.test_source_root, "Integration", "Inputs", "check_corners.py")
config.substitutions.append(("%check_corners", f'python3 "{check_corners}"'))
config.substitutions.append(("%targets", "reference folded"))
