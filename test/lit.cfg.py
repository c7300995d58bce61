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
