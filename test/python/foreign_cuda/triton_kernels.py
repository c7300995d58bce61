"""Matmuls in Triton and Gluon. Only the tests that run them import this, and Triton with it."""

import re

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.nvidia import hopper
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma


@triton.jit
def with_pointers(
    a, b, c, n: tl.constexpr, k: tl.constexpr, tm: tl.constexpr, tn: tl.constexpr, tk: tl.constexpr
):
    rows = tl.program_id(0) * tm + tl.arange(0, tm)
    columns = tl.program_id(1) * tn + tl.arange(0, tn)
    sums = tl.zeros((tm, tn), tl.int32)
    for first in range(0, k, tk):
        depths = first + tl.arange(0, tk)
        x = tl.load(a + rows[:, None] * k + depths[None, :])
        w = tl.load(b + columns[None, :] * k + depths[:, None])
        sums = tl.dot(x, w, sums, out_dtype=tl.int32)
    tl.store(c + rows[:, None] * n + columns[None, :], sums)


@triton.jit
def with_descriptors(
    a, b, c, k: tl.constexpr, tm: tl.constexpr, tn: tl.constexpr, tk: tl.constexpr
):
    row, column = tl.program_id(0) * tm, tl.program_id(1) * tn
    sums = tl.zeros((tm, tn), tl.int32)
    for first in range(0, k, tk):
        sums = tl.dot(a.load([row, first]), b.load([column, first]).T, sums, out_dtype=tl.int32)
    c.store([row, column], sums)


@gluon.jit
def _produce(a, b, xs, ws, full, empty, steps: gl.constexpr):
    for step in range(steps):
        stage, first = step % 2, step * a.block_shape[1]
        mbarrier.wait(empty.index(stage), step // 2 & 1 ^ 1)
        mbarrier.expect(full.index(stage), a.block_type.nbytes + b.block_type.nbytes)
        row, column = gl.program_id(0) * a.block_shape[0], gl.program_id(1) * b.block_shape[0]
        tma.async_copy_global_to_shared(a, [row, first], full.index(stage), xs.index(stage))
        tma.async_copy_global_to_shared(b, [column, first], full.index(stage), ws.index(stage))


@gluon.jit
def _consume(c, xs, ws, full, empty, steps: gl.constexpr):
    layout: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, c.block_shape[1], 32])
    sums = gl.full(c.block_shape, 0, gl.int32, layout)
    for step in range(steps):
        stage = step % 2
        mbarrier.wait(full.index(stage), step // 2 & 1)
        sums = hopper.warpgroup_mma(xs.index(stage), ws.index(stage).permute((1, 0)), sums)
        mbarrier.arrive(empty.index(stage))
    y = gl.allocate_shared_memory(gl.int32, sums.shape, c.layout, sums)
    hopper.fence_async_shared()
    row, column = gl.program_id(0) * c.block_shape[0], gl.program_id(1) * c.block_shape[1]
    tma.async_copy_shared_to_global(c, [row, column], y)
    tma.store_wait(0)


@gluon.jit
def specialized(a, b, c, k: gl.constexpr, tm: gl.constexpr, tn: gl.constexpr, tk: gl.constexpr):
    xs = gl.allocate_shared_memory(gl.int8, [2, tm, tk], a.layout)
    ws = gl.allocate_shared_memory(gl.int8, [2, tn, tk], b.layout)
    full = gl.allocate_shared_memory(gl.int64, [2, 1], mbarrier.MBarrierLayout())
    empty = gl.allocate_shared_memory(gl.int64, [2, 1], mbarrier.MBarrierLayout())
    for stage in gl.static_range(2):
        mbarrier.init(full.index(stage), count=1)
        mbarrier.init(empty.index(stage), count=1)
    steps: gl.constexpr = (k + tk - 1) // tk
    gl.warp_specialize(
        [
            (_consume, (c, xs, ws, full, empty, steps)),
            (_produce, (a, b, xs, ws, full, empty, steps)),
        ],
        [1],
        [24],
    )


def describe(element, block, is_gluon):
    """The type of a tensor descriptor."""
    layout = gl.NVMMASharedLayout.get_default_for(block, gl.int8 if element == "i8" else gl.int32)
    return f"tensordesc<{element}{block}{f',{layout!r}' if is_gluon else ''}>"


def compile_kernel(kernel, chip, types, **constants):
    """The PTX without its debugging information, and what a launch needs to know."""
    signature = dict(zip("abc", types, strict=True)) | dict.fromkeys(constants, "constexpr")
    aligned = {(i,): [["tt.divisibility", 16]] for i, name in enumerate(types) if name[0] == "*"}
    source = (GluonASTSource if kernel.is_gluon() else ASTSource)(
        kernel, signature, constants, aligned
    )
    options = {"ptx_version": 86, "enable_fp_fusion": False}
    compiled = triton.compile(source, GPUTarget("cuda", chip, 32), options)
    ptx = compiled.asm["ptx"].split("\t.section")[0]
    return re.sub(r"^\s*\.(loc|file)\s.*\n", "", ptx, flags=re.MULTILINE), compiled.metadata
