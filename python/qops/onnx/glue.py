"""What lies between the qops ops: elementwise ops and reductions, as `linalg.generic`s.

Those check nothing, so sizes that may differ at run time are compared before them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from qops.onnx.broadcast import broadcast, stretch
from qops.onnx.builder import Builder
from qops.onnx.constants import (
    Constant,
    SizeTensor,
    Tensor,
    as_numbers,
    as_storage,
    as_value,
    is_worth_folding,
    known,
)
from qops.onnx.formula import (
    Formula,
    argument,
    call,
    convert,
    evaluate,
    evaluate_sizes,
    format_literal,
    literal,
)
from qops.onnx.ir import I64, SIGNLESS_NAMES, Array, DType, Refusal, Table, TensorType, Value
from qops.onnx.sizes import ENDLESS, Shape, Size, Symbol, as_static, product
from qops.onnx.upstream import (
    Access,
    emit_empty,
    emit_generic,
    format_sizes,
    loop_names,
    require_shape,
)

#: From an element of each input to an element of the result.
Function = Callable[..., Formula]


def emit_map(
    builder: Builder,
    shape: Shape,
    function: Function,
    *inputs: Tensor,
    first_dims: Sequence[int] = (),
) -> Value:
    """A tensor of `shape`, to which each input is broadcast.

    An input lines up with the last dimensions, or with those from its entry of `first_dims` on.
    """
    loops, accesses, elements = loop_names(len(shape)), list[Access](), []
    for number, x in enumerate(inputs):
        if isinstance(x, Constant) and x.array.size == 1:
            elements.append(literal(x.evaluate().item(), x.dtype))
            continue
        first = first_dims[number] if first_dims else len(shape) - len(x.shape)
        tensor = stretch(builder, x, shape[first : first + len(x.shape)])
        dims = list(enumerate(tensor.shape, first))
        expected = tuple(1 if size == 1 else shape[dim] for dim, size in dims)
        indices = ["0" if size == 1 != shape[dim] else loops[dim] for dim, size in dims]
        elements.append(argument(len(accesses), tensor.dtype))
        accesses.append((require_shape(builder, as_storage(builder, tensor), expected), indices))
    formula = function(*elements)
    output = emit_empty(builder, shape, formula.dtype), loops
    return as_numbers(builder, emit_generic(builder, accesses, output, formula, len(shape)))


def _formula_of(function: Function, inputs: Sequence[Tensor]) -> Formula:
    return function(*(argument(number, x.dtype) for number, x in enumerate(inputs)))


def _fold(builder: Builder, function: Function, inputs: Sequence[Tensor]) -> Tensor | None:
    arrays = [x.evaluate() for x in inputs if not isinstance(x, Value)]
    formula = _formula_of(function, inputs)
    if all(isinstance(x, Constant) for x in inputs):
        # A formula need not use every input.
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        return known(np.broadcast_to(evaluate(formula, arrays), shape), formula.dtype)
    if not formula.takes_sizes():
        return None
    each = np.frompyfunc(lambda *sizes: evaluate_sizes(builder, formula, sizes), len(arrays), 1)
    return known(np.array(each(*(x.astype(object) for x in arrays)), object), formula.dtype)


def _tabulate(result: Value, function: Function, inputs: Sequence[Tensor], is_glue: bool) -> Value:
    """`result`, with a table if its inputs are scalars and functions of the same bytes."""
    tables, arrays = [], []
    for x in inputs:
        if isinstance(x, Value) and x.table and x.shape == result.shape:
            tables.append(x.table)
            arrays.append(x.table.entries)
        elif isinstance(x, Constant) and x.array.size == 1:
            arrays.append(x.evaluate().reshape(()))
        else:
            return result
    if len({table.codes.name for table in tables}) != 1:
        return result
    entries = evaluate(_formula_of(function, inputs), arrays)
    is_glue = is_glue or any(table.replaces_glue for table in tables)
    return replace(result, table=Table(tables[0].codes, entries, is_glue))


def apply(
    builder: Builder,
    function: Function,
    *inputs: Tensor,
    as_qops: Callable[[Sequence[Value], TensorType], Value] | None = None,
) -> Tensor:
    """An elementwise op with NumPy's broadcasting. `as_qops` emits a qops op that does the same."""
    shape = reduce(partial(broadcast, builder), (x.shape for x in inputs))
    if is_worth_folding(shape, *inputs) and (folded := _fold(builder, function, inputs)):
        return folded
    if as_qops:
        result = as_qops(
            [as_value(builder, stretch(builder, x, shape)) for x in inputs], TensorType(shape)
        )
    else:
        result = emit_map(builder, shape, function, *inputs)
    return _tabulate(result, function, inputs, is_glue=as_qops is None)


