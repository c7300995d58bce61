"""Writes Markdown tables, and reads their columns back."""

import re
from collections.abc import Iterable

from timing import describe_cpu


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def header(*titles: str) -> str:
    return f"{row(*titles)}\n{'|---' * len(titles)}|"


def caption(*facts: str) -> str:
    """Goes under a table. Each has its own, since they may be measured apart."""
    return f"\n{'; '.join([describe_cpu(), *facts])}."


def read_cpu(text: str) -> str:
    """The CPU in the caption that ends `text`, without its features."""
    cpu = text.strip().splitlines()[-1].partition(";")[0]
    return re.sub(r"(model \d+).*", r"\1)", cpu)


def count_threads(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def significant(value: float) -> str:
    """Three digits or more, and no exponent."""
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def publish(lines: Iterable[str]) -> str:
    """Prints each line as soon as it is measured, and returns them all."""
    text = ""
    for line in lines:
        print(line, flush=True)
        text += f"{line}\n"
    return text.strip()


def column(text: str, title: str) -> list[str]:
    """The cells under a title, in a text that has at most one table."""
    lines = [line for line in text.splitlines() if line.startswith("|")]
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]
    return [cells[rows[0].index(title)] for cells in rows[2:]]
