// Blocked tensors at their corners, with values worked out by hand.
// RUN: %check_corners %s %targets

!x = !qops.blocked<i8, 16, f32>
!u4 = !qops.blocked<u4, 16, f32>
!i2 = !qops.blocked<i2, 16, f32, zero_points>

// -----
// Ties round to even, and the padding is 0. A scale may be 0, or so small that a code would pass 127.
// in: f32 [[-254, 1, 3, 5], [0, 0, 0, 0], [1, inf, 0, 0], [nan, 1, 0, 0], [-2**-142 * 1.25, 0, 0, 0]]
// out: i8 [[-127, 0, 2, 2] + [0] * 12] + [[0] * 16] * 3 + [[-127] + [0] * 15]; f32 [[2], [0], [nan], [nan], [2**-149]]
// in: f32 [[1, 2, 3]]
// error: dimension
func.func @main(%x: tensor<?x?xf32>) -> tensor<?x4x!x> {
  %y = qops.quantize %x : (tensor<?x?xf32>) -> tensor<?x4x!x>
  return %y : tensor<?x4x!x>
}

// -----
// The largest magnitude gets code 0, whatever its sign; of two, the negative one does.
// in: f32 [[16, -2, -15], [-8, 8, 1]]
// out: u8 [[0x90, 0x8f] + [0x88] * 6, [0xf0, 0x89] + [0x88] * 6]; f32 [[-2], [1]]
func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3x!u4> {
  %y = qops.quantize %x : (tensor<2x3xf32>) -> tensor<2x3x!u4>
  return %y : tensor<2x3x!u4>
}

// -----
// in: f32 [-2, 0, 2, 4]
// out: i8 [0b01001110, -1, -1, -1]; f32 [2]; i8 [-1]
func.func @main(%x: tensor<4xf32>) -> tensor<4x!i2> {
  %y = qops.quantize %x : (tensor<4xf32>) -> tensor<4x!i2>
  return %y : tensor<4x!i2>
}

// -----
// Only the low bits of a zero point count.
// in: i8 [[0b01001110, 7, 7, 7]]; f32 [[-0.5]]; i8 [[0b0111]]
// out: f32 [[0.5, 0, -0.5, -1]]
// in: i8 [[0, 0, 0, 0]]; f32 [[1], [1]]; i8 [[0]]
// error: dimension
func.func @main(%x: tensor<?x4x!i2>) -> tensor<?x4xf32> {
  %y = qops.dequantize %x : (tensor<?x4x!i2>) -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}

// -----
// The padding of neither operand counts.
// in: i8 [[-128, 2] + [9] * 14]; f32 [[0.5]]; u8 [[0xf0] + [0xff] * 7]; f32 [[-2]]; f32 [1]
// out: f32 [[-1037]]
func.func @main(%x: tensor<?x2x!x>, %w: tensor<1x2x!u4>, %b: tensor<1xf32>) -> tensor<?x1xf32> {
  %y = qops.fully_connected %x, %w bias(%b)
      : (tensor<?x2x!x>, tensor<1x2x!u4>, tensor<1xf32>) -> tensor<?x1xf32>
  return %y : tensor<?x1xf32>
}

// -----
// Each block is summed from 0: in one chain, 2^24 would swallow the ones.
// in: f32 [2**24] + [0] * 15 + [1, 1]; u8 [[0x99] * 16]; f32 [[1, 1]]
// out: f32 [2**24 + 2]
// in: f32 [1] * 17; u8 [[0x99] * 16]; f32 [[1, 1]]
// error: dimension
func.func @main(%x: tensor<?xf32>, %w: tensor<1x18x!u4>) -> tensor<1xf32> {
  %y = qops.fully_connected %x, %w : (tensor<?xf32>, tensor<1x18x!u4>) -> tensor<1xf32>
  return %y : tensor<1xf32>
}

// -----
// An infinity spoils its row, and no other.
// in: f32 [[127, 1], [inf, 1]]; u8 [[0xa9] + [0] * 7]; f32 [[3]]
// out: f32 [[387], [nan]]
func.func @main(%x: tensor<2x2xf32>, %w: tensor<1x2x!u4>) -> tensor<2x1xf32> {
  %q = qops.quantize %x : (tensor<2x2xf32>) -> tensor<2x2x!x>
  %y = qops.fully_connected %q, %w : (tensor<2x2x!x>, tensor<1x2x!u4>) -> tensor<2x1xf32>
  return %y : tensor<2x1xf32>
}

// -----
// in: u8 [[0x10] * 8, [0xfe] * 8]; f32 [[1], [-1]]; i64 [1, 1, 0]
// out: f32 [[-6, -7], [-6, -7], [-8, -7]]
// in: u8 [[0x10] * 8]; f32 [[1]]; i64 [1]
// error: index
func.func @main(%table: tensor<?x2x!u4>, %ids: tensor<?xi64>) -> tensor<?x2xf32> {
  %rows = qops.gather %table, %ids : (tensor<?x2x!u4>, tensor<?xi64>) -> tensor<?x2x!u4>
  %y = qops.dequantize %rows : (tensor<?x2x!u4>) -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}
