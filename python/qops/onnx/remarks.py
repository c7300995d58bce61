"""Names the convs and matmuls that a quantized model leaves in float.

`--qops-fuse-qdq` says why an op with a dequantized operand stays float. It passes over one with
none, since in a float model every op is like that.
"""

from collections.abc import Mapping

from qops.onnx.builder import Op
from qops.onnx.ir import F32, Value

_PRODUCTS = ("conv2d", "fully_connected", "matmul")
#: The ops that the pass moves a dequantize through.
_SELECTIONS = ("gather", "max_pool2d", "relu", "reshape", "transpose")


def find_float_products(ops: Mapping[str, Op]) -> list[tuple[str, str]]:
    """The location and the remark of each; none if nothing is quantized."""
    dequantized: set[str] = set()

    def is_quantized(value: Value) -> bool:
        return value.dtype != F32 or value.name in dequantized

    for name, op in ops.items():
        is_selection = op.mnemonic in _SELECTIONS and is_quantized(op.operands[0])
        if is_selection or op.mnemonic == "dequantize":
            dequantized.add(name)

    products = [op for op in ops.values() if op.mnemonic in _PRODUCTS]
    floats = [op for op in products if not any(map(is_quantized, op.operands))]
    is_float_model = not any(op.mnemonic.endswith("quantize") for op in ops.values())
    if is_float_model and len(floats) == len(products):
        return []
    cause = "stays float: the model quantizes neither of its operands"
    return [(op.location, f"'qops.{op.mnemonic}' op {cause}") for op in floats]
