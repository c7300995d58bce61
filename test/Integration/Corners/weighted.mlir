// Conv, FC and matmul at their corners, with values worked out by hand.
// RUN: %check_corners %s %targets

!i = !quant.uniform<i8:f32, 1.0>
!u = !quant.uniform<u8:f32, 1.0>
!d = !qops.dynamic<u8>

// -----
// A 16-bit sum of pairs would saturate.
// in: u8 [255, 255]; i8 [[127, 127]]
// out: i32 [64770]
func.func @main(%x: tensor<2x!u>, %w: tensor<1x2x!i>) -> tensor<1xi32> {
  %y = qops.fully_connected %x, %w : (tensor<2x!u>, tensor<1x2x!i>) -> tensor<1xi32>
  return %y : tensor<1xi32>
}

// -----
// Padding is real zero, not code 0.
// in: u8 [[[[11] * 3] * 3]]; i8 [[[[1] * 3] * 3]]
// out: i32 [[[[4, 6, 4], [6, 9, 6], [4, 6, 4]]]]
!x = !quant.uniform<u8:f32, 1.0:10>
func.func @main(%x: tensor<1x1x3x3x!x>, %w: tensor<1x1x3x3x!i>) -> tensor<1x1x3x3xi32> {
  %y = qops.conv2d %x, %w padding = [1, 1, 1, 1]
      : (tensor<1x1x3x3x!x>, tensor<1x1x3x3x!i>) -> tensor<1x1x3x3xi32>
  return %y : tensor<1x1x3x3xi32>
}

// -----
// Codes are unsigned, and an odd depth gets no stray zero point.
// in: u8 [[200, 128, 128]]; f32 1; i32 128; i8 [[1, 1, 1]]
// out: f32 [[72]]
// in: u8 [[1, 2, 3]]; f32 1; i32 1; i8 [[1, 1, 1]]
// out: f32 [[3]]
// in: u8 empty(0, 3); f32 1; i32 1; i8 [[1, 1, 1]]
// out: f32 empty(0, 1)
// in: u8 [[1, 2]]; f32 1; i32 1; i8 [[1, 1, 1]]
// error: dimension
func.func @main(%x: tensor<?x?x!d>, %w: tensor<1x3x!i>) -> tensor<?x1xf32> {
  %y = qops.fully_connected %x, %w : (tensor<?x?x!d>, tensor<1x3x!i>) -> tensor<?x1xf32>
  return %y : tensor<?x1xf32>
}

// -----
// in: u8 [10]; i8 [[1], [1]]
// out: u8 [10, 20]
!x = !quant.uniform<i8:f32:0, {1.0,2.0}>
func.func @main(%x: tensor<1x!u>, %w: tensor<2x1x!x>) -> tensor<2x!u> {
  %y = qops.fully_connected %x, %w : (tensor<1x!u>, tensor<2x1x!x>) -> tensor<2x!u>
  return %y : tensor<2x!u>
}

// -----
// The sum wraps with its bias.
// in: u8 [1]; i8 [[1]]; i32 [2147483647]
// out: i32 [-2147483648]
func.func @main(%x: tensor<1x!u>, %w: tensor<1x1x!i>, %b: tensor<1xi32>) -> tensor<1xi32> {
  %y = qops.fully_connected %x, %w bias(%b)
      : (tensor<1x!u>, tensor<1x1x!i>, tensor<1xi32>) -> tensor<1xi32>
  return %y : tensor<1xi32>
}

// -----
// relu6 narrows the range to 10 and 10 + rne(6 / 4).
// in: u8 [1]; i8 [[-9], [4], [100]]; f32 [0, 0.5, 0]
// out: u8 [10, 11, 12]
!x = !quant.uniform<u8:f32, 4.0:10>
func.func @main(%x: tensor<1x!u>, %w: tensor<3x1x!i>, %b: tensor<3xf32>) -> tensor<3x!x> {
  %y = qops.fully_connected %x, %w bias(%b) activation = relu6
      : (tensor<1x!u>, tensor<3x1x!i>, tensor<3xf32>) -> tensor<3x!x>
  return %y : tensor<3x!x>
}

// -----
// The activation comes before the parameters are chosen.
// in: u8 [10]; i8 [[-100], [51]]
// out: u8 [0, 255]; f32 2; i32 0
func.func @main(%x: tensor<1x!u>, %w: tensor<2x1x!i>) -> tensor<2x!d> {
  %y = qops.fully_connected %x, %w activation = relu
      : (tensor<1x!u>, tensor<2x1x!i>) -> tensor<2x!d>
  return %y : tensor<2x!d>
}

