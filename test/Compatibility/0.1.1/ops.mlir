!a = tensor<1x?x!quant.uniform<u8:f32, 1.0>>
!b = tensor<?x1x!quant.uniform<u8:f32, 0.5>>

func.func @main(%a: !a, %b: !b) -> tensor<1x1xf32> {
  %c1 = arith.constant 1 : index
  %depth = tensor.dim %a, %c1 : !a
  %ok = arith.cmpi sgt, %depth, %c1 : index
  qops.assert %ok, "dimension 1 is {0}, expected more than {1}" (%depth, %c1 : index, index)
  %y = qops.matmul %a, %b wide_sums : (!a, !b) -> tensor<1x1xf32>
  return %y : tensor<1x1xf32>
}
