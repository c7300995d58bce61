"""Writes [[1, 2, 3], [4, 5, 6]] to the current folder, in well and badly formed .npy files."""

import struct
from pathlib import Path

ROWS = struct.pack("<6i", 1, 2, 3, 4, 5, 6)


def npy(version=1, dtype="<i4", fortran=False, shape=(2, 3), data=ROWS):
    header = repr({"descr": dtype, "fortran_order": fortran, "shape": shape}).encode() + b"\n"
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    return b"\x93NUMPY" + bytes([version, 0]) + length + header + data


FILES = {
    **{f"version{version}": npy(version) for version in (1, 2, 3, 4)},
    "fortran-big-endian": npy(dtype=">i4", fortran=True, data=struct.pack(">6i", 1, 4, 2, 5, 3, 6)),
    "empty": b"",
    "archive": b"PK\3\4",
    "short-header": npy()[:20],
    "negative": npy(shape=(-2, -3)),
    "objects": npy(dtype="|O"),
    "short-data": npy(data=ROWS[:-1]),
    "overflow": npy(shape=(2**62, 4), data=b""),
    "unsigned": npy(dtype="<u4"),
}

for name, contents in FILES.items():
    Path(f"{name}.npy").write_bytes(contents)
