// Faults that users have reported against other tools, each with its right result, on every target.
// A scale is 1 and a zero point 0 unless the case gives another.

// RUN: %check_corners %s %targets avx2 amx
// RUN: %if qemu-aarch64 %{ %check_corners %s library:aarch64-i8mm %}
// RUN: %if full %{ %check_corners %s avx512 avx-vnni avx512-vnni %}
// RUN: %if full && qemu-aarch64 %{ %check_corners %s library:aarch64 library:aarch64-dotprod %}

!i8 = !quant.uniform<i8:f32, 1.0>
!u8 = !quant.uniform<u8:f32, 1.0>

// -----
// u8 [255, 255] dot s8 [127, 127] is 64770, more than 16 bits hold. Constant weights get other code.
// in: u8 [[255, 255]]; i8 [[127, 127]]
// out: i32 [[64770]]; i32 [[64770]]
func.func @main(%x: tensor<1x2x!u8>, %w: tensor<1x2x!i8>) -> (tensor<1x1xi32>, tensor<1x1xi32>) {
  %bytes = arith.constant dense<127> : tensor<1x2xi8>
  %constant = quant.scast %bytes : tensor<1x2xi8> to tensor<1x2x!i8>
  %0 = qops.fully_connected %x, %w : (tensor<1x2x!u8>, tensor<1x2x!i8>) -> tensor<1x1xi32>
  %1 = qops.fully_connected %x, %constant : (tensor<1x2x!u8>, tensor<1x2x!i8>) -> tensor<1x1xi32>
  return %0, %1 : tensor<1x1xi32>, tensor<1x1xi32>
}

// -----
// Padding is the zero point, here 10, and not the byte 0.
// in: u8 [[[[11, 11, 11]] * 3]]; i8 [[[[1, 1, 1]] * 3]]
// out: i32 [[[[4, 6, 4], [6, 9, 6], [4, 6, 4]]]]
!x = tensor<1x1x3x3x!quant.uniform<u8:f32, 1.0:10>>
func.func @main(%x: !x, %w: tensor<1x1x3x3x!i8>) -> tensor<1x1x3x3xi32> {
  %y = qops.conv2d %x, %w padding = [1, 1, 1, 1] : (!x, tensor<1x1x3x3x!i8>) -> tensor<1x1x3x3xi32>
  return %y : tensor<1x1x3x3xi32>
}

// -----
// Ties go to even.
// in: f32 [0.5, 1.5, 2.5, -2.5]
// out: i8 [0, 2, 2, -2]
func.func @main(%x: tensor<4xf32>) -> tensor<4x!i8> {
  %y = qops.quantize %x : (tensor<4xf32>) -> tensor<4x!i8>
  return %y : tensor<4x!i8>
}

// -----
// The zero point, here 1, is added after rounding.
// in: f32 [0.5]
// out: i8 [1]
!y = tensor<1x!quant.uniform<i8:f32, 1.0:1>>
func.func @main(%x: tensor<1xf32>) -> !y {
  %y = qops.quantize %x : (tensor<1xf32>) -> !y
  return %y : !y
}

// -----
// The zero point, here -128, is added before saturating.
// in: f32 [200]
// out: i8 [72]
!y = tensor<1x!quant.uniform<i8:f32, 1.0:-128>>
func.func @main(%x: tensor<1xf32>) -> !y {
  %y = qops.quantize %x : (tensor<1xf32>) -> !y
  return %y : !y
}

// -----
// 1.55 / 0.1 is just under 15.5, where multiplying by the reciprocal gives a tie.
// in: f32 [1.55]
// out: i8 [15]
!y = tensor<1x!quant.uniform<i8:f32, 0.1>>
func.func @main(%x: tensor<1xf32>) -> !y {
  %y = qops.quantize %x : (tensor<1xf32>) -> !y
  return %y : !y
}

// -----
// NaN is the zero point, and infinities saturate.
// in: f32 [nan, inf, -inf]
// out: i8 [0, 127, -128]
func.func @main(%x: tensor<3xf32>) -> tensor<3x!i8> {
  %y = qops.quantize %x : (tensor<3xf32>) -> tensor<3x!i8>
  return %y : tensor<3x!i8>
}

// -----
// The parameters chosen for zeros have scale 1.
// in: f32 [0, 0, 0]
// out: u8 [0, 0, 0]; f32 1; i32 0
func.func @main(%x: tensor<3xf32>) -> tensor<3x!qops.dynamic<u8>> {
  %y = qops.quantize %x : (tensor<3xf32>) -> tensor<3x!qops.dynamic<u8>>
  return %y : tensor<3x!qops.dynamic<u8>>
}

