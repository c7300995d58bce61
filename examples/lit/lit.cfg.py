# ruff: noqa: F821 (lit provides `config`)
# mypy: ignore-errors
import lit.formats

config.name = "example"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.substitutions.append((r"\bFileCheck\b", "qops-filecheck"))
