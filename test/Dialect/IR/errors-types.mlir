// Types that no op takes, one mistake in each.
// RUN: qops-opt %s --split-input-file --verify-diagnostics

func.func @encoding(%x: tensor<4xf32, "enc">) {
  // expected-error @below {{input has an encoding, expected a plain tensor}}
  %y = qops.relu %x : (tensor<4xf32, "enc">) -> tensor<4xf32>
  return
}

// -----

func.func @result_encoding(%x: tensor<4xf32>) {
  // expected-error @below {{result has an encoding}}
  %y = qops.relu %x : (tensor<4xf32>) -> tensor<4xf32, "enc">
  return
}

// -----

func.func @too_large(%x: tensor<0x4294967296x4294967296xf32>) {
  // expected-error @below {{input has dimensions [0, 4294967296, 4294967296], expected a product of at most 2^56}}
  %y = qops.relu %x : (tensor<0x4294967296x4294967296xf32>) -> tensor<?x?x?xf32>
  return
}

// -----

func.func @element(%x: tensor<4xf64>) {
  // expected-error @below {{input has element type 'f64', expected f32 or f16 or bf16 or a quantized i8 or u8 or a quantized i32}}
  %y = qops.relu %x : (tensor<4xf64>) -> tensor<4xf64>
  return
}

// -----

func.func @storage(%x: tensor<4x!quant.uniform<i16:f32, 0.5>>) {
  // expected-error @below {{expected a uniform quantization of f32, f16 or bf16 in i8, u8 or i32}}
  %y = qops.dequantize %x : (tensor<4x!quant.uniform<i16:f32, 0.5>>) -> tensor<4xf32>
  return
}

// -----

func.func @expressed(%x: tensor<4x!quant.uniform<i8:f64, 0.5>>) {
  // expected-error @below {{expected a uniform quantization of f32}}
  %y = qops.dequantize %x : (tensor<4x!quant.uniform<i8:f64, 0.5>>) -> tensor<4xf32>
  return
}

// -----

func.func @axis(%x: tensor<4x!qops.dynamic<i8, axis = 1>>) {
  // expected-error @below {{input is quantized along axis 1, expected an axis below its rank, 1}}
  %y = qops.dequantize %x : (tensor<4x!qops.dynamic<i8, axis = 1>>) -> tensor<4xf32>
  return
}

// -----

!per_row = !quant.uniform<i8:f32:0, {0.5, 0.25}>
func.func @scale_count(%x: tensor<3x!per_row>) {
  // expected-error @below {{input has 2 scales, expected 3 for axis 0}}
  %y = qops.dequantize %x : (tensor<3x!per_row>) -> tensor<3xf32>
  return
}

// -----

func.func @subnormal_scale(%x: tensor<4x!quant.uniform<i8:f32, 1.0e-39>>) {
  // expected-error @below {{expected a positive normal f32}}
  %y = qops.dequantize %x : (tensor<4x!quant.uniform<i8:f32, 1.0e-39>>) -> tensor<4xf32>
  return
}

// -----

func.func @zero_point(%x: tensor<4x!quant.uniform<u8:f32, 0.5:256>>) {
  // expected-error @below {{input has zero point 256, expected 0 to 255}}
  %y = qops.dequantize %x : (tensor<4x!quant.uniform<u8:f32, 0.5:256>>) -> tensor<4xf32>
  return
}

// -----

func.func @narrow_zero_point(%x: tensor<4x!quant.uniform<i8<-127:127>:f32, 0.5:-128>>) {
  // expected-error @below {{input has zero point -128, expected -127 to 127}}
  %y = qops.dequantize %x : (tensor<4x!quant.uniform<i8<-127:127>:f32, 0.5:-128>>) -> tensor<4xf32>
  return
}

// -----

!rows = !qops.rowwise<8, fused>
func.func @no_rows(%x: tensor<!rows>) {
  // expected-error @below {{input is row-wise with rank 0, expected at least 1}}
  %y = qops.dequantize %x : (tensor<!rows>) -> tensor<f32>
  return
}

// -----

func.func @half_a_byte(%x: tensor<2x3x!qops.rowwise<4, fused>>) {
  // expected-error @below {{input has a last dimension of 3, expected a multiple of 2 to fill whole bytes}}
  %y = qops.dequantize %x : (tensor<2x3x!qops.rowwise<4, fused>>) -> tensor<2x3xf32>
  return
}

// -----

!per_row = !quant.uniform<i8:f32:0, {0.5, 0.25}>
func.func @unwanted_axis(%x: tensor<2x!per_row>) {
  // expected-error @below {{input is quantized along axis 0, expected one scale for the whole tensor}}
  %y = qops.relu %x : (tensor<2x!per_row>) -> tensor<2x!per_row>
  return
}

// -----

// expected-error @below {{axis is -1, expected at least 0}}
!bad = !qops.dynamic<i8, axis = -1>

// -----

// expected-error @below {{a separate row has 4-bit codes, expected 8}}
!bad = !qops.rowwise<4, separate>

// -----

// expected-error @below {{a fused row has 3-bit codes, expected 8, 4 or 2}}
!bad = !qops.rowwise<3, fused>
