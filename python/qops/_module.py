"""An MLIR module."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from qops import _native

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Module:
    """A verified MLIR module. `str(module)` is its text, and `copy.copy(module)` copies it."""

    def __init__(self, source: str | bytes | os.PathLike[str]) -> None:
        """Parses MLIR text, bytecode, or the file that a `pathlib.Path` names."""
        if isinstance(source, os.PathLike):
            self._native = _native.Module.parse_file(os.fsencode(source))
        elif isinstance(source, str):
            if source.isprintable() and os.path.isfile(source):
                raise _native.Error(f"a string is MLIR text; to read {source}, give a pathlib.Path")
            self._native = _native.Module.parse(source.encode(errors="backslashreplace"))
        elif isinstance(source, bytes):
            self._native = _native.Module.parse(source)
        else:
            raise _native.Error(
                f"expected MLIR text, bytecode or a path, got {type(source).__name__}"
            )

    def __str__(self) -> str:
        return self._native.to_text()

    def __reduce__(self) -> tuple[type[Module], tuple[bytes]]:
        return Module, (self.to_bytecode(),)

    def to_bytecode(self) -> bytes:
        """The module as MLIR bytecode, which holds weights as they are."""
        return self._native.to_bytecode()

    def run_passes(self, pipeline: str) -> Module:
        """Runs passes, such as "qops-fold-params,cse", on this module, and returns it.

        A failure leaves the module as it was.
        """
        self._native.run_passes(pipeline)
        return self

    def freeze(self, values: Mapping[int, ArrayLike], entry: str | None = None) -> Module:
        """Binds inputs of a function to copies of `values`, and returns this module.

        Keys are positions in a call of the compiled function; the other inputs keep their order.
        A Python float counts as a float32, and an int as an int32. A failure changes nothing.
        """
        for position in values:
            if not isinstance(position, int) or position < 0:
                raise _native.Error(f"{position!r} is not the position of an input")
        self._native.freeze(entry or "", dict(values))
        return self
