// Every op and type survives its own syntax, the generic syntax and bytecode.
// RUN: qops-opt %s -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: qops-opt %t.mlir | diff %t.mlir -
// RUN: qops-opt %s --mlir-print-op-generic | qops-opt | diff %t.mlir -
// RUN: qops-opt %s --emit-bytecode | qops-opt | diff %t.mlir -

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
!d = !qops.dynamic<u8>
!rows = !qops.rowwise<8, fused>
!per_row = !quant.uniform<i8:f32:0, {0.5, 0.25}>
!per_column = !quant.uniform<i8:f32:1, {0.5, 0.25}>

// CHECK-LABEL: @quantize_static(
// CHECK: qops.quantize %arg0 :
func.func @quantize_static(%x: tensor<2x4xf32>) {
  %y = qops.quantize %x : (tensor<2x4xf32>) -> tensor<2x4x!per_row>
  return
}

// CHECK-LABEL: @quantize_given(
// CHECK: qops.quantize %arg0 params(%arg1, %arg2) :
// CHECK-SAME: !qops.dynamic<i8, axis = 0>
func.func @quantize_given(%x: tensor<2x?xf32>, %s: tensor<2xf32>, %z: tensor<2xi32>) {
  %y = qops.quantize %x params(%s, %z)
      : (tensor<2x?xf32>, tensor<2xf32>, tensor<2xi32>) -> tensor<2x?x!qops.dynamic<i8, axis = 0>>
  return
}

// CHECK-LABEL: @quantize_separate(
// CHECK: qops.quantize %arg0 :
// CHECK-SAME: !qops.rowwise<8, separate>
func.func @quantize_separate(%x: tensor<2x4xf32>) {
  %y = qops.quantize %x : (tensor<2x4xf32>) -> tensor<2x4x!qops.rowwise<8, separate>>
  return
}

// CHECK-LABEL: @dequantize_packed(
// CHECK: qops.dequantize %arg0 :
// CHECK-SAME: !qops.rowwise<2, fused>
func.func @dequantize_packed(%x: tensor<2x4x!qops.rowwise<2, fused>>) {
  %y = qops.dequantize %x : (tensor<2x4x!qops.rowwise<2, fused>>) -> tensor<2x4xf32>
  return
}

// CHECK-LABEL: @requantize(
// CHECK: qops.requantize %arg0 params(%arg1, %arg2) :
// CHECK-SAME: !qops.dynamic<i32>
func.func @requantize(%x: tensor<4x!qops.dynamic<i32>>, %s: tensor<f32>, %z: tensor<i32>) {
  %y = qops.requantize %x params(%s, %z)
      : (tensor<4x!qops.dynamic<i32>>, tensor<f32>, tensor<i32>) -> tensor<4x!d>
  return
}

// CHECK-LABEL: @choose_params(
// CHECK: qops.choose_params %arg0 storage = i8 symmetric reduce_range axis = 0 :
func.func @choose_params(%x: tensor<2x4xf32>) {
  %y:2 = qops.choose_params %x axis = 0 reduce_range symmetric storage = i8
      : (tensor<2x4xf32>) -> (tensor<2xf32>, tensor<2xi32>)
  return
}

// CHECK-LABEL: @wrap(
// CHECK: qops.wrap %arg0, %arg1, %arg2 :
func.func @wrap(%x: tensor<4xi8>, %s: tensor<f32>, %z: tensor<i32>) {
  %y = qops.wrap %x, %s, %z : (tensor<4xi8>, tensor<f32>, tensor<i32>) -> tensor<4x!d>
  return
}

// CHECK-LABEL: @unwrap(
// CHECK: qops.unwrap %arg0 :
// CHECK-SAME: !qops.rowwise<4, fused>
func.func @unwrap(%x: tensor<2x4x!qops.rowwise<4, fused>>) {
  %y = qops.unwrap %x : (tensor<2x4x!qops.rowwise<4, fused>>) -> tensor<2x6xi8>
  return
}

// CHECK-LABEL: @conv2d_plain(
// CHECK: qops.conv2d %arg0, %arg1 :
func.func @conv2d_plain(%x: tensor<1x2x3x3x!u>, %w: tensor<2x2x1x1x!s>) {
  %y = qops.conv2d %x, %w : (tensor<1x2x3x3x!u>, tensor<2x2x1x1x!s>) -> tensor<1x2x3x3xi32>
  return
}

