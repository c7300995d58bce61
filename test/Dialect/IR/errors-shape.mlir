// Concat, reshape, transpose and convert_layout, one mistake in each.
// RUN: qops-opt %s --split-input-file --verify-diagnostics

func.func @no_inputs() {
  // expected-error @below {{has no inputs, expected at least one}}
  %y = "qops.concat"() <{axis = 0, operandSegmentSizes = array<i32: 0, 0, 0>}> : () -> tensor<0xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @concat_axis(%a: tensor<2x!u>) {
  // expected-error @below {{axis is 1, expected an axis of input, which has rank 1}}
  %y = qops.concat %a axis = 1 : (tensor<2x!u>) -> tensor<2x!u>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @concat_sizes(%a: tensor<2x3x!u>, %b: tensor<2x4x!u>) {
  // expected-error @below {{input has dimensions [2, 4], expected [?, 3]}}
  %y = qops.concat %a, %b axis = 0 : (tensor<2x3x!u>, tensor<2x4x!u>) -> tensor<4x3x!u>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @concat_length(%a: tensor<2x!u>, %b: tensor<3x!u>) {
  // expected-error @below {{result has dimensions [4], expected [5]}}
  %y = qops.concat %a, %b axis = 0 : (tensor<2x!u>, tensor<3x!u>) -> tensor<4x!u>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @two_unknowns(%x: tensor<6x!u>) {
  // expected-error @below {{result has 2 dynamic dimensions, expected at most one without a shape operand}}
  %y = qops.reshape %x : (tensor<6x!u>) -> tensor<?x?x!u>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @shape_length(%x: tensor<6x!u>, %s: tensor<3xi64>) {
  // expected-error @below {{shape has dimensions [3], expected [2]}}
  %y = qops.reshape %x shape(%s) : (tensor<6x!u>, tensor<3xi64>) -> tensor<?x?x!u>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @count(%x: tensor<6x!u>) {
  // expected-error @below {{result has dimensions [?, 4], expected ones that hold the input's 6 elements}}
  %y = qops.reshape %x : (tensor<6x!u>) -> tensor<?x4x!u>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @permutation(%x: tensor<2x2x!u>) {
  // expected-error @below {{permutation is [0, 0], expected each axis of the input once}}
  %y = qops.transpose %x permutation = [0, 0] : (tensor<2x2x!u>) -> tensor<2x2x!u>
  return
}

// -----

!per_row = !quant.uniform<i8:f32:0, {0.5, 0.25}>
func.func @axis_stays_behind(%x: tensor<2x2x!per_row>) {
  // expected-error @below {{result has element type}}
  %y = qops.transpose %x permutation = [1, 0] : (tensor<2x2x!per_row>) -> tensor<2x2x!per_row>
  return
}

// -----

!per_column = !quant.uniform<i8:f32:1, {0.5, 0.25}>
func.func @blocked_axis(%x: tensor<1x2x1x1x!per_column>) {
  // expected-error @below {{input is quantized along axis 1, expected an axis that is not blocked}}
  %y = qops.convert_layout %x from nchw to nchw4
      : (tensor<1x2x1x1x!per_column>) -> tensor<1x1x1x1x4x!per_column>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @channels_on_the_way_in(%x: tensor<1x2x3x3x!u>) {
  // expected-error @below {{channels is 2, expected a count, and only on the way out of nchw4}}
  %y = qops.convert_layout %x from nchw to nchw4 channels = 2
      : (tensor<1x2x3x3x!u>) -> tensor<1x1x3x3x4x!u>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @too_many_channels(%x: tensor<1x1x3x3x4x!u>) {
  // expected-error @below {{result has 5 channels, expected at most the input's 4}}
  %y = qops.convert_layout %x from nchw4 to nchw : (tensor<1x1x3x3x4x!u>) -> tensor<1x5x3x3x!u>
  return
}
