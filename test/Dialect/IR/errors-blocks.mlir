// Blocked and sub-channel types, one mistake in each.
// RUN: qops-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{a block has 3-bit codes, expected 8, 4 or 2}}
!t = !qops.blocked<u3, 32, f16>

// -----

// expected-error @below {{codes are 's4', expected u2, i2}}
!t = !qops.blocked<s4, 32, f16>

// -----

// expected-error @below {{block size is 24, expected a multiple of 16 up to 4096}}
!t = !qops.blocked<u4, 24, f16>

// -----

// expected-error @below {{block size is 0}}
!t = !qops.blocked<u4, 0, f16>

// -----

// expected-error @below {{a block's scale is 'f64', expected f32, f16 or bf16}}
!t = !qops.blocked<u4, 32, f64>

// -----

// expected-error @below {{expected 'transposed' or 'zero_points'}}
!t = !qops.blocked<u4, 32, f16, biases>

// -----

func.func @f(%x: tensor<2x?x!qops.blocked<u4, 32, f16>>) {
  // expected-error @below {{input has blocks along a dimension of size ?, expected a static one}}
  %y = qops.dequantize %x
      : (tensor<2x?x!qops.blocked<u4, 32, f16>>) -> tensor<2x?xf32>
  return
}

// -----

func.func @f(%x: tensor<!qops.blocked<u4, 32, f16>>) {
  // expected-error @below {{input is blocked with rank 0}}
  %y = qops.dequantize %x
      : (tensor<!qops.blocked<u4, 32, f16>>) -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<32x!qops.blocked<u4, 32, f16, transposed>>) {
  // expected-error @below {{input has transposed blocks and rank 1, expected 2}}
  %y = qops.dequantize %x
      : (tensor<32x!qops.blocked<u4, 32, f16, transposed>>) -> tensor<32xf32>
  return
}

// -----

func.func @f(%x: tensor<8x32xi8>, %w: tensor<8x4xf16>) {
  // expected-error @below {{scale has dimensions [8, 4], expected [8, 2]}}
  %y = qops.wrap %x, %w
      : (tensor<8x32xi8>, tensor<8x4xf16>) -> tensor<8x64x!qops.blocked<u4, 32, f16>>
  return
}

// -----

func.func @f(%x: tensor<2x64x!qops.blocked<i8, 16, f32>>, %w: tensor<8x64x!qops.blocked<u4, 32, f16>>) {
  // expected-error @below {{input has a block size of 16, expected the weights' 32}}
  %y = qops.fully_connected %x, %w
      : (tensor<2x64x!qops.blocked<i8, 16, f32>>, tensor<8x64x!qops.blocked<u4, 32, f16>>) -> tensor<2x8xf32>
  return
}

// -----

func.func @f(%x: tensor<2x64x!qops.blocked<u8, 32, f32>>, %w: tensor<8x64x!qops.blocked<u4, 32, f16>>) {
  // expected-error @below {{expected '!qops.blocked<i8, 32, f32>'}}
  %y = qops.fully_connected %x, %w
      : (tensor<2x64x!qops.blocked<u8, 32, f32>>, tensor<8x64x!qops.blocked<u4, 32, f16>>) -> tensor<2x8xf32>
  return
}

// -----

func.func @f(%x: tensor<2x64x!qops.dynamic<u8>>, %w: tensor<8x64x!qops.blocked<u4, 32, f16>>) {
  // expected-error @below {{bf16 or a blocked type}}
  %y = qops.fully_connected %x, %w
      : (tensor<2x64x!qops.dynamic<u8>>, tensor<8x64x!qops.blocked<u4, 32, f16>>) -> tensor<2x8xf32>
  return
}

// -----

func.func @f(%x: tensor<2x64xf32>, %w: tensor<8x64x!qops.blocked<u4, 32, f16>>) {
  // expected-error @below {{result has element type 'i32', expected f32}}
  %y = qops.fully_connected %x, %w
      : (tensor<2x64xf32>, tensor<8x64x!qops.blocked<u4, 32, f16>>) -> tensor<2x8xi32>
  return
}

// -----

func.func @f(%x: tensor<2x64xf32>, %w: tensor<8x64x!qops.blocked<u4, 32, f16>>, %b: tensor<8xi32>) {
  // expected-error @below {{bias has element type 'i32', expected f32}}
  %y = qops.fully_connected %x, %w bias(%b)
      : (tensor<2x64xf32>, tensor<8x64x!qops.blocked<u4, 32, f16>>, tensor<8xi32>) -> tensor<2x8xf32>
  return
}

// -----

