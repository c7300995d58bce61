"""Reads an .onnx file, with each large initializer in a buffer of its own.

Protobuf would hold the weights twice, as the file's bytes and as its message, and could free
neither a piece at a time. So they are cut out of the file before it is parsed.
"""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from qops._files import read_file

# Field numbers: a model's `graph`, a graph's `initializer`, and a tensor's `raw_data`.
_ROUTE = _GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9
_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}
_LEAST_CUT_BYTES = 1 << 16


class OnnxFile(NamedTuple):
    #: The serialized model, less `raw_data`.
    message: bytes
    #: By the position of an initializer in the model's graph.
    raw_data: dict[int, bytes]

    def digest(self) -> bytes:
        parts = hashlib.sha256(self.message).digest()
        for position, data in self.raw_data.items():
            parts += position.to_bytes(8, "little") + hashlib.sha256(data).digest()
        return hashlib.sha256(parts).digest()


def _encode(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _encode(number >> 7)


class _Cutter:
    """Raises `ValueError` at what it cannot follow, which is left for protobuf to judge."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.raw_data: dict[int, bytes] = {}
        self.position = -1

    def read(self, size: int, end: int) -> bytes:
        if self.file.tell() + size > end or len(data := self.file.read(size)) < size:
            raise ValueError("a field is cut short")
        return data

    def read_number(self, end: int) -> int:
        number = 0
        for shift in range(0, 64, 7):
            (byte,) = self.read(1, end)
            number |= (byte & 127) << shift
            if byte < 128:
                return number
        raise ValueError("a number is too long")

    def read_message(self, end: int, route: tuple[int, ...]) -> bytes:
        """The fields up to the offset `end`, less the one that `route` leads to."""
        parts = []
        while self.file.tell() < end:
            key = self.read_number(end)
            field, kind = key >> 3, key & 7
            if kind == _VARINT:
                parts += [_encode(key), _encode(self.read_number(end))]
            elif kind in _FIXED_BYTES:
                parts += [_encode(key), self.read(_FIXED_BYTES[kind], end)]
            elif kind != _SIZED:
                raise ValueError("a field is of an unknown kind")
            elif (data := self.read_field(field, end, route)) is not None:
                parts += [_encode(key), _encode(len(data)), data]
        return b"".join(parts)

    def read_field(self, field: int, end: int, route: tuple[int, ...]) -> bytes | None:
        size = self.read_number(end)
        if field != route[0]:
            return self.read(size, end)
        if field == _RAW_DATA:
            self.raw_data[self.position] = self.read(size, end)
            return None
        self.position += field == _INITIALIZER
        if size < _LEAST_CUT_BYTES or self.file.tell() + size > end:
            return self.read(size, end)
        return self.read_message(self.file.tell() + size, route[1:])


def read_onnx(path: Path) -> OnnxFile:
    with suppress(OSError, ValueError):
        # A pipe has no size, and can be read only once.
        if (size := path.stat().st_size) >= _LEAST_CUT_BYTES:
            with path.open("rb") as file:
                cutter = _Cutter(file)
                return OnnxFile(cutter.read_message(size, _ROUTE), cutter.raw_data)
    return OnnxFile(read_file(path), {})
