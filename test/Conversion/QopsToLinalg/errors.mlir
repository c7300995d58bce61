// RUN: qops-opt %s --split-input-file --verify-diagnostics --qops-lower-to-linalg
// RUN: qops-opt %s --split-input-file --verify-diagnostics --qops-lower-to-linalg=errors=none

// expected-error@+1 {{expected quantized values in a ranked tensor}}
func.func private @scalar(!quant.uniform<i8:f32, 0.5>)

// -----
// expected-error@+1 {{expected quantized values in a ranked tensor}}
func.func private @unranked(tensor<*x!quant.uniform<i8:f32, 0.5>>)

// -----
// expected-error@+1 {{uses a tensor that}}
func.func private @storage(tensor<4x!quant.uniform<i16:f32, 0.5>>)

// -----
!d = !qops.dynamic<u8>
func.func @dynamic(%x: tensor<4x!d>) -> tensor<2x!d> {
  // expected-error@+1 {{which only qops and func ops, scf control flow, tensor.dim and tensor.cast may}}
  %0 = tensor.extract_slice %x[0] [2] [1] : tensor<4x!d> to tensor<2x!d>
  return %0 : tensor<2x!d>
}

// -----
!q = !quant.uniform<i8:f32:0, {0.5, 2.0}>
func.func @per_axis(%x: tensor<?x!q>, %n: index) -> tensor<?x!q> {
  // expected-error@+1 {{whose parameters it cannot follow}}
  %0 = tensor.extract_slice %x[1] [%n] [1] : tensor<?x!q> to tensor<?x!q>
  return %0 : tensor<?x!q>
}

// -----
func.func @known_to_fail(%x: tensor<4xf32>) -> tensor<4x!qops.dynamic<u8>> {
  %scale = arith.constant dense<-1.0> : tensor<f32>
  %zero = arith.constant dense<0> : tensor<i32>
  // expected-error@+1 {{scale is not positive and normal}}
  %0 = qops.quantize %x params(%scale, %zero)
      : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> tensor<4x!qops.dynamic<u8>>
  return %0 : tensor<4x!qops.dynamic<u8>>
}