// CHECK-LABEL: @conv2d(
// CHECK: qops.conv2d %arg0, %arg1 bias(%arg4) params(%arg2, %arg3) strides = [2, 1] padding = [1, 0, 1, 0] dilations = [1, 2] layout = nhwc groups = 2 activation = relu6 :
func.func @conv2d(
    %x: tensor<?x3x3x2x!d>, %w: tensor<2x1x2x1x!per_row>, %s: tensor<f32>, %z: tensor<i32>,
    %b: tensor<2xf32>) {
  %y = qops.conv2d %x, %w activation = relu6 groups = 2 layout = nhwc dilations = [1, 2] padding = [1, 0, 1, 0] strides = [2, 1] params(%s, %z) bias(%b)
      : (tensor<?x3x3x2x!d>, tensor<2x1x2x1x!per_row>, tensor<2xf32>, tensor<f32>, tensor<i32>)
      -> tensor<?x3x1x2x!d>
  return
}

// CHECK-LABEL: @batch_conv2d(
// CHECK: qops.batch_conv2d %arg0, %arg1 layout = nchw4 :
func.func @batch_conv2d(%x: tensor<2x1x3x3x4x!u>, %w: tensor<2x4x1x1x1x4x!s>) {
  %y = qops.batch_conv2d %x, %w layout = nchw4
      : (tensor<2x1x3x3x4x!u>, tensor<2x4x1x1x1x4x!s>) -> tensor<2x1x3x3x4x!u>
  return
}

// CHECK-LABEL: @fully_connected(
// CHECK: qops.fully_connected %arg0, %arg1 bias(%arg2) activation = relu round_operands = bf16 :
func.func @fully_connected(%x: tensor<?x2xf32>, %w: tensor<3x2xf32>, %b: tensor<3xf32>) {
  %y = qops.fully_connected %x, %w bias(%b) activation = relu round_operands = bf16
      : (tensor<?x2xf32>, tensor<3x2xf32>, tensor<3xf32>) -> tensor<?x3xf32>
  return
}

// CHECK-LABEL: @matmul(
// CHECK: qops.matmul %arg0, %arg1 params(%arg2, %arg3) :
func.func @matmul(
    %x: tensor<?x?x2x!d>, %w: tensor<2x2x!per_column>, %s: tensor<f32>, %z: tensor<i32>) {
  %y = qops.matmul %x, %w params(%s, %z)
      : (tensor<?x?x2x!d>, tensor<2x2x!per_column>, tensor<f32>, tensor<i32>) -> tensor<?x?x2x!d>
  return
}

// CHECK-LABEL: @relu(
// CHECK: qops.relu %arg0 :
func.func @relu(%x: tensor<!d>) {
  %y = qops.relu %x : (tensor<!d>) -> tensor<!d>
  return
}

// CHECK-LABEL: @add(
// CHECK: qops.add %arg0, %arg1 params(%arg2, %arg3) activation = relu :
func.func @add(%x: tensor<2x1x!u>, %w: tensor<3x!d>, %s: tensor<f32>, %z: tensor<i32>) {
  %y = qops.add %x, %w params(%s, %z) activation = relu
      : (tensor<2x1x!u>, tensor<3x!d>, tensor<f32>, tensor<i32>) -> tensor<2x3x!d>
  return
}

// CHECK-LABEL: @max_pool2d(
// CHECK: qops.max_pool2d %arg0 kernel = [2, 2] strides = [2, 2] ceil_mode :
func.func @max_pool2d(%x: tensor<1x2x3x3x!u>) {
  %y = qops.max_pool2d %x kernel = [2, 2] strides = [2, 2] ceil_mode
      : (tensor<1x2x3x3x!u>) -> tensor<1x2x2x2x!u>
  return
}

// CHECK-LABEL: @avg_pool2d(
// CHECK: qops.avg_pool2d %arg0 kernel = [3, 3] padding = [1, 1, 1, 1] count_padding :
func.func @avg_pool2d(%x: tensor<1x2x3x3x!u>) {
  %y = qops.avg_pool2d %x kernel = [3, 3] padding = [1, 1, 1, 1] count_padding
      : (tensor<1x2x3x3x!u>) -> tensor<1x2x3x3xf32>
  return
}

