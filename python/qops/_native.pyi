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
    """A bad model, input or option. An option of the wrong type raises `TypeError` instead."""

@final
class Prepared:
    """The `qops.constant` inputs of a function, packed.

    It keeps no reference to them. Any number of threads may share it, and so may other functions
    that pack in the same way, such as the same model at another batch size.
    """

@final
class DeviceArray:
    """An array on a CUDA device, with a `shape` and a `dtype`. Other libraries take it by DLPack.

    The device of "cuda-sim" exists only inside qops, so other libraries cannot read its arrays.
    """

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

    A call releases the GIL. Several threads may call one function at once, and on a CPU a forked
    child may go on calling it.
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
        """Writes the code and the weights to a file, for `qops.load`."""
    def prepare(self, *constants: _Input, stream: _Stream = None) -> Prepared:
        """Packs the `qops.constant` inputs. Pass the result first, then the others."""
    def to_device(
        self, array: ArrayLike, *, device: int | None = None, stream: _Stream = None
    ) -> DeviceArray:
        """Copies an array to a CUDA device of this function's target."""
    def __call__(self, /, *inputs: _Input | Prepared, stream: _Stream = None, **named: Any) -> Any:
        """Takes inputs by position or by name, and returns an array, a tuple of them, or None.

        An input is a NumPy array, what NumPy can make one of, or any tensor with `__dlpack__`. A
        contiguous one is read in place, and any other is copied first. Dtypes must match, except
        that a plain `i8` takes `uint8` too, and a Python number takes the dtype of its input.
        `bf16` is `ml_dtypes.bfloat16`, or a bfloat16 tensor of PyTorch. Outputs are NumPy arrays
        that outlive the function, and `torch.from_dlpack` takes one without a copy.

        If any input is on a CUDA device, the call runs there and returns `DeviceArray`s, except for
        bare scalars. Such an input must be contiguous. qops keeps it alive until the work is done,
        and lets go in a later call, in `numpy()` or with the function.

        `stream` is a handle, or an object with `__cuda_stream__` or `cuda_stream`. The call is
        ordered after the work that writes its inputs, and does not wait. So write to an input again
        only on that stream, or after it. Without `stream`, the work goes to CUDA's default stream,
        and the call waits until other libraries' inputs have been read. An input that is named
        `stream` takes the keyword for itself.
        """
    def run(
        self, /, *inputs: _Input | Prepared, stream: _Stream = None, **named: Any
    ) -> dict[str | int, Any]:
        """Calls the function, and returns a dict of its outputs by name, or else by position."""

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
    caches: bool = True,
) -> Function | None: ...
def load(path: str | PathLike[str], threads: int) -> Function: ...
def write_file(path: PathLike[str], extension: str, contents: bytes, /) -> None: ...
