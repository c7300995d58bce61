// FC, matmul, and the arithmetic that convs share with them, one mistake in each.
// RUN: qops-opt %s --split-input-file --verify-diagnostics

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @scalar_input(%x: tensor<!u>, %w: tensor<2x2x!s>) {
  // expected-error @below {{input has rank 0, expected at least 1}}
  %y = qops.fully_connected %x, %w : (tensor<!u>, tensor<2x2x!s>) -> tensor<2xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @dynamic_weights(%x: tensor<1x2x!u>, %w: tensor<?x2x!s>) {
  // expected-error @below {{weights have dimensions [?, 2], expected static ones}}
  %y = qops.fully_connected %x, %w : (tensor<1x2x!u>, tensor<?x2x!s>) -> tensor<1x2xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @depth(%x: tensor<1x3x!u>, %w: tensor<2x2x!s>) {
  // expected-error @below {{input has a last dimension of 3, expected the weights' 2 input channels}}
  %y = qops.fully_connected %x, %w : (tensor<1x3x!u>, tensor<2x2x!s>) -> tensor<1x2xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @rounded_codes(%x: tensor<1x2x!u>, %w: tensor<2x2x!s>) {
  // expected-error @below {{expected f32 to go with round_operands}}
  %y = qops.fully_connected %x, %w round_operands = f16
      : (tensor<1x2x!u>, tensor<2x2x!s>) -> tensor<1x2xf32>
  return
}

// -----

!s = !quant.uniform<i8:f32, 0.25>
func.func @float_input_quantized_weights(%x: tensor<1x2xf32>, %w: tensor<2x2x!s>) {
  // expected-error @below {{expected f32}}
  %y = qops.fully_connected %x, %w : (tensor<1x2xf32>, tensor<2x2x!s>) -> tensor<1x2xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @float_operands_quantized_result(%x: tensor<1x2xf32>, %w: tensor<2x2xf32>) {
  // expected-error @below {{result has element type}}
  %y = qops.fully_connected %x, %w : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2x!u>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!per_column = !quant.uniform<i8:f32:1, {0.5, 0.25}>
func.func @weights_axis(%x: tensor<1x2x!u>, %w: tensor<2x2x!per_column>) {
  // expected-error @below {{weights are quantized along axis 1, expected their output channel, axis 0}}
  %y = qops.fully_connected %x, %w : (tensor<1x2x!u>, tensor<2x2x!per_column>) -> tensor<1x2xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!per_row = !quant.uniform<i8:f32:0, {0.5, 0.25}>
func.func @vector_axis(%x: tensor<1x2x!u>, %w: tensor<2x!per_row>) {
  // expected-error @below {{expected no axis on a vector}}
  %y = qops.matmul %x, %w : (tensor<1x2x!u>, tensor<2x!per_row>) -> tensor<1xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @batches(%x: tensor<2x1x2x!u>, %w: tensor<3x2x2x!s>) {
  // expected-error @below {{weights have batch dimensions [3], expected ones that broadcast with [2]}}
  %y = qops.matmul %x, %w : (tensor<2x1x2x!u>, tensor<3x2x2x!s>) -> tensor<2x1x2xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @dynamic_bias(%x: tensor<1x2x!u>, %w: tensor<2x2x!s>, %b: tensor<2x!qops.dynamic<i32>>) {
  // expected-error @below {{bias is !qops.dynamic, expected f32, i32 or !quant.uniform<i32>}}
  %y = qops.fully_connected %x, %w bias(%b)
      : (tensor<1x2x!u>, tensor<2x2x!s>, tensor<2x!qops.dynamic<i32>>) -> tensor<1x2xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @bias_size(%x: tensor<1x2x!u>, %w: tensor<2x2x!s>, %b: tensor<3xi32>) {
  // expected-error @below {{bias has dimension 3, expected one value for each of 2 output channels}}
  %y = qops.fully_connected %x, %w bias(%b)
      : (tensor<1x2x!u>, tensor<2x2x!s>, tensor<3xi32>) -> tensor<1x2xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @bias_zero_point(
    %x: tensor<1x2x!u>, %w: tensor<2x2x!s>, %b: tensor<2x!quant.uniform<i32:f32, 0.125:1>>) {
  // expected-error @below {{bias has a nonzero zero point, expected 0}}
  %y = qops.fully_connected %x, %w bias(%b)
      : (tensor<1x2x!u>, tensor<2x2x!s>, tensor<2x!quant.uniform<i32:f32, 0.125:1>>)
      -> tensor<1x2xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @bias_scale(
    %x: tensor<1x2x!u>, %w: tensor<2x2x!s>, %b: tensor<2x!quant.uniform<i32:f32, 0.126>>) {
  // expected-error @below {{for channel 0, expected the input's times the weights', 1.250000e-01}}
  %y = qops.fully_connected %x, %w bias(%b)
      : (tensor<1x2x!u>, tensor<2x2x!s>, tensor<2x!quant.uniform<i32:f32, 0.126>>)
      -> tensor<1x2xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!per_row = !quant.uniform<i8:f32:0, {0.5, 0.25}>
func.func @bias_scale_count(
    %x: tensor<1x2x!u>, %w: tensor<2x2x!per_row>, %b: tensor<?x!quant.uniform<i32:f32:0, {0.25}>>) {
  // expected-error @below {{bias has 1 scales, expected 2}}
  %y = qops.fully_connected %x, %w bias(%b)
      : (tensor<1x2x!u>, tensor<2x2x!per_row>, tensor<?x!quant.uniform<i32:f32:0, {0.25}>>)
      -> tensor<1x2xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!per_row = !quant.uniform<i8:f32:0, {0.5, 0.25}>
func.func @accumulator_axis(%x: tensor<2x2x!u>, %w: tensor<2x2x!per_row>) {
  // expected-error @below {{result is quantized along axis 0, expected its unblocked channel axis}}
  %y = qops.fully_connected %x, %w
      : (tensor<2x2x!u>, tensor<2x2x!per_row>) -> tensor<2x2x!qops.dynamic<i32, axis = 0>>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!per_row = !quant.uniform<i8:f32:0, {0.5, 0.25}>
func.func @accumulator_without_axis(%x: tensor<1x2x!u>, %w: tensor<2x2x!per_row>) {
  // expected-error @below {{result has no axis, expected one exactly where the weights have one}}
  %y = qops.fully_connected %x, %w
      : (tensor<1x2x!u>, tensor<2x2x!per_row>) -> tensor<1x2x!qops.dynamic<i32>>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @accumulator_with_axis(%x: tensor<1x2x!u>, %w: tensor<2x2x!s>) {
  // expected-error @below {{result has an axis}}
  %y = qops.fully_connected %x, %w
      : (tensor<1x2x!u>, tensor<2x2x!s>) -> tensor<1x2x!qops.dynamic<i32, axis = 1>>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @accumulator_params(
    %x: tensor<1x2x!u>, %w: tensor<2x2x!s>, %s: tensor<f32>, %z: tensor<i32>) {
  // expected-error @below {{result is the i32 accumulator, expected no params}}
  %y = qops.fully_connected %x, %w params(%s, %z)
      : (tensor<1x2x!u>, tensor<2x2x!s>, tensor<f32>, tensor<i32>) -> tensor<1x2x!qops.dynamic<i32>>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @accumulator_activation(%x: tensor<1x2x!u>, %w: tensor<2x2x!s>) {
  // expected-error @below {{result is the i32 accumulator, expected no activation}}
  %y = qops.fully_connected %x, %w activation = relu
      : (tensor<1x2x!u>, tensor<2x2x!s>) -> tensor<1x2xi32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @accumulator_float_bias(%x: tensor<1x2x!u>, %w: tensor<2x2x!s>, %b: tensor<2xf32>) {
  // expected-error @below {{result is the i32 accumulator, expected no float bias}}
  %y = qops.fully_connected %x, %w bias(%b)
      : (tensor<1x2x!u>, tensor<2x2x!s>, tensor<2xf32>) -> tensor<1x2xi32>
  return
}

// -----

!columns = !qops.dynamic<u8, axis = 1>
func.func @input_axis_is_summed(%x: tensor<1x2x!columns>, %w: tensor<2x2x!qops.dynamic<i8>>) {
  // expected-error @below {{input is quantized along axis 1, expected one that is not summed}}
  %y = qops.matmul %x, %w : (tensor<1x2x!columns>, tensor<2x2x!qops.dynamic<i8>>) -> tensor<1x2xf32>
  return
}

// -----

!rows = !qops.dynamic<u8, axis = 0>
!s = !quant.uniform<i8:f32, 0.25>
func.func @rows_with_integer_bias(%x: tensor<1x2x!rows>, %w: tensor<2x2x!s>, %b: tensor<2xi32>) {
  // expected-error @below {{bias holds integers, expected f32 beside an input with an axis}}
  %y = qops.fully_connected %x, %w bias(%b)
      : (tensor<1x2x!rows>, tensor<2x2x!s>, tensor<2xi32>) -> tensor<1x2xf32>
  return
}

// -----

!rows = !qops.dynamic<u8, axis = 0>
!s = !quant.uniform<i8:f32, 0.25>
func.func @rows_with_quantized_accumulator(%x: tensor<1x2x!rows>, %w: tensor<2x2x!s>) {
  // expected-error @below {{result is a quantized accumulator, expected plain i32}}
  %y = qops.fully_connected %x, %w
      : (tensor<1x2x!rows>, tensor<2x2x!s>) -> tensor<1x2x!qops.dynamic<i32>>
  return
}

// -----

func.func @wide_floats(%x: tensor<?xf32>) {
  // expected-error @+1 {{input is f32, expected a quantized one to go with wide_sums}}
  %y = qops.matmul %x, %x wide_sums : (tensor<?xf32>, tensor<?xf32>) -> tensor<f32>
  return
}

// -----

!x = tensor<?x!quant.uniform<u8:f32, 1.0>>
func.func @wide_accumulator(%x: !x) {
  // expected-error @+1 {{result is the i32 accumulator, which cannot hold wide_sums}}
  %y = qops.matmul %x, %x wide_sums : (!x, !x) -> tensor<i32>
  return
}
