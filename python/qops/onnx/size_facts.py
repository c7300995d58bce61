"""What is known of symbolic sizes, beyond the polynomials that they are.

A symbolic size that is 1 at run time broadcasts, which takes a branch that no op is fused across.
These facts show where it cannot happen, as between `s` and `min(s, 512)`: one is 1 only if the
other is. A fact only ever replaces the branch with a check that the sizes are equal.
"""

from copy import copy
from functools import lru_cache
from math import gcd

from qops.onnx.sizes import Size, Symbol, Unknown, is_nonnegative, product, terms_of, total

#: Stands for all the sizes that are never 1.
_NEVER_ONE = 0


class Assumption:
    """Simpler sizes that unknowns equal, unless something unusual happens."""

    def __init__(self) -> None:
        self._values: dict[Unknown, Size] = {}
        #: Every layer of a model asks about the same few sizes.
        self._applied: dict[Size, Size] = {}

    def __copy__(self) -> "Assumption":
        other = Assumption()
        other._values = dict(self._values)
        return other

    def add(self, unknown: Symbol, value: Size) -> None:
        self._values[unknown.terms[0][1][0]] = self.apply(value)
        self._applied.clear()

    def apply(self, size: Size) -> Size:
        if not isinstance(size, Symbol):
            return size
        if size not in self._applied:
            self._applied[size] = self._substitute(size)
        return self._applied[size]

    def _substitute(self, size: Size) -> Size:
        terms = terms_of(size)
        if not any(unknown in self._values for _, unknowns in terms for unknown in unknowns):
            return size
        return total(
            coefficient * product(self._values.get(u, Symbol.of(*u)) for u in unknowns)
            for coefficient, unknowns in terms
        )


@lru_cache(maxsize=1024)
def _is_never_one(size: Size) -> bool:
    if isinstance(size, int):
        return size != 1
    return is_nonnegative(size - 2) or gcd(*(coefficient for coefficient, _ in size.terms)) > 1


class SizeFacts:
    def __init__(self) -> None:
        #: That the sizes of inputs are equal if they have the same name, as the model declares.
        self.declared = Assumption()
        #: That a size is the same in int32.
        self.without_overflow = Assumption()
        #: What is declared, and that no size in the shape of a Reshape is 0.
        self.usual = Assumption()
        #: The conditions that have been asserted.
        self.checked: set[str] = set()
        #: A union-find forest, whose sets are sizes that are 1 together or not at all.
        self._parents: dict[Size, Size] = {}
        self._broadcasts: set[tuple[Size, Size]] = set()

    def copy(self) -> "SizeFacts":
        """Facts that can grow without changing these."""
        other = SizeFacts()
        vars(other).update({name: copy(part) for name, part in vars(self).items()})
        return other

    def add_one_together(self, known: Size, other: Size) -> None:
        """Notes that either size is 1 only if both are."""
        root, child = self._find(known), self._find(other)
        if isinstance(child, int):
            root, child = child, root
        if isinstance(child, Symbol) and child != root:
            self._parents[child] = root

    def may_stretch(self, size: Size, target: Size) -> bool:
        """Whether `size` could be 1 while `target` is not."""
        if size == target:
            return False
        if (self.declared.apply(size), self.declared.apply(target)) in self._broadcasts:
            return False
        return self._find(size) not in (_NEVER_ONE, self._find(target))

    def add_broadcast(self, result: Size, operand: Size) -> None:
        self._broadcasts.add((self.declared.apply(result), self.declared.apply(operand)))

    def better_known(self, lhs: Size, rhs: Size) -> Size:
        """Of two sizes that have to be equal, the one that more is likely to cancel against."""
        if isinstance(lhs, int) or isinstance(rhs, int):
            return lhs if isinstance(lhs, int) else rhs
        return (
            rhs if self._parents.get(self.declared.apply(lhs)) == self.declared.apply(rhs) else lhs
        )

    def _find(self, size: Size) -> Size:
        size, path = self.declared.apply(size), []
        while size in self._parents:
            path.append(size)
            size = self._parents[size]
        self._parents.update(dict.fromkeys(path, size))
        return _NEVER_ONE if _is_never_one(size) else size
