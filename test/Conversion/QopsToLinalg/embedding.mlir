// RUN: qops-opt %s --qops-lower-to-linalg --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not="{{[ !]qops\.|quant\.|unrealized}}"

!fused = !qops.rowwise<8, fused>
!separate = !qops.rowwise<8, separate>

// CHECK-LABEL: @quantize_rows(
// CHECK: cf.assert {{.*}}finite
// CHECK: return %{{.+}} : tensor<9x16xi8>
func.func @quantize_rows(%x: tensor<9x8xf32>) -> tensor<9x8x!fused> {
  %0 = qops.quantize %x : (tensor<9x8xf32>) -> tensor<9x8x!fused>
  return %0 : tensor<9x8x!fused>
}

// Rows and their parameters are copied, not dequantized.
// CHECK-LABEL: @gather(
// CHECK: cf.assert {{.*}}index
// CHECK-NOT: arith.mulf
// CHECK: return {{.*}} : tensor<5x8xi8>, tensor<5x2xf32>
func.func @gather(%table: tensor<9x8x!separate>, %ids: tensor<5xi64>) -> tensor<5x8x!separate> {
  %0 = qops.gather %table, %ids : (tensor<9x8x!separate>, tensor<5xi64>) -> tensor<5x8x!separate>
  return %0 : tensor<5x8x!separate>
}

// Both checks come before the table is read, and only the rows of a bag are.
// CHECK-LABEL: @bag(
// CHECK-SAME: %[[TABLE:.+]]: tensor<9x16xi8>
// CHECK-NOT: %[[TABLE]]
// CHECK: cf.assert {{.*}}length
// CHECK-NOT: %[[TABLE]]
// CHECK: cf.assert {{.*}}index
// CHECK-NOT: %[[TABLE]]
// CHECK: scf.for
// CHECK: tensor.extract %[[TABLE]]
// CHECK: math.fma
func.func @bag(%table: tensor<9x8x!fused>, %ids: tensor<5xi32>, %lengths: tensor<2xi32>)
    -> tensor<2x8xf32> {
  %0 = qops.embedding_bag %table, %ids lengths(%lengths)
      : (tensor<9x8x!fused>, tensor<5xi32>, tensor<2xi32>) -> tensor<2x8xf32>
  return %0 : tensor<2x8xf32>
}
