// RUN: qops-opt %s --qops-gpu-emit-kernels --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=qkernel

// CHECK-LABEL: @tensor_cores
// CHECK: nvgpu.device_async_copy
// CHECK: nvvm.mma.sync {{.*}}m = 16, n = 8, k = 32
// CHECK: qops.kernel = "mma_16x32x64_1stages"
func.func @tensor_cores(%x: memref<16x64xi8>, %w: memref<2048xi8>, %z: i32, %y: memref<16x32xi32>) {
  qkernel.packed_contract parallel [16, 32] reduction [64] contiguous [2]
      input <ui8> %x[d0, d2] : memref<16x64xi8>
      weights <si8> <columns [16]> %w : memref<2048xi8> along [1, 2]
      initial (%z : i32)
      schedule #qkernel.mma<target = "sm_80", instruction = "mma.m16n8k32.i8", rows = 16, columns = 32, depth = 64, stages = 1>
      into %y : memref<16x32xi32>
  return
}

// CHECK-LABEL: @older_instruction
// CHECK: nvvm.mma.sync {{.*}}m = 8, n = 8, k = 16
func.func @older_instruction(%x: memref<16x64xi8>, %w: memref<2048xi8>, %z: i32, %y: memref<16x32xi32>) {
  qkernel.packed_contract parallel [16, 32] reduction [64] contiguous [2]
      input <ui8> %x[d0, d2] : memref<16x64xi8>
      weights <si8> <columns [16]> %w : memref<2048xi8> along [1, 2]
      initial (%z : i32)
      schedule #qkernel.mma<target = "sm_80", instruction = "mma.m8n8k16.i8", rows = 16, columns = 32, depth = 64, stages = 1>
      into %y : memref<16x32xi32>
  return
}

// CHECK-LABEL: @threads
// CHECK-COUNT-8: nvvm.dot.accumulate.4way
// CHECK-NOT: nvvm.dot
// CHECK: qops.kernel = "dp4a_2x4"
func.func @threads(%x: memref<16x64xi8>, %w: memref<2048xi8>, %z: i32, %y: memref<16x32xi32>) {
  qkernel.packed_contract parallel [16, 32] reduction [64] contiguous [2]
      input <ui8> %x[d0, d2] : memref<16x64xi8>
      weights <si8> <interleaved [4, 4]> %w : memref<2048xi8> along [1, 2]
      initial (%z : i32)
      schedule #qkernel.simt<target = "sm_80", instruction = "dp4a", rows = 2, columns = 4>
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
