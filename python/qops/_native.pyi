from collections.abc import Callable
from os import PathLike
from typing import Any, Protocol, TypeAlias, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Spec: TypeAlias = tuple[np.dtype[Any], tuple[int | None, ...]]

class _SupportsDLPack(Protocol):
    def __dlpack__(self, *, stream: Any = ...) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

class _SupportsCudaStream(Protocol):
    def __cuda_stream__(self) -> tuple[int, int]: ...

class _HasCudaStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...

_Input: TypeAlias = ArrayLike | _SupportsDLPack
_Stream: TypeAlias = int | _SupportsCudaStream | _HasCudaStream | None

__version__: str

class Error(Exception):
    """Any failure that qops reports."""

@final
class Prepared:
    """The qops.constant inputs of a function, packed."""

@final
class DeviceArray:
    """An array on a CUDA device, which other libraries take by DLPack."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def numpy(self) -> NDArray[Any]:
        """Waits until it is written, and copies it to the host."""
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...

@final
class Function:
    """A compiled function.

    It takes NumPy arrays or DLPack tensors by position or by name, and returns an array, a tuple of
    them, or None.
    """

    @property
    def input_names(self) -> tuple[str | None, ...]:
        """The name of each input, or None."""
    @property
    def output_names(self) -> tuple[str | None, ...]:
        """The name of each output, or None."""
    @property
    def caches(self) -> list[tuple[int, int, int]]:
        """The (input, output, axis) of each cache that is appended to in place."""
    @property
    def inputs(self) -> tuple[_Spec, ...]:
        """The (dtype, shape) of each input, with None for a dynamic size."""
    @property
    def outputs(self) -> tuple[_Spec, ...]:
        """The (dtype, shape) of each output, with None for a dynamic size."""
    def save(self, path: str | PathLike[str]) -> None:
        """Writes the code and the weights to a file, for qops.load."""
    def prepare(self, *constants: _Input, stream: _Stream = None) -> Prepared:
        """Packs the qops.constant inputs. Pass the result first, then the others."""
    def to_device(
        self, array: ArrayLike, *, device: int | None = None, stream: _Stream = None
    ) -> DeviceArray:
        """Copies an array to a CUDA device of this function's target."""
    # An array, a tuple of them or None: only the module knows which.
    def __call__(
        self, /, *inputs: _Input | Prepared, stream: _Stream = None, **named: Any
    ) -> Any: ...
    def run(
        self, /, *inputs: _Input | Prepared, stream: _Stream = None, **named: Any
    ) -> dict[str | int, Any]:
        """Calls the function, and returns a dict of its outputs by name."""

@final
class Module:
    @staticmethod
    def parse(source: bytes, /) -> Module: ...
    @staticmethod
    def parse_file(path: bytes, /) -> Module: ...
    def define_resource(self, key: str, array: NDArray[Any], /) -> None: ...
    def stream(self, write: Callable[[bytes], object], as_bytecode: bool, /) -> None: ...
    def write(self, path: PathLike[str], as_bytecode: bool, /) -> None: ...
    def to_text(self) -> str: ...
    def to_bytecode(self) -> bytes: ...
    def run_passes(self, pipeline: str, /) -> None: ...
    def freeze(self, entry: str, values: dict[int, ArrayLike], /) -> None: ...

# With an `origin` and no module it only looks in the cache, and gives None on a miss.
# `consume` leaves the module unusable, and frees its weights once they are packed.
def compile(
    module: Module | None,
    target: str,
    entry: str,
    threads: int,
    chip: str,
    dp4a: bool,
    origin: str,
    remarks: bytes,
    emulate: bool = False,
    consume: bool = False,
    reorder_sums: bool = False,
    tune: bool = False,
    tuning: bytes = b"",
) -> Function | None: ...
def load(path: str | PathLike[str], threads: int) -> Function: ...
def write_file(path: PathLike[str], extension: str, contents: bytes, /) -> None: ...
