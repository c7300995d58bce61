"""Rewrites the measured parts of the manual, and leaves its prose alone.

A part lies between `<!-- begin NAME -->` and `<!-- end NAME -->`, on one of two pages. The summary
and the chart are read off the suites' tables, so those are the only record, and any suite can be
redone alone.
"""

import re
import statistics
from pathlib import Path

import chart
from errors import BenchmarkError
from race import PEAK_SHARE, RATIO, WRONG_SHARE
from suites import SUITES
from tables import column, header, read_cpu, row

#: In the folder of the manual: the summary and the models, and the tables of single shapes.
OVERVIEW, SHAPES = "performance.md", "reference/benchmarks.md"


def _find(text: str, name: str) -> re.Match[str]:
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    match = re.search(f"(?<={begin}).*?(?={end})", text, re.DOTALL)
    if not match:
        raise BenchmarkError(f"the page lacks {begin} or {end}")
    return match


def _replace(text: str, name: str, part: str) -> str:
    start, end = _find(text, name).span()
    return f"{text[:start]}\n\n{part}\n\n{text[end:]}"


def _numbers(table: str, title: str) -> list[float]:
    return [float(cell.removesuffix("%")) for cell in column(table, title)]


def _summarize(title: str, table: str) -> str:
    ratios, shares = _numbers(table, RATIO), _numbers(table, PEAK_SHARE)
    return row(
        title,
        f"**{statistics.geometric_mean(ratios):.2f}**",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
        f"{min(shares):.0f}% to {max(shares):.0f}%",
        f"{max(_numbers(table, WRONG_SHARE)):.2f}%",
        read_cpu(table),
    )


def _write(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def _put(page: Path, name: str, part: str) -> None:
    _write(page, _replace(page.read_text(encoding="utf-8"), name, part))


def update_summary(docs: Path) -> None:
    text = (docs / SHAPES).read_text(encoding="utf-8")
    parts = {suite.title: _find(text, key)[0] for key, suite in SUITES.items()}
    if tables := {title: table for title, table in parts.items() if column(table, RATIO)}:
        picture = (docs / OVERVIEW).with_suffix(".svg")
        wrong = "the peer's wrong outputs, at most"
        summary = [
            f"![The ratios of each suite]({picture.name})\n",
            header("suite", "mean ratio", "range", PEAK_SHARE, wrong, "CPU"),
            *(_summarize(title, table) for title, table in tables.items()),
        ]
        _put(docs / OVERVIEW, "summary", "\n".join(summary))
        _write(picture, chart.draw({title: _numbers(t, RATIO) for title, t in tables.items()}))


def update(docs: Path, name: str, part: str) -> None:
    """Puts in a new part, and brings the summary and the chart up to date."""
    is_overview = f"<!-- begin {name} -->" in (docs / OVERVIEW).read_text(encoding="utf-8")
    _put(docs / (OVERVIEW if is_overview else SHAPES), name, part)
    update_summary(docs)
