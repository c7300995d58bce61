// RUN: qops-opt %s --qops-lower-to-linalg --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not="{{[ !]qops\.|quant\.|unrealized}}"

!u = !quant.uniform<u8:f32, 0.5:3>
!s = !quant.uniform<i8:f32, 0.25:-1>

// A true division, with NaN and the range dealt with before the conversion to an integer.
// CHECK-LABEL: @quantize(
// CHECK-SAME: tensor<8xf32>) -> tensor<8xi8>
// CHECK: arith.divf
// CHECK: arith.cmpf ord
// CHECK-DAG: %[[LOW:.+]] = arith.constant -3.000000e+00
// CHECK-DAG: %[[HIGH:.+]] = arith.constant 2.520000e+02
// CHECK-DAG: arith.minnumf %{{.+}}, %[[HIGH]]
// CHECK-DAG: arith.maxnumf %{{.+}}, %[[LOW]]
// CHECK: math.roundeven
// CHECK: arith.fptosi
// CHECK: arith.addi
// CHECK: arith.trunci
func.func @quantize(%x: tensor<8xf32>) -> tensor<8x!u> {
  %0 = qops.quantize %x : (tensor<8xf32>) -> tensor<8x!u>
  return %0 : tensor<8x!u>
}

// CHECK-LABEL: @dequantize_per_axis(
// CHECK: arith.constant dense<[5.000000e-01, 2.000000e+00]>
// CHECK: linalg.generic {{.*}}(d0, d1) -> (d1)
// CHECK: arith.extsi
// CHECK: arith.subi
// CHECK: arith.sitofp
// CHECK: arith.mulf
!columns = tensor<8x2x!quant.uniform<i8:f32:1, {0.5:1, 2.0:-1}>>
func.func @dequantize_per_axis(%x: !columns) -> tensor<8x2xf32> {
  %0 = qops.dequantize %x : (!columns) -> tensor<8x2xf32>
  return %0 : tensor<8x2xf32>
}

// The scales' ratio is worked out at compile time.
// CHECK-LABEL: @requantize(
// CHECK: %[[RATIO:.+]] = arith.constant 2.000000e+00
// CHECK-NOT: arith.divf
// CHECK: arith.extui
// CHECK: arith.mulf %{{.+}}, %[[RATIO]]
// CHECK: math.roundeven
func.func @requantize(%x: tensor<8x!u>) -> tensor<8x!s> {
  %0 = qops.requantize %x : (tensor<8x!u>) -> tensor<8x!s>
  return %0 : tensor<8x!s>
}

// CHECK-LABEL: @chosen_params(
// CHECK-SAME: -> (tensor<?xi8>, tensor<f32>, tensor<i32>)
// CHECK: linalg.generic {{.*}}["reduction"]
// CHECK: linalg.generic {{.*}}["parallel"]
func.func @chosen_params(%x: tensor<?xf32>) -> tensor<?x!qops.dynamic<u8>> {
  %0 = qops.quantize %x : (tensor<?xf32>) -> tensor<?x!qops.dynamic<u8>>
  return %0 : tensor<?x!qops.dynamic<u8>>
}

// Upstream would erase this pair.
// CHECK-LABEL: @casts(
// CHECK: math.roundeven
// CHECK: arith.sitofp
func.func @casts(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = quant.qcast %x : tensor<8xf32> to tensor<8x!u>
  %1 = quant.dcast %0 : tensor<8x!u> to tensor<8xf32>
  return %1 : tensor<8xf32>
}

// CHECK-LABEL: @wrap_and_unwrap(
// CHECK-SAME: %[[Q:.+]]: tensor<8xi8>, %[[S:.+]]: tensor<f32>, %[[Z:.+]]: tensor<i32>)
// CHECK-NEXT: return %[[Q]], %[[S]], %[[Z]]
!d = tensor<8x!qops.dynamic<u8>>
func.func @wrap_and_unwrap(%x: !d) -> !d {
  %q, %s, %z = qops.unwrap %x : (!d) -> (tensor<8xi8>, tensor<f32>, tensor<i32>)
  %0 = qops.wrap %q, %s, %z : (tensor<8xi8>, tensor<f32>, tensor<i32>) -> !d
  return %0 : !d
}
