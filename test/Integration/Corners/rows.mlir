// Row-wise tensors and table lookups at their corners, with values worked out by hand.
// RUN: %check_corners %s %targets


// -----
// Ties round away from zero, and a constant row has scale 1.
// in: f32 [[1, 1.5, 3.5, 256], [7, 7, 7, 7]]
// out: u8 [[0, 1, 3, 255], [0, 0, 0, 0]]; f32 [[1, 1], [1, 7]]
// in: f32 empty(1, 0)
// out: u8 empty(1, 0); f32 [[1, 0]]
// in: f32 [[1, nan]]
// error: finite
// in: f32 [[-3e38, 3e38]]
// error: finite
func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?x!qops.rowwise<8, separate>> {
  %y = qops.quantize %x : (tensor<?x?xf32>) -> tensor<?x?x!qops.rowwise<8, separate>>
  return %y : tensor<?x?x!qops.rowwise<8, separate>>
}

// -----
// Ties round to even, and a constant row has scale 0. The floats are 1.0, 0.0 and 2.0.
// in: f32 [[0, 0.5, 2.5, 255], [2, 2, 2, 2]]
// out: u8 [[0, 0, 2, 255, 0, 0, 0x80, 0x3f, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x40]]
func.func @main(%x: tensor<2x4xf32>) -> tensor<2x4x!qops.rowwise<8, fused>> {
  %y = qops.quantize %x : (tensor<2x4xf32>) -> tensor<2x4x!qops.rowwise<8, fused>>
  return %y : tensor<2x4x!qops.rowwise<8, fused>>
}

// -----
// Low bits come first, then 2.0 and -2.0 as f16.
// in: f32 [[-2, 28, 0, 3]]
// out: u8 [[0xf0, 0x21, 0, 0x40, 0, 0xc0]]
// in: f32 [[-70000, 0]]
// error: finite
// in: f32 [[1, 2, 3]]
// error: dimension
func.func @main(%x: tensor<1x?xf32>) -> tensor<1x?x!qops.rowwise<4, fused>> {
  %y = qops.quantize %x : (tensor<1x?xf32>) -> tensor<1x?x!qops.rowwise<4, fused>>
  return %y : tensor<1x?x!qops.rowwise<4, fused>>
}

// -----
// in: u8 [[0b11100100, 0, 0x40, 0, 0x3c]]
// out: f32 [[1, 3, 5, 7]]
// in: u8 [[0, 0, 0]]
// error: dimension
func.func @main(%x: tensor<1x?x!qops.rowwise<2, fused>>) -> tensor<1x?xf32> {
  %y = qops.dequantize %x : (tensor<1x?x!qops.rowwise<2, fused>>) -> tensor<1x?xf32>
  return %y : tensor<1x?xf32>
}

// -----
// in: u8 [[1], [2]]; f32 [[10, 11], [20, 21]]; i64 [1, 1, 0]
// out: u8 [[2], [2], [1]]; f32 [[20, 21], [20, 21], [10, 11]]
// in: u8 [[1], [2]]; f32 [[10, 11], [20, 21]]; i64 [2]
// error: index
// in: u8 [[1], [2]]; f32 [[10, 11], [20, 21]]; i64 [-1]
// error: index
// in: u8 [[1], [2]]; f32 [[10, 11]]; i64 [1]
// error: dimension
func.func @main(%t: tensor<?x1x!qops.rowwise<8, separate>>, %i: tensor<?xi64>)
    -> tensor<?x1x!qops.rowwise<8, separate>> {
  %y = qops.gather %t, %i
      : (tensor<?x1x!qops.rowwise<8, separate>>, tensor<?xi64>)
      -> tensor<?x1x!qops.rowwise<8, separate>>
  return %y : tensor<?x1x!qops.rowwise<8, separate>>
}

// -----
// An empty bag has the mean 0.
// in: f32 [[2], [4]]; i64 [0, 1]; i64 [0, 2, 0]
// out: f32 [[0], [3], [0]]
// in: f32 [[2], [4]]; i64 [0, 2]; i64 [2]
// error: index
// in: f32 [[2], [4]]; i64 [0, 1]; i64 [3, -1]
// error: length
// in: f32 [[2], [4]]; i64 [0, 1]; i64 [2**63 - 1, 2**63 - 1, 4]
// error: length
func.func @main(%t: tensor<2x1xf32>, %i: tensor<?xi64>, %l: tensor<?xi64>) -> tensor<?x1xf32> {
  %y = qops.embedding_bag %t, %i lengths(%l) mode = mean
      : (tensor<2x1xf32>, tensor<?xi64>, tensor<?xi64>) -> tensor<?x1xf32>
  return %y : tensor<?x1xf32>
}

// -----
// in: f32 [[2], [4]]; i32 [0, 1, 1]; i32 [0, 1, 3]; f32 [10, 1, -0.5]
// out: f32 [[20], [2], [0]]
// in: f32 [[2], [4]]; i32 [0, 1]; i32 [1]; f32 [1, 1]
// error: offset
// in: f32 [[2], [4]]; i32 [0, 1]; i32 [0, 2, 1]; f32 [1, 1]
// error: offset
// in: f32 [[2], [4]]; i32 [0]; i32 []; f32 [1]
// error: offset
// in: f32 [[2], [4]]; i32 [0, 1]; i32 [0]; f32 [1]
// error: dimension
func.func @main(%t: tensor<2x1xf32>, %i: tensor<?xi32>, %o: tensor<?xi32>, %w: tensor<?xf32>)
    -> tensor<?x1xf32> {
  %y = qops.embedding_bag %t, %i offsets(%o) weights(%w)
      : (tensor<2x1xf32>, tensor<?xi32>, tensor<?xi32>, tensor<?xf32>) -> tensor<?x1xf32>
  return %y : tensor<?x1xf32>
}
