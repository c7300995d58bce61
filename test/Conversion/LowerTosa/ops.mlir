// test/python/test_tosa.py checks the results.
// RUN: qops-opt %s --qops-lower-tosa -o %t
// RUN: FileCheck %s --implicit-check-not=" tosa." < %t
// RUN: qops-opt %t --qops-lower-tosa | diff %t -

// Only the product is wide, and the clamp is the rescale's own.
// CHECK-LABEL: @rescale
// CHECK: linalg.generic
// CHECK: %[[PRODUCT:.+]] = arith.muli {{.*}} : i64
// CHECK: %[[NUDGED:.+]] = arith.addi %[[PRODUCT]], %c1073741824_i64
// CHECK: arith.shrsi %[[NUDGED]], %c32_i64 : i64
// CHECK-NOT: : i64{{$}}
// CHECK: arith.minsi %{{.+}}, %c103_i32
// CHECK-NOT: linalg.generic
func.func @rescale(%x: tensor<4x2xi32>) -> tensor<4x2xi8> {
  %m = "tosa.const"() <{values = dense<[1518500250, 1234567891]> : tensor<2xi32>}> : () -> tensor<2xi32>
  %s = "tosa.const"() <{values = dense<[38, 40]> : tensor<2xi8>}> : () -> tensor<2xi8>
  %zx = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %zy = "tosa.const"() <{values = dense<-3> : tensor<1xi8>}> : () -> tensor<1xi8>
  %0 = tosa.rescale %x, %m, %s, %zx, %zy {scale32 = true, rounding_mode = DOUBLE_ROUND,
      per_channel = true, input_unsigned = false, output_unsigned = false}
      : (tensor<4x2xi32>, tensor<2xi32>, tensor<2xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<4x2xi8>
  %1 = tosa.clamp %0 {min_val = -3 : i8, max_val = 100 : i8} : (tensor<4x2xi8>) -> tensor<4x2xi8>
  return %1 : tensor<4x2xi8>
}

// CHECK-LABEL: @depthwise_with_4_bits
// CHECK: arith.extsi {{.*}} to tensor<3x3x8x1xi8>
// CHECK: %[[Y:.+]] = linalg.depthwise_conv_2d_nhwc_hwc_q
// CHECK-NEXT: return %[[Y]]
func.func @depthwise_with_4_bits(%x: tensor<1x5x5x8xi8>, %w: tensor<3x3x8x1xi4>, %b: tensor<8xi32>)
    -> tensor<1x3x3x8xi32> {
  %zx = "tosa.const"() <{values = dense<2> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zw = "tosa.const"() <{values = dense<0> : tensor<1xi4>}> : () -> tensor<1xi4>
  %y = tosa.depthwise_conv2d %x, %w, %b, %zx, %zw {acc_type = i32, pad = array<i64: 0, 0, 0, 0>,
      stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
      : (tensor<1x5x5x8xi8>, tensor<3x3x8x1xi4>, tensor<8xi32>, tensor<1xi8>, tensor<1xi4>)
      -> tensor<1x3x3x8xi32>
  return %y : tensor<1x3x3x8xi32>
}

// Upstream's folder would erase the pair.
// CHECK-LABEL: @casts_stay
// CHECK: quant.qcast
// CHECK: quant.dcast
// CHECK: math.absf
func.func @casts_stay(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = quant.qcast %x : tensor<4xf32> to tensor<4x!quant.uniform<i8:f32, 0.5>>
  %1 = quant.dcast %0 : tensor<4x!quant.uniform<i8:f32, 0.5>> to tensor<4xf32>
  %2 = tosa.abs %1 : (tensor<4xf32>) -> tensor<4xf32>
  return %2 : tensor<4xf32>
}

// CHECK-LABEL: @custom_op_stays
// CHECK: = tosa.custom
func.func @custom_op_stays(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = tosa.custom %x {domain_name = "a", operator_name = "b", implementation_attrs = ""}
      : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
