"""Reads the tensors that a model stores, in itself or in files beside it."""

from math import prod
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.external_data_helper import uses_external_data

from qops.onnx.ir import Array, DType, Refusal


def read_dtype(code: int) -> DType:
    if code not in helper.get_all_tensor_dtypes():
        raise Refusal(f"element type {code} is unknown")
    dtype = helper.tensor_dtype_to_np_dtype(code)
    # A type that shares its dtype with another would be read as that one.
    if helper.np_dtype_to_tensor_dtype(dtype) != code:
        raise Refusal(f"element type {onnx.TensorProto.DataType.Name(code)} is not supported")
    return dtype


def _find_file(location: str, model: Path) -> Path:
    relative = Path(location)
    # A download cache links both the model and its data to files in one other folder.
    folders = model.parent.resolve(), model.resolve().parent
    path = (model.parent / relative).resolve()
    if relative.is_absolute() or not any(map(path.is_relative_to, folders)):
        raise Refusal(f"its external data {location!r} is outside the model's folder")
    if not path.is_file():
        raise Refusal(f"its external data {location!r} is missing")
    return path


def read_external_data(tensor: onnx.TensorProto, model: Path | None) -> bytes:
    if model is None:
        raise Refusal("its external data is not loaded; import the model by its path")
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    try:
        path = _find_file(location, model)
        size, offset = path.stat().st_size, int(entries.get("offset", 0))
        length = int(entries.get("length", max(size - offset, 0)))
        if min(offset, length) < 0:
            raise ValueError("its offset or length is negative")
        if offset + length > size:
            raise Refusal(
                f"its external data {location!r} is short: it has {size} bytes, "
                f"expected {offset + length}"
            )
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise Refusal(f"its external data {location!r} cannot be read: {error}") from error


def read_tensor(tensor: onnx.TensorProto, model: Path | None, data: bytes | None = None) -> Array:
    """`model` is the file that the tensor came from, and `data` what was cut out of it, if any."""
    dtype = read_dtype(tensor.data_type)
    if any(size < 0 for size in tensor.dims):
        raise Refusal(f"its shape {list(tensor.dims)} has a negative size")
    subject = "its data"
    if uses_external_data(tensor):
        data = read_external_data(tensor, model)
        location = next(entry.value for entry in tensor.external_data if entry.key == "location")
        subject = f"its external data {location!r}, of {len(data)} bytes,"
    if data is not None:
        # Types narrower than a byte must be unpacked. The others need no copy.
        is_plain = dtype.kind in "fiu" or tensor.data_type == onnx.TensorProto.BFLOAT16
        if is_plain and len(data) == prod(tensor.dims) * dtype.itemsize > 0:
            return np.frombuffer(data, dtype).reshape(tensor.dims)
        tensor = onnx.TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=data)
    try:
        return numpy_helper.to_array(tensor)
    except ValueError as error:
        raise Refusal(f"{subject} does not match its type: {error}") from error
