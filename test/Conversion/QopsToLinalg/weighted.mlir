// RUN: qops-opt %s --qops-lower-to-linalg --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not="{{[ !]qops\.|quant\.|unrealized}}"

!u = !quant.uniform<u8:f32, 0.5:3>
!s = !quant.uniform<i8:f32, 0.25:-1>

// Padding is the zero point, the sum is in i32, and a float bias goes in with one rounding.
// CHECK-LABEL: @conv(
// CHECK: %[[ZERO:.+]] = arith.constant 3 : i8
// CHECK: tensor.pad %{{.+}} low[0, 1, 1, 0] high[0, 1, 1, 0]
// CHECK: tensor.yield %[[ZERO]]
// CHECK: linalg.generic {{.*}}(d0, d1 * 2 + d4, d2 * 2 + d5, d6)
// CHECK-DAG: arith.extui
// CHECK-DAG: arith.extsi
// CHECK: arith.muli {{.*}} : i32
// CHECK: -> tensor<1x4x4x2xi32>
// CHECK: math.fma
// CHECK: math.roundeven
func.func @conv(%x: tensor<1x8x8x4x!u>, %w: tensor<2x3x3x4x!s>, %b: tensor<2xf32>)
    -> tensor<1x4x4x2x!u> {
  %0 = qops.conv2d %x, %w bias(%b) strides = [2, 2] padding = [1, 1, 1, 1] layout = nhwc
      : (tensor<1x8x8x4x!u>, tensor<2x3x3x4x!s>, tensor<2xf32>) -> tensor<1x4x4x2x!u>
  return %0 : tensor<1x4x4x2x!u>
}

// The batch indexes the filters too.
// CHECK-LABEL: @batch_conv(
// CHECK: linalg.generic {{.*}}-> (d0, d1 + d4, d2 + d5, d6)>, {{.*}} -> (d0, d3, d4, d5, d6)>
func.func @batch_conv(%x: tensor<2x8x8x4x!u>, %w: tensor<2x5x3x3x4x!s>) -> tensor<2x6x6x5xi32> {
  %0 = qops.batch_conv2d %x, %w layout = nhwc
      : (tensor<2x8x8x4x!u>, tensor<2x5x3x3x4x!s>) -> tensor<2x6x6x5xi32>
  return %0 : tensor<2x6x6x5xi32>
}

// An accumulator never passes through a float.
// CHECK-LABEL: @accumulator(
// CHECK-NOT: f32
// CHECK: arith.muli
// CHECK-NOT: f32
// CHECK: return
func.func @accumulator(%x: tensor<3x8x!u>, %w: tensor<5x8x!s>, %b: tensor<5xi32>)
    -> tensor<3x5xi32> {
  %0 = qops.fully_connected %x, %w bias(%b)
      : (tensor<3x8x!u>, tensor<5x8x!s>, tensor<5xi32>) -> tensor<3x5xi32>
  return %0 : tensor<3x5xi32>
}

// CHECK-LABEL: @rounded_operands(
// CHECK-COUNT-2: arith.truncf {{.*}} to f16
// CHECK: linalg.generic {{.*}}"reduction"{{.*}} outs(%{{.+}} : tensor<3x5xf32>)
func.func @rounded_operands(%x: tensor<3x8xf32>, %w: tensor<5x8xf32>) -> tensor<3x5xf32> {
  %0 = qops.fully_connected %x, %w round_operands = f16
      : (tensor<3x8xf32>, tensor<5x8xf32>) -> tensor<3x5xf32>
  return %0 : tensor<3x5xf32>
}

// CHECK-LABEL: @matmul(
// CHECK: cf.assert {{.*}}dimension
// CHECK: linalg.generic {{.*}}["parallel", "parallel", "parallel", "reduction"]
func.func @matmul(%a: tensor<2x?x?x!u>, %b: tensor<?x5x!s>) -> tensor<2x?x5xf32> {
  %0 = qops.matmul %a, %b : (tensor<2x?x?x!u>, tensor<?x5x!s>) -> tensor<2x?x5xf32>
  return %0 : tensor<2x?x5xf32>
}
