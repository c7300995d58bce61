"""ONNX Runtime's QLinear ops that have no weights.

Each is its float op between a dequantize and a quantize, which become one integer op or a lookup
as they do in a QDQ model.
"""

from collections.abc import Callable, Sequence
from functools import partial

from qops.onnx.constants import Tensor
from qops.onnx.ir import BOOL, F32
from qops.onnx.node import Node
from qops.onnx.ops import activation, arithmetic, pool, reduction, slices
from qops.onnx.ops.channels_last import in_either_layout
from qops.onnx.parameters import Parameters, emit_dequantize, emit_quantize
from qops.onnx.registry import converts


def _in_float(
    node: Node,
    convert: Callable[[Node], Tensor],
    quantized: Sequence[int],
    result_at: int,
    plain: dict[int, Tensor] | None = None,
) -> Tensor:
    """The inputs at `quantized` are each followed by their parameters."""
    inputs = dict(plain or {})
    for index in quantized:
        parameters = Parameters.after(node, index)
        inputs[index] = emit_dequantize(node.builder, node.input(index), parameters)
    storage = node.input(quantized[0]).dtype
    result = Parameters.read(node, storage, node.input(result_at, F32), result_at + 1)
    return emit_quantize(node.builder, convert(node.with_inputs(inputs)), result)


def _register(op_type: str, convert: Callable[[Node], Tensor], inputs: int = 1) -> None:
    _converts(op_type)(
        partial(_in_float, convert=convert, quantized=range(0, 3 * inputs, 3), result_at=3 * inputs)
    )


def _register_pool(op_type: str, convert: Callable[[Node], Tensor]) -> None:
    in_float = partial(_in_float, convert=convert, quantized=[0], result_at=3)
    _converts(op_type)(partial(in_either_layout, convert=in_float))


def _converts(op_type: str) -> Callable[[Callable[[Node], Tensor]], Callable[[Node], Tensor]]:
    return converts(f"com.microsoft.QLinear{op_type}", "as the float op in QDQ form")


_register("Add", arithmetic.add, inputs=2)
_register("Mul", arithmetic.multiply, inputs=2)
_register("Sigmoid", activation.sigmoid)
_register("LeakyRelu", activation.leaky_relu)
_register_pool("AveragePool", pool.average_pool)
_register_pool("GlobalAveragePool", pool.global_average_pool)


@_converts("Softmax")
def softmax(node: Node) -> Tensor:
    node.opset = node.attribute("opset", node.opset)
    return _in_float(node, partial(reduction.softmax, default_axis=-1), [0], 3)


@_converts("Concat")
def concat(node: Node) -> Tensor:
    return _in_float(node, slices.concat, range(2, max(len(node.inputs), 3), 3), 0)


@_converts("Where")
def where(node: Node) -> Tensor:
    return _in_float(node, arithmetic.select, [1, 4], 7, plain={0: node.input(0, BOOL)})
