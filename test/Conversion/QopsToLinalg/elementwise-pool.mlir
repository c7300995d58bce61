// RUN: qops-opt %s --qops-lower-to-linalg --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not="{{[ !]qops\.|quant\.|unrealized}}"

!u = !quant.uniform<u8:f32, 0.5:3>
!s = !quant.uniform<i8:f32, 0.25:-1>

// CHECK-LABEL: @relu(
// CHECK: %[[ZERO:.+]] = arith.constant 3 : i8
// CHECK: arith.maxui %{{.+}}, %[[ZERO]]
func.func @relu(%x: tensor<8x!u>) -> tensor<8x!u> {
  %0 = qops.relu %x : (tensor<8x!u>) -> tensor<8x!u>
  return %0 : tensor<8x!u>
}

// CHECK-LABEL: @add(
// CHECK: linalg.generic {{.*}}(d0) -> (0)
// CHECK: %[[SECOND:.+]] = arith.mulf
// CHECK: math.fma %{{.+}}, %{{.+}}, %[[SECOND]]
// CHECK: math.roundeven
func.func @add(%x: tensor<8x!u>, %y: tensor<1x!s>) -> tensor<8x!u> {
  %0 = qops.add %x, %y : (tensor<8x!u>, tensor<1x!s>) -> tensor<8x!u>
  return %0 : tensor<8x!u>
}

// Padding is the least value, so it never wins.
// CHECK-LABEL: @max_pool(
// CHECK: %[[LEAST:.+]] = arith.constant -128 : i8
// CHECK: tensor.yield %[[LEAST]]
// CHECK: arith.maxsi {{.*}} : i8
func.func @max_pool(%x: tensor<1x2x4x4x!s>) -> tensor<1x2x4x4x!s> {
  %0 = qops.max_pool2d %x kernel = [2, 2] padding = [1, 1, 0, 0]
      : (tensor<1x2x4x4x!s>) -> tensor<1x2x4x4x!s>
  return %0 : tensor<1x2x4x4x!s>
}

// CHECK-LABEL: @avg_pool(
// CHECK: arith.addi {{.*}} : i32
// CHECK: %[[SIXTEENTH:.+]] = arith.constant 6.250000e-02
// CHECK: arith.mulf %{{.+}}, %[[SIXTEENTH]]
func.func @avg_pool(%x: tensor<1x2x4x4x!u>) -> tensor<1x2x1x1x!u> {
  %0 = qops.avg_pool2d %x global : (tensor<1x2x4x4x!u>) -> tensor<1x2x1x1x!u>
  return %0 : tensor<1x2x1x1x!u>
}
