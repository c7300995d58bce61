"""Arithmetic and checks on sizes: at import where that can tell, and else as ops on `index`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce
from typing import Literal

from qops.onnx.ir import Mismatch
from qops.onnx.size_facts import SizeFacts
from qops.onnx.sizes import Size, Symbol, divide_exactly, is_nonnegative, terms_of

Predicate = Literal["eq", "slt", "sle"]

# A longer polynomial becomes one unknown, so that each node takes a bounded time.
_MOST_FACTORS = 32
# With a larger coefficient, ordinary sizes can overflow an integer of that many bits.
_LARGEST_COEFFICIENT = {32: 2**16, 64: 2**32}


@lru_cache(maxsize=1024, typed=True)
def _decide(predicate: Predicate, lhs: Size, rhs: Size) -> bool | None:
    if predicate == "eq":
        differ = _decide("slt", lhs, rhs) or _decide("slt", rhs, lhs)
        return True if lhs == rhs else False if differ else None
    room = rhs - lhs - (predicate == "slt")
    return True if is_nonnegative(room) else False if is_nonnegative(-room - 1) else None


def _wrap(number: int, bits: int) -> int:
    half = 1 << (bits - 1)
    return (number + half) % (2 * half) - half


class SizeBuilder(ABC):
    def __init__(self) -> None:
        self.facts = SizeFacts()
        #: From then on, a shape may be far larger than any tensor that the caller has passed.
        self.has_sizes_from_data = False

    @abstractmethod
    def emit(self, text: str, results: int = 1) -> str:
        """Appends the text of an op, and returns the name of its results."""

    @abstractmethod
    def emit_assert(self, condition: str, message: str, values: Sequence[str]) -> None:
        """A run-time check. Each `{N}` in `message` stands for an `index` of `values`."""

    def index(self, size: Size) -> str:
        """`size` as an SSA value."""
        if isinstance(size, int):
            return self.emit(f"arith.constant {_wrap(size, 64)} : index")

        def combine(op: str, names: list[str]) -> str:
            return reduce(lambda a, b: self.emit(f"arith.{op} {a}, {b} : index"), names)

        terms = [
            combine("muli", [*(unknown.name for unknown in unknowns), self.index(coefficient)])
            for coefficient, unknowns in terms_of(size)
        ]
        return combine("addi", terms)

    def shortened(self, size: Size) -> Size:
        """The same size, as one unknown if its polynomial has grown long."""
        if sum(len(unknowns) for _, unknowns in terms_of(size)) <= _MOST_FACTORS:
            return size
        return self._derive(self.index(size), is_nonnegative(size), self.shortened, size)

    def wrapped(self, size: Size, bits: int) -> Size:
        """What a signed integer of 32 or 64 `bits` holds of `size`."""
        if isinstance(size, int):
            return _wrap(size, bits)
        is_moderate = all(abs(c) <= _LARGEST_COEFFICIENT[bits] for c, _ in size.terms)
        if bits == 64:
            return self.shortened(size) if is_moderate else Symbol.of(self.index(size), False)
        # Upstream would fold a pair of casts away.
        raised = Symbol.of(self._on_sizes("shli", size, 32), False)
        name = self._on_sizes("shrsi", raised, 32)
        result = self._derive(name, False, partial(self.wrapped, bits=bits), size)
        if is_moderate:
            self.facts.without_overflow.add(result, self.shortened(size))
        return result

    def maximum(self, lhs: Size, rhs: Size) -> Size:
        if is_nonnegative(lhs - rhs) or is_nonnegative(rhs - lhs):
            return lhs if is_nonnegative(lhs - rhs) else rhs
        name = self._on_sizes("maxsi", lhs, rhs)
        return self._derive(name, any(map(is_nonnegative, (lhs, rhs))), self.maximum, lhs, rhs)

    def minimum(self, lhs: Size, rhs: Size) -> Size:
        if is_nonnegative(lhs - rhs) or is_nonnegative(rhs - lhs):
            return rhs if is_nonnegative(lhs - rhs) else lhs
        name = self._on_sizes("minsi", lhs, rhs)
        result = self._derive(name, all(map(is_nonnegative, (lhs, rhs))), self.minimum, lhs, rhs)
        for size, limit in ((lhs, rhs), (rhs, lhs)):
            if is_nonnegative(limit - 2):
                self.facts.add_one_together(size, result)
        return result

    def quotient(self, lhs: Size, rhs: Size) -> Size:
        """Rounded toward zero. `rhs` must not be 0."""
        if (exact := divide_exactly(lhs, rhs)) is not None:
            return exact
        if isinstance(lhs, int) and isinstance(rhs, int):
            return lhs // rhs + ((lhs < 0) != (rhs < 0))
        name = self._on_sizes("divsi", lhs, rhs)
        return self._derive(name, all(map(is_nonnegative, (lhs, rhs))), self.quotient, lhs, rhs)

    def compare(self, predicate: Predicate, lhs: Size, rhs: Size) -> Size:
        """1 or 0."""
        if (holds := _decide(predicate, lhs, rhs)) is not None:
            return int(holds)
        condition = self._on_sizes(f"cmpi {predicate},", lhs, rhs)
        name = self.emit(f"arith.index_castui {condition} : i1 to index")
        return self._derive(name, True, partial(self.compare, predicate), lhs, rhs)

    def select(self, flag: Size, if_set: Size, if_clear: Size) -> Size:
        """`flag` is 1 or 0."""
        if isinstance(flag, int) or if_set == if_clear:
            return if_clear if flag == 0 else if_set
        condition = self._on_sizes("cmpi ne,", flag, 0)
        name = self._on_sizes(f"select {condition},", if_set, if_clear)
        are_nonnegative = is_nonnegative(if_set) and is_nonnegative(if_clear)
        return self._derive(name, are_nonnegative, self.select, flag, if_set, if_clear)

    def require(
        self, predicate: Predicate, lhs: Size, rhs: Size, message: str, *values: Size
    ) -> None:
        """Checks at import if that can tell, and else at run time.

        Each `{N}` in `message` stands for one of `values`, which by default are `lhs` and `rhs`.
        """
        holds, values = _decide(predicate, lhs, rhs), values or (lhs, rhs)
        if holds is False:
            raise Mismatch(message.format(*values))
        if holds:
            return
        if predicate == "eq":
            self.facts.add_one_together(lhs, rhs)
        condition = self._on_sizes(f"cmpi {predicate},", lhs, rhs)
        if condition in self.facts.checked:
            return
        self.facts.checked.add(condition)
        words, names = list[str](), list[str]()
        for number, value in enumerate(values):
            words.append(str(value) if isinstance(value, int) else f"{{{len(names)}}}")
            if isinstance(value, Symbol) and f"{{{number}}}" in message:
                names.append(self.index(value))
        self.emit_assert(condition, message.format(*words), names)

    def unify(self, lhs: Size, rhs: Size, message: str) -> Size:
        """Requires two sizes to be equal, and returns the better known."""
        size = self.facts.better_known(lhs, rhs)
        self.require("eq", lhs, rhs, message)
        return size

    def _on_sizes(self, op: str, lhs: Size, rhs: Size) -> str:
        return self.emit(f"arith.{op} {self.index(lhs)}, {self.index(rhs)} : index")

    def _derive(
        self, name: str, is_nonnegative: bool, function: Callable[..., Size], *operands: Size
    ) -> Symbol:
        """The unknown for `function` of `operands`, to which each assumption about them extends."""
        result = Symbol.of(name, is_nonnegative)
        for assumption in (self.facts.declared, self.facts.without_overflow, self.facts.usual):
            if (assumed := tuple(map(assumption.apply, operands))) != operands:
                assumption.add(result, function(*assumed))
        return result
