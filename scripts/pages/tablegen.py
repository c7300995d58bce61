"""The pages on dialects and passes, from the .td files.

Upstream's -gen-dialect-doc is four times as long: it lists each operand as "ranked tensor of any
type values", since our verifiers and not our constraints know the element types.
"""

import json
import re
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pages.comments import ROOT, read_sections
from pages.markdown import make_table

Record = dict[str, Any]

PASSES_INTRODUCTION = """\
`qops-opt` and `Module.run_passes` run these passes, and [the pipelines](#pipelines). A pass that
rewrites qops IR into qops IR works alone on any valid module, and changes nothing when it is run a
second time. When it leaves an op alone it says why in a remark, and `--mlir-pass-statistics` prints
what it did, with any build of MLIR:

```sh
qops-opt --qops-convert-layout="to=nchw4 remarks=false" --mlir-pass-statistics model.mlir
```

Quote a path with spaces in an option, as in `--qops-freeze='bind="0=my weights.npy"'`."""

CODEGEN_INTRODUCTION = """\
These are the steps of [the pipelines](#pipelines), which `lib/Compiler/Pipelines/Pipelines.cpp`
puts in order. `qops-opt` runs each alone, and `qops/Codegen/Passes.h`, `CPU/Passes.h` and
`GPU/Passes.h` make them in C++. They may change in any version."""


class Records:
    """What one file in include/qops defines."""

    def __init__(self, name: str) -> None:
        found = shutil.which("llvm-tblgen-22") or shutil.which("llvm-tblgen")
        if not found:
            sys.exit("llvm-tblgen of LLVM 22 is not on PATH")
        tool = Path(found).resolve()
        includes = [f"-I{ROOT / 'include'}", f"-I{tool.parents[1] / 'include'}"]
        command = [str(tool), "--dump-json", *includes, str(ROOT / "include/qops" / name)]
        self.all: Record = json.loads(subprocess.check_output(command))

    def follow(self, reference: Record) -> Record:
        record: Record = self.all[reference["def"]]
        return record

    def of_class(self, name: str) -> list[Record]:
        return [self.all[instance] for instance in self.all["!instanceof"][name]]


def get_prose(record: Record) -> str:
    return textwrap.dedent(record["description"]).strip()


def get_anchor(name: str) -> str:
    return f"[`{name}`](#{name.replace('.', '')})"


def spell_argument(records: Records, name: str, argument: Record) -> str:
    """An operand by its name, and an attribute by its choices or else its default."""
    if "Attr" not in argument["!superclasses"]:
        return f"%{name}, ..." if "Variadic" in argument["!superclasses"] else f"%{name}"
    base = records.follow(argument["baseAttr"]) if argument["baseAttr"] else argument
    if base["!name"] == "StrAttr":
        return '"..."'
    if base["!name"] == "UnitAttr":
        return ""
    if "enumerants" in base:
        return "|".join(records.follow(case)["str"] for case in base["enumerants"])
    if re.fullmatch(r"[\d{}, ]+", default := argument["defaultValue"] or ""):
        return default.replace("{", "[").replace("}", "]")
    return "[...]" if base["!name"] == "DenseI64ArrayAttr" else "N"


def spell_syntax(records: Records, op: Record) -> str:
    """The assembly format as a user writes it, with the optional clauses in a list."""
    arguments = {name: records.follow(kind) for kind, name in op["arguments"]["args"]}

    def spell(part: str) -> str:
        text = re.sub(r"\$(\w+)\^?", lambda m: spell_argument(records, m[1], arguments[m[1]]), part)
        text = " ".join(text.replace("`", "").split())
        return "`" + re.sub(r" ?\( ", "(", re.sub(r" ([,)])", r"\1", text)) + "`"

    syntax = op["assemblyFormat"].partition(" attr-dict")[0]
    if "oilist" not in syntax and "type(" in syntax:
        # The types are part of its one optional clause.
        head = spell(f"qops.{op['opName']} " + syntax.partition(" (")[0])
        return f"{head}, with `(%values, ... : types)`"
    group = re.search(r"(?:oilist| )\(((?:`[^`]*`|[^`)])*)\)\??", syntax)
    required = spell(f"qops.{op['opName']} " + (syntax.replace(group[0], "") if group else syntax))
    if not group:
        return required
    return f"{required}, with {', '.join(spell(clause) for clause in group[1].split('|'))}"