// -----
// A scale of 1e-39 is an error, at run time...
// in: f32 [1]; f32 1e-39; i32 0
// error: scale
!y = tensor<1x!qops.dynamic<i8>>
func.func @main(%x: tensor<1xf32>, %s: tensor<f32>, %z: tensor<i32>) -> !y {
  %y = qops.quantize %x params(%s, %z) : (tensor<1xf32>, tensor<f32>, tensor<i32>) -> !y
  return %y : !y
}

// -----
// ...and in a type.
// in: f32 [1]
// error: scale
!y = tensor<1x!quant.uniform<i8:f32, 1.0e-39>>
func.func @main(%x: tensor<1xf32>) -> !y {
  %y = qops.quantize %x : (tensor<1xf32>) -> !y
  return %y : !y
}

// -----
// u8 200 with zero point 128 is not read as signed.
// in: u8 [[200]]; i8 [[1]]
// out: i32 [[72]]
!x = tensor<1x1x!quant.uniform<u8:f32, 1.0:128>>
func.func @main(%x: !x, %w: tensor<1x1x!i8>) -> tensor<1x1xi32> {
  %y = qops.fully_connected %x, %w : (!x, tensor<1x1x!i8>) -> tensor<1x1xi32>
  return %y : tensor<1x1xi32>
}

// -----
// Relu clamps at the zero point, here -5.
// in: i8 [-10, -3, 4]
// out: i8 [-5, -3, 4]
!x = tensor<3x!quant.uniform<i8:f32, 1.0:-5>>
func.func @main(%x: !x) -> !x {
  %y = qops.relu %x : (!x) -> !x
  return %y : !x
}

// -----
// With 3 channels and zero point 1, the fourth lane of a dot product adds nothing.
// in: u8 [[1, 2, 3]]; i8 [[1, 1, 1]]
// out: i32 [[3]]
!x = tensor<1x3x!quant.uniform<u8:f32, 1.0:1>>
func.func @main(%x: !x, %w: tensor<1x3x!i8>) -> tensor<1x1xi32> {
  %y = qops.fully_connected %x, %w : (!x, tensor<1x3x!i8>) -> tensor<1x1xi32>
  return %y : tensor<1x1xi32>
}

// -----
// An empty batch gives an empty batch, whether the type says so or not.
// in: u8 empty(0, 4); u8 empty(0, 4); i8 [[1, 1, 1, 1]] * 3
// out: u8 empty(0, 3); u8 empty(0, 3)
!w = tensor<3x4x!i8>
func.func @main(%a: tensor<0x4x!u8>, %b: tensor<?x4x!u8>, %w: !w) -> (tensor<0x3x!u8>, tensor<?x3x!u8>) {
  %0 = qops.fully_connected %a, %w : (tensor<0x4x!u8>, !w) -> tensor<0x3x!u8>
  %1 = qops.fully_connected %b, %w : (tensor<?x4x!u8>, !w) -> tensor<?x3x!u8>
  return %0, %1 : tensor<0x3x!u8>, tensor<?x3x!u8>
}

// -----
// The mean of an empty bag is 0.
// in: u8 [[2], [4]]; f32 [[1, 0], [1, 0]]; i64 [0, 1]; i32 [0, 2, 0]
// out: f32 [[0], [3], [0]]
// Index 2 in a table of two rows is an error. In a library, reading that row would hit a guard page.
// in: u8 [[2], [4]]; f32 [[1, 0], [1, 0]]; i64 [0, 2]; i32 [0, 2, 0]
// error: index
!table = tensor<2x1x!qops.rowwise<8, separate>>
func.func @main(%table: !table, %indices: tensor<2xi64>, %lengths: tensor<3xi32>) -> tensor<3x1xf32> {
  %y = qops.embedding_bag %table, %indices lengths(%lengths) mode = mean
      : (!table, tensor<2xi64>, tensor<3xi32>) -> tensor<3x1xf32>
  return %y : tensor<3x1xf32>
}

// -----
// Each output channel has its own scale, here 1 and 2.
// in: u8 [[10]]; i8 [[1], [1]]
// out: u8 [[10, 20]]
!w = tensor<2x1x!quant.uniform<i8:f32:0, {1.0, 2.0}>>
func.func @main(%x: tensor<1x1x!u8>, %w: !w) -> tensor<1x2x!u8> {
  %y = qops.fully_connected %x, %w : (tensor<1x1x!u8>, !w) -> tensor<1x2x!u8>
  return %y : tensor<1x2x!u8>
}
