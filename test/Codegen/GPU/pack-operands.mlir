// RUN: qops-opt %s --qops-gpu-pack-operands | FileCheck %s

// CHECK-LABEL: @padded
// CHECK:      input <ui8> %arg0[d0 + d2, d3] : tensor<8x4xi8>
// CHECK-NEXT: halo %arg2 : i8 before [1] of [0]
// CHECK-NEXT: weights <si8> <interleaved [4, 4]>
func.func @padded(%x: tensor<8x4xi8>, %w: tensor<4x3x4xi8>, %fill: i8, %z: i32) -> tensor<8x4xi32> {
  %padded = tensor.pad %x low[1, 0] high[1, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %fill : i8
  } : tensor<8x4xi8> to tensor<10x4xi8>
  %y = qkernel.contract parallel [8, 4] reduction [3, 4]
      input <ui8> %padded[d0 + d2, d3] : tensor<10x4xi8>
      weights <si8> %w[d1, d2, d3] : tensor<4x3x4xi8>
      initial %z : i32
      schedule #qkernel.simt<target = "sm_80", instruction = "dp4a", rows = 1, columns = 4>
      -> tensor<8x4xi32>
  return %y : tensor<8x4xi32>
}

// Weights that are [column][k] already stay where they are.
// CHECK-LABEL: @split
// CHECK: qkernel.packed_contract
// CHECK: weights <si8> <columns [16]> %arg1
// CHECK: splits = 2> -> tensor<16x32xi32>
func.func @split(%x: tensor<16x256xi8>, %w: tensor<32x256xi8>, %z: i32) -> tensor<16x32xi32> {
  %y = qkernel.contract parallel [16, 32] reduction [256]
      input <ui8> %x[d0, d2] : tensor<16x256xi8>
      weights <si8> %w[d1, d2] : tensor<32x256xi8>
      initial %z : i32
      schedule #qkernel.mma<target = "sm_80", instruction = "mma.m16n8k32.i8", rows = 16, columns = 32, depth = 64, stages = 2, splits = 2> -> tensor<16x32xi32>
  return %y : tensor<16x32xi32>
}
