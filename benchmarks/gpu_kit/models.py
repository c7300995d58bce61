"""Checks, tunes and times whole models. They are built and compiled here, so this needs qops."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import qops

from .cases import find_difference
from .device import Array, Call, Device
from .networks import NETWORKS, SMALL_NETWORKS, Network
from .onnx_networks import build_module
from .plan import HOPPER, TORCH, TUNED, get_base, get_variant
from .timing import repeat, take_turns

ROUNDS = 9
CALLS_PER_SAMPLE = 5
#: Quantization moves a result by a few percent. A peer that is further off runs another network.
_MOST_DISTANCE = 0.5


@dataclass(frozen=True)
class Models:
    #: Where one job leaves its module, function and expected result for the next.
    scratch: Path
    tuning: Path
    small: bool

    def _get_network(self, name: str) -> Network:
        return (SMALL_NETWORKS if self.small else NETWORKS)[name.rpartition("/")[2]]

    def _locate(self, name: str, suffix: str) -> Path:
        return self.scratch / f"{name.replace('/', '.')}.{suffix}"

    def _compare(self, name: str, result: Array) -> str | None:
        difference = find_difference(result, np.load(self._locate(get_base(name), "npy")), {})
        return difference and f"the result, beside the CPU's, {difference}"

    def check(self, name: str) -> dict[str, Any]:
        """The plain model must have been checked before any variant of it."""
        inputs = self._get_network(name).make_inputs()
        bytecode = self._locate(get_base(name), "mlirbc")
        if name == get_base(name):
            module = build_module(self._get_network(name))
            bytecode.write_bytes(module.to_bytecode())
            expected = qops.compile(module)(*inputs)
            if not np.isfinite(expected).all() or not np.ptp(expected):
                return {"fault": "the CPU's result is constant or not finite, and proves nothing"}
            np.save(self._locate(name, "npy"), expected)
        else:
            module = qops.Module(bytecode)

        start = time.monotonic()
        is_tuned = name.startswith(TUNED)
        function = qops.compile(
            module,
            "cuda",
            chip="sm_90a" if HOPPER in name else None,
            tune=is_tuned,
            tuning=self.tuning if is_tuned else None,
        )
        compiled = time.monotonic()
        result = function(*inputs)
        seconds = {"compile": compiled - start, "first_call": time.monotonic() - compiled}
        function.save(self._locate(name, "qops"))
        return {"fault": self._compare(name, result), "seconds": seconds}

    def _capture(self, name: str, device: Device) -> tuple[Call, qops.DeviceArray]:
        function = qops.load(self._locate(name, "qops"))
        arrays = self._get_network(name).make_inputs()
        inputs = [function.to_device(array, stream=device.stream) for array in arrays]
        results = []

        def call() -> None:
            results.append(function(*inputs, stream=device.stream))

        call()
        device.wait()
        launch = device.capture(call)

        def replay(_keep_alive: object = function) -> None:
            launch()

        return replay, results[-1]

    def _capture_torch(self, name: str, device: Device) -> Call | str:
        """Its call, or why there is none."""
        try:
            import torch
        except ImportError as error:
            return f"missing: {error}"
        if not torch.cuda.is_available():
            return "missing: it finds no GPU"
        from .torch_networks import capture_in_fp16

        call, result = capture_in_fp16(self._get_network(name), device.stream)
        distance = measure_distance(result, np.load(self._locate(name, "npy")))
        return call if distance < _MOST_DISTANCE else f"wrong result: {distance:.0%} from ours"

    def time(
        self,
        names: Sequence[str],
        device: Device,
        *,
        closed: Mapping[str, str],
        announce: Callable[[str | None], None],
    ) -> dict[str, Any]:
        """Races a model, which comes first in `names`, its variants and PyTorch."""
        calls, results = {}, {}
        for name in names:
            calls[get_variant(name)], results[name] = self._capture(name, device)
        announce(None if TORCH in closed else TORCH)
        peer = f"failed: {closed[TORCH]}" if closed else self._capture_torch(names[0], device)
        announce(None)
        if not isinstance(peer, str):
            calls[TORCH] = peer

        batches = {label: repeat(call, CALLS_PER_SAMPLE) for label, call in calls.items()}
        samples = take_turns(device, batches, ROUNDS, CALLS_PER_SAMPLE)
        for name, result in results.items():
            if fault := self._compare(name, result.numpy()):
                return {"fault": f"after timing {get_variant(name)}, {fault}"}
        return {
            "seconds": {label: statistics.median(own) for label, own in samples.items()},
            "samples": samples,
            "notes": [f"{TORCH}: {peer}"] if isinstance(peer, str) else [],
        }


def measure_distance(got: Array, want: Array) -> float:
    """Relative to the size of `want`."""
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))
