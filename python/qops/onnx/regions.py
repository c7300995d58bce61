"""Branches and loops, as `scf` ops.

A tensor crosses the edge of a region as its bare storage, and a size as an `index`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qops.onnx.builder import SAME_LOCATION, Builder, Op, Region, format_ops
from qops.onnx.constants import Tensor, as_numbers, as_storage, known
from qops.onnx.glue import require_sizes
from qops.onnx.ir import BOOL, INDICES, SIGNLESS_NAMES, DType, Refusal, TensorType, Value
from qops.onnx.sizes import Size, Symbol, product
from qops.onnx.upstream import emit_empty, emit_slice, format_sizes

# More integers than this are not a shape or a counter.
_MOST_SIZES = 16


class Slot(NamedTuple):
    """An SSA value that crosses the edge of a region."""

    name: str
    type: str


def read_size(builder: Builder, x: Tensor) -> Size:
    """The one integer or bool that `x` holds."""
    if not isinstance(x, Value):
        element = x.evaluate().item()
        return element if isinstance(element, Symbol) else int(element)
    storage, zeros = as_storage(builder, x), ", ".join(builder.index(0) for _ in x.shape)
    element = builder.emit(f"tensor.extract {storage.name}[{zeros}] : {storage.type}")
    builder.has_sizes_from_data |= x.dtype != BOOL
    name = builder.emit(f"arith.index_cast {element} : {SIGNLESS_NAMES[x.dtype]} to index")
    return Symbol.of(name, x.dtype == BOOL)


def _measure(builder: Builder, storage: Value, dim: int) -> Symbol:
    text = f"tensor.dim {storage.name}, {builder.index(dim)} : {storage.type}"
    return Symbol.of(builder.emit(text), True)


#: Stands in a type for a size that has no name yet.
_SOME_SIZE = Symbol.of("", True)


class Form(NamedTuple):
    """What is known of a tensor on both sides of a region's edge."""

    dtype: DType
    #: `None` for a size that is known only by measuring.
    shape: tuple[Size | None, ...]
    #: Whether it crosses as one `index` for each element, so that it can still be a shape.
    is_sizes: bool = False

    @staticmethod
    def of(x: Tensor, region: Region | None = None) -> "Form":
        """The sizes that `region` computes are forgotten."""
        shape = tuple(None if region and region.computes(size) else size for size in x.shape)
        is_sizes = not isinstance(x, Value) and x.dtype in (*INDICES, BOOL)
        return Form(x.dtype, shape, is_sizes and product(x.shape) in range(1, _MOST_SIZES + 1))

    def join(self, other: "Form", subject: str) -> "Form":
        """The form that holds both."""
        if self.dtype != other.dtype:
            raise Refusal(f"{subject} is {self.dtype} or {other.dtype}, expected one type")
        if len(self.shape) != len(other.shape):
            raise Refusal(
                f"{subject} has rank {len(self.shape)} or {len(other.shape)}, expected one rank"
            )
        shape = tuple(a if a == b else None for a, b in zip(self.shape, other.shape, strict=True))
        return Form(self.dtype, shape, self.is_sizes and other.is_sizes and None not in shape)

    def split(self, builder: Builder, x: Tensor) -> list[Slot]:
        if self.is_sizes and not isinstance(x, Value):
            sizes = [n if isinstance(n, Symbol) else int(n) for n in x.evaluate().flat]
            return [Slot(builder.index(size), "index") for size in sizes]
        storage, type = as_storage(builder, x), str(self._get_type())
        if str(storage.type) == type:
            return [Slot(storage.name, type)]
        return [Slot(builder.emit(f"tensor.cast {storage.name} : {storage.type} to {type}"), type)]

    def assemble(self, builder: Builder, names: Sequence[str]) -> Tensor:
        """Undoes `split`."""
        storage = Value(names[0], self._get_type())
        shape = [
            _measure(builder, storage, dim) if size is None else size
            for dim, size in enumerate(self.shape)
        ]
        if self.is_sizes:
            sizes = np.array([Symbol.of(name, self.dtype == BOOL) for name in names], object)
            return known(sizes.reshape([n for n in shape if isinstance(n, int)]), self.dtype)
        return as_numbers(builder, Value(storage.name, storage.type.with_shape(shape)))

    def _get_type(self) -> TensorType:
        return TensorType(tuple(_SOME_SIZE if n is None else n for n in self.shape), self.dtype)


def _format_list(slots: Sequence[Slot]) -> str:
    names, types = ", ".join(x.name for x in slots), ", ".join(x.type for x in slots)
    return f"{names} : {types}" if slots else ""


