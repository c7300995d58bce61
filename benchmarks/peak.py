"""The machine's limits, as calls that take their turns in a race. peak.c has the loops."""

import ctypes
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Literal

from case import CACHE_LINE, Case
from errors import BenchmarkError
from timing import Call, in_rotation

Bound = Literal["int8", "f32", "memory"]

# About 0.1 ms for one thread. Several get 2 ms, beside which waking them costs little.
_STEPS, _THREADED_STEPS = 50_000, 1_000_000


@dataclass(frozen=True)
class Peak:
    name: str
    call: Call
    #: The operations or bytes of a call.
    work: int


@cache
def _build_loops() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("peak.c"), f"{folder}/peak.so"
        flags = ["-O2", "-march=native", "-shared", "-fPIC", "-o", library]
        include = source.resolve().parents[1] / "include"
        command = [os.environ.get("CC", "cc"), *flags, f"-I{include}", str(source)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise BenchmarkError(f"cannot compile {source}:\n{done.stderr}")
        loops = ctypes.CDLL(library)
    loops.dotName.restype = ctypes.c_char_p
    loops.multiplyBytes.argtypes = loops.multiplyFloats.argtypes = [ctypes.c_int64]
    loops.readBytes.argtypes = [ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64]
    for loop in (loops.multiplyBytes, loops.multiplyFloats, loops.readBytes):
        loop.restype = ctypes.c_int64
    return loops


def _reading(case: Case) -> Peak:
    """Reads a call's worth of the case's memory, and the next time the part after it."""
    memory, read = case.memory(), _build_loops().readBytes
    size = min(case.work, memory.size) // CACHE_LINE * CACHE_LINE
    starts = range(0, memory.size - size + 1, size)
    # Memory that is read whole stays in a cache, where one pass would mostly time the call.
    passes = 16 if len(starts) == 1 else 1
    parts = [(memory[start:].ctypes.data_as(ctypes.c_void_p), size, passes) for start in starts]
    return Peak("reading in order", in_rotation(read, parts), read(*parts[0]))


def peak_for(case: Case, bound: Bound, threads: int) -> Peak:
    if bound == "memory":
        assert threads == 1
        return _reading(case)
    loops = _build_loops()
    name = f"`{loops.dotName().decode()}`" if bound == "int8" else "`vfmadd231ps`"
    multiply = loops.multiplyBytes if bound == "int8" else loops.multiplyFloats
    loop = partial(multiply, _STEPS if threads == 1 else _THREADED_STEPS)
    # Threads may share a core, so their peak is not a multiple of one's. ctypes releases the GIL.
    helpers = ThreadPoolExecutor(threads)

    def call() -> int:
        others = [helpers.submit(loop) for _ in range(threads - 1)]
        return int(loop() + sum(other.result() for other in others))

    return Peak(name, call, call())
