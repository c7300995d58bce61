// RUN: qops-new-ops-test %s --qops-fuse-qdq --verify-diagnostics | FileCheck %s

!a = tensor<2x4x!quant.uniform<u8:f32, 0.5:3>>
!b = tensor<4x!quant.uniform<i8:f32, 0.25>>
!d = tensor<2x4x!qops.dynamic<u8>>
!f = tensor<2x4xf32>

// CHECK-LABEL: @fused(
// CHECK-SAME:    %[[A:[a-z0-9]+]]: {{.*}}, %[[B:[a-z0-9]+]]: {{.*}}, %[[S:.*]]: tensor<f32>, %[[Z:.*]]: tensor<i32>
// CHECK-NEXT:    %[[Y:.*]] = qops.test_mul %[[A]], %[[B]] params(%[[S]], %[[Z]]) activation = relu
// CHECK-NEXT:    return %[[Y]]
func.func @fused(%a: !a, %b: !b, %s: tensor<f32>, %z: tensor<i32>) -> !d {
  %0 = qops.dequantize %a : (!a) -> !f
  %1 = qops.dequantize %b : (!b) -> tensor<4xf32>
  %2 = qops.test_mul %0, %1 : (!f, tensor<4xf32>) -> !f
  %3 = qops.relu %2 : (!f) -> !f
  %y = qops.quantize %3 params(%s, %z) : (!f, tensor<f32>, tensor<i32>) -> !d
  return %y : !d
}

// CHECK-LABEL: @one_operand(
// CHECK-NEXT:    %[[Y:.*]] = qops.test_complement %arg0 : {{.*}} -> tensor<2x4xf32>
// CHECK-NEXT:    return %[[Y]]
func.func @one_operand(%a: !a) -> !f {
  %0 = qops.dequantize %a : (!a) -> !f
  %y = qops.test_complement %0 : (!f) -> !f
  return %y : !f
}

func.func @float_operand(%a: !a, %b: !f) -> !f {
  %0 = qops.dequantize %a : (!a) -> !f
  // expected-remark @below {{stays float: its operand 1 does not come from a dequantize}}
  %y = qops.test_mul %0, %b : (!f, !f) -> !f
  return %y : !f
}