def _close(region: Region, results: Sequence[Slot], ops: dict[str, Op]) -> str:
    """The text of a region that yields `results`. Its ops are added to `ops`."""
    needed = region.needed([slot.name for slot in results])
    ops.update(needed)
    return f"{format_ops(needed)}  scf.yield {_format_list(results)} {SAME_LOCATION}\n"


def _as_condition(builder: Builder, flag: Size) -> str:
    return builder.emit(f"arith.cmpi ne, {builder.index(flag)}, {builder.index(0)} : index")


def emit_if(
    builder: Builder, flag: Size, regions: Sequence[Region], results: Sequence[Sequence[Tensor]]
) -> list[Tensor]:
    """The `results` of the first of two `regions` if `flag` is set, or else of the second."""
    forms = [
        Form.of(first, regions[0]).join(Form.of(second, regions[1]), f"its output {number}")
        for number, (first, second) in enumerate(zip(*results, strict=True))
    ]
    texts, ops = [], dict[str, Op]()
    for region, tensors in zip(regions, results, strict=True):
        with builder.inside(region):
            groups = [form.split(builder, x) for form, x in zip(forms, tensors, strict=True)]
        slots = [slot for group in groups for slot in group]
        texts.append(_close(region, slots, ops))
    types = ", ".join(slot.type for slot in slots)
    text = (
        f"scf.if {_as_condition(builder, flag)} -> ({types}) {{\n{texts[0]}}} else {{\n{texts[1]}}}"
    )
    name = builder.emit_with_regions(text, len(slots), ops)
    names = iter(f"{name}#{number}" for number in range(len(slots)))
    return [
        form.assemble(builder, [next(names) for _ in group])
        for form, group in zip(forms, groups, strict=True)
    ]


def emit_insert(builder: Builder, part: Value, whole: Value, starts: Sequence[Size]) -> Value:
    """Of storage. `part` has the last dimensions of `whole`, and is known to fit there."""
    rank = len(whole.shape)
    shape = (1,) * (rank - len(part.shape)) + part.shape
    if 0 in shape or 0 in whole.shape:
        return whole
    starts = [*starts, *[0] * (rank - len(starts))]
    ranges = " ".join(format_sizes(builder, sizes) for sizes in (starts, shape, [1] * rank))
    text = f"tensor.insert_slice {part.name} into {whole.name}{ranges}"
    return builder.tensor(f"{text} : {part.type} into {whole.type}", whole.type)


class Carried:
    """A tensor that one iteration of a loop hands to the next."""

    def __init__(self, loop: "Loop", initial: Tensor, form: Form) -> None:
        builder = loop.builder
        self.form = form
        self.initial = form.split(builder, initial)
        self.arguments = [Slot(builder.new_argument(loop.body), x.type) for x in self.initial]
        with builder.inside(loop.body):
            #: Inside the loop.
            self.current = form.assemble(builder, [slot.name for slot in self.arguments])
        #: For the body to set.
        self.next = self.current
        #: After the loop, once that is closed.
        self.last = initial


