"""Imports ONNX models."""

import os

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

from qops import Error, Module
from qops.onnx.graph import translate

__all__ = ["import_onnx"]


def _load(path: str) -> onnx.ModelProto:
    try:
        return onnx.load(path, format="protobuf")
    except OSError as error:
        raise Error(f"cannot read {error.filename or path}: {error.strerror}") from error
    except DecodeError as error:
        raise Error(f"{path} is not an ONNX model: {error}") from error
    except (onnx.checker.ValidationError, ValueError) as error:
        raise Error(f"cannot read the external data of {path}: {error}") from error


def import_onnx(model: str | os.PathLike[str] | onnx.ModelProto) -> Module:
    """Imports a model as the function `@main`, with integer ops wherever it is quantized.

    Raises `qops.Error`, listing every node that cannot be imported.
    """
    if not isinstance(model, onnx.ModelProto):
        model = _load(os.fspath(model))
    module = Module(translate(model))
    module.run_passes("qops-fuse-qdq{remarks=false},canonicalize")
    return module
