"""One run of a kit: its stages in order, each within its share of the time."""

import json
import math
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from . import report
from .cases import Kit
from .plan import HOPPER, TUNED, Budget, get_base, is_model
from .workers import JOBS_PER_PROCESS, Job, Launcher, Outcome

#: A layer's peers are searched in about six forms, and the layer also has to be made and timed.
_SEARCHES_PER_LAYER = 10


@dataclass(frozen=True)
class Settings:
    launcher: Launcher
    json: Path
    processes: int
    search_seconds: float
    budget_seconds: float
    is_timed: bool


class Stages:
    def __init__(self, kit: Kit, settings: Settings, results: dict[str, Any]) -> None:
        self._kit, self._settings, self._results = kit, settings, results
        results.update(faults={}, unfinished=[], compiles={}, models={}, timings={})
        self._faults: dict[str, str | None] = results["faults"]
        self._lock = threading.RLock()

    def _save(self) -> None:
        """After each job, so that a run that is cut short leaves what it had."""
        with self._lock:
            self._results["summary"] = report.summarize(self._results["timings"])
            draft = self._settings.json.with_name(f"{self._settings.json.name}.part")
            draft.write_text(json.dumps(self._results, indent=1))
            draft.replace(self._settings.json)

    def _has_passed(self, name: str) -> bool:
        return name in self._faults and not self._faults[name]

    def _record_check(self, name: str, outcome: Outcome) -> None:
        with self._lock:
            if "left_out" in outcome:
                self._results["left_out"][name] = outcome["left_out"]
            else:
                self._faults[name] = outcome["fault"]
            if "seconds" in outcome:
                self._results["compiles"][name] = outcome["seconds"]
            self._save()

    def _drop_unready(self, names: Sequence[str]) -> list[str]:
        """A variant of a model needs the files of the model, and tuning needs a sound start."""
        ready = []
        for name in names:
            before = name.removeprefix(TUNED) if name.startswith(TUNED) else get_base(name)
            if name == before or not is_model(name) or self._has_passed(before):
                ready.append(name)
            else:
                self._results["left_out"][name] = "the model that it starts from has not passed"
        return ready

    def _check(self, names: Sequence[str], launcher: Launcher, processes: int) -> None:
        names = self._drop_unready(names)
        # A model has a process to itself. Dealing the others out spreads the large ones.
        hands = [[name] for name in names if is_model(name)]
        others = [name for name in names if not is_model(name)]
        count = max(-(-len(others) // JOBS_PER_PROCESS), min(processes, len(others)))
        hands += [others[first::count] for first in range(count)]

        def run(hand: list[str]) -> None:
            for name, outcome in launcher.run(list(map(Job, hand))):
                self._record_check(name, outcome)
                if outcome["fault"]:
                    print(f"FAIL {name}: {outcome['fault']}")

        launcher = replace(launcher, peek=self._record_check)
        with ThreadPoolExecutor(processes) as pool:
            list(pool.map(run, hands))
        done = self._faults.keys() | self._results["left_out"].keys()
        self._results["unfinished"] += [name for name in names if name not in done]

    def _time(self, names: Sequence[str], launcher: Launcher, table: str) -> None:
        rows = self._results[table]
        format_row = report.format_model if table == "models" else report.format_row

        def record(name: str, row: Outcome) -> None:
            rows[name] = row
            self._save()

        launcher = replace(launcher, peek=record)
        print(f"\n{report.MODELS_HEADER if table == 'models' else report.HEADER}")
        for name in filter(self._faults.get, names):
            record(name, {"fault": "not timed, as its check failed"})
            print(format_row(name, rows[name]))
        left = list(filter(self._has_passed, names))
        while left:
            each = (launcher.deadline - time.monotonic()) / len(left)
            search = min(self._settings.search_seconds, each / _SEARCHES_PER_LAYER)
            jobs = [
                Job(name, search, variants=self._list_variants(name))
                for name in left[:JOBS_PER_PROCESS]
            ]
            for name, row in launcher.run(jobs):
                record(name, row)
                print(format_row(name, row))
            self._results["unfinished"] += [f"timing {j.name}" for j in jobs if j.name not in rows]
            left = left[JOBS_PER_PROCESS:]

    def _list_variants(self, name: str) -> list[str]:
        variants = [prefix + name for prefix in (HOPPER, TUNED, TUNED + HOPPER)]
        return list(filter(self._has_passed, variants))

    def run(self, names: Sequence[str]) -> bool:
        """Whether anything passed, nothing failed, and no check ran out of time."""
        settings, results = self._settings, self._results
        plain = [name for name in names if name == get_base(name)]
        timed = plain if settings.is_timed else []
        # The work of each stage, and its share of the time. A wgmma kernel that hangs then holds
        # up no other check.
        stages = {
            "checks": (plain, 35),
            "checks of sm_90a": ([name for name in names if name.startswith(HOPPER)], 13),
            "tuning": ([name for name in names if name.startswith(TUNED)], 20),
            "models": (list(filter(is_model, timed)), 14),
            "timings": (
                [n for n in timed if n in self._kit.cases and self._kit.cases[n].layer],
                18,
            ),
        }
        stages = {stage: plan for stage, plan in stages.items() if plan[0]}
        budget = Budget(settings.budget_seconds, {s: share for s, (_, share) in stages.items()})
        self._save()
        for stage, (work, _) in stages.items():
            launcher = replace(settings.launcher, deadline=budget.begin(stage))
            if stage in ("models", "timings"):
                self._time(work, launcher, stage)
            else:
                print(f"{stage}: {len(work)} cases, {report.describe_time(launcher.deadline)}")
                if stage == "tuning":
                    # It needs the GPU to itself, and goes on for as long as it may.
                    self._check(work, replace(launcher, timeout=math.inf), 1)
                else:
                    self._check(work, launcher, settings.processes)
            self._save()

        print(f"\n{report.format_ending(results)}")
        rows = [*results["models"].values(), *results["timings"].values()]
        faults = [*self._faults.values(), *(row.get("fault") for row in rows)]
        unchecked = [n for n in results["unfinished"] if not n.startswith(("timing ", TUNED))]
        return bool(faults) and not any(faults) and not unchecked