class Loop:
    """A loop under construction. Its methods are called from outside `body`."""

    def __init__(self, builder: Builder, count: Size) -> None:
        """It runs `count` times, which is not negative, unless it stops early."""
        self.builder, self.count = builder, count
        self.body = builder.new_region()
        self._counter = builder.new_argument(self.body)
        #: From 0.
        self.iteration = Symbol.of(self._counter, True)
        self._carried: list[Carried] = []

    def carry(self, initial: Tensor, form: Form | None = None) -> Carried:
        self._carried.append(Carried(self, initial, form or Form.of(initial)))
        return self._carried[-1]

    def stack(self, element: Tensor, position: Size) -> Carried:
        """The `element` of all `count` iterations, each at its `position`.

        The body must not compute its sizes.
        """
        builder = self.builder
        # The body has yet to check them.
        shape = (self.count, *(builder.maximum(size, 0) for size in element.shape))
        require_sizes(builder, shape)
        stacked = self.carry(emit_empty(builder, shape, element.dtype))
        with builder.inside(self.body):
            part, whole = (as_storage(builder, x) for x in (element, stacked.current))
            stacked.next = emit_insert(builder, part, whole, [position])
        return stacked

    def append(self, element: Tensor) -> Carried:
        """`stack`, for an unknown number or shape. The result has room to spare at its end."""
        builder, index = self.builder, self.iteration
        sizes = Form.of(element, self.body).shape
        start = (0, *(0 if size is None else builder.maximum(size, 0) for size in sizes))
        shape = [None if size is None else n for size, n in zip(sizes, start[1:], strict=True)]
        form = Form(element.dtype, (None, *shape))
        buffer = self.carry(emit_empty(builder, start, element.dtype), form)
        with builder.inside(self.body):
            part, old = (as_storage(builder, x) for x in (element, buffer.current))
            is_first = builder.compare("eq", index, 0)
            for dim, (size, before) in enumerate(zip(part.shape, old.shape[1:], strict=True)):
                message = f"dimension {dim} of a scan output changes from {{0}} to {{1}}"
                builder.require("eq", builder.select(is_first, size, before), size, message)
            regions = builder.new_region(), builder.new_region()
            # Doubling copies each element once, on average.
            with builder.inside(regions[0]):
                larger = emit_empty(builder, (2 * index + 8, *part.shape), part.dtype)
                grown = emit_insert(builder, old, larger, [])
            is_full = builder.compare("eq", index, old.shape[0])
            (roomy,) = emit_if(builder, is_full, regions, [[grown], [old]])
            buffer.next = emit_insert(builder, part, as_storage(builder, roomy), [index])
        return buffer

    def trim(self, buffer: Carried, count: Size) -> Tensor:
        """What `append` has gathered in `count` iterations."""
        storage = as_storage(self.builder, buffer.last)
        shape = (count, *storage.shape[1:])
        filled = emit_slice(self.builder, storage, [0] * len(shape), shape, [1] * len(shape))
        return as_numbers(self.builder, filled)

    def close(self) -> None:
        """Emits an `scf.for`, where that is safe."""
        # Upstream takes a static size that an `scf.for` starts with to hold in every iteration.
        if any(None in x.form.shape for x in self._carried):
            self.close_while(1, 1)
            return
        builder, ops = self.builder, dict[str, Op]()
        initial, arguments, updated = self._get_slots()
        if not initial:
            return
        start, end, step = map(builder.index, (0, self.count, 1))
        pairs = ", ".join(f"{a.name} = {x.name}" for a, x in zip(arguments, initial, strict=True))
        text = (
            f"scf.for {self._counter} = {start} to {end} step {step} iter_args({pairs}) "
            f"-> ({', '.join(x.type for x in initial)}) {{\n{_close(self.body, updated, ops)}}}"
        )
        self._set_results(builder.emit_with_regions(text, len(initial), ops), 0)

    def close_while(self, starts: Size, goes_on: Size) -> Size:
        """Emits an `scf.while`, and returns how often it ran. The body computes `goes_on`."""
        builder, ops = self.builder, dict[str, Op]()
        initial, arguments, updated = self._get_slots()
        # Two more values come first: the counter, and whether to run the body.
        is_wanted = starts * builder.compare("slt", 0, self.count)
        initial[:0] = Slot(builder.index(0), "index"), Slot(_as_condition(builder, is_wanted), "i1")
        arguments[:0] = Slot(self._counter, "index"), Slot(builder.new_argument(self.body), "i1")
        with builder.inside(self.body):
            following = self.iteration + 1
            flag = _as_condition(builder, goes_on * builder.compare("slt", following, self.count))
            updated[:0] = Slot(builder.index(following), "index"), Slot(flag, "i1")
        types = ", ".join(slot.type for slot in initial)
        pairs = ", ".join(f"{a.name} = {x.name}" for a, x in zip(arguments, initial, strict=True))
        declared = ", ".join(f"{a.name}: {a.type} {SAME_LOCATION}" for a in arguments)
        text = (
            f"scf.while ({pairs}) : ({types}) -> ({types}) {{\n"
            f"  scf.condition({arguments[1].name}) {_format_list(arguments)} {SAME_LOCATION}\n"
            f"}} do {{\n^bb0({declared}):\n{_close(self.body, updated, ops)}}}"
        )
        name = builder.emit_with_regions(text, len(initial), ops)
        self._set_results(name, 2)
        return Symbol.of(f"{name}#0", True)

    def _get_slots(self) -> tuple[list[Slot], list[Slot], list[Slot]]:
        with self.builder.inside(self.body):
            updated = [slot for x in self._carried for slot in x.form.split(self.builder, x.next)]
        initial = [slot for x in self._carried for slot in x.initial]
        return initial, [slot for x in self._carried for slot in x.arguments], updated

    def _set_results(self, name: str, first: int) -> None:
        for carried in self._carried:
            numbers = range(first, first := first + len(carried.initial))
            carried.last = carried.form.assemble(self.builder, [f"{name}#{n}" for n in numbers])
