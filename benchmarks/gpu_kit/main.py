"""Checks that qops gives the CPU's bits on this GPU, then times it beside its peers."""

import argparse
import fnmatch
import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from . import report
from .cases import Case, Kit
from .device import Device
from .foreign import CallError
from .workers import JOBS_PER_PROCESS, SANITIZER_STATUS, Job, Launcher, work


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", action="append", metavar="GLOB", help="such as 'bert/*'; may be repeated")
    add("--list", action="store_true", help="print the names of the cases, and stop")
    add("--no-timing", action="store_true", help="check only, which needs no PyTorch")
    add("--max-operations", type=float, metavar="N", help="skip larger layers, saying so")
    add(
        "--sanitize",
        nargs="?",
        const="memcheck",
        choices=["memcheck", "racecheck", "initcheck", "synccheck"],
        help="check under this tool of compute-sanitizer, and do not time",
    )
    add("--json", type=Path, default=Path("gpu-kit.json"), metavar="FILE", help="every figure")
    add("--jobs", type=int, default=min(8, len(os.sched_getaffinity(0))), help="checks at once")
    add("--timeout", type=float, default=120, metavar="SECONDS", help="for one case")
    add(
        "--search",
        type=float,
        default=1.5,
        metavar="SECONDS",
        help="spent on a peer's algorithms, for each layer and layout",
    )
    add("--work", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.jobs < 1 or options.timeout <= 0:
        parser.error("--jobs and --timeout must be positive")
    return options


def _select(kit: Kit, patterns: list[str]) -> list[Case]:
    for pattern in patterns:
        if not fnmatch.filter(kit.cases, pattern):
            sys.exit(f"no case matches '{pattern}'; --list names them")
    return [c for c in kit.cases.values() if any(fnmatch.fnmatchcase(c.name, p) for p in patterns)]


def _find_sanitizer(tool: str) -> list[str]:
    name = "compute-sanitizer"
    path = shutil.which(name) or shutil.which(name, path="/usr/local/cuda/bin")
    if not path:
        sys.exit(f"{name} is not installed")
    return [path, "--tool", tool, "--error-exitcode", str(SANITIZER_STATUS)]


def _check_all(cases: list[Case], launcher: Launcher, processes: int) -> dict[str, str | None]:
    """The fault of each case, or `None`."""
    jobs = [Job(case.name) for case in cases]
    # Dealing them out spreads the large ones, which come together.
    hands = max(-(-len(jobs) // JOBS_PER_PROCESS), min(processes, len(jobs)))
    faults = {}

    def run(hand: int) -> None:
        for name, outcome in launcher.run(jobs[hand::hands]):
            faults[name] = outcome["fault"]
            if outcome["fault"]:
                print(f"FAIL {name}: {outcome['fault']}")

    with ThreadPoolExecutor(processes) as pool:
        list(pool.map(run, range(hands)))
    return {case.name: faults[case.name] for case in cases}


def _run(kit: Kit, options: argparse.Namespace) -> bool:
    cases = _select(kit, options.only or ["*"])
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return True
    command = [sys.executable, str(kit.folder), "--work"]
    sanitizer = _find_sanitizer(options.sanitize) if options.sanitize else []
    device = Device().identify()
    print(f"{device['name']} ({device['chip']}, CUDA {device['cuda']}); code for {kit.chip}")
    if int(device["chip"][3:]) < int(kit.chip[3:].removesuffix("a")):
        sys.exit(f"this GPU cannot run the kit: pack it with --chip {device['chip']}")

    limit = float("inf") if options.max_operations is None else options.max_operations
    skipped = [case.name for case in cases if case.problem and case.problem.operations > limit]
    cases = [case for case in cases if case.name not in skipped]
    results: dict[str, Any] = {"device": device, "chip": kit.chip, "skipped": skipped}
    results["sanitizer"] = options.sanitize

    def save() -> None:
        """After each step, so that a run that is cut short leaves what it had."""
        options.json.write_text(json.dumps(results, indent=1))

    save()
    faults = _check_all(cases, Launcher(sanitizer + command, options.timeout), options.jobs)
    results["faults"] = faults
    save()
    failed = sum(map(bool, faults.values()))
    tally = f"checks: {len(faults) - failed} passed, {failed} failed, {len(skipped)} skipped"
    print(tally)

    layers = [case.name for case in cases if case.layer]
    if options.no_timing or options.sanitize or not layers:
        return bool(faults) and not failed
    rows: dict[str, Any] = {}

    def add_row(name: str, row: dict[str, Any]) -> None:
        rows[name] = row
        results.update(timings=rows, summary=report.summarize(rows))
        save()
        print(report.format_row(name, row))

    print(f"\n{report.HEADER}")
    for name in filter(faults.get, layers):
        add_row(name, {"fault": "not timed, as its check failed"})
    jobs = [Job(name, options.search) for name in layers if not faults[name]]
    for first in range(0, len(jobs), JOBS_PER_PROCESS):
        for name, row in Launcher(command, options.timeout).run(jobs[first:][:JOBS_PER_PROCESS]):
            add_row(name, row)
    untimed = sum(bool(row.get("fault")) for row in rows.values())
    print(f"\n{report.format_summary(rows, device['name'])}\n")
    print(f"{tally}; timings: {len(rows) - untimed} made, {untimed} failed")
    return not failed and not untimed


def main(folder: Path) -> None:
    options = _parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    try:
        if options.work:
            work(Kit(folder), options.work)
        elif not _run(Kit(folder), options):
            sys.exit(1)
    except (CallError, OSError) as error:
        sys.exit(f"gpu-kit: {error}")
