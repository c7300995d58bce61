// RUN: qops-opt %s --qops-fuse-qdq --verify-diagnostics -o %t
// RUN: FileCheck %s --check-prefixes=CHECK,BOTH < %t
// RUN: qops-opt %t --qops-fuse-qdq=remarks=false | diff %t -
// RUN: qops-opt %s --qops-fuse-qdq="exact-only remarks=false" \
// RUN:   | FileCheck %s --check-prefixes=EXACT,BOTH

!x = !quant.uniform<i8:f32, 0.5:3>
!hwcf = !quant.uniform<i8:f32:3, {0.5, 0.25}>
!y = !quant.uniform<i8:f32, 1.0>
#same = affine_map<(a, b, c, d) -> (a, b, c, d)>

// BOTH-LABEL: @conv
// CHECK: %[[W:.*]] = qops.transpose %arg1 permutation = [3, 0, 1, 2]
// CHECK-NEXT: %[[Y:.*]] = qops.conv2d %arg0, %[[W]] bias(%arg2) strides = [2, 2] padding = [1, 0, 0, 1] layout = nhwc activation = relu6
// CHECK-NEXT: return %[[Y]]
// EXACT: qops.dequantize
// EXACT: linalg.conv_2d_nhwc_hwcf
// EXACT: qops.quantize
func.func @conv(%x: tensor<1x4x4x3x!x>, %w: tensor<3x3x3x2x!hwcf>, %b: tensor<2xf32>) -> tensor<1x2x2x2x!y> {
  %zero = arith.constant 0.0 : f32
  %six = arith.constant 6.0 : f32
  %xf = quant.dcast %x : tensor<1x4x4x3x!x> to tensor<1x4x4x3xf32>
  %wf = quant.dcast %w : tensor<3x3x3x2x!hwcf> to tensor<3x3x3x2xf32>
  %padded = tensor.pad %xf low[0, 1, 0, 0] high[0, 0, 1, 0] {
  ^bb0(%n: index, %i: index, %j: index, %c: index):
    tensor.yield %zero : f32
  } : tensor<1x4x4x3xf32> to tensor<1x5x5x3xf32>
  %empty = tensor.empty() : tensor<1x2x2x2xf32>
  %init = linalg.broadcast ins(%b : tensor<2xf32>) outs(%empty : tensor<1x2x2x2xf32>) dimensions = [0, 1, 2]
  %0 = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>}
      ins(%padded, %wf : tensor<1x5x5x3xf32>, tensor<3x3x3x2xf32>)
      outs(%init : tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  %1 = linalg.generic {indexing_maps = [#same, #same],
                       iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%0 : tensor<1x2x2x2xf32>) outs(%empty : tensor<1x2x2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %positive = arith.cmpf ugt, %in, %zero : f32
    %low = arith.select %positive, %in, %zero : f32
    %high = arith.minimumf %six, %low : f32
    linalg.yield %high : f32
  } -> tensor<1x2x2x2xf32>
  %2 = quant.qcast %1 : tensor<1x2x2x2xf32> to tensor<1x2x2x2x!y>
  return %2 : tensor<1x2x2x2x!y>
}

// BOTH-LABEL: @matmul_then_bias
// CHECK-NEXT: qops.transpose %arg1
// CHECK-NEXT: qops.fully_connected %arg0, %{{.*}} bias(%arg2) activation = relu
// CHECK-NEXT: return
func.func @matmul_then_bias(%x: tensor<4x3x!x>, %w: tensor<3x2x!x>, %b: tensor<2xf32>) -> tensor<4x2x!y> {
  %zeros = arith.constant dense<0.0> : tensor<4x2xf32>
  %xf = quant.dcast %x : tensor<4x3x!x> to tensor<4x3xf32>
  %wf = quant.dcast %w : tensor<3x2x!x> to tensor<3x2xf32>
  %0 = linalg.matmul ins(%xf, %wf : tensor<4x3xf32>, tensor<3x2xf32>) outs(%zeros : tensor<4x2xf32>) -> tensor<4x2xf32>
  %rows = linalg.broadcast ins(%b : tensor<2xf32>) outs(%zeros : tensor<4x2xf32>) dimensions = [0]
  %1 = linalg.add ins(%rows, %0 : tensor<4x2xf32>, tensor<4x2xf32>) outs(%zeros : tensor<4x2xf32>) -> tensor<4x2xf32>
  %2 = linalg.max ins(%1, %zeros : tensor<4x2xf32>, tensor<4x2xf32>) outs(%zeros : tensor<4x2xf32>) -> tensor<4x2xf32>
  %3 = quant.qcast %2 : tensor<4x2xf32> to tensor<4x2x!y>
  return %3 : tensor<4x2x!y>
}

// BOTH-LABEL: @clamps
// CHECK: qops.relu %arg0
// CHECK-NEXT: qops.dequantize %arg0
// CHECK-NEXT: arith.maximumf
func.func @clamps(%x: tensor<4x!x>) -> (tensor<4x!x>, tensor<4xf32>) {
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %ones = arith.constant dense<1.0> : tensor<4xf32>
  %f = quant.dcast %x : tensor<4x!x> to tensor<4xf32>
  %0 = arith.maximumf %f, %zeros : tensor<4xf32>
  %1 = quant.qcast %0 : tensor<4xf32> to tensor<4x!x>
  %g = quant.dcast %x : tensor<4x!x> to tensor<4xf32>
  %2 = arith.maximumf %g, %ones : tensor<4xf32>
  return %1, %2 : tensor<4x!x>, tensor<4xf32>
}

// BOTH-LABEL: @integer_matmul
// BOTH: quant.scast %arg0 {{.*}}1.000000e+00:-3>>
// BOTH: qops.wrap %arg1
// BOTH: %[[PRODUCT:.*]] = qops.matmul {{.*}} -> tensor<?x2xi32>
// BOTH: linalg.add ins(%arg2, %[[PRODUCT]]
func.func @integer_matmul(%a: tensor<?x3xi8>, %b: tensor<3x2xi8>, %c: tensor<?x2xi32>, %z: i8) -> tensor<?x2xi32> {
  %za = arith.constant -3 : i32
  %zb = arith.extsi %z : i8 to i32
  %0 = linalg.quantized_matmul ins(%a, %b, %za, %zb : tensor<?x3xi8>, tensor<3x2xi8>, i32, i32)
      outs(%c : tensor<?x2xi32>) -> tensor<?x2xi32>
  return %0 : tensor<?x2xi32>
}

// Only padding with the zero point is the op's own.
// BOTH-LABEL: @integer_depthwise
// BOTH: qops.conv2d {{.*}} padding = [1, 1, 0, 0] layout = nhwc groups = 2
// BOTH: tensor.pad
// BOTH: qops.conv2d %{{[0-9]+}}, %{{[^ ]+}} layout = nhwc groups = 2
func.func @integer_depthwise(%x: tensor<1x2x2x2xi8>, %w: tensor<2x2x2xi8>) -> (tensor<1x2x2x2xi32>, tensor<1x2x2x2xi32>) {
  %five = arith.constant 5 : i32
  %zero = arith.constant 0 : i32
  %code = arith.constant 5 : i8
  %init = arith.constant dense<0> : tensor<1x2x2x2xi32>
  %p = tensor.pad %x low[0, 1, 1, 0] high[0, 0, 0, 0] {
  ^bb0(%n: index, %i: index, %j: index, %c: index):
    tensor.yield %code : i8
  } : tensor<1x2x2x2xi8> to tensor<1x3x3x2xi8>
  %0 = linalg.depthwise_conv_2d_nhwc_hwc_q ins(%p, %w, %five, %zero : tensor<1x3x3x2xi8>, tensor<2x2x2xi8>, i32, i32)
      outs(%init : tensor<1x2x2x2xi32>) -> tensor<1x2x2x2xi32>
  %q = tensor.pad %x low[0, 1, 1, 0] high[0, 0, 0, 0] {
  ^bb0(%n: index, %i: index, %j: index, %c: index):
    tensor.yield %code : i8
  } : tensor<1x2x2x2xi8> to tensor<1x3x3x2xi8>
  %1 = linalg.depthwise_conv_2d_nhwc_hwc_q ins(%q, %w, %zero, %zero : tensor<1x3x3x2xi8>, tensor<2x2x2xi8>, i32, i32)
      outs(%init : tensor<1x2x2x2xi32>) -> tensor<1x2x2x2xi32>
  return %0, %1 : tensor<1x2x2x2xi32>, tensor<1x2x2x2xi32>
}

// BOTH-LABEL: @left_alone
// BOTH-COUNT-3: linalg.quantized_matmul
// BOTH: linalg.matmul
// BOTH: quant.qcast
func.func @left_alone(%a: tensor<2x2xi8>, %wide: tensor<2x2xi16>, %c: tensor<2x2xi32>, %z: i32,
                      %q: tensor<2x2x!x>, %f: tensor<2x2xf32>) {
  %large = arith.constant 128 : i32
  // expected-remark @below {{a zero point is not known to be from -128 to 127}}
  %0 = linalg.quantized_matmul ins(%a, %a, %z, %z : tensor<2x2xi8>, tensor<2x2xi8>, i32, i32)
      outs(%c : tensor<2x2xi32>) -> tensor<2x2xi32>
  // expected-remark @below {{a zero point is not known to be from -128 to 127}}
  %1 = linalg.quantized_matmul ins(%a, %a, %large, %large : tensor<2x2xi8>, tensor<2x2xi8>, i32, i32)
      outs(%c : tensor<2x2xi32>) -> tensor<2x2xi32>
  // expected-remark @below {{it does not multiply i8 by i8 into i32}}
  %2 = linalg.quantized_matmul ins(%wide, %a, %z, %z : tensor<2x2xi16>, tensor<2x2xi8>, i32, i32)
      outs(%c : tensor<2x2xi32>) -> tensor<2x2xi32>
  %d = quant.dcast %q : tensor<2x2x!x> to tensor<2x2xf32>
  // expected-remark @below {{stays float: its weight tensor does not come from a dequantize}}
  %3 = linalg.matmul ins(%d, %f : tensor<2x2xf32>, tensor<2x2xf32>) outs(%f : tensor<2x2xf32>) -> tensor<2x2xf32>
  // expected-remark @below {{qops has no such quantized type}}
  %4 = quant.qcast %f : tensor<2x2xf32> to tensor<2x2x!quant.uniform<i16:f32, 1.0>>
  return
}
