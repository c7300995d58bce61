"""qops-import: the importer on the command line."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from onnx import GraphProto

from qops import Error
from qops._files import write_file
from qops._onnx_file import read_onnx
from qops.onnx import _parse, import_onnx
from qops.onnx.bodies import walk
from qops.onnx.registry import format_table


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(1, f"{self.prog}: error: {message}\n")


def _parse_size(text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    if not name or not number.isdecimal():
        raise argparse.ArgumentTypeError(f"got {text!r}, expected NAME=NUMBER")
    return name, int(number)


class _StoreOnce(argparse.Action):
    """Refuses a second value, where argparse would drop the first."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{option_string} is given more than once")
        setattr(namespace, self.dest, values)


def _parse_options(parser: _Parser, arguments: Sequence[str] | None) -> argparse.Namespace:
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("model", nargs="?", help="the .onnx file")
    task.add_argument("--list-ops", action="store_true", help="list the supported ops")
    parser.add_argument(
        "-o", "--output", action=_StoreOnce, help="the file to write (default: stdout)"
    )
    parser.add_argument("--emit-bytecode", action="store_true", help="write bytecode, not text")
    parser.add_argument(
        "--size",
        action="append",
        default=[],
        type=_parse_size,
        metavar="NAME=NUMBER",
        help="fix a symbolic size of the inputs; may be repeated",
    )
    options = parser.parse_args(arguments)
    if options.list_ops and (options.size or options.emit_bytecode):
        parser.error("--size and --emit-bytecode work only with a model")
    names = [name for name, _ in options.size]
    if repeated := [name for name in names if names.count(name) > 1]:
        parser.error(f"--size is given more than once for {repeated[0]!r}")
    return options


def _check_is_no_input(output: Path, model: Path) -> None:
    if not os.path.isfile(output) or not os.path.isfile(model):
        return
    inputs = [model]
    proto = _parse(read_onnx(model).message, model)
    roots = proto.graph, *(GraphProto(node=function.node) for function in proto.functions)
    graphs = [graph for root in roots for graph in walk(root)]
    tensors = [tensor for graph in graphs for tensor in graph.initializer]
    tensors += [each.t for graph in graphs for node in graph.node for each in node.attribute]
    for tensor in tensors:
        inputs += [
            model.parent / os.fsdecode(entry.value)
            for entry in tensor.external_data
            if entry.key == "location"
        ]
    for path in inputs:
        if os.path.isfile(path) and output.samefile(path):
            raise Error(f"{output} cannot be written: it is also the input {path}")


def _convert(options: argparse.Namespace, output: Path | None) -> None:
    if output:
        _check_is_no_input(output, Path(options.model))
    module = import_onnx(options.model, sizes=dict(options.size))._native
    if output:
        module.write(output, options.emit_bytecode)
    else:
        module.stream(sys.stdout.buffer.write, options.emit_bytecode)
        sys.stdout.flush()


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="qops-import", description="Converts an ONNX model to qops MLIR.")
    options = _parse_options(parser, arguments)
    output = None if options.output in (None, "-") else Path(options.output)
    try:
        if not options.list_ops:
            _convert(options, output)
        elif output:
            write_file(output, format_table() + "\n", ".md")
        else:
            print(format_table())
    except Error as error:
        parser.error(str(error))
    except MemoryError:
        parser.error("out of memory")
    except OSError as error:
        parser.error(f"standard output cannot be written: {error.strerror}")
    return 0
