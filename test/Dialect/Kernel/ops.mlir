// RUN: qops-opt %s | qops-opt | FileCheck %s
// RUN: qops-opt %s --mlir-print-op-generic | qops-opt | FileCheck %s
// RUN: qops-opt %s --emit-bytecode | qops-opt | FileCheck %s
// RUN: qops-opt %s --canonicalize --cse | FileCheck %s --check-prefix=CLEAN

// CHECK-LABEL: @conv
// CHECK:      qkernel.contract number 3 parallel [%{{.+}}, 4, 4, 16] reduction [3, 3, 8]
// CHECK-NEXT:   input <ui8> %{{.+}}[d0, d1 * 2 + d4, d2 + d5, d6] : tensor<?x9x6x8xi8> zero_point %{{.+}} : i32
// CHECK-NEXT:   weights <si8> %{{.+}}[d3, d4, d5, d6] : tensor<16x3x3x8xi8> zero_point %{{.+}}[d3] : tensor<16xi32>
// CHECK-NEXT:   initial %{{.+}}[d3] : tensor<16xi32>
// CHECK-NEXT:   schedule #qkernel.direct<target = "avx2", instruction = "vpmaddubsw", rows = 4, columns = 16, task = 8, group = 2>
// CHECK-NEXT:   epilogue (%{{.+}}[d3] : tensor<16xi32>) {
// CHECK:        qkernel.yield %{{.+}} : i32
// CHECK-NEXT: } -> tensor<?x4x4x16xi32>
// CLEAN-LABEL: @conv
// CLEAN-SAME:    %[[BATCH:[^:]+]]: index
// CLEAN:         return %{{.+}}, %[[BATCH]]
func.func @conv(%x: tensor<?x9x6x8xi8>, %w: tensor<16x3x3x8xi8>, %z: i32, %c: tensor<16xi32>, %n: index)
    -> (tensor<?x4x4x16xi32>, index) {
  %y = qkernel.contract number 3 parallel [%n, 4, 4, 16] reduction [3, 3, 8]
      input <ui8> %x[d0, 2 * d1 + d4, d2 + d5, d6] : tensor<?x9x6x8xi8> zero_point %z : i32
      weights <si8> %w[d3, d4, d5, d6] : tensor<16x3x3x8xi8> zero_point %c[d3] : tensor<16xi32>
      initial %c[d3] : tensor<16xi32>
      schedule #qkernel.direct<target = "avx2", instruction = "vpmaddubsw", rows = 4, columns = 16, task = 8, group = 2>
      epilogue (%c[d3] : tensor<16xi32>) {
  ^bb0(%sum: i32, %ceiling: i32):
    %least = arith.minsi %sum, %ceiling : i32
    qkernel.yield %least : i32
  } -> tensor<?x4x4x16xi32>
  %first = arith.constant 0 : index
  %size = tensor.dim %y, %first : tensor<?x4x4x16xi32>
  return %y, %size : tensor<?x4x4x16xi32>, index
}

// An op on buffers has an effect, so it stays though it has no result.
// CHECK-LABEL: @on_buffers
// CHECK:      qkernel.packed_contract parallel [4, 16] reduction [3, 4] contiguous [3]
// CHECK-NEXT:   input <ui8> %{{.+}}[d0 + d2, d3] : memref<4x4xi8>
// CHECK-NEXT:   halo %{{.+}} : i8 before [1] of [0]
// CHECK-NEXT:   weights <si8> <interleaved [16, 4]> %{{.+}} : memref<192xi8> along [1, 2, 3]
// CHECK-NEXT:   initial (%{{.+}} : i32) + (%{{.+}}[d1] : memref<16xi32> * %{{.+}} : i32)
// CHECK-NEXT:   schedule #qkernel.simt<target = "sm_80", instruction = "dp4a", rows = 1, columns = 16> into %{{.+}} : memref<4x16xi32>
// CLEAN-LABEL: @on_buffers
// CLEAN:         qkernel.packed_contract
func.func @on_buffers(%x: memref<4x4xi8>, %w: memref<192xi8>, %c: memref<16xi32>, %z: i32, %fill: i8,
                      %y: memref<4x16xi32>) {
  qkernel.packed_contract parallel [4, 16] reduction [3, 4] contiguous [3]
      input <ui8> %x[d0 + d2, d3] : memref<4x4xi8>
      halo %fill : i8 before [1] of [0]
      weights <si8> <interleaved [16, 4]> %w : memref<192xi8> along [1, 2, 3]
      initial (%z : i32) + (%c[d1] : memref<16xi32> * %z : i32)
      schedule #qkernel.simt<target = "sm_80", instruction = "dp4a", rows = 1, columns = 16>
      into %y : memref<4x16xi32>
  return
}
