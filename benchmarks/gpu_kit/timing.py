"""Times calls by the GPU's clock, hiding the cost of launches in the same way for all."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass

from .device import Call, Device
from .foreign import CallError

CALLS_PER_SAMPLE = 20
#: The most fills of the scratch buffer that may hold the GPU back while calls are queued.
_MOST_FILLS = 200


@dataclass
class Timings:
    #: For each contender, the seconds per call of each round.
    samples: dict[str, list[float]]
    #: "graph", or "queue" and why.
    method: str


def repeat(call: Call, count: int) -> Call:
    def batch() -> None:
        for _ in range(count):
            call()

    return batch


def take_turns(
    device: Device,
    batches: Mapping[str, Call],
    rounds: int,
    calls_per_batch: int,
    holds: Mapping[str, Call] | None = None,
) -> dict[str, list[float]]:
    """The seconds per call in each round. A different contender starts each round."""
    names = list(batches)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            if holds:
                holds[name]()
            # This warms the caches, and keeps the GPU busy while the next is launched.
            batches[name]()
            samples[name].append(device.time(batches[name]) / calls_per_batch)
    return samples


class Stopwatch:
    def __init__(self, device: Device, fill: Call) -> None:
        """`fill` queues some harmless work."""
        self._device, self._fill = device, fill

    def _hold_for(self, batch: Call) -> Call:
        """Work that outlasts the queueing of `batch` twice, so that the GPU never waits for it."""
        self._device.wait()
        start = time.perf_counter()
        batch()
        queueing = time.perf_counter() - start
        fill = max(self._device.time(self._fill), 1e-6)
        return repeat(self._fill, min(math.ceil(3 * queueing / fill), _MOST_FILLS))

    def race(self, calls: Mapping[str, Call], rounds: int, *, may_capture: bool = True) -> Timings:
        batches = {name: repeat(call, CALLS_PER_SAMPLE) for name, call in calls.items()}
        # A first call may load code or allocate, which a graph cannot hold.
        for batch in batches.values():
            batch()
        self._device.wait()

        method = "graph" if may_capture else "queue (the call waits for the GPU's checks)"
        try:
            if may_capture:
                batches = {name: self._device.capture(batch) for name, batch in batches.items()}
        except CallError as error:
            method = f"queue (no graph: {error})"
        holds = {} if method == "graph" else {n: self._hold_for(b) for n, b in batches.items()}
        return Timings(take_turns(self._device, batches, rounds, CALLS_PER_SAMPLE, holds), method)
