"""The text of upstream's `tensor` and `linalg` ops, which take bare storage and check nothing."""

from collections.abc import Sequence

from qops.onnx.builder import Builder
from qops.onnx.formula import Formula, format_region
from qops.onnx.ir import DType, TensorType, Value
from qops.onnx.sizes import Shape, Size, Symbol

#: An operand of a `linalg.generic`, and the index of each of its dimensions.
Access = tuple[Value, Sequence[str]]


def format_sizes(builder: Builder, sizes: Sequence[Size]) -> str:
    return f"[{', '.join(builder.index(n) if isinstance(n, Symbol) else str(n) for n in sizes)}]"


def emit_empty(builder: Builder, shape: Shape, dtype: DType) -> Value:
    type = TensorType(shape, dtype)
    return Value(builder.empty(shape, str(type)), type)


def emit_slice(
    builder: Builder, storage: Value, starts: Sequence[Size], shape: Shape, steps: Sequence[int]
) -> Value:
    # Upstream refuses a static start at the end, even with nothing taken from there.
    ends = zip(starts, storage.shape, strict=True)
    if 0 in shape or any(isinstance(size, int) and start == size for start, size in ends):
        return emit_empty(builder, shape, storage.dtype)
    type = storage.type.with_shape(shape)
    ranges = " ".join(format_sizes(builder, sizes) for sizes in (starts, shape, steps))
    return builder.tensor(
        f"tensor.extract_slice {storage.name}{ranges} : {storage.type} to {type}", type
    )


def refine(builder: Builder, storage: Value, shape: Shape) -> Value:
    """`storage`, which is known to have `shape`, with that in its type."""
    if str(type := storage.type.with_shape(shape)) == str(storage.type):
        return Value(storage.name, type)
    # A `tensor.cast` would be folded into the producer, which runs before the check.
    return emit_slice(builder, storage, [0] * len(shape), shape, [1] * len(shape))


def require_shape(builder: Builder, storage: Value, shape: Shape) -> Value:
    """`storage`, checked to have `shape`."""
    for dim, (actual, expected) in enumerate(zip(storage.shape, shape, strict=True)):
        builder.require("eq", actual, expected, f"dimension {dim} is {{0}}, expected {{1}}")
    return refine(builder, storage, shape)


def loop_names(rank: int) -> list[str]:
    return [f"d{dim}" for dim in range(rank)]


def format_generic(inputs: list[Access], output: Access, formula: Formula, rank: int) -> str:
    loops, accesses, result = loop_names(rank), [*inputs, output], output[0]
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(i)})>" for _, i in accesses)
    kinds = ", ".join('"parallel"' if loop in output[1] else '"reduction"' for loop in loops)
    names = ", ".join(value.name for value, _ in inputs)
    types = ", ".join(str(value.type) for value, _ in inputs)
    ins = f"ins({names} : {types}) " if inputs else ""
    region = format_region(formula, [value.dtype for value, _ in accesses])
    return (
        f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
        f"{ins}outs({result.name} : {result.type}) {region} -> {result.type}"
    )


def emit_generic(
    builder: Builder, inputs: list[Access], output: Access, formula: Formula, rank: int
) -> Value:
    return builder.tensor(format_generic(inputs, output, formula, rank), output[0].type)
