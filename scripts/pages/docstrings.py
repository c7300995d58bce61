"""The page on the Python package, from its docstrings."""

import ast
import re
import textwrap
from collections.abc import Iterator

from pages.comments import ROOT
from pages.markdown import make_table

_PACKAGE = ROOT / "python/qops"
Definition = ast.FunctionDef | ast.ClassDef


def _parse(module: str) -> ast.Module:
    stem = _PACKAGE.joinpath(*module.split(".")[1:])
    paths = stem.with_suffix(".py"), stem.with_suffix(".pyi"), stem / "__init__.py"
    source = next(path for path in paths if path.exists()).read_text()
    # A default shows as its number, and not as the name of a private constant.
    for name, number in re.findall(r"^(_[A-Z_]+) = (\d+)$", source, re.M):
        source = source.replace(f" = {name},", f" = {number},")
    return ast.parse(source)


def _find_exports() -> list[Definition]:
    """Those that `qops` imports from its own modules: functions first, and then classes."""
    found = {
        node.name: node
        for line in ast.walk(_parse("qops"))
        if isinstance(line, ast.ImportFrom) and line.module and line.module.startswith("qops.")
        for node in _parse(line.module).body
        if isinstance(node, Definition) and any(node.name == name.name for name in line.names)
    }
    return sorted(found.values(), key=lambda node: (isinstance(node, ast.ClassDef), node.name))


def _spell_call(name: str, function: ast.FunctionDef) -> str:
    if any(ast.unparse(decorator) == "property" for decorator in function.decorator_list):
        return f"`{name}`"
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    parameters = re.sub(r"^self(, /)?(, )?", "", ast.unparse(function.args))
    return f"`{name}({parameters})`"


def _tabulate_arguments(section: re.Match[str]) -> str:
    entries = re.split(r"\n(?=\S)", textwrap.dedent(section[1]).strip())
    rows = [" ".join(entry.split()).split(": ", 1) for entry in entries]
    cells = [[re.sub(r"\w+", r"`\g<0>`", names), meaning] for names, meaning in rows]
    return make_table(["argument", "meaning"], cells) + "\n"


def _format_docstring(node: Definition) -> str:
    text = ast.get_docstring(node) or ""
    return re.sub(r"^Args:\n((?: +.*\n)+)", _tabulate_arguments, f"{text}\n", flags=re.M).strip()


def _describe_members(owner: ast.ClassDef) -> Iterator[str]:
    instance = re.sub(r"(?<!^)(?=[A-Z])", "_", owner.name).lower()
    special = {"__init__": f"qops.{owner.name}", "__call__": instance}
    for node in owner.body:
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node):
            is_static = any(ast.unparse(each) == "staticmethod" for each in node.decorator_list)
            prefix = f"qops.{owner.name}" if is_static else instance
            call = _spell_call(special.get(node.name, f"{prefix}.{node.name}"), node)
            yield f"**{call}**: {_format_docstring(node)}"


def describe_python_api() -> Iterator[str]:
    yield "# The Python API"
    yield "[Deploying](#from-python) has examples. `qops.__version__` is the version."
    for node in _find_exports():
        yield f"## `qops.{node.name}`"
        if isinstance(node, ast.FunctionDef):
            yield _spell_call(f"qops.{node.name}", node)
        yield _format_docstring(node)
        if isinstance(node, ast.ClassDef):
            yield from _describe_members(node)
