// RUN: qops-opt %s --qops-lower-to-linalg --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not="{{[ !]qops\.|quant\.|unrealized}}"

!u = !quant.uniform<u8:f32, 0.5:3>
!s = !quant.uniform<i8:f32, 0.25:-1>

// Only the input with other parameters is requantized.
// CHECK-LABEL: @concat(
// CHECK-SAME: %[[SAME:.+]]: tensor<2xi8>, %[[OTHER:.+]]: tensor<3xi8>
// CHECK: %[[NEW:.+]] = linalg.generic {{.*}} ins(%[[OTHER]] :
// CHECK: tensor.concat dim(0) %[[SAME]], %[[NEW]]
func.func @concat(%a: tensor<2x!u>, %b: tensor<3x!s>) -> tensor<5x!u> {
  %0 = qops.concat %a, %b axis = 0 : (tensor<2x!u>, tensor<3x!s>) -> tensor<5x!u>
  return %0 : tensor<5x!u>
}

// CHECK-LABEL: @reshape(
// CHECK-NOT: linalg
// CHECK: tensor.collapse_shape
func.func @reshape(%x: tensor<2x3x!u>) -> tensor<6x!u> {
  %0 = qops.reshape %x : (tensor<2x3x!u>) -> tensor<6x!u>
  return %0 : tensor<6x!u>
}

// CHECK-LABEL: @transpose(
// CHECK-SAME: %{{.+}}: tensor<2x3xi8>, %[[S:.+]]: tensor<2xf32>, %[[Z:.+]]: tensor<2xi32>)
// CHECK: return %{{.+}}, %[[S]], %[[Z]] : tensor<3x2xi8>
!rows = tensor<2x3x!qops.dynamic<i8, axis = 0>>
!columns = tensor<3x2x!qops.dynamic<i8, axis = 1>>
func.func @transpose(%x: !rows) -> !columns {
  %0 = qops.transpose %x permutation = [1, 0] : (!rows) -> !columns
  return %0 : !columns
}

// CHECK-LABEL: @convert_layout(
// CHECK: %[[ZERO:.+]] = arith.constant 3 : i8
// CHECK: tensor.yield %[[ZERO]]
// CHECK: return %{{.+}} : tensor<1x2x2x2x4xi8>
func.func @convert_layout(%x: tensor<1x5x2x2x!u>) -> tensor<1x2x2x2x4x!u> {
  %0 = qops.convert_layout %x from nchw to nchw4 : (tensor<1x5x2x2x!u>) -> tensor<1x2x2x2x4x!u>
  return %0 : tensor<1x2x2x2x4x!u>
}

// CHECK-LABEL: @upstream_moves(
// CHECK: tensor.extract_slice {{.*}} : tensor<8xi8> to tensor<4xi8>
// CHECK: tensor.expand_shape {{.*}} into tensor<2x2xi8>
func.func @upstream_moves(%x: tensor<8x!u>) -> tensor<2x2x!u> {
  %0 = tensor.extract_slice %x[1] [4] [2] : tensor<8x!u> to tensor<4x!u>
  %1 = tensor.expand_shape %0 [[0, 1]] output_shape [2, 2] : tensor<4x!u> into tensor<2x2x!u>
  return %1 : tensor<2x2x!u>
}
