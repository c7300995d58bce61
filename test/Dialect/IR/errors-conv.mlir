// The geometry of convs, one mistake in each.
// RUN: qops-opt %s --split-input-file --verify-diagnostics

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @input_rank(%x: tensor<2x3x3x!u>, %w: tensor<2x2x1x1x!s>) {
  // expected-error @below {{input has rank 3, expected 4}}
  %y = qops.conv2d %x, %w : (tensor<2x3x3x!u>, tensor<2x2x1x1x!s>) -> tensor<1x2x3x3xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @block(%x: tensor<1x1x3x3x2x!u>, %w: tensor<4x1x1x1x4x!s>) {
  // expected-error @below {{input has blocks of 2 channels, expected 4}}
  %y = qops.conv2d %x, %w layout = nchw4
      : (tensor<1x1x3x3x2x!u>, tensor<4x1x1x1x4x!s>) -> tensor<1x1x3x3x4xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @stride(%x: tensor<1x2x3x3x!u>, %w: tensor<2x2x1x1x!s>) {
  // expected-error @below {{strides is [0, 1], expected 2 numbers from 1 to 16777216}}
  %y = qops.conv2d %x, %w strides = [0, 1]
      : (tensor<1x2x3x3x!u>, tensor<2x2x1x1x!s>) -> tensor<1x2x3x3xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @dilation(%x: tensor<1x2x3x3x!u>, %w: tensor<2x2x1x1x!s>) {
  // expected-error @below {{dilations is [1], expected 2 numbers}}
  %y = qops.conv2d %x, %w dilations = [1]
      : (tensor<1x2x3x3x!u>, tensor<2x2x1x1x!s>) -> tensor<1x2x3x3xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @padding(%x: tensor<1x2x3x3x!u>, %w: tensor<2x2x1x1x!s>) {
  // expected-error @below {{padding is [0, 0, 0, -1], expected 4 numbers from 0}}
  %y = qops.conv2d %x, %w padding = [0, 0, 0, -1]
      : (tensor<1x2x3x3x!u>, tensor<2x2x1x1x!s>) -> tensor<1x2x3x3xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @weights_rank(%x: tensor<1x2x3x3x!u>, %w: tensor<2x2x1x1x!s>) {
  // expected-error @below {{weights has rank 4, expected at least 5}}
  %y = qops.batch_conv2d %x, %w : (tensor<1x2x3x3x!u>, tensor<2x2x1x1x!s>) -> tensor<1x2x3x3xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @dynamic_filter(%x: tensor<1x2x3x3x!u>, %w: tensor<?x2x1x1x!s>) {
  // expected-error @below {{weights have dimensions [?, 2, 1, 1], expected a static filter}}
  %y = qops.conv2d %x, %w : (tensor<1x2x3x3x!u>, tensor<?x2x1x1x!s>) -> tensor<1x2x3x3xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @empty_kernel(%x: tensor<1x2x3x3x!u>, %w: tensor<2x2x0x1x!s>) {
  // expected-error @below {{the weights' kernel is [0, 1]}}
  %y = qops.conv2d %x, %w : (tensor<1x2x3x3x!u>, tensor<2x2x0x1x!s>) -> tensor<1x2x3x3xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @groups(%x: tensor<1x2x3x3x!u>, %w: tensor<2x2x1x1x!s>) {
  // expected-error @below {{groups is 3, expected a divisor of the 2 output channels}}
  %y = qops.conv2d %x, %w groups = 3
      : (tensor<1x2x3x3x!u>, tensor<2x2x1x1x!s>) -> tensor<1x2x3x3xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @no_groups(%x: tensor<1x2x3x3x!u>, %w: tensor<2x2x1x1x!s>) {
  // expected-error @below {{groups is 0}}
  %y = qops.conv2d %x, %w groups = 0
      : (tensor<1x2x3x3x!u>, tensor<2x2x1x1x!s>) -> tensor<1x2x3x3xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @blocked_filter(%x: tensor<1x1x3x3x4x!u>, %w: tensor<2x1x1x1x4x!s>) {
  // expected-error @below {{weights have dimensions [2, 1, 1, 1, 4] in 1 groups}}
  %y = qops.conv2d %x, %w layout = nchw4
      : (tensor<1x1x3x3x4x!u>, tensor<2x1x1x1x4x!s>) -> tensor<1x1x3x3x4xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @channels(%x: tensor<1x3x3x3x!u>, %w: tensor<2x2x1x1x!s>) {
  // expected-error @below {{input has 3 channels, expected 2 for the weights}}
  %y = qops.conv2d %x, %w : (tensor<1x3x3x3x!u>, tensor<2x2x1x1x!s>) -> tensor<1x2x3x3xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @batch(%x: tensor<1x2x3x3x!u>, %w: tensor<2x2x2x1x1x!s>) {
  // expected-error @below {{weights have batch dimension 2, expected the input's 1}}
  %y = qops.batch_conv2d %x, %w : (tensor<1x2x3x3x!u>, tensor<2x2x2x1x1x!s>) -> tensor<1x2x3x3xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @window(%x: tensor<1x2x3x3x!u>, %w: tensor<2x2x4x1x!s>) {
  // expected-error @below {{input dimension 2 is 3 with its padding, expected at least the window's 4}}
  %y = qops.conv2d %x, %w : (tensor<1x2x3x3x!u>, tensor<2x2x4x1x!s>) -> tensor<1x2x3x3xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
!s = !quant.uniform<i8:f32, 0.25>
func.func @result_shape(%x: tensor<1x2x3x3x!u>, %w: tensor<2x2x1x1x!s>) {
  // expected-error @below {{result has dimensions [1, 2, 3, 3], expected [1, 2, 2, 3]}}
  %y = qops.conv2d %x, %w strides = [2, 1]
      : (tensor<1x2x3x3x!u>, tensor<2x2x1x1x!s>) -> tensor<1x2x3x3xf32>
  return
}