def emit_cast(builder: Builder, x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype == dtype else apply(builder, lambda x: convert(x, dtype), x)


def emit_add(builder: Builder, lhs: Tensor, rhs: Tensor) -> Tensor:
    """Of floats, as the op that a quantized sum or a bias is fused from."""
    return apply(builder, Formula.__add__, lhs, rhs, as_qops=lambda *op: builder.qops("add", *op))


def _identity(primitive: str, dtype: DType) -> Array:
    """What a reduction of nothing gives."""
    if primitive not in ("maximum", "minimum"):
        return np.array(primitive == "multiply", dtype)
    if dtype.kind in "fb":
        limits: Sequence[float] = (-np.inf, np.inf) if dtype.kind == "f" else (0, 1)
    else:
        limits = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array(limits[primitive == "minimum"], dtype)


def emit_reduce(
    builder: Builder,
    primitive: str,
    x: Tensor,
    axes: Sequence[int],
    term: Function = lambda x: x,
    keep_dims: bool = True,
) -> Value:
    """Combines `term` of the elements along `axes` by a primitive such as "add"."""
    rank, element = len(x.shape), term(argument(0, x.dtype))
    loops, kept = loop_names(rank), [dim for dim in range(rank) if dim not in axes]
    empty = emit_empty(builder, tuple(x.shape[dim] for dim in kept), element.dtype)
    start = builder.emit(f"arith.constant {format_literal(_identity(primitive, empty.dtype))}")
    filled = builder.tensor(
        f"linalg.fill ins({start} : {SIGNLESS_NAMES[empty.dtype]}) "
        f"outs({empty.name} : {empty.type}) -> {empty.type}",
        empty.type,
    )
    step = call(primitive, argument(1, element.dtype), element)
    output = filled, [loops[dim] for dim in kept]
    result = emit_generic(builder, [(as_storage(builder, x), loops)], output, step, rank)
    if keep_dims and axes:
        type = result.type.with_shape([1 if dim in axes else x.shape[dim] for dim in range(rank)])
        bounds = zip([0, *kept[1:]], [*kept[1:], rank], strict=True)
        groups = [list(range(*pair)) for pair in bounds] if kept else []
        result = builder.tensor(
            f"tensor.expand_shape {result.name} {groups} output_shape "
            f"{format_sizes(builder, type.shape)} : {result.type} into {type}",
            type,
        )
    return as_numbers(builder, result)


def find_extreme(builder: Builder, primitive: str, x: Tensor, term: Function = lambda x: x) -> Size:
    """The "minimum" or "maximum" of `term` over a tensor of integers.

    That of an empty one is the other end of int64, which passes a check against any bound.
    """

    def widened(x: Formula) -> Formula:
        return convert(term(x), I64)

    terms = None if isinstance(x, Value) else _fold(builder, widened, [x])
    if isinstance(terms, Constant):
        extreme = np.minimum if primitive == "minimum" else np.maximum
        return int(extreme.reduce(terms.array, None, initial=_identity(primitive, I64)))
    if isinstance(terms, SizeTensor):
        pick = builder.minimum if primitive == "minimum" else builder.maximum
        return reduce(pick, list[Size](terms.array.flat))
    found = emit_reduce(builder, primitive, x, range(len(x.shape)), widened, keep_dims=False)
    element = builder.emit(f"tensor.extract {found.name}[] : {found.type}")
    return Symbol.of(builder.emit(f"arith.index_cast {element} : i64 to index"), False)


def require_sizes(builder: Builder, shape: Shape) -> None:
    """Checks a shape that the model computes."""
    for size in shape:
        builder.require("sle", 0, size, "a dimension is negative: {1}")
    count = product(size or 1 for size in shape if as_static([size]))
    if isinstance(count, int) and count >= ENDLESS:
        raise Refusal(f"shape {list(shape)} is too large")
    if builder.has_sizes_from_data and as_static(shape) is None:
        # By division, since the product could overflow.
        room: Size = ENDLESS - 1
        for size in shape:
            builder.require("sle", size, room, "a dimension of {0} makes the shape too large")
            room = builder.quotient(room, builder.maximum(size, 1))
