// Quantize, requantize and choose_params at their corners, with values worked out by hand.
// RUN: %check_corners %s %targets

!i = !quant.uniform<i8:f32, 1.0>
!d = !qops.dynamic<u8>
!di = !qops.dynamic<i8>

// -----
// Ties go to even, NaN to the zero point, and infinities saturate.
// in: f32 [0.5, 1.5, 2.5, -2.5, nan, inf, -inf, 3e38]
// out: i8 [0, 2, 2, -2, 0, 127, -128, 127]
func.func @main(%x: tensor<8xf32>) -> tensor<8x!i> {
  %y = qops.quantize %x : (tensor<8xf32>) -> tensor<8x!i>
  return %y : tensor<8x!i>
}

// -----
// The zero point is added after rounding and before saturating. 1.55 / 0.1 is just under 15.5,
// where multiplying by the reciprocal would give a tie.
// in: f32 [0.5, nan]; f32 1; i32 1
// out: i8 [1, 1]; f32 1; i32 1
// in: f32 [200]; f32 1; i32 -128
// out: i8 [72]; f32 1; i32 -128
// in: f32 [1.55]; f32 0.1; i32 0
// out: i8 [15]; f32 0.1; i32 0
// in: f32 [1]; f32 1e-39; i32 0
// error: scale
// in: f32 []; f32 nan; i32 0
// error: scale
// in: f32 [1]; f32 1; i32 128
// error: scale
func.func @main(%x: tensor<?xf32>, %s: tensor<f32>, %z: tensor<i32>) -> tensor<?x!di> {
  %y = qops.quantize %x params(%s, %z) : (tensor<?xf32>, tensor<f32>, tensor<i32>) -> tensor<?x!di>
  return %y : tensor<?x!di>
}

// -----
// A narrow range saturates early.
// in: f32 [-128, 128]
// out: i8 [-127, 127]
!x = !quant.uniform<i8<-127:127>:f32, 1.0>
func.func @main(%x: tensor<2xf32>) -> tensor<2x!x> {
  %y = qops.quantize %x : (tensor<2xf32>) -> tensor<2x!x>
  return %y : tensor<2x!x>
}

// -----
// f32 cannot hold the largest i32, and the zero point is added exactly.
// in: f32 [3e9, -3e9, 16777216]
// out: i32 [2147483647, -2147483648, 16777217]
!x = !quant.uniform<i32:f32, 1.0:1>
func.func @main(%x: tensor<3xf32>) -> tensor<3x!x> {
  %y = qops.quantize %x : (tensor<3xf32>) -> tensor<3x!x>
  return %y : tensor<3x!x>
}

// -----
// The difference needs 33 bits.
// in: i32 [2147483647]
// out: f32 [4294967296]
!x = !quant.uniform<i32:f32, 1.0:-2147483648>
func.func @main(%x: tensor<1x!x>) -> tensor<1xf32> {
  %y = qops.dequantize %x : (tensor<1x!x>) -> tensor<1xf32>
  return %y : tensor<1xf32>
}

// -----
// Chosen parameters cover zero and the finite values.
// in: f32 [0, 0, 0]
// out: u8 [0, 0, 0]; f32 1; i32 0
// in: f32 []
// out: u8 []; f32 1; i32 0
// in: f32 [-10, 500, inf, nan]
// out: u8 [0, 255, 255, 5]; f32 2; i32 5
// in: f32 [1e-40]
// out: u8 [0]; f32 2**-126; i32 0
// in: f32 [-255 * 2.0**120, 255 * 2.0**120]
// out: u8 [0, 255]; f32 2.0**121; i32 128
func.func @main(%x: tensor<?xf32>) -> tensor<?x!d> {
  %y = qops.quantize %x : (tensor<?xf32>) -> tensor<?x!d>
  return %y : tensor<?x!d>
}

// -----
// in: f32 [[-126, 0], [5, 0]]
// out: f32 [2, 1]; i32 [64, 64]
func.func @main(%x: tensor<2x2xf32>) -> (tensor<2xf32>, tensor<2xi32>) {
  %y:2 = qops.choose_params %x storage = u8 symmetric reduce_range axis = 1
      : (tensor<2x2xf32>) -> (tensor<2xf32>, tensor<2xi32>)
  return %y#0, %y#1 : tensor<2xf32>, tensor<2xi32>
}

// -----
// in: i8 [[1, 2], [3, 4]]; f32 [1, 10]; i32 [0, 1]
// out: f32 [[1, 10], [3, 30]]
// in: i8 [[1, 2], [3, 4]]; f32 [1]; i32 [0]
// error: axis
func.func @main(%x: tensor<2x?x!qops.dynamic<i8, axis = 1>>) -> tensor<2x?xf32> {
  %y = qops.dequantize %x : (tensor<2x?x!qops.dynamic<i8, axis = 1>>) -> tensor<2x?xf32>
  return %y : tensor<2x?xf32>
}

// -----
// in: i32 [1, 3, -1000, 1000]
// out: u8 [10, 12, 0, 255]
!x = !quant.uniform<i32:f32, 0.5>
!y = !quant.uniform<u8:f32, 1.0:10>
func.func @main(%x: tensor<4x!x>) -> tensor<4x!y> {
  %y = qops.requantize %x : (tensor<4x!x>) -> tensor<4x!y>
  return %y : tensor<4x!y>
}
