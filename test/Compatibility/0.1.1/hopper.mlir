!table = tensor<4x64x!quant.uniform<u8:f32, 1.0>>
!rows = tensor<?x64x!quant.uniform<u8:f32, 1.0>>
!weights = tensor<64x64x!quant.uniform<i8:f32, 1.0>>

func.func @main(%table: !table, %ids: tensor<?xi64>) -> tensor<?x64xi32> {
  %ones = arith.constant dense<1> : tensor<64x64xi8>
  %w = quant.scast %ones : tensor<64x64xi8> to !weights
  %rows = qops.gather %table, %ids : (!table, tensor<?xi64>) -> !rows
  %y = qops.fully_connected %rows, %w : (!rows, !weights) -> tensor<?x64xi32>
  return %y : tensor<?x64xi32>
}