// CHECK-LABEL: @global_pool(
// CHECK: qops.avg_pool2d %arg0 params(%arg1, %arg2) layout = nhwc global :
func.func @global_pool(%x: tensor<1x?x?x2x!u>, %s: tensor<f32>, %z: tensor<i32>) {
  %y = qops.avg_pool2d %x params(%s, %z) layout = nhwc global
      : (tensor<1x?x?x2x!u>, tensor<f32>, tensor<i32>) -> tensor<1x1x1x2x!d>
  return
}

// CHECK-LABEL: @concat(
// CHECK: qops.concat %arg0, %arg1 params(%arg2, %arg3) axis = 0 :
func.func @concat(%x: tensor<2x!u>, %w: tensor<?x!d>, %s: tensor<f32>, %z: tensor<i32>) {
  %y = qops.concat %x, %w params(%s, %z) axis = 0
      : (tensor<2x!u>, tensor<?x!d>, tensor<f32>, tensor<i32>) -> tensor<?x!d>
  return
}

// CHECK-LABEL: @reshape(
// CHECK: qops.reshape %arg0 shape(%arg1) :
func.func @reshape(%x: tensor<6x!d>, %s: tensor<2xi64>) {
  %y = qops.reshape %x shape(%s) : (tensor<6x!d>, tensor<2xi64>) -> tensor<?x?x!d>
  return
}

// CHECK-LABEL: @transpose(
// CHECK: qops.transpose %arg0 permutation = [1, 0] :
func.func @transpose(%x: tensor<2x3x!per_row>) {
  %y = qops.transpose %x permutation = [1, 0] : (tensor<2x3x!per_row>) -> tensor<3x2x!per_column>
  return
}

// CHECK-LABEL: @convert_layout(
// CHECK: qops.convert_layout %arg0 from nchw4 to nhwc channels = 3 :
func.func @convert_layout(%x: tensor<1x1x2x2x4x!u>) {
  %y = qops.convert_layout %x from nchw4 to nhwc channels = 3
      : (tensor<1x1x2x2x4x!u>) -> tensor<1x2x2x?x!u>
  return
}

// CHECK-LABEL: @gather(
// CHECK: qops.gather %arg0, %arg1 :
func.func @gather(%t: tensor<4x8x!rows>, %i: tensor<2x?xi32>) {
  %y = qops.gather %t, %i : (tensor<4x8x!rows>, tensor<2x?xi32>) -> tensor<2x?x8x!rows>
  return
}

// CHECK-LABEL: @bag_lengths(
// CHECK: qops.embedding_bag %arg0, %arg1 lengths(%arg2) weights(%arg3) mode = mean :
func.func @bag_lengths(
    %t: tensor<4x8x!rows>, %i: tensor<?xi64>, %l: tensor<2xi32>, %w: tensor<?xf32>) {
  %y = qops.embedding_bag %t, %i lengths(%l) weights(%w) mode = mean
      : (tensor<4x8x!rows>, tensor<?xi64>, tensor<2xi32>, tensor<?xf32>) -> tensor<2x8xf32>
  return
}

// CHECK-LABEL: @bag_offsets(
// CHECK: qops.embedding_bag %arg0, %arg1 offsets(%arg2) :
func.func @bag_offsets(%t: tensor<4x8xf32>, %i: tensor<?xi32>, %o: tensor<?xi64>) {
  %y = qops.embedding_bag %t, %i offsets(%o)
      : (tensor<4x8xf32>, tensor<?xi32>, tensor<?xi64>) -> tensor<?x8xf32>
  return
}

// CHECK-LABEL: @scales_agree_as_f32(
// CHECK: qops.relu %arg0 :
func.func @scales_agree_as_f32(%x: tensor<4x!quant.uniform<i8:f32, 0.1>>) {
  %y = qops.relu %x
      : (tensor<4x!quant.uniform<i8:f32, 0.1>>)
      -> tensor<4x!quant.uniform<i8:f32, 0.10000000149011612>>
  return
}
