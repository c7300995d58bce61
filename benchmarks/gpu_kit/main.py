"""Checks that qops gives the CPU's bits on this GPU, then times it beside its peers."""

import argparse
import importlib.util
import os
import shutil
import sys
import tempfile
from pathlib import Path

from .cases import Kit
from .child import Child
from .device import Device
from .foreign import CallError
from .plan import HOPPER, RULES_FOLDER, TUNED, list_names, needs_qops, select
from .stages import Settings, Stages
from .workers import SANITIZER_STATUS, Launcher


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", action="append", metavar="GLOB", help="such as 'bert/*'; may be repeated")
    add("--list", action="store_true", help="print the names of the cases, and stop")
    add("--budget", type=float, default=570, metavar="SECONDS", help="for the whole run")
    add("--small", action="store_true", help="shrink the models, to rehearse on the simulator")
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
    add(
        "--tuning",
        type=Path,
        default=Path("gpu-kit-tuning.txt"),
        metavar="FILE",
        help="keeps the schedules that tuning chooses",
    )
    add("--jobs", type=int, default=min(8, len(os.sched_getaffinity(0))), help="checks at once")
    add("--timeout", type=float, default=120, metavar="SECONDS", help="for one case")
    add(
        "--search",
        type=float,
        default=1.5,
        metavar="SECONDS",
        help="spent on a peer's algorithms, for each layer and layout",
    )
    add("--scratch", type=Path, help=argparse.SUPPRESS)
    add("--work", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.jobs < 1 or not options.timeout > 0 or not options.budget > 0:
        parser.error("--jobs, --timeout and --budget must be positive")
    return options


def _find_sanitizer(tool: str) -> list[str]:
    name = "compute-sanitizer"
    path = shutil.which(name) or shutil.which(name, path="/usr/local/cuda/bin")
    if not path:
        sys.exit(f"{name} is not installed")
    return [path, "--tool", tool, "--error-exitcode", str(SANITIZER_STATUS)]


def _find_obstacles(names: list[str], chip: str, options: argparse.Namespace) -> dict[str, str]:
    """Why some of the cases cannot be run here."""
    has_qops = importlib.util.find_spec("qops") is not None
    obstacles = {}
    for name in names:
        if HOPPER in name and chip != "sm_90":
            obstacles[name] = "sm_90a needs a Hopper GPU"
        elif needs_qops(name) and not has_qops:
            obstacles[name] = "the Python package qops is not installed"
        elif name.startswith(TUNED) and (options.no_timing or options.sanitize):
            obstacles[name] = "nothing is timed"
        elif name.startswith(RULES_FOLDER) and options.sanitize:
            obstacles[name] = "the rules provoke errors, which a sanitizer would report"
    return obstacles


def _run(kit: Kit, options: argparse.Namespace) -> bool:
    names = select(list_names(kit), options.only or ["*"])
    if options.list:
        print(*names, sep="\n")
        return True
    sanitizer = _find_sanitizer(options.sanitize) if options.sanitize else []
    device = Device().identify()
    print(f"{device['name']} ({device['chip']}, CUDA {device['cuda']}); code for {kit.chip}")
    if int(device["chip"][3:]) < int(kit.chip[3:].removesuffix("a")):
        sys.exit(f"this GPU cannot run the kit: pack it with --chip {device['chip']}")

    left_out = _find_obstacles(names, device["chip"], options)
    names = [name for name in names if name not in left_out]
    limit = float("inf") if options.max_operations is None else options.max_operations
    problems = {name: kit.cases[name].problem for name in names if name in kit.cases}
    skipped = [name for name, layer in problems.items() if layer and layer.operations > limit]
    results = {"device": device, "chip": kit.chip, "skipped": skipped, "left_out": left_out}
    results |= {"sanitizer": options.sanitize, "small": options.small}
    with tempfile.TemporaryDirectory() as scratch:
        # Each model is compiled once, and its weights would crowd the user's cache.
        os.environ["QOPS_CACHE_DIR"] = "off"
        # The driver compiles a model's PTX once, even where the home folder is read-only.
        os.environ.setdefault("CUDA_CACHE_PATH", scratch)
        command = [*sanitizer, sys.executable, str(kit.folder), f"--scratch={scratch}"]
        command += [f"--tuning={options.tuning}", *["--small"] * options.small, "--work"]
        settings = Settings(
            Launcher(command, options.timeout),
            *(options.json, options.jobs, options.search, options.budget),
            is_timed=not options.no_timing and not options.sanitize,
        )
        return Stages(kit, settings, results).run([n for n in names if n not in skipped])


def main(folder: Path) -> None:
    options = _parse_arguments()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    try:
        if options.work:
            child = Child(Kit(folder), options.scratch, options.tuning, small=options.small)
            child.work(options.work)
        elif not _run(Kit(folder), options):
            sys.exit(1)
    except (CallError, OSError, ValueError) as error:
        sys.exit(f"gpu-kit: {error}")
