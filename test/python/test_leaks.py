"""Calls and compiles give back all that they take."""

import ctypes
import gc
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import qops

libc = ctypes.CDLL(None)
pytestmark = pytest.mark.skipif(not hasattr(libc, "mallinfo2"), reason="needs glibc's heap counts")

# It has temporaries, prepared weights, a loop for threads, and a check that can fail.
LAYER = """
!table = tensor<9x64xf32>
!x = tensor<?x64x!qops.dynamic<u8>>
!w = tensor<16x64x!quant.uniform<i8:f32, 0.1>>
func.func @main(%w: !w {qops.constant}, %table: !table, %ids: tensor<?xi32>) -> tensor<?x16xf32> {
  %rows = qops.gather %table, %ids : (!table, tensor<?xi32>) -> tensor<?x64xf32>
  %x = qops.quantize %rows : (tensor<?x64xf32>) -> !x
  %y = qops.fully_connected %x, %w : (!x, !w) -> tensor<?x16xf32>
  return %y : tensor<?x16xf32>
}
"""
SMALL = """
!t = tensor<80x!quant.uniform<i32:f32, {scale}>>
func.func @main() -> tensor<80xf32> {{
  %codes = arith.constant dense<{codes}> : tensor<80xi32>
  %x = quant.scast %codes : tensor<80xi32> to !t
  %y = qops.dequantize %x : (!t) -> tensor<80xf32>
  return %y : tensor<80xf32>
}}
"""


class HeapCounts(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def fill_free_lists():
    """A thread keeps a few freed blocks of each small size, and they count as allocated."""
    libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]
    for size in range(24, 1040, 16):
        for block in [libc.malloc(size) for _ in range(16)]:
            libc.free(block)


def measure():
    # It keeps the names that were looked up, even those made for one call.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    gc.collect()
    fill_free_lists()
    libc.mallinfo2.restype = HeapCounts
    counts = libc.mallinfo2().counts
    mapped, allocated = counts[4], counts[7]
    return {
        # In the smallest blocks that there are, so that one lost block counts at least one.
        "heap": (mapped + allocated) / 32,
        "objects": sys.getallocatedblocks(),
        "pages": int(Path("/proc/self/statm").read_text().split()[0]),
        "threads": len(os.listdir("/proc/self/task")),
        "files": len(os.listdir("/proc/self/fd")),
    }


def find_leaks(step, times):
    """What grows by one for every other step, in each quarter of `times`.

    Caches fill at first, but do not keep growing.
    """
    marks = [measure()]
    for quarter in np.array_split(range(times), 4):
        for index in quarter.tolist():
            step(index)
        marks.append(measure())
    growth = {name: np.diff([mark[name] for mark in marks]) for name in marks[0]}
    return {name: steps for name, steps in growth.items() if steps.min() > times / 8}


def test_finds_a_leak_of_one_byte():
    assert "heap" in find_leaks(lambda _: libc.malloc(1), 1000)


@pytest.mark.parametrize(
    ("name", "times"), [("host", 10_000), ("reference", 1000), ("cuda-sim", 40)]
)
def test_calls(name, times):
    function = qops.compile(LAYER, target=name, threads=2)
    w, table = np.ones((16, 64), np.int8), np.ones((9, 64), np.float32)

    def step(index):
        prepared = function.prepare(w)
        ids = np.zeros(index % 5 * (100 if name == "host" else 1), np.int32)
        assert function(prepared, table, ids).shape == (len(ids), 16)
        with pytest.raises(qops.Error, match="index"):
            function(prepared, table, np.array([9], np.int32))

    assert not find_leaks(step, times)


@pytest.mark.parametrize(
    ("name", "times"),
    [("host", 200), ("cuda-sim", 50), pytest.param("host", 1000, marks=pytest.mark.slow)],
)
def test_compiles(name, times):
    def step(index):
        text = SMALL.format(scale=index + 1.0, codes=list(range(80)))
        function = qops.compile(text, target=name)
        # The simulator would remember each freed constant, up to 1024, for its reports.
        if name == "host":
            assert function()[1] == index + 1
        with pytest.raises(qops.Error, match="different type"):
            qops.compile(text.replace("-> tensor<80xf32>\n", "-> tensor<80xi8>\n"), target=name)

    assert not find_leaks(step, times)
