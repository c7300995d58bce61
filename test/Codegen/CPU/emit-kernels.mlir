// RUN: qops-opt %s --qops-cpu-emit-kernels --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=qkernel

// Two blocks of rows by two panels, and four instructions in a step.
// CHECK-LABEL: @direct
// CHECK: scf.forall (%{{.+}}) in (4)
// CHECK-COUNT-4: vector.contract {{.*}}qops.dot = "vpdpbusd"
// CHECK: qops.kernel = "contract_2x16_vpdpbusd"
func.func @direct(%x: memref<16x64xi8>, %w: memref<2048xi8>, %z: i32, %y: memref<16x32xi32>) {
  qkernel.packed_contract parallel [16, 32] reduction [64] contiguous [2]
      input <ui8> %x[d0, d2] : memref<16x64xi8>
      weights <si8> <panels [16, 4, 1]> %w : memref<2048xi8> along [1, 2]
      initial (%z : i32)
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 2, columns = 16, task = 8>
      into %y : memref<16x32xi32>
  return
}

// CHECK-LABEL: @tiles
// CHECK: amx.tile_muli
// CHECK: qops.kernel = "contract_16x32_tdpbusd"
func.func @tiles(%x: memref<16x64xi8>, %w: memref<2048xi8>, %z: i32, %y: memref<16x32xi32>) {
  qkernel.packed_contract parallel [16, 32] reduction [64] contiguous [2]
      input <ui8> %x[d0, d2] : memref<16x64xi8>
      weights <si8> <panels [32, 4, 16]> %w : memref<2048xi8> along [1, 2]
      initial (%z : i32)
      schedule #qkernel.amx<target = "amx", task = 16>
      into %y : memref<16x32xi32>
  return
}

// -----

func.func @unpacked(%x: tensor<4x8xi8>, %w: tensor<8x8xi8>, %z: i32) -> tensor<4x8xi32> {
  // expected-error @+1 {{must be packed and bufferized before this pass}}
  %y = qkernel.contract parallel [4, 8] reduction [8]
      input <ui8> %x[d0, d2] : tensor<4x8xi8>
      weights <si8> %w[d1, d2] : tensor<8x8xi8>
      initial %z : i32 -> tensor<4x8xi32>
  return %y : tensor<4x8xi32>
}
