"""The ops whose result is as long as the number of elements that are set."""

from qops.onnx.builder import Builder
from qops.onnx.constants import Tensor, as_storage, of_sizes, read_sizes
from qops.onnx.formula import Formula, convert, literal, load, position, size_of
from qops.onnx.glue import emit_map, emit_reduce, find_extreme
from qops.onnx.ir import BOOL, I64
from qops.onnx.moves import emit_reshape, replace_at
from qops.onnx.node import Node
from qops.onnx.ranking import count_bits, read_row, search
from qops.onnx.registry import GENERIC, converts
from qops.onnx.scan import emit_scan
from qops.onnx.sizes import product


def _find_set(builder: Builder, x: Tensor) -> Tensor:
    """The places of the elements that are not zero, counted through all dimensions."""
    length = product(x.shape)
    flat = as_storage(builder, emit_reshape(builder, x, (length,)))

    def count(x: Formula) -> Formula:
        return convert(convert(x, BOOL), I64)

    total = emit_reduce(builder, "add", flat, [0], count, keep_dims=False)
    found = builder.maximum(read_sizes(builder, total)[0], 0)
    counts = read_row(
        builder, emit_scan(builder, (length,), I64, 0, lambda i: count(load(flat, i)))
    )
    bits = size_of(builder, count_bits(builder, length))
    place = search(literal(0, I64), bits, lambda end: ~(position(0) < counts(end - 1)))
    return emit_map(builder, (found,), lambda: place)


@converts("NonZero", GENERIC)
def non_zero(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0)
    places, dims = _find_set(builder, x), range(len(x.shape))
    strides = of_sizes([product(x.shape[dim + 1 :]) for dim in dims])
    columns = (emit_reshape(builder, n, (len(dims), 1)) for n in (strides, of_sizes(x.shape)))

    def unravel(place: Formula, stride: Formula, size: Formula) -> Formula:
        # With no element, nothing is divided.
        return place / stride - place / (stride * size) * size

    return emit_map(builder, (len(dims), *places.shape), unravel, places, *columns)


@converts("Compress", GENERIC)
def compress(node: Node) -> Tensor:
    builder, x = node.builder, node.input(0)
    if "axis" not in node.unread:
        x = emit_reshape(builder, x, (product(x.shape),))
    axis, places = node.axis(0, len(x.shape)), _find_set(builder, node.input(1, BOOL, rank=1))
    message = f"index {{0}} is outside dimension {axis}, of size {{1}}"
    builder.require("slt", find_extreme(builder, "maximum", places), x.shape[axis], message)

    def read(place: Formula) -> Formula:
        indices = [place if dim == axis else position(dim) for dim in range(len(x.shape))]
        return load(as_storage(builder, x), indices)

    shape = replace_at(x.shape, axis, *places.shape)
    return emit_map(builder, shape, read, places, first_dims=[axis])
