"""A progress line for long steps."""

import sys
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

_Item = TypeVar("_Item")


def track(items: Iterable[_Item], label: str) -> Iterator[_Item]:
    """Yields `items`, and counts them in one line of standard error if that is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield from items
        return
    total = f" of {len(items)}" if isinstance(items, Sized) else ""
    try:
        for number, item in enumerate(items, 1):
            print(f"\r{label}: batch {number}{total}", end="", file=sys.stderr, flush=True)
            yield item
    finally:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)
