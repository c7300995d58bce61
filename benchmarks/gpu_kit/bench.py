"""Times one layer beside its peers."""

import statistics
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Protocol

from .cases import Case, Kit, compare_digest
from .cublaslt import CublasLt
from .cudnn import CudnnFunction
from .cudnn_graph import CudnnGraph
from .device import Call, Device
from .foreign import CallError
from .peers import WORKSPACE_BYTES, Form, Operands, search
from .problems import Bags, Conv, FullyConnected
from .timing import Stopwatch

ROUNDS = 15


class Peer(Protocol):
    version: int

    def list_forms(self, operands: Operands) -> list[Form]: ...


@dataclass(frozen=True)
class Entrance:
    """A way into a peer library. One that crashes is closed without losing the others."""

    library: str
    open: Callable[[], Peer]
    suits: Callable[[Conv], bool]


def _is_conv(problem: Conv) -> bool:
    return not isinstance(problem, FullyConnected)


ENTRANCES = {
    "cuDNN's function": Entrance("cuDNN", cache(CudnnFunction), _is_conv),
    "cuDNN's graphs": Entrance("cuDNN", cache(CudnnGraph), _is_conv),
    "cuBLASLt": Entrance("cuBLASLt", cache(CublasLt), lambda p: p.kernel == p.stride == 1),
}


def measure(
    kit: Kit,
    case: Case,
    device: Device,
    *,
    search_seconds: float,
    closed: Mapping[str, str],
    announce: Callable[[str | None], None],
    hopper: Case | None = None,
) -> dict[str, Any]:
    """`closed` says why some entrances are left out; `announce` is told which one is in use.

    `hopper` is the same layer for sm_90a, which takes its turns too.
    """
    problem = case.problem
    if problem is None:
        raise ValueError(f"{case.name} is not a layer")
    inputs = problem.make_inputs()
    with kit.load(case, device).bind(inputs) as ours, ExitStack() as others:
        workspace = device.allocate(WORKSPACE_BYTES)
        watch = Stopwatch(device, partial(device.poison, workspace, WORKSPACE_BYTES))
        bound = {"qops": ours}
        if hopper:
            bound["sm_90a"] = others.enter_context(kit.load(hopper, device).bind(inputs))
        calls: dict[str, Call] = dict(bound)
        peers: dict[str, dict[str, Any]] = {}
        if isinstance(problem, Bags):
            source, target = device.upload(inputs[0]), device.allocate(inputs[0].nbytes)
            calls["copy"] = partial(device.copy, target, source, inputs[0].nbytes)
        else:
            ours()
            expected, operands = ours.read()[0], Operands(device, problem, inputs, workspace)
            for name, entrance in ENTRANCES.items():
                if not entrance.suits(problem):
                    continue
                peer = peers.setdefault(entrance.library, {"tried": {}, "notes": [], "best": None})
                if name in closed:
                    peer["notes"].append(f"{name}: failed: {closed[name]}")
                    continue
                announce(name)
                try:
                    library = entrance.open()
                    peer["version"], forms = library.version, library.list_forms(operands)
                except CallError as error:
                    peer["notes"].append(f"{name}: missing: {error}")
                    continue
                found = search(forms, operands, expected, watch, search_seconds)
                peer["tried"] |= found.seconds
                peer["notes"] += found.notes
                so_far = peer["tried"].get(peer["best"], float("inf"))
                if found.best and found.seconds[found.best.name] < so_far:
                    peer["best"], calls[entrance.library] = found.best.name, found.best.call
            announce(None)

        for call in bound.values():
            call.poison()
        timings = watch.race(calls, ROUNDS, may_capture=not isinstance(problem, Bags))
        for label, call in bound.items():
            if fault := compare_digest(case, call.read()[0]):
                return {"fault": f"after timing {label}, {fault}"}

    seconds = {name: statistics.median(samples) for name, samples in timings.samples.items()}
    row = {"group": problem.group, "seconds": seconds, "peers": peers, **vars(timings)}
    if isinstance(problem, Bags):
        rate, copy_rate = (
            problem.moved_bytes / seconds["qops"],
            2 * inputs[0].nbytes / seconds["copy"],
        )
        return row | {
            "bytes_per_second": rate,
            "copy_bytes_per_second": copy_rate,
            "ratio": rate / copy_rate,
        }
    fastest = min((seconds[name] for name in peers if name in seconds), default=None)
    return row | {
        "operations_per_second": problem.operations / seconds["qops"],
        "ratio": fastest and fastest / seconds["qops"],
        **({"sm_90a_ratio": fastest and fastest / seconds["sm_90a"]} if hopper else {}),
    }
