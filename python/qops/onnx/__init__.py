"""Imports ONNX models."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from qops._module import Module
from qops._native import Error
from qops._onnx_file import OnnxFile, read_onnx
from qops.onnx.graph import Translation, translate

__all__ = ["import_onnx"]


def _has_room_for(size: int) -> bool:
    """Older releases of protobuf give a failed allocation the same error as a damaged file."""
    try:
        np.empty(size, np.uint8)
    except MemoryError:
        return False
    return True


def _parse(contents: bytes, path: Path) -> onnx.ModelProto:
    try:
        return onnx.load_model_from_string(contents, format="protobuf")
    except (DecodeError, MemoryError, ValueError) as error:
        if isinstance(error, MemoryError) or not _has_room_for(len(contents)):
            raise Error(f"out of memory while reading {path}") from error
        if contents.startswith(b"version https://git-lfs"):
            raise Error(f"{path} is a Git LFS pointer; `git lfs pull` fetches the model") from error
        raise Error(f"{path} is not an ONNX model: {error}") from error


def _translate(file: OnnxFile, path: Path, sizes: Mapping[str, int]) -> Translation:
    return translate(_parse(file.message, path), path, sizes, file.raw_data)


def _import(translation: Translation, remarks: bool) -> tuple[Module, str]:
    """The module, and the remarks that were printed before any pass ran."""
    module = Module(translation.text)
    # One at a time, so that the weights are not all held twice.
    while translation.resources:
        module._native.define_resource(*translation.resources.popitem())
    printed = "".join(f"{remark}\n" for remark in translation.remarks if remarks)
    print(printed, end="", file=sys.stderr)
    # The second run speaks only of what stays float, and not of how the rest was fused.
    fuse = "qops-fuse-qdq{{remarks={:d}}}".format
    return module.run_passes(f"{fuse(False)},canonicalize,{fuse(bool(remarks))}"), printed


def import_onnx(
    model: str | os.PathLike[str] | onnx.ModelProto,
    *,
    sizes: Mapping[str, int] | None = None,
    remarks: bool = True,
) -> Module:
    """Imports a model as the function `@main`, with integer ops wherever it is quantized.

    Args:
        model: The path of an .onnx file, or a loaded model.
        sizes: Fixes symbolic sizes of the inputs by name, as in `{"batch_size": 1}`.
        remarks: Whether to say on standard error what stays float in a quantized model, and why.

    Raises `qops.Error`, listing every node that cannot be imported.
    """
    if isinstance(model, onnx.ModelProto):
        translation = translate(model, None, sizes or {})
    else:
        path = Path(os.fsdecode(model))
        translation = _translate(read_onnx(path), path, sizes or {})
    return _import(translation, remarks)[0]
