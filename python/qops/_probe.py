"""Runs a module so that it shows the tensors inside it."""

import copy
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qops._compile import compile
from qops._module import Module
from qops._native import Error
from qops._progress import track

#: The inputs of one call, in order or by name.
Batch = ArrayLike | tuple[ArrayLike, ...] | Mapping[str, ArrayLike]
Batches = Iterable[Batch]
Tensors = dict[str, NDArray[np.float32]]


def as_batches(batches: Batches) -> Batches:
    """A lone array or mapping is one batch, not one for each of its rows or keys."""
    if not isinstance(batches, Iterable):
        raise Error(f"the batches are a {type(batches).__name__}, expected an iterable of arrays")
    return [batches] if isinstance(batches, np.ndarray | Mapping) else batches


def _in_order(batch: Mapping[str, ArrayLike], names: Sequence[str | None]) -> tuple[ArrayLike, ...]:
    if set(batch) != set(names):
        raise Error(f"a batch has the inputs {list(batch)}, expected {list(names)}")
    return tuple(batch[name] for name in names if name)


def copy_module(module: Module) -> Module:
    if not isinstance(module, Module):
        raise Error(
            f"the module is a {type(module).__name__}, expected a qops.Module; see import_onnx"
        )
    return copy.copy(module)


class Probe:
    """Gives each named tensor, in f32 and in program order. See `--qops-probe-tensors`."""

    def __init__(
        self, module: Module, target: str, entry: str | None, *, isolate: bool = False
    ) -> None:
        probed = copy_module(module).run_passes(f"qops-probe-tensors{{isolate={int(isolate)}}}")
        self._function = compile(probed, target=target, entry=entry)

    def __call__(self, batch: Batch, tensors: Sequence[ArrayLike] = ()) -> Tensors:
        """An isolating probe also takes all `tensors`, and gives only those that it rounds."""
        count = len(self._function.inputs) - len(tensors)
        if isinstance(batch, Mapping):
            batch = _in_order(batch, self._function.input_names[:count])
        is_several = isinstance(batch, tuple) or (isinstance(batch, list) and len(batch) == count)
        inputs = cast("Sequence[ArrayLike]", batch if is_several else [batch])
        results = self._function(*inputs, *tensors)
        *results, text = results if isinstance(results, tuple) else (results,)
        try:
            names: list[str] = json.loads(text.tobytes())
        except ValueError:
            raise Error("cannot probe a function that is private, called or has branches") from None
        return dict(zip(names, results[len(results) - len(names) :], strict=True))

    def sample(self, batches: Batches, label: str) -> Iterator[tuple[Batch, Tensors]]:
        """Yields each batch with its tensors, and shows the progress under `label`.

        Ends in an error if a tensor had values but no finite one, or if the last had none. Any
        other may well be empty, as a decoder's cache is at its first step.
        """
        # The number of elements so far of each tensor that has had no finite one.
        unseen: dict[str, int] | None = None
        for batch in track(as_batches(batches), label):
            tensors = self(batch)
            unseen = {
                name: count + tensors[name].size
                for name, count in (dict.fromkeys(tensors, 0) if unseen is None else unseen).items()
                if not np.isfinite(tensors[name]).any()
            }
            yield batch, tensors
        if unseen is None:
            raise Error("there are no calibration batches, expected at least one")
        if any(unseen.values()) or next(reversed(tensors), None) in unseen:
            (name, count), *others = sorted(unseen.items(), key=lambda item: item[1] == 0)
            problem = "has only NaNs or infinities" if count else "is empty"
            more = f" (and {len(others)} more)" if others else ""
            raise Error(
                f"the tensor {name!r}{more} {problem} in every calibration batch, "
                "expected a finite value"
            )
