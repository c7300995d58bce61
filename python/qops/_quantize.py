"""From a float module to a quantized one, and what that costs each layer."""

import math
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from qops._calibration import Calibration, Method, calibrate
from qops._module import Module
from qops._native import Error
from qops._probe import Batches, Probe, as_batches, copy_module

_USUAL_BLOCK = 32


@dataclass(frozen=True)
class LayerError:
    """Root-mean-square errors of a layer's result, relative to the float result.

    Its fields are the layer's `name`, its `own` error and the `accumulated` one.
    """

    name: str
    #: With the float model's tensors as the layer's inputs: what excluding it would save.
    own: float
    #: With the errors of all the layers before it.
    accumulated: float


def _as_shape_of(
    got: NDArray[np.float32], wanted: NDArray[np.float32], name: str
) -> NDArray[np.float32]:
    if got.size != wanted.size:
        raise Error(
            f"{name!r} has shape {got.shape} in the quantized module, "
            f"expected the float one's {wanted.shape}"
        )
    return wanted.reshape(got.shape)


def layer_errors(
    module: Module,
    quantized: Module,
    batches: Batches,
    *,
    target: str = "host",
    entry: str | None = None,
) -> list[LayerError]:
    """Compares a float module with what `quantize` made of it, in program order."""
    exact, whole = Probe(module, target, entry), Probe(quantized, target, entry)
    isolated = Probe(quantized, target, entry, isolate=True)
    # For each layer, the sums of the squares of its float result and of its two errors.
    sums: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(3))
    for batch, wanted in exact.sample(batches, "Comparing layers"):
        accumulated = whole(batch)
        if unknown := [name for name in accumulated if name not in wanted]:
            raise Error(f"the float module has no tensor {unknown[0]!r}, as the quantized one does")
        # A layer with a scale for each row may have its rows in one dimension.
        wanted = {name: _as_shape_of(got, wanted[name], name) for name, got in accumulated.items()}
        own = isolated(batch, list(wanted.values()))
        for name in accumulated:
            signal = wanted[name].astype(np.float64)
            finite = np.isfinite(signal)
            with np.errstate(invalid="ignore"):
                parts = signal, own.get(name, signal) - signal, accumulated[name] - signal
            sums[name] += [np.square(part).sum(where=finite) for part in parts]
    return [
        LayerError(name, *(math.sqrt(noise / (signal or 1)) for noise in noises))
        for name, (signal, *noises) in sums.items()
    ]


def _print_report(errors: list[LayerError]) -> None:
    width = max((len(error.name) for error in errors), default=0) + len("layer")
    print(f"{'layer':{width}}{'own error':>10}{'accumulated':>13}")
    for error in errors:
        print(f"{error.name:{width}}{error.own:10.2%}{error.accumulated:13.2%}")


def _as_option(text: str) -> str:
    """`text` in the hexadecimal escapes of a pass option, so that it may hold any character."""
    return "".join(
        chr(byte) if chr(byte).isalnum() and byte < 128 else f"\\{byte:02X}"
        for byte in os.fsencode(text)
    )


def _format_block_options(
    bits: int | None, block_size: int, zero_points: bool, activations: str
) -> list[str]:
    """Those of `--qops-quantize-weights`; none if it is not to run."""
    if activations not in ("int8", "float"):
        raise Error(f"activations is {activations!r}, expected 'int8' or 'float'")
    if bits is None:
        if (block_size, zero_points, activations) != (_USUAL_BLOCK, False, "int8"):
            raise Error("block_size, zero_points and activations need weight_bits")
        return []
    if bits not in (2, 4, 8):
        raise Error(f"weight_bits is {bits!r}, expected 2, 4 or 8")
    if not hasattr(block_size, "__index__"):
        raise Error(f"block_size is {block_size!r}, expected a multiple of 16")
    flags = f"zero-points={bool(zero_points):d}", f"float-activations={activations == 'float':d}"
    return [f"bits={int(bits)}", f"block-size={int(block_size)}", *flags]


def quantize(
    module: Module,
    calibration: Batches | Calibration | str | os.PathLike[str] | None = None,
    exclude: Iterable[str] = (),
    *,
    method: Method = "minmax",
    percentile: float = 99.999,
    embedding_bits: int | None = None,
    weight_bits: int | None = None,
    block_size: int = _USUAL_BLOCK,
    zero_points: bool = False,
    activations: Literal["int8", "float"] = "int8",
    report: bool = False,
    target: str = "host",
    entry: str | None = None,
) -> Module:
    """Returns a quantized copy of a float module, with the same signature.

    Args:
        calibration: Sample inputs, a `Calibration` or the path of one. Without any, each call
            chooses the parameters of its activations from their values.
        exclude: Names of ops that stay float, or kinds such as "qops.add".
        method, percentile, target, entry: How to `calibrate` on sample inputs.
        embedding_bits: 8, 4 or 2 bits for each value of an embedding table. By default it has 8,
            or `weight_bits` if a layer shares it.
        weight_bits: 8, 4 or 2 gives the constant weights of FCs and matmuls that many bits, and a
            scale for each block. Other ops are then quantized only with a `calibration`.
        block_size: How many of those weights share a scale: a multiple of 16.
        zero_points: Whether each block also has a zero point.
        activations: Whether the inputs of those layers are quantized for each block, or stay float.
        report: Whether to print the `layer_errors` on the sample inputs.

    The graph's structure decides what is quantized, and not its names:

    - A matmul's second operand counts as weights if it is computed from constants and
      `qops.constant` arguments, or is an argument without a batch dimension. Weights that are not
      constant are quantized at run time.
    - A bias becomes `i32` where it fits and the input and result are calibrated.
    - An add, average pool or concat takes `u8` operands if each comes from a conv or goes to one,
      and no float op reads the result.
    - A relu, max pool, reshape or transpose works on its input's codes, unless a float op reads it.
    - A result that no quantized op reads is `f32`, straight from the accumulator.
    - A table is quantized only if a row fills whole bytes.
    """
    quantized = copy_module(module)
    if embedding_bits not in (None, 2, 4, 8):
        raise Error(f"embedding_bits is {embedding_bits!r}, expected 8, 4 or 2")
    in_blocks = _format_block_options(weight_bits, block_size, zero_points, activations)
    batches = None
    if isinstance(calibration, str | os.PathLike):
        calibration = Calibration.load(calibration)
    elif calibration is not None and not isinstance(calibration, Calibration):
        batches = list(as_batches(calibration)) if report else calibration
        calibration = calibrate(
            module, batches, method=method, percentile=percentile, target=target, entry=entry
        )
    if report and batches is None:
        raise Error("a report needs sample inputs: pass them as calibration, or call layer_errors")

    options = [] if embedding_bits is None else [f"embedding-bits={int(embedding_bits)}"]
    if names := [exclude] if isinstance(exclude, str) else list(exclude):
        options.append(f"exclude={','.join(map(_as_option, names))}")
    passes = [f"qops-quantize-weights{{{' '.join(options + in_blocks)}}}"] if in_blocks else []
    with tempfile.TemporaryDirectory() as folder:
        if calibration is not None:
            calibration.save(table := Path(folder) / "calibration.json")
            options.append(f'calibration="{table}"')
        if calibration is not None or not in_blocks:
            passes.append(f"qops-quantize-graph{{{' '.join(options)}}}")
        quantized.run_passes(",".join(passes))

    if report and batches is not None:
        _print_report(layer_errors(module, quantized, batches, target=target, entry=entry))
    return quantized
