"""`exp` and its kin on arrays, with the bits of compiled code. NumPy's depend on the machine."""

import functools

import numpy as np

from qops._compile import compile
from qops._native import Function
from qops.onnx.ir import Array


@functools.cache
def _load_function(mnemonic: str, count: int, bits: int) -> Function:
    names = [f"%x{number}" for number in range(count)]
    text = f"""!v = tensor<?xf{bits}>
        func.func @main({", ".join(f"{name}: !v" for name in names)}) -> !v {{
          %y = {mnemonic} {", ".join(names)} : !v
          return %y : !v
        }}"""
    return compile(text, "reference")


def evaluate_function(mnemonic: str, *operands: Array) -> Array:
    """A `math` op, in the float type of its first operand."""
    arrays, dtype = np.broadcast_arrays(*operands), operands[0].dtype
    function = _load_function(mnemonic, len(arrays), 8 * dtype.itemsize)
    return np.asarray(function(*(x.astype(dtype).ravel() for x in arrays))).reshape(arrays[0].shape)
