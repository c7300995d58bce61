// Quantize, dequantize, requantize, choose_params, wrap and unwrap, one mistake in each.
// RUN: qops-opt %s --split-input-file --verify-diagnostics

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @shape(%x: tensor<4xf32>) {
  // expected-error @below {{result has dimensions [5], expected [4]}}
  %y = qops.quantize %x : (tensor<4xf32>) -> tensor<5x!u>
  return
}

// -----

func.func @not_quantized(%x: tensor<4xf32>) {
  // expected-error @below {{result has element type 'i8', expected a quantized i8 or u8}}
  %y = qops.quantize %x : (tensor<4xf32>) -> tensor<4xi8>
  return
}

// -----

func.func @chosen_i32(%x: tensor<4xf32>) {
  // expected-error @below {{result has i32 storage, expected params}}
  %y = qops.quantize %x : (tensor<4xf32>) -> tensor<4x!qops.dynamic<i32>>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @static_with_params(%x: tensor<4xf32>, %s: tensor<f32>, %z: tensor<i32>) {
  // expected-error @below {{expected !qops.dynamic to go with params}}
  %y = qops.quantize %x params(%s, %z) : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> tensor<4x!u>
  return
}

// -----

!d = !qops.dynamic<u8>
func.func @scale_type(%x: tensor<4xf32>, %s: tensor<f64>, %z: tensor<i32>) {
  // expected-error @below {{scale has element type 'f64', expected f32}}
  %y = qops.quantize %x params(%s, %z) : (tensor<4xf32>, tensor<f64>, tensor<i32>) -> tensor<4x!d>
  return
}

// -----

func.func @zero_point_shape(%x: tensor<4xf32>, %s: tensor<4xf32>, %z: tensor<i32>) {
  // expected-error @below {{zero point has dimensions [], expected [4]}}
  %y = qops.quantize %x params(%s, %z)
      : (tensor<4xf32>, tensor<4xf32>, tensor<i32>) -> tensor<4x!qops.dynamic<u8, axis = 0>>
  return
}

// -----

!d = !qops.dynamic<u8>
func.func @half_of_params(%x: tensor<4xf32>, %s: tensor<f32>) {
  // expected-error @below {{has half of its params}}
  %y = "qops.quantize"(%x, %s) <{operandSegmentSizes = array<i32: 1, 1, 0>}>
      : (tensor<4xf32>, tensor<f32>) -> tensor<4x!d>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @dequantize_result(%x: tensor<4x!u>) {
  // expected-error @below {{result has element type 'f64', expected f32 or f16 or bf16}}
  %y = qops.dequantize %x : (tensor<4x!u>) -> tensor<4xf64>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @requantize_to_i32(%x: tensor<4x!u>) {
  // expected-error @below {{expected f32 or f16 or bf16 or a quantized i8 or u8}}
  %y = qops.requantize %x : (tensor<4x!u>) -> tensor<4x!quant.uniform<i32:f32, 0.5>>
  return
}

// -----

func.func @no_storage(%x: tensor<4xf32>) {
  // expected-error @below {{storage is missing, expected i8 or u8}}
  %y:2 = qops.choose_params %x : (tensor<4xf32>) -> (tensor<f32>, tensor<i32>)
  return
}

// -----

func.func @wide_storage(%x: tensor<4xf32>) {
  // expected-error @below {{storage is i32, expected i8 or u8}}
  %y:2 = qops.choose_params %x storage = i32 : (tensor<4xf32>) -> (tensor<f32>, tensor<i32>)
  return
}

// -----

func.func @choose_axis(%x: tensor<4xf32>) {
  // expected-error @below {{axis is -1, expected an axis of input, which has rank 1}}
  %y:2 = qops.choose_params %x storage = u8 axis = -1
      : (tensor<4xf32>) -> (tensor<4xf32>, tensor<4xi32>)
  return
}

// -----

func.func @choose_shape(%x: tensor<4xf32>) {
  // expected-error @below {{scale has dimensions [], expected [4]}}
  %y:2 = qops.choose_params %x storage = u8 axis = 0
      : (tensor<4xf32>) -> (tensor<f32>, tensor<4xi32>)
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @wrap_static(%x: tensor<4xi8>) {
  // expected-error @below {{expected !qops.dynamic, !qops.rowwise or !qops.blocked}}
  %y = qops.wrap %x : (tensor<4xi8>) -> tensor<4x!u>
  return
}

// -----

!d = !qops.dynamic<u8>
func.func @part_count(%x: tensor<4xi8>) {
  // expected-error @below {{has 1 parts, expected 3}}
  %y = qops.wrap %x : (tensor<4xi8>) -> tensor<4x!d>
  return
}

// -----

!d = !qops.dynamic<u8>
func.func @signed_storage(%x: tensor<4xui8>, %s: tensor<f32>, %z: tensor<i32>) {
  // expected-error @below {{storage has element type 'ui8', expected 'i8'}}
  %y = qops.wrap %x, %s, %z : (tensor<4xui8>, tensor<f32>, tensor<i32>) -> tensor<4x!d>
  return
}

// -----

!rows = !qops.rowwise<8, fused>
func.func @no_trailer(%x: tensor<2x4x!rows>) {
  // expected-error @below {{storage has dimensions [2, 4], expected [2, 12]}}
  %y = qops.unwrap %x : (tensor<2x4x!rows>) -> tensor<2x4xi8>
  return
}

// -----

func.func @row_params(%x: tensor<2x4x!qops.rowwise<8, separate>>) {
  // expected-error @below {{scale and bias has dimensions [3, 2], expected [2, 2]}}
  %y:2 = qops.unwrap %x
      : (tensor<2x4x!qops.rowwise<8, separate>>) -> (tensor<2x4xi8>, tensor<3x2xf32>)
  return
}
