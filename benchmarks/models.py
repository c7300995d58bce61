"""Times whole models beside other runtimes, and prints a Markdown table.

A ratio is the fastest peer's time over ours. The exit status is 1 if a result is wrong.
run.py puts the same tables in docs/performance.md.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from case import Inputs
from errors import BenchmarkError, plain_errors
from tables import caption, count_threads, header, publish, row, significant
from timing import in_rotation, prepare_process, time_in_turns
from workloads import WORKLOADS, Workload

import qops

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "qops"
_BURST_SECONDS = 0.1

# Unlike `ru_maxrss`, VmHWM does not start from the parent's size.
_COMPILE_SCRIPT = """
import re, sys, time, qops
start = time.perf_counter()
qops.compile(sys.argv[1], threads=int(sys.argv[2]))
print(time.perf_counter() - start)
print(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])
"""


def measure_compiling(path: Path, threads: int) -> tuple[str, str]:
    """The time and the peak memory of a new process that has nothing cached."""
    with tempfile.TemporaryDirectory() as empty:
        command = [sys.executable, "-c", _COMPILE_SCRIPT, str(path), str(threads)]
        environment = {**os.environ, "QOPS_CACHE_DIR": empty}
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(f"cannot compile {path}:\n{done.stderr}")
    seconds, kibibytes = map(float, done.stdout.split())
    return f"{seconds:.1f}", f"{kibibytes * 1024 / 1e6:.0f}"


def matches_reference(workload: Workload, thread_counts: Sequence[int]) -> bool:
    """Whether the first call of each case gives the reference's bits."""
    reference = qops.compile(workload.module, target="reference")
    calls = [samples[0] for samples in workload.cases.values()]

    def bits(function: qops.Function) -> list[bytes]:
        return [function(*inputs).tobytes() for inputs in calls]

    expected = bits(reference)
    return all(bits(qops.compile(workload.module, threads=n)) == expected for n in thread_counts)


class Outcome(NamedTuple):
    seconds: float
    #: By peer, at its fastest setting.
    peer_seconds: dict[str, float]
    agreement: str

    def format_speed(self) -> list[str]:
        ratio = min(self.peer_seconds.values()) / self.seconds
        return [significant(1000 * self.seconds), f"{ratio:.2f}"]

    def name_fastest_peer(self) -> str:
        return min(self.peer_seconds, key=self.peer_seconds.__getitem__)


def race(name: str, workload: Workload, threads: int, seconds: float) -> list[Outcome]:
    """One for each case."""
    ours = qops.compile(workload.module, threads=threads)
    outcomes = []
    for samples in workload.cases.values():
        verdict = workload.compare(ours, samples)
        if not verdict.holds:
            raise BenchmarkError(f"{name}: qops disagrees with {workload.peer}: {verdict.details}")
        peers = workload.peer_calls(samples, threads)
        calls = [in_rotation(ours, samples), *chain(*peers.values())]
        times = iter(time_in_turns(calls, seconds, _BURST_SECONDS))
        our_time = next(times)
        peer_times = {peer: min(islice(times, len(each))) for peer, each in peers.items()}
        outcomes.append(Outcome(our_time, peer_times, verdict.details))
    return outcomes


def tabulate(
    names: Sequence[str],
    seconds: float,
    cache: Path,
    thread_counts: Sequence[int] = (1, 2),
    verify: bool = True,
) -> Iterator[str]:
    speeds = [title for n in thread_counts for title in (f"{count_threads(n)}, ms", "ratio")]
    yield header("model", *speeds, "fastest peer", "compile, s", "peak, MB", "agreement")
    peers: set[str] = set()
    for name in names:
        workload = WORKLOADS[name](cache)
        races = [race(name, workload, threads, seconds) for threads in thread_counts]
        if verify and not matches_reference(workload, thread_counts):
            raise BenchmarkError(f"{name}: qops differs from the reference")
        cost = measure_compiling(workload.path, max(thread_counts))
        for case, *outcomes in zip(workload.cases, *races, strict=True):
            peers.update(outcomes[0].peer_seconds)
            speeds = [cell for outcome in outcomes for cell in outcome.format_speed()]
            fastest = ", then ".join(dict.fromkeys(map(Outcome.name_fastest_peer, outcomes)))
            title = f"{name}, {case}" if case else name
            yield row(title, *speeds, fastest, *cost, outcomes[-1].agreement)
    yield caption(*sorted(peers))


def export_inputs(stem: Path, inputs: Inputs) -> None:
    for index, array in enumerate(inputs):
        path = stem.with_name(f"{stem.name}.input{index:02}.npy")
        path.unlink(missing_ok=True)
        if isinstance(array, np.memmap) and array.filename:
            path.symlink_to(array.filename)
        else:
            np.save(path, array)


def export(name: str, workload: Workload, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.mlir").write_text(str(workload.module))
    for case, samples in workload.cases.items():
        export_inputs(folder / "-".join([name, *case.split()]), samples[0])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", help=f"parts of these names (default: all): {', '.join(WORKLOADS)}")
    add("--threads", type=int, nargs="+", default=[1, 2], help="(default: 1 2)")
    add("--seconds", type=float, default=8, help="spent on each ratio (default: 8)")
    add("--verify", action="store_true", help="also compare with the reference interpreter (slow)")
    add("--cache", type=Path, default=CACHE, help="keeps the models (default: %(default)s)")
    add("--export", type=Path, metavar="FOLDER", help="only write MLIR and inputs, for qops-run")
    options = parser.parse_args()
    for part in options.models:
        if not any(part in name for name in WORKLOADS):
            parser.error(f"no model is named like '{part}': there are {', '.join(WORKLOADS)}")
    if min(options.threads) < 1:
        parser.error(f"--threads has {min(options.threads)}, expected at least 1")
    return options


def main() -> None:
    options = parse_options()
    names = [name for name in WORKLOADS if any(part in name for part in options.models or [""])]
    if options.export:
        for name in names:
            export(name, WORKLOADS[name](options.cache), options.export)
        return

    prepare_process()
    publish(tabulate(names, options.seconds, options.cache, options.threads, options.verify))


if __name__ == "__main__":
    with plain_errors():
        main()
