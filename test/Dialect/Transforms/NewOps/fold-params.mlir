// RUN: qops-new-ops-test %s --qops-fold-params --verify-diagnostics --split-input-file | FileCheck %s

!d = tensor<4x!qops.dynamic<u8>>

// Constant parameters move into the types, and the relu becomes an activation.
// CHECK-LABEL: @parameters(
// CHECK-NEXT:    %[[Q:.*]] = qops.quantize %{{.*}} -> tensor<4x!quant.uniform<u8:f32, 5.000000e-01:128>>
// CHECK-NEXT:    %[[C:.*]] = qops.test_complement %[[Q]] : {{.*}} -> tensor<4x!quant.uniform<u8:f32, 5.000000e-01:128>>
// CHECK-NEXT:    %[[M:.*]] = qops.test_mul %[[Q]], %[[C]] activation = relu : {{.*}} -> tensor<4x!quant.uniform<u8:f32, 2.000000e+00:128>>
// CHECK-NEXT:    qops.dequantize %[[M]]
func.func @parameters(%x: tensor<4xf32>) -> tensor<4xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %t = arith.constant dense<2.0> : tensor<f32>
  %z = arith.constant dense<128> : tensor<i32>
  %q = qops.quantize %x params(%s, %z) : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> !d
  %c = qops.test_complement %q params(%s, %z) : (!d, tensor<f32>, tensor<i32>) -> !d
  %m = qops.test_mul %q, %c params(%t, %z) : (!d, !d, tensor<f32>, tensor<i32>) -> !d
  %r = qops.relu %m : (!d) -> !d
  %y = qops.dequantize %r : (!d) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// The pass hands constants to the reference interpreter, which a test cannot extend.
func.func @constants() -> tensor<2xf32> {
  %x = arith.constant dense<[2.0, 3.0]> : tensor<2xf32>
  // expected-remark-re @below {{is not folded: {{.*}} is not known to the reference interpreter}}
  %y = qops.test_mul %x, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

func.func @wrong_shape(%x: tensor<2x1xf32>, %y: tensor<3xf32>) {
  // expected-error @below {{result has dimensions [2, 1], expected [2, 3]}}
  %m = qops.test_mul %x, %y : (tensor<2x1xf32>, tensor<3xf32>) -> tensor<2x1xf32>
  return
}
