// RUN: qops-run %s --entry right --random-inputs --verify | FileCheck %s --check-prefix=RIGHT
// RUN: qops-run %s --entry right --random-inputs --verify --reorder-sums \
// RUN:   | FileCheck %s --check-prefix=LOOSE
// RUN: not qops-run %s --entry zero --random-inputs --verify 2>&1 | FileCheck %s --check-prefix=ZERO
// RUN: rm -f %t.npy
// RUN: not qops-run %s --entry wrong --random-inputs --verify --output %t.npy 2>&1 \
// RUN:   | FileCheck %s --check-prefix=WRONG
// RUN: not ls %t.npy
// RUN: qops-run %S/../../examples/classifier.mlir --random-inputs --verify \
// RUN:   | FileCheck %s --check-prefix=EXAMPLE
// EXAMPLE: output 0: float32[1, 10]
// EXAMPLE: output 0 matches the reference exactly

!q = !quant.uniform<i8:f32, 0.01>

// RIGHT: output 0 matches the reference exactly
// RIGHT: output 1 matches the reference exactly
// RIGHT: output 2 matches the reference exactly
// LOOSE: output 0 matches the reference exactly
// LOOSE: output 1 matches the reference within the tolerance of a float sum (1e-04)
// LOOSE: output 2 matches the reference within the tolerance of a float sum (1e-04)
func.func @right(%x: tensor<4x64xf32>, %w: tensor<8x64xf32>)
    -> (tensor<4x64x!q>, tensor<4x8xf32>, tensor<4x8x!q>) {
  %exact = qops.quantize %x : (tensor<4x64xf32>) -> tensor<4x64x!q>
  %sum = qops.fully_connected %x, %w : (tensor<4x64xf32>, tensor<8x64xf32>) -> tensor<4x8xf32>
  %after = qops.quantize %sum : (tensor<4x8xf32>) -> tensor<4x8x!q>
  return %exact, %sum, %after : tensor<4x64x!q>, tensor<4x8xf32>, tensor<4x8x!q>
}

// A real disagreement: `nnan` lets LLVM take 0 / 0 for a number, where the
// reference sees that it is none.
func.func private @cancel(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<4xf32>
  %y = linalg.map ins(%x : tensor<4xf32>) outs(%empty : tensor<4xf32>) (%in: f32, %out: f32) {
    %nothing = arith.mulf %in, %zero : f32
    %nan = arith.divf %nothing, %zero : f32
    %is_nan = arith.cmpf uno, %nan, %nan fastmath<nnan> : f32
    %chosen = arith.select %is_nan, %zero, %in : f32
    linalg.yield %chosen : f32
  }
  return %y : tensor<4xf32>
}

// WRONG: error: the reference disagrees: output 0 is {{-?[0-9]+}} at [{{[0-3]}}], expected 0 ({{[1-4]}} of 4 elements differ)
func.func @wrong(%a: tensor<4x!q>) -> tensor<4x!q> {
  %b = qops.add %a, %a : (tensor<4x!q>, tensor<4x!q>) -> tensor<4x!q>
  %c = qops.dequantize %b : (tensor<4x!q>) -> tensor<4xf32>
  // WRONG-NEXT: qops-run-verify.mlir:[[@LINE+1]]:8: 'func.call' is the first op that differs
  %d = call @cancel(%c) : (tensor<4xf32>) -> tensor<4xf32>
  %e = qops.quantize %d : (tensor<4xf32>) -> tensor<4x!q>
  %f = qops.add %e, %e : (tensor<4x!q>, tensor<4x!q>) -> tensor<4x!q>
  return %f : tensor<4x!q>
}

// With `nnan`, a CPU's maximum of two zeros is the second.
// ZERO: output 0 is -0 at [0], expected 0
// ZERO-NEXT: 'arith.maxnumf' is the first op that differs
func.func @zero(%x: tensor<4xf32>) -> tensor<4xf32> {
  %plus = arith.subf %x, %x : tensor<4xf32>
  %minus = arith.negf %plus : tensor<4xf32>
  %y = arith.maxnumf %plus, %minus fastmath<nnan> : tensor<4xf32>
  return %y : tensor<4xf32>
}
