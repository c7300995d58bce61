"""qops-import: the importer on the command line."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from qops import Error
from qops._files import write_file
from qops.onnx import import_onnx
from qops.onnx.registry import format_table


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(1, f"{self.prog}: error: {message}\n")


def _parse_size(text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    if not name or not number.isdecimal():
        raise argparse.ArgumentTypeError(f"got {text!r}, expected NAME=NUMBER")
    return name, int(number)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="qops-import", description="Converts an ONNX model to qops MLIR.")
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("model", nargs="?", help="the .onnx file")
    task.add_argument("--list-ops", action="store_true", help="list the supported ops")
    parser.add_argument("-o", "--output", default="-", help="the file to write (default: stdout)")
    parser.add_argument(
        "--size",
        action="append",
        default=[],
        type=_parse_size,
        metavar="NAME=NUMBER",
        help="fix a symbolic size of the inputs; may be repeated",
    )
    options = parser.parse_args(arguments)
    try:
        if options.list_ops:
            text = format_table() + "\n"
        else:
            text = str(import_onnx(options.model, sizes=dict(options.size)))
        if options.output == "-":
            sys.stdout.write(text)
        else:
            write_file(Path(options.output), text)
    except Error as error:
        parser.error(str(error))
    except MemoryError:
        parser.error("out of memory")
    except OSError as error:
        parser.error(f"cannot write {options.output}: {error.strerror}")
    return 0
