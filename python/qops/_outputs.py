"""The outputs of a call, which can be read by name."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, SupportsIndex

Names = tuple[str | None, ...]


class Outputs(tuple[Any, ...]):
    """A tuple of arrays, where `outputs["logits"]`, `outputs.logits` and `dict(outputs)` work."""

    __slots__ = ()
    _names: Names = ()

    def keys(self) -> list[str]:
        """The names of those that have one."""
        return [name for name in self._names if name]

    def __getitem__(self, key: SupportsIndex | slice | str) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self._names:
            raise KeyError(f"there is no output {key!r}, expected one of {self.keys()}")
        return super().__getitem__(self._names.index(key))

    def __contains__(self, key: object) -> bool:
        return key in self.keys() if isinstance(key, str) else super().__contains__(key)

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._names, tuple(self))


@lru_cache
def with_names(names: Names) -> type[Outputs]:
    """The names are in the class, so that making an instance runs no Python code."""
    return type("Outputs", (Outputs,), {"__slots__": (), "_names": names})


def _restore(names: Names, arrays: Iterable[Any]) -> Outputs:
    return with_names(names)(arrays)
