"""Copies in which the position of each element says where it comes from.

`--qops-convert-layout` moves them along with the convs around them.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from qops.onnx.builder import SAME_LOCATION, Builder
from qops.onnx.constants import Constant, Tensor, as_numbers, as_storage
from qops.onnx.formula import Formula, argument, load, position
from qops.onnx.glue import emit_map, require_sizes
from qops.onnx.ir import I64, SIGNLESS_NAMES, Value
from qops.onnx.sizes import Shape, Size
from qops.onnx.upstream import emit_empty, emit_generic, format_sizes, loop_names

# The most positions that are listed at import.
_LONGEST_TABLE = 2**16


def emit_positions(builder: Builder, count: Size) -> Tensor:
    """0, 1, and so on, in int64."""
    if isinstance(count, int) and count <= _LONGEST_TABLE:
        return Constant("positions", np.arange(count, dtype=I64))
    return emit_map(builder, (count,), lambda: position(0))


def emit_remap(builder: Builder, x: Tensor, shape: Shape, indices: Sequence[str]) -> Value:
    """Reads `x` at `indices`, which are affine in `d0`, `d1` and so on, and stay inside it."""
    result = emit_empty(builder, shape, x.dtype)
    if 0 not in shape and 0 not in x.shape:
        source, loops = as_storage(builder, x), loop_names(len(shape))
        element = argument(0, x.dtype)
        result = emit_generic(builder, [(source, indices)], (result, loops), element, len(shape))
    return as_numbers(builder, result)


def emit_take(builder: Builder, x: Tensor, sources: Mapping[int, Tensor]) -> Tensor:
    """Picks slices along several axes. `sources` has a vector of valid indices for each."""
    storage = as_storage(builder, x)
    shape = tuple(sources[d].shape[0] if d in sources else n for d, n in enumerate(x.shape))

    def read(*indices: Formula) -> Formula:
        picked = dict(zip(sources, indices, strict=True))
        return load(storage, [picked.get(dim) or position(dim) for dim in range(len(shape))])

    return emit_map(builder, shape, read, *sources.values(), first_dims=list(sources))


def emit_pad(
    builder: Builder, x: Tensor, low: Sequence[Size], high: Sequence[Size], filler: Tensor
) -> Tensor:
    """Surrounds `x` with the scalar `filler`. No amount is negative."""
    if all(amount == 0 for amount in (*low, *high)):
        return x
    storage, scalar = as_storage(builder, x), as_storage(builder, filler)
    type = storage.type.with_shape([a + n + b for a, n, b in zip(low, x.shape, high, strict=True)])
    require_sizes(builder, type.shape)
    element = builder.emit(f"tensor.extract {scalar.name}[] : {scalar.type}")
    indices = ", ".join(f"%i{dim}: index {SAME_LOCATION}" for dim in range(len(low)))
    text = (
        f"tensor.pad {storage.name} low{format_sizes(builder, low)} "
        f"high{format_sizes(builder, high)} {{\n  ^bb0({indices}):\n"
        f"    tensor.yield {element} : {SIGNLESS_NAMES[x.dtype]} {SAME_LOCATION}\n"
        f"  }} : {storage.type} to {type}"
    )
    return as_numbers(builder, builder.tensor(text, type))


def to_channels_last(rank: int) -> list[int]:
    return [0, *range(2, rank), 1]


def to_channels_first(rank: int) -> list[int]:
    return [0, rank - 1, *range(1, rank - 1)]
