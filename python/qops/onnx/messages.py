"""An import's errors and remarks, with one line for each cause however often it occurs."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from qops.onnx.ir import Refusal

# What differs between two reports of one cause: names, shapes and numbers.
_PARTICULARS = re.compile(
    r"(?:input|output|constant|tensor|data) '.*?'|Node ?\(.*?\)|\[.*?\]|(?<![\w'])-?\d+\b"
)


class Failure(NamedTuple):
    #: Such as "node" or "initializer".
    kind: str
    name: str
    #: Of a node only.
    op_type: str
    reason: str
    #: For an If whose branches differ in rank, its first output.
    fork: str | None = None


class BodyRefusal(Refusal):
    """A branch, a loop's body or a function cannot be imported.

    There are no `failures` if it only uses what an earlier refusal has left unknown.
    """

    def __init__(self, failures: Iterable[Failure]) -> None:
        super().__init__()
        self.failures = list(failures)


class RankRefusal(Refusal):
    """The rank of an If's output depends on which branch runs."""


def format_failures(failures: Iterable[Failure]) -> list[str]:
    groups: dict[Failure, list[Failure]] = {}
    for failure in failures:
        cause = failure._replace(name="", fork=None, reason=_PARTICULARS.sub("", failure.reason))
        groups.setdefault(cause, []).append(failure)
    lines = []
    for group in groups.values():
        kind, name, op_type, reason, _ = group[0]
        subject = f"{kind} {name!r} ({op_type})" if op_type else f"{kind} {name!r}"
        lines.append(f"{subject}: {reason}{_format_count(len(group), kind)}")
    return lines


def format_remarks(remarks: Iterable[tuple[str, str]]) -> list[str]:
    """Of pairs of a location and a remark."""
    groups: dict[str, list[str]] = {}
    for location, remark in remarks:
        groups.setdefault(remark, []).append(location)
    return [
        f"{locations[0]}: remark: {remark}{_format_count(len(locations), 'op')}"
        for remark, locations in groups.items()
    ]


def _format_count(count: int, noun: str) -> str:
    return f" (the first of {count} such {noun}s)" if count > 1 else ""
