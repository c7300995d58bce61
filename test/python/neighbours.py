"""Runs compilers that each hold an LLVM of their own, in one process.

    neighbours.py NAME...

Each is imported and used in the order given, and then all are used again.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

SQUARE = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %unused = arith.addf %x, %x : tensor<4xf32>
  %y = arith.mulf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""

RELU = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = qops.relu %x : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
"""

TRITON_COPY = """
module {
  tt.func public @copy(%from: !tt.ptr<f32>, %to: !tt.ptr<f32>) {
    %x = tt.load %from : !tt.ptr<f32>
    tt.store %to, %x : !tt.ptr<f32>
    tt.return
  }
}
"""


def use_qops():
    import qops

    for target in ("host", "cuda-sim"):
        function = qops.compile(RELU, target=target)
        assert function(np.float32([-1, 2, -3, 4])).tolist() == [0, 2, 0, 4]


def use_triton():
    import triton
    from triton.backends.compiler import GPUTarget

    with tempfile.TemporaryDirectory() as folder:
        # A new cache, so that it compiles each time.
        triton.knobs.cache.dir = folder
        source = Path(folder, "copy.ttir")
        source.write_text(TRITON_COPY)
        assert "st.global" in triton.compile(str(source), GPUTarget("cuda", 80, 32)).asm["ptx"]


def use_torch_mlir():
    from torch_mlir import ir, passmanager

    with ir.Context():
        module = ir.Module.parse(SQUARE)
        passes = "builtin.module(canonicalize, convert-elementwise-to-linalg)"
        passmanager.PassManager.parse(passes).run(module.operation)
        assert str(module).count("linalg.generic") == 1


def use_iree():
    # Unlike `iree.compiler.tools`, this compiles in the process.
    from iree.compiler import api

    session = api.Session()
    session.set_flags("--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=generic")
    invocation, output = session.invocation(), api.Output.open_membuffer()
    assert invocation.parse_source(api.Source.wrap_buffer(session, SQUARE.encode()))
    assert invocation.execute()
    invocation.output_vm_bytecode(output)
    assert b"\x7fELF" in bytes(output.map_memory())


if __name__ == "__main__":
    for name in 2 * sys.argv[1:]:
        globals()[f"use_{name}"]()
    print(sys.modules["qops"].__file__)
