// Prepared weights that avx2 packs with flips.
!x = tensor<4x24x!quant.uniform<u8:f32, 1.0>>
!w = tensor<16x24x!quant.uniform<i8:f32, 1.0>>

func.func @main(%x: !x, %w: !w {qops.constant}) -> tensor<4x16xi32>
    attributes {qops.cpu_schedule = "contract_4x16_vpmaddubsw_by2_flips"} {
  %y = qops.fully_connected %x, %w : (!x, !w) -> tensor<4x16xi32>
  return %y : tensor<4x16xi32>
}
