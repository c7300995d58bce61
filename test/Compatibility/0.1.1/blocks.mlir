!weights = tensor<2x16x!qops.blocked<u4, 16, f16, zero_points>>
!codes = tensor<1x16x!qops.blocked<i8, 16, f32>>

func.func @main(%x: tensor<1x16xf32>) -> tensor<1x2xf32> {
  %bytes = arith.constant dense<33> : tensor<2x8xi8>
  %scales = arith.constant dense<[[0.5], [-2.0]]> : tensor<2x1xf16>
  %zero_points = arith.constant dense<[[0], [3]]> : tensor<2x1xi8>
  %w = qops.wrap %bytes, %scales, %zero_points : (tensor<2x8xi8>, tensor<2x1xf16>, tensor<2x1xi8>) -> !weights
  %codes = qops.quantize %x : (tensor<1x16xf32>) -> !codes
  %y = qops.fully_connected %codes, %w : (!codes, !weights) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
