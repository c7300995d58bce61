"""Measures qops beside the fastest libraries, and writes the tables into the manual.

The sections that are not named keep their figures, as do those for another kind of CPU: with AMX,
or without VNNI. The exit status is 1 if a result of qops is wrong or a peer is missing.
"""

import argparse
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import page
import peers
import race
import variants
from errors import plain_errors
from suites import AMX, NO_VNNI, SUITES
from tables import publish
from timing import describe_cpu, prepare_process

_DOCS = Path(__file__).resolve().parents[1] / "docs"
_KERNEL_SECTIONS = [*SUITES, "variants", "sizes"]
_MODEL_SECTIONS = ["models", "exported", "frontends", "iree"]
_SECTIONS = [*_KERNEL_SECTIONS, *_MODEL_SECTIONS]
_REPEATS = {name: suite.repeats for name, suite in SUITES.items() if suite.repeats}


def _select(section: str, text: str) -> list[str]:
    """The rows of a section whose names contain `text`."""
    if section in _MODEL_SECTIONS:
        # This imports ONNX Runtime, which the other sections can do without.
        from workloads import SECTIONS

        names = list(SECTIONS[section])
    else:
        own = {"variants": list(variants.VARIANTS), "sizes": list(variants.SIZED_OPS)}
        names = own.get(section) or list(SUITES[section].cases)
    return [name for name in names if text.lower() in name.lower()]


def _tabulate(section: str, names: list[str], options: argparse.Namespace) -> Iterator[str]:
    if section == "variants":
        return variants.tabulate(names, options.seconds)
    if section == "sizes":
        return variants.tabulate_sizes(names, options.seconds)
    if section in _MODEL_SECTIONS:
        import models

        return models.tabulate(names, 3 * options.seconds, options.cache or models.CACHE)
    suite = replace(SUITES[section], cases={name: SUITES[section].cases[name] for name in names})
    return race.tabulate(suite, [peers.load(name) for name in options.peers], options.seconds)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", help=f"of {', '.join(_SECTIONS)}, or all (default: no models)")
    add("--print", action="store_true", help="leaves the manual as it is")
    add("--only", default="", metavar="TEXT", help="prints the rows with this in their names")
    add("--seconds", type=float, default=3, help="for a ratio, times 3 for a model (default: 3)")
    add("--peers", nargs="+", choices=peers.PEERS, default=peers.PEERS, help="only these peers")
    add("--cache", type=Path, help="keeps the models (default: ~/.cache/qops)")
    options = parser.parse_args(arguments)
    if unknown := set(options.sections) - {*_SECTIONS, "all"}:
        parser.error(f"there is no section '{min(unknown)}'; there are {', '.join(_SECTIONS)}")
    if not 0 <= options.seconds < math.inf:
        parser.error(f"--seconds is {options.seconds}, expected a finite time of 0 or more")
    sections = _SECTIONS if "all" in options.sections else options.sections or _KERNEL_SECTIONS
    cpu = describe_cpu()
    kind = AMX if "amx" in cpu else "" if "vnni" in cpu else NO_VNNI
    foreign = {name for name in _REPEATS if SUITES[name].cpu != kind}
    if named := foreign.intersection(options.sections):
        parser.error(f"section '{min(named)}' needs a CPU {SUITES[min(named)].cpu}")
    sections = [section for section in sections if section not in foreign]
    rows = {section: names for section in sections if (names := _select(section, options.only))}
    if not rows:
        parser.error(f"no row has '{options.only}' in its name")

    parts: dict[str, str] = {}
    for section, names in rows.items():
        measured = _REPEATS.get(section, section)
        if measured not in parts:
            lines = _tabulate(section, names, options)
            print(f"\n## {section}\n")
            parts[measured] = publish(lines)
        if not options.print and not options.only:
            page.update(_DOCS, section, parts[measured])


if __name__ == "__main__":
    prepare_process()
    with plain_errors():
        main()
