"""The process that does jobs, and logs a line for each, until one goes wrong."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .bench import measure
from .cases import Kit, check
from .device import Device
from .foreign import CallError
from .plan import RULES_FOLDER, is_model
from .rules import check_rule
from .workers import Job, Outcome


class Child:
    def __init__(self, kit: Kit, scratch: Path, tuning: Path, *, small: bool) -> None:
        self._kit, self._device = kit, Device()
        self._scratch, self._tuning, self._small = scratch, tuning, small

    def _do(self, job: Job, announce: Callable[[str | None], None]) -> Outcome:
        kit, device = self._kit, self._device
        if job.name.startswith(RULES_FOLDER):
            return check_rule(job.name.removeprefix(RULES_FOLDER), device, small=self._small)
        if is_model(job.name):
            # Only these jobs need qops to be installed.
            from .models import Models

            models = Models(self._scratch, self._tuning, self._small)
            if job.search_seconds is None:
                return models.check(job.name)
            names = [job.name, *job.variants]
            return models.time(names, device, closed=job.closed, announce=announce)
        if job.search_seconds is None:
            return {"fault": check(kit, kit.cases[job.name], device)}
        return measure(
            *(kit, kit.cases[job.name], device),
            search_seconds=job.search_seconds,
            closed=job.closed,
            announce=announce,
            hopper=kit.cases[job.variants[0]] if job.variants else None,
        )

    def work(self, folder: Path) -> None:
        with (folder / "log").open("w") as log:

            def tell(**line: Any) -> None:
                print(json.dumps(line), file=log, flush=True)

            for fields in json.loads((folder / "jobs").read_text()):
                try:
                    outcome = self._do(Job(**fields), lambda entrance: tell(entrance=entrance))
                except Exception as error:
                    # Another library's error needs its traceback.
                    if isinstance(error, CallError) or type(error).__module__ == "qops":
                        sys.exit(str(error))
                    raise
                tell(outcome=outcome)
                if outcome.get("fault") or outcome.get("ends_context"):
                    return
