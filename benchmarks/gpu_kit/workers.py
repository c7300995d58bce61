"""Runs jobs in child processes, a few at a time.

A fault on the GPU spoils its process for good, and a kernel or a peer may crash or hang. Any of
those costs one job, and the rest go on in a new process.
"""

import json
import math
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

Outcome = dict[str, Any]
#: Enough to pay for a new process and context.
JOBS_PER_PROCESS = 16
SANITIZER_STATUS = 86
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Job:
    name: str
    #: Given for a case that is to be timed, not checked.
    search_seconds: float | None = None
    #: Why some ways into the peers are to be left out.
    closed: dict[str, str] = field(default_factory=dict)
    #: The variants of the case that are timed beside it.
    variants: Sequence[str] = ()


def _read_log(log: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in log.read_text().split("\n")[:-1]]


def _list_outcomes(lines: Sequence[dict[str, Any]]) -> list[Outcome]:
    return [line["outcome"] for line in lines if "outcome" in line]


@dataclass(frozen=True)
class Launcher:
    #: Takes the folder of the jobs as its last word.
    command: Sequence[str]
    #: The most seconds that one job may take.
    timeout: float
    #: By `time.monotonic`. A job that has not ended by then gets no outcome.
    deadline: float = math.inf
    #: Is told each outcome at once. The end of its process may yet overturn it.
    peek: Callable[[str, Outcome], None] = lambda name, outcome: None

    def _watch(self, child: subprocess.Popen[bytes], log: Path, jobs: Sequence[Job]) -> int | None:
        """The exit status, unless time runs out."""
        logged, told, last_news = 0, 0, time.monotonic()
        while (left := min(last_news + self.timeout, self.deadline) - time.monotonic()) > 0:
            with suppress(subprocess.TimeoutExpired):
                return child.wait(min(left, _POLL_SECONDS))
            if (size := log.stat().st_size) > logged:
                logged, last_news = size, time.monotonic()
                for outcome in _list_outcomes(_read_log(log))[told:]:
                    self.peek(jobs[told].name, outcome)
                    told += 1
        return None

    def _launch(self, jobs: Sequence[Job]) -> tuple[list[dict[str, Any]], int | None, str]:
        """The lines of the log, the exit status unless time ran out, and what was printed."""
        with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile() as output:
            log = Path(name, "log")
            log.touch()
            Path(name, "jobs").write_text(json.dumps(list(map(asdict, jobs))))
            child = subprocess.Popen(
                [*self.command, name], stdout=output, stderr=output, start_new_session=True
            )
            try:
                status = self._watch(child, log, jobs)
            finally:
                # A sanitizer has a child of its own.
                if child.poll() is None:
                    os.killpg(child.pid, signal.SIGKILL)
                    child.wait()
            output.seek(0)
            return _read_log(log), status, output.read().decode(errors="replace").strip()

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[str, Outcome]]:
        while jobs and time.monotonic() < self.deadline:
            lines, status, printed = self._launch(jobs)
            if status == SANITIZER_STATUS and len(jobs) > 1:
                # Only a process of its own tells which job the sanitizer meant.
                suspects = {job.name for job in jobs}
                for job in jobs:
                    for name, outcome in self.run([job]):
                        suspects.remove(name)
                        yield name, outcome
                fault = f"compute-sanitizer, of this case or one beside it: {printed[:1500]}"
                yield from ((name, {"fault": fault}) for name in sorted(suspects))
                return
            if status == SANITIZER_STATUS:
                yield jobs[0].name, {"fault": f"compute-sanitizer: {printed[:1500]}"}
                return
            outcomes = _list_outcomes(lines)
            is_late = status is None and time.monotonic() >= self.deadline
            ending = (
                f"no answer in {self.timeout:g} s" if status is None else f"exit status {status}"
            )
            why = printed[-1500:] if status == 1 else f"{ending} {printed[-1500:]}".strip()
            if status != 0 and not is_late and len(outcomes) == len(jobs):
                outcomes[-1] = {"fault": f"when the process ended: {why}"}
            # Tuning leaves out a schedule that fails, and says so only there.
            if outcomes and (refusals := [s for s in printed.split("\n") if "tuning refuses" in s]):
                outcomes[-1]["fault"] = outcomes[-1].get("fault") or "\n".join(refusals)
            yield from zip((job.name for job in jobs), outcomes, strict=False)
            jobs = jobs[len(outcomes) :]
            if not jobs or is_late or (status == 0 and outcomes):
                continue
            if entrance := lines and lines[-1].get("entrance"):
                jobs = [replace(jobs[0], closed=jobs[0].closed | {entrance: why}), *jobs[1:]]
            else:
                yield jobs[0].name, {"fault": why}
                jobs = jobs[1:]