// -----
// A quantized bias must be at the scale that only the run shows.
// in: u8 [3]; f32 0.5; i32 0; i8 [[2]]; i32 [4]
// out: i32 [10]; f32 0.5; i32 0
// in: u8 [3]; f32 0.25; i32 0; i8 [[2]]; i32 [4]
// error: scale
!x = !quant.uniform<i32:f32, 0.5>
func.func @main(%x: tensor<1x!d>, %w: tensor<1x1x!i>, %b: tensor<1x!x>)
    -> tensor<1x!qops.dynamic<i32>> {
  %y = qops.fully_connected %x, %w bias(%b)
      : (tensor<1x!d>, tensor<1x1x!i>, tensor<1x!x>) -> tensor<1x!qops.dynamic<i32>>
  return %y : tensor<1x!qops.dynamic<i32>>
}

// -----
// Groups, strides and dilations: 1 + 2 * 3 and 3 + 2 * 5, then 10 - 30 and 30 - 50.
// in: u8 [[[[1, 2, 3, 4, 5]], [[10, 20, 30, 40, 50]]]]; i8 [[[[1, 2]]], [[[1, -1]]]]
// out: i32 [[[[7, 13]], [[-20, -20]]]]
// in: u8 [[[[1, 2]], [[10, 20]]]]; i8 [[[[1, 2]]], [[[1, -1]]]]
// error: dimension
// in: u8 [[[[1, 2, 3]]]]; i8 [[[[1, 2]]], [[[1, -1]]]]
// error: channel
// in: u8 empty(1, 2, 1, 0); i8 [[[[1, 2]]], [[[1, -1]]]]
// out: i32 empty(1, 2, 1, 0)
func.func @main(%x: tensor<1x?x1x?x!u>, %w: tensor<2x1x1x2x!i>) -> tensor<1x2x1x?xi32> {
  %y = qops.conv2d %x, %w strides = [1, 2] dilations = [1, 2] groups = 2
      : (tensor<1x?x1x?x!u>, tensor<2x1x1x2x!i>) -> tensor<1x2x1x?xi32>
  return %y : tensor<1x2x1x?xi32>
}

// -----
// in: u8 [[[[2]]], [[[3]]]]; i8 [[[[[10]]]], [[[[-10]]]]]
// out: i32 [[[[20]]], [[[-30]]]]
// in: u8 [[[[2]]]]; i8 [[[[[10]]]], [[[[-10]]]]]
// error: dimension
func.func @main(%x: tensor<?x1x1x1x!u>, %w: tensor<?x1x1x1x1x!i>) -> tensor<?x1x1x1xi32> {
  %y = qops.batch_conv2d %x, %w : (tensor<?x1x1x1x!u>, tensor<?x1x1x1x1x!i>) -> tensor<?x1x1x1xi32>
  return %y : tensor<?x1x1x1xi32>
}

// -----
// A depth of 0 sums to 0, and a `?` of 1 does not broadcast.
// in: u8 empty(1, 1, 0); i8 empty(1, 0, 2)
// out: i32 [[[0, 0]]]
// in: u8 [[[1, 2]]]; i8 [[[1, 2], [3, 4]]]
// out: i32 [[[7, 10]]]
// in: u8 [[[1]], [[2]]]; i8 [[[1, 2]]]
// error: dimension
func.func @main(%a: tensor<?x1x?x!u>, %b: tensor<?x?x2x!i>) -> tensor<?x1x2xi32> {
  %y = qops.matmul %a, %b : (tensor<?x1x?x!u>, tensor<?x?x2x!i>) -> tensor<?x1x2xi32>
  return %y : tensor<?x1x2xi32>
}

// -----
// f16 rounds 2049 and 2051 to even, keeps its smallest subnormal, and overflows at 65520.
// in: f32 [[2049], [2051], [2**-24], [2**-25], [65519], [65520]]; f32 [[1]]
// out: f32 [[2048], [2052], [2**-24], [0], [65504], [inf]]
func.func @main(%x: tensor<6x1xf32>, %w: tensor<1x1xf32>) -> tensor<6x1xf32> {
  %y = qops.fully_connected %x, %w round_operands = f16
      : (tensor<6x1xf32>, tensor<1x1xf32>) -> tensor<6x1xf32>
  return %y : tensor<6x1xf32>
}

// -----
// in: f32 [[257], [259], [nan]]; f32 [[1]]; f32 [1.001]
// out: f32 [[257], [261], [nan]]
func.func @main(%x: tensor<3x1xf32>, %w: tensor<1x1xf32>, %b: tensor<1xf32>) -> tensor<3x1xf32> {
  %y = qops.fully_connected %x, %w bias(%b) round_operands = bf16
      : (tensor<3x1xf32>, tensor<1x1xf32>, tensor<1xf32>) -> tensor<3x1xf32>
  return %y : tensor<3x1xf32>
}
