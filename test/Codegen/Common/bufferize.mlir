// RUN: qops-opt %s --qops-bufferize --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @arguments_are_not_written
// CHECK-SAME: (%[[X:[^:]+]]: memref<4xf32>
// CHECK: memref.copy %[[X]], %[[COPY:.+]] :
// CHECK: memref.store %{{.+}}, %[[COPY]]
func.func @arguments_are_not_written(%x: tensor<4xf32>, %v: f32, %i: index) -> tensor<4xf32> {
  %y = tensor.insert %v into %x[%i] : tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @results_are_owned
// CHECK-SAME: (%[[X:.+]]: memref<4xf32>)
// CHECK: %[[NEW:.+]] = memref.alloc
// CHECK-DAG: memref.copy %[[X]], %[[FIRST:.+]] :
// CHECK-DAG: memref.copy %[[NEW]], %[[THIRD:.+]] :
// CHECK: return %[[FIRST]], %[[NEW]], %[[THIRD]]
!v = memref<4xf32>
func.func @results_are_owned(%x: !v) -> (!v, !v, !v) {
  %new = memref.alloc() : !v
  return %x, %new, %new : !v, !v, !v
}

// CHECK-LABEL: @a_kernel_reads_dense_buffers
// CHECK: %[[SLICE:.+]] = memref.subview
// CHECK: memref.copy %[[SLICE]], %[[DENSE:.+]] :
// CHECK: %[[Y:.+]] = memref.alloc() : memref<4x8xf32>
// CHECK: input <f32> %[[DENSE]][d0, d2] : memref<4x2xf32>
// CHECK: into %[[Y]] : memref<4x8xf32>
// CHECK: return %[[Y]]
func.func @a_kernel_reads_dense_buffers(%all: tensor<4x4xf32>, %w: tensor<16xf32>, %z: f32) -> tensor<4x8xf32> {
  %x = tensor.extract_slice %all[0, 1] [4, 2] [1, 1] : tensor<4x4xf32> to tensor<4x2xf32>
  %y = qkernel.packed_contract parallel [4, 8] reduction [2] contiguous [2]
      input <f32> %x[d0, d2] : tensor<4x2xf32>
      weights <f32> <panels [8, 1, 1]> %w : tensor<16xf32> along [1, 2]
      initial (%z : f32)
      schedule #qkernel.direct<target = "avx2", instruction = "fma", rows = 4, columns = 8, task = 4>
      -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// CHECK-LABEL: @branches_stay_dense
// CHECK: scf.if %{{.+}} -> (memref<?xf32>)
// CHECK-NOT: strided
func.func @branches_stay_dense(%which: i1, %n: index, %v: f32) -> tensor<?xf32> {
  %outside = tensor.empty(%n) : tensor<?xf32>
  %y = scf.if %which -> tensor<?xf32> {
    %filled = linalg.fill ins(%v : f32) outs(%outside : tensor<?xf32>) -> tensor<?xf32>
    scf.yield %filled : tensor<?xf32>
  } else {
    %inside = tensor.empty(%n) : tensor<?xf32>
    %filled = linalg.fill ins(%v : f32) outs(%inside : tensor<?xf32>) -> tensor<?xf32>
    scf.yield %filled : tensor<?xf32>
  }
  return %y : tensor<?xf32>
}

// -----

func.func @unpacked(%x: tensor<4x4xf32>, %z: f32) -> tensor<4x4xf32> {
  // expected-error @+1 {{must be packed before this pass}}
  %y = qkernel.contract parallel [4, 4] reduction [4]
      input <f32> %x[d0, d2] : tensor<4x4xf32>
      weights <f32> %x[d2, d1] : tensor<4x4xf32>
      initial %z : f32 -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}
