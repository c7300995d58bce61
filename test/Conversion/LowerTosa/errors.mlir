// RUN: qops-opt %s --qops-lower-tosa --split-input-file --verify-diagnostics

func.func @unranked(%x: tensor<*xi32>) -> tensor<*xi32> {
  // expected-error @+1 {{has a tensor of unknown rank}}
  %y = tosa.abs %x : (tensor<*xi32>) -> tensor<*xi32>
  return %y : tensor<*xi32>
}

// -----

func.func @unsigned(%x: tensor<4xui8>) -> tensor<4xi32> {
  // expected-error @+1 {{computes on unsigned integers, which in TOSA only rescale does}}
  %y = tosa.cast %x : (tensor<4xui8>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}

// -----

func.func @shift(%x: tensor<4xi32>) -> tensor<4xi32> {
  %s = "tosa.const"() <{values = dense<63> : tensor<1xi8>}> : () -> tensor<1xi8>
  %z = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  // expected-error @+1 {{has the shift 63, expected 2 to 62}}
  %y = tosa.rescale %x, %z, %s, %z, %z {scale32 = true, rounding_mode = SINGLE_ROUND,
      per_channel = false, input_unsigned = false, output_unsigned = false}
      : (tensor<4xi32>, tensor<1xi32>, tensor<1xi8>, tensor<1xi32>, tensor<1xi32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}
