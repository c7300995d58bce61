// A size that a later op checks says nothing to the ops before it.
// RUN: env QOPS_GUARD_PAGES=end %check_corners %s %targets
// RUN: qops-opt %s --split-input-file --qops-lower-to-linalg --canonicalize | FileCheck %s

// -----
// CHECK:      ins(%arg0 : tensor<?x64xf32>)
// CHECK:      cf.assert {{.*}} parameters for an axis of
// in: f32 empty(0, 64); f32 [1, 1]; i32 [0, 0]
// error: axis
!rows = !qops.dynamic<i8, axis = 0>
func.func @main(%x: tensor<?x64xf32>, %scales: tensor<2xf32>, %zeros: tensor<2xi32>)
    -> tensor<?x64x!rows> {
  %0 = qops.quantize %x : (tensor<?x64xf32>) -> tensor<?x64x!qops.dynamic<i8>>
  %1 = qops.requantize %0 params(%scales, %zeros)
      : (tensor<?x64x!qops.dynamic<i8>>, tensor<2xf32>, tensor<2xi32>) -> tensor<?x64x!rows>
  return %1 : tensor<?x64x!rows>
}
