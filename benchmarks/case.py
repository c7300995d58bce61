"""What every timed op has: a module, inputs, an amount of work, and a check of its result."""

import itertools
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from errors import BenchmarkError
from numpy.typing import NDArray
from timing import Call, in_rotation

import qops

Array = NDArray[Any]
#: The arguments of one call.
Inputs = list[Array]

#: The parameters of a u8 activation that no relu has clipped.
INPUT_SCALE, INPUT_ZERO = np.float32(0.02), 114

#: Of the largest value. It allows any order of an f32 sum, but not a missed rounding to f16.
_FLOAT_TOLERANCE = 1e-5
CACHE_LINE = 64


def allocate(shape: Sequence[int], dtype: Any) -> Array:
    """Zeros at the start of a cache line, where NumPy promises only 16 bytes."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory.data, offset=-memory.ctypes.data % CACHE_LINE)


def place(values: Array, dtype: Any = None) -> Array:
    """A contiguous, aligned copy."""
    copy = allocate(values.shape, dtype or values.dtype)
    np.copyto(copy, values, casting="unsafe")
    return copy


def draw_codes(rng: np.random.Generator, shape: Sequence[int]) -> Array:
    """Bell-shaped activations that fill the range of a u8."""
    return place(np.clip(np.rint(rng.normal(INPUT_ZERO, 36, shape)), 0, 255), np.uint8)


def tensor_type(shape: Sequence[int | str], element: str) -> str:
    return f"tensor<{'x'.join([*map(str, shape), element])}>"


def uniform_type(storage: str, scale: np.float32, zero_point: int) -> str:
    return f"!quant.uniform<{storage}:f32, {scale:.9e}:{zero_point}>"


def module_of(
    op: str, result: str, operands: dict[str, str], marked: Sequence[str] = ()
) -> qops.Module:
    """A function of one op, whose arguments are its operands. `marked` ones are `qops.constant`."""
    arguments = [
        f"%{name}: {type_}" + (" {qops.constant}" if name in marked else "")
        for name, type_ in operands.items()
    ]
    return qops.Module(f"""
        func.func @main({", ".join(arguments)}) -> {result} {{
          %y = qops.{op} : ({", ".join(operands.values())}) -> {result}
          return %y : {result}
        }}""")


def _as_tuple(results: Array | tuple[Array, ...]) -> tuple[Array, ...]:
    return results if isinstance(results, tuple) else (results,)


def _allowed_error(expected: Array, steps: int) -> float:
    is_float = expected.dtype.kind == "f"
    return _FLOAT_TOLERANCE * float(np.abs(expected).max()) if is_float else steps


class Case:
    def __init__(self, module: qops.Module, samples: list[Inputs], work: int) -> None:
        self.module = module
        #: Timed calls take these in rotation. The first is the one that is checked.
        self.samples = samples
        #: The operations of a call, or its bytes if memory bounds it.
        self.work = work
        self._counter = itertools.count()

    def memory(self) -> Array:
        """As many bytes as the calls roam over, for a case that memory bounds."""
        return place(np.ones(self.work, np.uint8))

    def rotate(self, function: Callable[..., object], samples: Sequence[Sequence[object]]) -> Call:
        """A call that finds nothing in a cache merely because another library just read it."""
        return in_rotation(function, samples, self._counter)

    def compile(self, threads: int = 1, target: str = "host") -> Callable[..., Any]:
        return qops.compile(self.module, target, threads)

    @cached_property
    def expected(self) -> tuple[Array, ...]:
        return _as_tuple(self.compile(target="reference")(*self.samples[0]))

    def check(self, name: str, function: Callable[..., Any]) -> None:
        """Wants the reference's bits."""
        for ours, expected in zip(
            _as_tuple(function(*self.samples[0])), self.expected, strict=True
        ):
            if not np.array_equal(ours, expected):
                raise BenchmarkError(f"{name}: qops differs from the reference")

    def wrong_share(self, result: Array) -> float:
        """Of a peer's outputs. One step is not counted, since libraries round differently."""
        expected = self.expected[0]
        allowed = _allowed_error(expected, steps=1)
        return float(np.mean(~np.isclose(result.reshape(expected.shape), expected, 0, allowed)))
