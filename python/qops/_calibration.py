"""Calibration: the range of each named tensor, from sample inputs."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from qops._files import read_file, write_file
from qops._module import Module
from qops._native import Error
from qops._probe import Batches, Probe, as_batches

Method = Literal["minmax", "percentile", "entropy"]
Range = tuple[float, float]

_VERSION = 1
_BINS = 2048
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Calibration:
    """The `(min, max)` of each named tensor, and the method that found them."""

    ranges: Mapping[str, Range]
    method: str = "minmax"

    def __post_init__(self) -> None:
        for name, ends in self.ranges.items():
            if not _is_range(ends):
                raise Error(
                    f"the range of {name!r} is not [min, max] with finite f32 ends in order"
                )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the JSON that `--qops-quantize-graph` reads, whole or not at all."""
        lines = (
            f"    {json.dumps(name)}: {json.dumps([float(end) for end in ends])}"
            for name, ends in self.ranges.items()
        )
        text = f'{{\n  "version": {_VERSION},\n  "method": {json.dumps(self.method)},\n'
        text += '  "ranges": {\n' + ",\n".join(lines) + "\n  }\n}\n"
        write_file(Path(path), text, ".json")

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Calibration:
        """Reads what `save` wrote."""
        contents = read_file(Path(path))
        try:
            return _from_json(json.loads(contents))
        except (RecursionError, ValueError) as error:
            raise Error(f"{path}: is not JSON: {error}") from error
        except Error as error:
            raise Error(f"{path}: {error}") from None


def _is_range(ends: object) -> bool:
    return (
        isinstance(ends, tuple | list)
        and len(ends) == 2
        and all(isinstance(end, int | float | np.number) for end in ends)
        and not any(isinstance(end, bool) for end in ends)
        and -_LARGEST <= ends[0] <= ends[1] <= _LARGEST
    )


def _from_json(table: object) -> Calibration:
    if not isinstance(table, dict) or "version" not in table:
        raise Error('has no "version", expected a calibration table')
    if table["version"] != _VERSION or table["version"] is True:
        raise Error(f"has version {json.dumps(table['version'])}, expected {_VERSION}")
    if not isinstance(ranges := table.get("ranges"), dict):
        raise Error('has no "ranges", expected an object of [min, max] by name')
    return Calibration(
        {name: tuple(ends) if isinstance(ends, list) else ends for name, ends in ranges.items()},
        str(table.get("method", "unknown")),
    )


def _find_extremes(probe: Probe, batches: Batches) -> dict[str, Range]:
    """Over the finite values, and 0, which every quantization must hold."""
    ranges: dict[str, Range] = {}
    for _, tensors in probe.sample(batches, "Finding ranges"):
        for name, values in tensors.items():
            if values.size == 0:
                continue
            low, high = ranges.get(name, (0.0, 0.0))
            finite = np.isfinite(values)
            ranges[name] = (
                float(values.min(initial=low, where=finite)),
                float(values.max(initial=high, where=finite)),
            )
    return ranges


def _count_magnitudes(
    probe: Probe, batches: Batches, peaks: dict[str, float], *, with_zeros: bool
) -> dict[str, NDArray[np.int64]]:
    counts: dict[str, NDArray[np.int64]] = {name: np.zeros(_BINS, np.int64) for name in peaks}
    for _, tensors in probe.sample(batches, "Counting values"):
        for name in peaks:
            values = tensors[name]
            kept = values[np.isfinite(values) & (with_zeros | (values != 0))]
            bins = np.abs(kept) / np.float32(peaks[name] or 1) * _BINS
            counts[name] += np.bincount(bins.astype(np.intp).clip(max=_BINS - 1), minlength=_BINS)
    return counts


def _bins_by_percentile(counts: NDArray[np.int64], percentile: float) -> int:
    """The fewest bins that hold that share of the values."""
    return int(np.searchsorted(counts.cumsum(), counts.sum() * (percentile / 100))) + 1


def _bins_by_entropy(counts: NDArray[np.int64], levels: int) -> int:
    """The number of bins at which clipping and rounding to `levels` lose the least information."""

    def divergence(kept: int) -> float:
        clipped = counts[:kept].astype(np.float64)
        clipped[-1] += counts[kept:].sum()
        used = clipped > 0
        # Each level spreads what was really there evenly over its bins that are in use.
        level = (np.arange(kept) * levels // kept)[used]
        rounded = np.bincount(level, counts[:kept][used])[level] / np.bincount(level)[level]
        if not rounded.all():
            return np.inf
        # `rounded` is not scaled up to make good what is clipped: that would forgive any clipping
        # that leaves a single level in use.
        return float(np.sum(clipped[used] * np.log(clipped[used] / rounded)))

    return min(range(_BINS, levels - 1, -16), key=divergence)


def calibrate(
    module: Module,
    batches: Batches,
    *,
    method: Method = "minmax",
    percentile: float = 99.999,
    target: str = "host",
    entry: str | None = None,
) -> Calibration:
    """Runs a float module on sample inputs, and finds a range for each named tensor.

    Args:
        batches: Arrays, or tuples or dicts of arrays for a function with several inputs.
        method: "minmax" covers every value. "percentile" clips the largest magnitudes, and
            "entropy" clips where the distribution changes least.
        percentile: The share of the values, in percent, that "percentile" covers.
        target, entry: As for `compile`.

    "percentile" and "entropy" run the batches twice, and count magnitudes in 2048 bins. Every range
    includes 0, and NaNs and infinities are skipped. It is an error if there is no batch, if a
    tensor is never finite, or if the last tensor is always empty.

    It sees the body of one function. Tensors inside `scf` regions or other functions get their
    parameters at run time, with a remark, unless the table names them.
    """
    if method not in get_args(Method):
        raise Error(f"the method is {method!r}, expected one of {', '.join(get_args(Method))}")
    if not 0 < percentile <= 100:
        raise Error(f"the percentile is {percentile}, expected above 0 and at most 100")
    probe = Probe(module, target, entry)
    if method == "minmax":
        return Calibration(_find_extremes(probe, batches), method)

    batches = list(as_batches(batches))
    ranges = _find_extremes(probe, batches)
    peaks = {name: max(-low, high) for name, (low, high) in ranges.items()}
    # Zero is never rounded, and after a relu its count would drown the rest.
    counts = _count_magnitudes(probe, batches, peaks, with_zeros=method == "percentile")
    for name, (low, high) in ranges.items():
        if method == "percentile":
            bins = _bins_by_percentile(counts[name], percentile)
        else:
            bins = _bins_by_entropy(counts[name], 128 if low < 0 < high else 256)
        limit = peaks[name] * bins / _BINS
        ranges[name] = max(low, -limit), min(high, limit)
    return Calibration(ranges, method)
