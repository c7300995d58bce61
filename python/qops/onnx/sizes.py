"""Sizes as polynomials in numbers that are known only at run time.

With a batch `b` and a sequence `s`, reshaping `[b, s, 384]` to `[b, s, -1, 32]` divides `384 b s`
by `32 b s`, so the third size is a static 12. Two sizes that compare equal need no check.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple


class Unknown(NamedTuple):
    """An SSA value of type `index`."""

    name: str
    is_nonnegative: bool


#: A coefficient, times sorted unknowns.
Term = tuple[int, tuple[Unknown, ...]]


@dataclass(frozen=True)
class Symbol:
    """A sum of terms that is not a plain number, with the highest degree first."""

    terms: tuple[Term, ...]

    @staticmethod
    def of(name: str, is_nonnegative: bool) -> "Symbol":
        return Symbol(((1, (Unknown(name, is_nonnegative),)),))

    def is_unknown(self) -> bool:
        """Whether it is a single one, as `of` gives."""
        return [(coefficient, len(unknowns)) for coefficient, unknowns in self.terms] == [(1, 1)]

    def __add__(self, other: "Size") -> "Size":
        return self if other == 0 else _sum([*self.terms, *terms_of(other)])

    def __mul__(self, other: "Size") -> "Size":
        if other == 1:
            return self
        return _sum((a * b, x + y) for a, x in self.terms for b, y in terms_of(other))

    def __neg__(self) -> "Size":
        return self * -1

    def __sub__(self, other: "Size") -> "Size":
        return self + -other

    def __rsub__(self, other: "Size") -> "Size":
        return -self + other

    def __repr__(self) -> str:
        return "?"

    __radd__ = __add__
    __rmul__ = __mul__


Size = int | Symbol
Shape = tuple[Size, ...]

#: No tensor has this many elements, so a bound beyond it means "to the end".
ENDLESS = 2**48


def terms_of(size: Size) -> tuple[Term, ...]:
    if isinstance(size, Symbol):
        return size.terms
    return ((size, ()),) if size else ()


def _sum(terms: Iterable[Term]) -> Size:
    totals = defaultdict[tuple[Unknown, ...], int](int)
    for coefficient, unknowns in terms:
        totals[tuple(sorted(unknowns))] += coefficient
    kept = sorted((key for key in totals if totals[key]), key=lambda key: (-len(key), key))
    return Symbol(tuple((totals[key], key) for key in kept)) if any(kept) else totals[()]


def total(sizes: Iterable[Size]) -> Size:
    return _sum(term for size in sizes for term in terms_of(size))


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def divide_exactly(dividend: Size, divisor: Size) -> Size | None:
    """Long division; `None` if it leaves a remainder."""
    if divisor == 0:
        return None
    quotient: Size = 0
    lead, factors = terms_of(divisor)[0]
    while dividend != 0:
        coefficient, unknowns = terms_of(dividend)[0]
        if coefficient % lead or Counter(factors) - Counter(unknowns):
            return None
        rest = tuple((Counter(unknowns) - Counter(factors)).elements())
        step = _sum([(coefficient // lead, rest)])
        quotient, dividend = quotient + step, dividend - step * divisor
    return quotient


def is_nonnegative(size: Size) -> bool:
    """False where it cannot be told."""
    return all(c >= 0 and all(u.is_nonnegative for u in unknowns) for c, unknowns in terms_of(size))


def may_be_equal(lhs: Size, rhs: Size) -> bool:
    return isinstance(lhs, Symbol) or isinstance(rhs, Symbol) or lhs == rhs


def as_static(sizes: Iterable[Size]) -> tuple[int, ...] | None:
    """`None` if a size is symbolic."""
    numbers = []
    for size in sizes:
        if isinstance(size, Symbol):
            return None
        numbers.append(size)
    return tuple(numbers)
