"""Reading and writing files, with failures as `qops.Error`."""

from pathlib import Path

from qops import _native
from qops._native import Error


def _explain(error: OSError | ValueError) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise Error(f"cannot read {path}: {_explain(error)}") from error


def write_file(path: Path, text: str, extension: str) -> None:
    """Replaces a file whole or not at all. `extension` names the format of `text`."""
    _native.write_file(path, extension, text.encode())
