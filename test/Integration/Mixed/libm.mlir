// Functions that no instruction computes.
// RUN: %check_random %s host cuda-sim

!q = !quant.uniform<u8:f32, 0.05:120>

// -----
// Math ops that LLVM has no vector form of.
!v = tensor<43xf32>
func.func @main(%x: !v, %y: !v) -> (!v, !v, !v) {
  %low = arith.constant dense<0.0> : !v
  %high = arith.constant dense<0.5> : !v
  %three = arith.constant dense<3> : tensor<43xi32>
  %clamped = math.clampf %x to [%low, %high] : !v
  %cubed = math.fpowi %x, %three : !v, tensor<43xi32>
  %angle = math.atan2 %x, %y : !v
  return %clamped, %cubed, %angle : !v, !v, !v
}

// -----
// Functions that have no instruction.
!v = tensor<43xf32>
func.func @main(%q: tensor<43x!q>) -> (!v, !v, !v, !v) {
  %x = qops.dequantize %q : (tensor<43x!q>) -> !v
  %erf = math.erf %x : !v
  %tanh = math.tanh %x : !v
  %size = math.absf %x : !v
  %log = math.log1p %size : !v
  %power = math.powf %size, %tanh : !v
  return %erf, %tanh, %log, %power : !v, !v, !v, !v
}