def describe_ops() -> Iterator[str]:
    records = Records("Dialect/IR/Ops.td")
    yield "# Types and ops"
    yield get_prose(records.all["Qops_Dialect"])
    for record in records.of_class("TypeDef"):
        yield f"### `!qops.{record['mnemonic']}`"
        yield f"{record['summary']}. {get_prose(record)}"
    ops = records.of_class("Op")
    yield "## Ops"
    yield (
        "Every op but `assert` ends in `: (operand types) -> result types`. The clauses after\n"
        "*with* may be left out, and come in any order. One that is left out has the value shown,\n"
        "or the first of its choices, unless the op says otherwise. Any other attribute is an\n"
        "error, unless its name has the prefix of another dialect."
    )
    yield make_table(
        ["op", "does"], [[get_anchor(f"qops.{o['opName']}"), o["summary"]] for o in ops]
    )
    for op in ops:
        yield f"### `qops.{op['opName']}`"
        yield spell_syntax(records, op)
        yield get_prose(op)


def describe_option(option: Record) -> list[str]:
    default = option["defaultValue"].rpartition("::")[2].strip('"').lower()
    choices = re.findall(r'clEnumValN\([^,]*,\s*"(\w+)"', option["additionalOptFlags"])
    listed = f": {', '.join(f'`{choice}`' for choice in choices)}" if choices else ""
    return [f"`{option['argument']}`", default and f"`{default}`", option["description"] + listed]


def describe_each_pass(*names: str) -> Iterator[str]:
    """A table of the passes in these files, and a section for each that has a description."""
    files = [Records(name) for name in names]
    passes = [(records, record) for records in files for record in records.of_class("Pass")]

    def link(record: Record) -> str:
        flag = f"--{record['argument']}"
        return get_anchor(flag) if record["description"] else f"`{flag}`"

    yield make_table(["pass", "does"], [[link(record), record["summary"]] for _, record in passes])
    for records, record in passes:
        if not record["description"]:
            continue
        yield f"## `--{record['argument']}`"
        opening, _, rest = get_prose(record).partition("\n\n")
        yield opening
        if options := [describe_option(records.follow(option)) for option in record["options"]]:
            yield make_table(["option", "default", "meaning"], options)
        yield rest


def describe_passes() -> Iterator[str]:
    yield "# Passes"
    yield PASSES_INTRODUCTION
    yield from describe_each_pass("Dialect/Transforms/Passes.td", "Conversion/Passes.td")
    yield from read_sections(
        "lib/Compiler/Pipelines/Pipelines.cpp", "lib/Codegen/Common/ForeignOps.cpp"
    )


def describe_codegen_passes() -> Iterator[str]:
    yield "# Code generation passes"
    yield CODEGEN_INTRODUCTION
    folders = "Codegen", "Codegen/CPU", "Codegen/GPU"
    yield from describe_each_pass(*(f"{folder}/Passes.td" for folder in folders))


def describe_kernel_dialect() -> Iterator[str]:
    records = Records("Dialect/Kernel/Ops.td")
    yield "# The kernel dialect"
    yield get_prose(records.all["QKernel_Dialect"])
    yield "## Ops"
    for op in records.of_class("Op"):
        yield f"### `qkernel.{op['opName']}`"
        yield f"{op['summary']}. {get_prose(op)}"
    yield "## Attributes"
    for attribute in records.of_class("AttrDef"):
        yield f"### `#qkernel.{attribute['mnemonic']}`"
        yield f"{attribute['summary']}. {get_prose(attribute)}"
        if "QKernel_Schedule" in attribute["!superclasses"]:
            names = ", ".join(f"`{name}`" for _, name in attribute["parameters"]["args"])
            yield f"Its fields are {names}."
