"""Runs the saved functions in a folder, and prints their results.

    saved.py FOLDER TARGET...           loads FOLDER/*.TARGET.qops
    saved.py --save FOLDER TARGET...    writes them, which each release does once

Between them, the functions make every call into the runtimes that any x86-64 machine can run.
"""

import sys
import zlib
from pathlib import Path

import numpy as np

import qops


def codes(*shape: int) -> np.ndarray:
    return (np.arange(np.prod(shape)) * 37 % 255 - 127).astype(np.int8).reshape(shape)


# Threads, temporaries, weights of its own, weights that `prepare` groups, and a check.
LAYERS = f"""
!x = tensor<?x64x!qops.dynamic<u8>>
!h = tensor<?x64x!quant.uniform<u8:f32, 8.0:128>>
!y = tensor<?x64x!quant.uniform<u8:f32, 64.0:128>>
!w = tensor<64x64x!quant.uniform<i8:f32, 0.01>>
func.func @main(%w: !w {{qops.constant}}, %x: !x) -> !y {{
  %codes = arith.constant dense<"0x{codes(64, 64).tobytes().hex()}"> : tensor<64x64xi8>
  %v = quant.scast %codes : tensor<64x64xi8> to !w
  %h = qops.fully_connected %x, %v : (!x, !w) -> !h
  %y = qops.fully_connected %h, %w : (!h, !w) -> !y
  return %y : !y
}}
"""

# A strided copy, sizes that the host reads from a tensor, and a check of an index.
SHAPES = """
func.func @main(%x: tensor<?x6xf32>, %shape: tensor<2xi64>, %rows: tensor<?xi64>)
    -> (tensor<?x?xf32>, tensor<?x6xf32>, tensor<2x3xf32>) {
  %y = qops.reshape %x shape(%shape) : (tensor<?x6xf32>, tensor<2xi64>) -> tensor<?x?xf32>
  %picked = qops.gather %x, %rows : (tensor<?x6xf32>, tensor<?xi64>) -> tensor<?x6xf32>
  %odd = tensor.extract_slice %x[0, 1] [2, 3] [1, 2] : tensor<?x6xf32> to tensor<2x3xf32>
  return %y, %picked, %odd : tensor<?x?xf32>, tensor<?x6xf32>, tensor<2x3xf32>
}
"""

# Calls of the C library and of the compiler's own, which only CPU code makes.
MATH = """
!v = tensor<?xf32>
func.func @main(%x: !v) -> (!v, !v, !v, !v, tensor<?xf16>) {
  %sin = math.sin %x : !v
  %power = math.powf %x, %x : !v
  %even = math.roundeven %x : !v
  %fused = math.fma %x, %x, %x : !v
  %half = arith.truncf %x : !v to tensor<?xf16>
  return %sin, %power, %even, %fused, %half : !v, !v, !v, !v, tensor<?xf16>
}
"""

# Only a copy between unranked memrefs is left to the runtime, and the select keeps these so.
UNRANKED = """
func.func @main(%x: tensor<6xf32>, %isFlat: i1) -> (tensor<6xf32>, tensor<2x3xf32>) {
  %in = bufferization.to_buffer %x read_only : tensor<6xf32> to memref<6xf32>
  %rows = memref.expand_shape %in [[0, 1]] output_shape [2, 3] : memref<6xf32> into memref<2x3xf32>
  %flat = memref.alloc() : memref<6xf32>
  %matrix = memref.alloc() : memref<2x3xf32>
  %0 = memref.cast %in : memref<6xf32> to memref<*xf32>
  %1 = memref.cast %rows : memref<2x3xf32> to memref<*xf32>
  %2 = memref.cast %flat : memref<6xf32> to memref<*xf32>
  %3 = memref.cast %matrix : memref<2x3xf32> to memref<*xf32>
  %from = arith.select %isFlat, %0, %1 : memref<*xf32>
  %to = arith.select %isFlat, %2, %3 : memref<*xf32>
  memref.copy %from, %to : memref<*xf32> to memref<*xf32>
  %y = bufferization.to_tensor %flat restrict : memref<6xf32> to tensor<6xf32>
  %z = bufferization.to_tensor %matrix restrict : memref<2x3xf32> to tensor<2x3xf32>
  return %y, %z : tensor<6xf32>, tensor<2x3xf32>
}
"""


def print_cause(word: str, function: qops.Function, *inputs: object) -> None:
    try:
        function(*inputs)
    except qops.Error as error:
        print("error names the", word, word in str(error))


def run_layers(function: qops.Function) -> None:
    weights = function.prepare(codes(64, 64).T)
    x = codes(2000, 64).view(np.uint8)
    y = function(weights, x, 0.05, 120)
    print("layers", y.shape, y[1, :8].tolist(), zlib.crc32(y.tobytes()))
    print_cause("scale", function, weights, x, -1.0, 120)


def run_shapes(function: qops.Function) -> None:
    x = np.arange(12, dtype=np.float32).reshape(2, 6)
    print("shapes", *(y.tolist() for y in function(x, np.array([3, 4]), np.array([1, 0]))))
    print_cause("index", function, x, np.array([3, 4]), np.array([2]))


def run_math(function: qops.Function) -> None:
    for y in function(np.array([0.5, 1.5, 2.25], np.float32)):
        # C libraries differ in the last bit.
        print("math", *(f"{value:.4f}" for value in y))


def run_unranked(function: qops.Function) -> None:
    x = np.arange(6, dtype=np.float32)
    print("unranked", function(x, True)[0].tolist(), function(x, False)[1].tolist())


FUNCTIONS = {
    "layers": (LAYERS, run_layers),
    "shapes": (SHAPES, run_shapes),
    "math": (MATH, run_math),
    "unranked": (UNRANKED, run_unranked),
}

saves = sys.argv[1] == "--save"
folder, *targets = sys.argv[1 + saves :]
for target in targets:
    for name, (model, run) in FUNCTIONS.items():
        if name in ("math", "unranked") and target == "cuda-sim":
            continue
        path = Path(folder, f"{name}.{target}.qops")
        if saves:
            qops.compile(model, target).save(path)
        run(qops.load(path, threads=2))
