!x = tensor<1x1x2x2xf32>
!angles = tensor<1x2x1xf32>

func.func @main(%x: !x) -> !x {
  %cos = arith.constant dense<[[[1.0], [0.0]]]> : !angles
  %sin = arith.constant dense<[[[0.0], [1.0]]]> : !angles
  %turned = qops.rotary %x, %cos, %sin : (!x, !angles, !angles) -> !x
  %y = qops.attention %turned, %turned, %x scale = 0.5 causal : (!x, !x, !x) -> !x
  return %y : !x
}
