// Relu, add and the pools, one mistake in each.
// RUN: qops-opt %s --split-input-file --verify-diagnostics

!u = !quant.uniform<u8:f32, 0.5:128>
!d = !qops.dynamic<u8>
func.func @relu_changes_type(%x: tensor<4x!u>) {
  // expected-error @below {{result has element type '!qops.dynamic<u8>', expected '!quant.uniform<u8:f32, 5.000000e-01:128>'}}
  %y = qops.relu %x : (tensor<4x!u>) -> tensor<4x!d>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @add_shapes(%a: tensor<2x3x!u>, %b: tensor<2x!u>) {
  // expected-error @below {{operand 1 has dimensions [2], expected ones that broadcast with [2, 3]}}
  %y = qops.add %a, %b : (tensor<2x3x!u>, tensor<2x!u>) -> tensor<2x3x!u>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @add_mixes_kinds(%a: tensor<2x!u>, %b: tensor<2xf32>) {
  // expected-error @below {{rhs has element type 'f32', expected a quantized i8 or u8}}
  %y = qops.add %a, %b : (tensor<2x!u>, tensor<2xf32>) -> tensor<2x!u>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @no_kernel(%x: tensor<1x2x3x3x!u>) {
  // expected-error @below {{kernel is [], expected 2 numbers}}
  %y = qops.max_pool2d %x : (tensor<1x2x3x3x!u>) -> tensor<1x2x3x3x!u>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @pool_padding(%x: tensor<1x2x3x3x!u>) {
  // expected-error @below {{padding is 2, expected less than the window's 2}}
  %y = qops.max_pool2d %x kernel = [2, 2] padding = [0, 2, 0, 0]
      : (tensor<1x2x3x3x!u>) -> tensor<1x2x2x4x!u>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @max_pool_requantizes(%x: tensor<1x2x3x3x!u>) {
  // expected-error @below {{result has element type}}
  %y = qops.max_pool2d %x kernel = [1, 1] : (tensor<1x2x3x3x!u>) -> tensor<1x2x3x3x!s>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @ceil_mode(%x: tensor<1x2x3x3x!u>) {
  // expected-error @below {{result has dimensions [1, 2, 1, 1], expected [1, 2, 2, 2]}}
  %y = qops.max_pool2d %x kernel = [2, 2] strides = [2, 2] ceil_mode
      : (tensor<1x2x3x3x!u>) -> tensor<1x2x1x1x!u>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @global_with_kernel(%x: tensor<1x2x3x3x!u>) {
  // expected-error @below {{is global, expected no kernel, strides, padding or dilations}}
  %y = qops.avg_pool2d %x global kernel = [3, 3] : (tensor<1x2x3x3x!u>) -> tensor<1x2x1x1x!u>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @global_shape(%x: tensor<1x2x3x3x!u>) {
  // expected-error @below {{result has dimensions [1, 2], expected [1, 2, 1, 1]}}
  %y = qops.avg_pool2d %x global : (tensor<1x2x3x3x!u>) -> tensor<1x2x!u>
  return
}
