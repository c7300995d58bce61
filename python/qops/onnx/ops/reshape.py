"""Reshape, in whose shape a 0 copies a size and a -1 is inferred, even if found at run time."""

from collections.abc import Sequence

from qops.onnx.builder import Builder
from qops.onnx.constants import Tensor
from qops.onnx.glue import require_sizes
from qops.onnx.ir import Mismatch
from qops.onnx.moves import emit_reshape
from qops.onnx.node import Node
from qops.onnx.registry import converts
from qops.onnx.sizes import (
    Shape,
    Size,
    Symbol,
    divide_exactly,
    is_nonnegative,
    may_be_equal,
    product,
)


def _is_zero_with(size: Size, other: Symbol) -> bool:
    """Whether `size` is 0 whenever `other` is."""
    factors = [Symbol.of(*u) for u in other.terms[0][1]] if len(other.terms) == 1 else [other]
    return all(divide_exactly(size, factor) is not None for factor in factors)


def _copy_if_zero(builder: Builder, size: Size, source: Shape, dim: int) -> Size:
    is_zero, facts = builder.compare("eq", size, 0), builder.facts
    if is_zero == 0:
        return size
    if dim >= len(source):
        message = f"its shape has a 0 for dimension {dim}, which the input lacks"
        builder.require("eq", is_zero, 0, message)
        return size
    copied = source[dim]
    if isinstance(size, int):
        return copied
    if _is_zero_with(copied, size):
        return size
    result = builder.select(is_zero, copied, size)
    if facts.declared.apply(size) == facts.declared.apply(copied):
        message = (
            f"dimension {dim} is {{0}} and its shape has {{1}}, which the model declares equal"
        )
        builder.require("eq", result, size, message)
        return size
    if isinstance(result, Symbol) and result not in (size, copied):
        facts.usual.add(result, size)
    if not facts.may_stretch(copied, size):
        facts.add_one_together(size, result)
    return result


def _split_count(source: Shape, sizes: Sequence[Size], inferred: int) -> tuple[Size, Size]:
    """What the size at `inferred` is the quotient of. Sizes that stay cancel, even if 0."""
    kept = {d for d, size in enumerate(sizes[: len(source)]) if size == source[d]} - {inferred}
    rest = product(size for dim, size in enumerate(source) if dim not in kept)
    return rest, product(size for dim, size in enumerate(sizes) if dim not in {*kept, inferred})


def _infer(builder: Builder, source: Shape, sizes: Sequence[Size], dim: int, flag: Size) -> Size:
    """The size at `dim`, if `flag` says that it is -1. The caller checks the remainder."""
    rest, given = _split_count(source, sizes, dim)
    if (exact := divide_exactly(rest, given)) is not None:
        return exact
    is_open = builder.select(flag, builder.compare("eq", given, 0), 0)
    builder.require("eq", is_open, 0, f"dimension {dim} cannot be inferred beside an empty one")
    size, usual = builder.quotient(rest, builder.maximum(given, 1)), builder.facts.usual
    exact = divide_exactly(usual.apply(rest), usual.apply(given))
    if exact is not None and isinstance(size, Symbol) and size.is_unknown() and size != exact:
        usual.add(size, exact)
    return size


@converts("Reshape", "`qops.reshape`")
def reshape(node: Node) -> Tensor:
    builder, x, asked = node.builder, node.input(0), node.sizes(1)
    mismatch = Mismatch(f"shape {list(x.shape)} cannot be reshaped to {asked}")
    if asked.count(-1) > 1 or any(isinstance(size, int) and size < -1 for size in asked):
        raise mismatch
    sizes = asked
    if not node.attribute("allowzero", 0):
        sizes = [_copy_if_zero(builder, size, x.shape, dim) for dim, size in enumerate(asked)]

    shape = list(sizes)
    if -1 in asked:
        dim = asked.index(-1)
        shape[dim] = _infer(builder, x.shape, sizes, dim, 1)
        # A size that is static as asked can change only if a symbolic 0 has emptied the tensor.
        nonzero = [asked[d] or size for d, size in enumerate(sizes)]
        usual = divide_exactly(*_split_count(x.shape, nonzero, dim))
        if isinstance(usual, int) and usual != 1:
            builder.facts.add_one_together(usual, shape[dim])
    else:
        flags = {
            dim: builder.compare("eq", size, -1)
            for dim, size in enumerate(asked)
            if not is_nonnegative(size) and size not in x.shape
        }
        builder.require("sle", sum(flags.values()), 1, "{0} dimensions of its shape are -1")
        for dim, flag in flags.items():
            inferred = _infer(builder, x.shape, sizes, dim, flag)
            shape[dim] = builder.select(flag, inferred, sizes[dim])

    require_sizes(builder, tuple(shape))
    counts = product(x.shape), product(shape)
    if not may_be_equal(*counts):
        raise mismatch
    builder.require("eq", *counts, "its input has {0} elements, and the new dimensions hold {1}")
    return emit_reshape(builder, x, tuple(shape))