func.func @f(%x: tensor<2x64xf32>, %w: tensor<8x64x!qops.blocked<u4, 32, f16>>) {
  // expected-error @below {{weights are blocked, expected f32 to go with round_operands}}
  %y = qops.fully_connected %x, %w round_operands = f16
      : (tensor<2x64xf32>, tensor<8x64x!qops.blocked<u4, 32, f16>>) -> tensor<2x8xf32>
  return
}

// -----

func.func @f(%x: tensor<2x64xf32>, %w: tensor<64x8x!qops.blocked<u4, 32, f16>>) {
  // expected-error @below {{expected '!qops.blocked<u4, 32, f16, transposed>', with blocks along axis 0}}
  %y = qops.matmul %x, %w
      : (tensor<2x64xf32>, tensor<64x8x!qops.blocked<u4, 32, f16>>) -> tensor<2x8xf32>
  return
}

// -----

func.func @f(%x: tensor<2x64xf32>, %w: tensor<64x?x!qops.blocked<u4, 32, f16, transposed>>) {
  // expected-error @below {{weights are blocked with dimensions [64, ?], expected static ones}}
  %y = qops.matmul %x, %w
      : (tensor<2x64xf32>, tensor<64x?x!qops.blocked<u4, 32, f16, transposed>>) -> tensor<2x8xf32>
  return
}

// -----

func.func @f(%x: tensor<2x64xf32>, %w: tensor<64x8x!qops.blocked<u4, 32, f16, transposed>>) {
  // expected-error @below {{weights are blocked, expected no wide_sums}}
  %y = qops.matmul %x, %w wide_sums
      : (tensor<2x64xf32>, tensor<64x8x!qops.blocked<u4, 32, f16, transposed>>) -> tensor<2x8xf32>
  return
}

// -----

func.func @f(%x: tensor<64x8x!qops.blocked<u4, 32, f16, transposed>>, %w: tensor<2xi32>) {
  // expected-error @below {{with blocks along axis 1}}
  %y = qops.gather %x, %w
      : (tensor<64x8x!qops.blocked<u4, 32, f16, transposed>>, tensor<2xi32>) -> tensor<2x8xf32>
  return
}

// -----

func.func @f(%x: tensor<2x16xf32>, %w: tensor<1x16x!quant.uniform<u4:f32:{0:1, 1:8}, {{0.5, 0.25}}>>) {
  // expected-error @below {{weights has a block size of 8 along axis 1, expected a multiple of 16 or the whole axis}}
  %y = qops.fully_connected %x, %w
      : (tensor<2x16xf32>, tensor<1x16x!quant.uniform<u4:f32:{0:1, 1:8}, {{0.5, 0.25}}>>) -> tensor<2x1xf32>
  return
}

// -----

func.func @f(%x: tensor<64x!quant.uniform<i8:f32:{0:16}, {0.5, 0.25}>>) {
  // expected-error @below {{input has scales of dimensions [2], expected [4] for its block sizes}}
  %y = qops.dequantize %x
      : (tensor<64x!quant.uniform<i8:f32:{0:16}, {0.5, 0.25}>>) -> tensor<64xf32>
  return
}

// -----

func.func @f(%x: tensor<?x!quant.uniform<i8:f32:{0:16}, {0.5, 0.25}>>) {
  // expected-error @below {{input is sub-channel with dimensions [?], expected static ones}}
  %y = qops.dequantize %x
      : (tensor<?x!quant.uniform<i8:f32:{0:16}, {0.5, 0.25}>>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<32x!quant.uniform<i16:f32:{0:16}, {0.5, 0.25}>>) {
  // expected-error @below {{input has sub-channel codes of type 'i16', expected integers of 2, 4 or 8 bits}}
  %y = qops.dequantize %x
      : (tensor<32x!quant.uniform<i16:f32:{0:16}, {0.5, 0.25}>>) -> tensor<32xf32>
  return
}

// -----

func.func @f(%x: tensor<32x!quant.uniform<i8:f64:{0:16}, {0.5, 0.25}>>) {
  // expected-error @below {{input has sub-channel scales of type 'f64'}}
  %y = qops.dequantize %x
      : (tensor<32x!quant.uniform<i8:f64:{0:16}, {0.5, 0.25}>>) -> tensor<32xf32>
  return
}

// -----

func.func @f(%x: tensor<32x!quant.uniform<i8:f32:{1:16}, {0.5, 0.25}>>) {
  // expected-error @below {{input has blocks along axis 1, expected an axis below its rank, 1}}
  %y = qops.dequantize %x
      : (tensor<32x!quant.uniform<i8:f32:{1:16}, {0.5, 0.25}>>) -> tensor<32xf32>
  return
}
