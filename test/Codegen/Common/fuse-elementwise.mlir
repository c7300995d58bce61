// RUN: qops-opt %s --qops-lower-to-linalg --qops-fuse-elementwise \
// RUN:   | FileCheck %s --implicit-check-not=linalg.generic

!q = !quant.uniform<u8:f32, 0.5:3>

// Both roundings stay.
// CHECK-LABEL: @chain(
// CHECK: linalg.generic
// CHECK-COUNT-2: math.roundeven
func.func @chain(%x: tensor<8xf32>, %y: tensor<8x!q>) -> tensor<8x!q> {
  %0 = qops.quantize %x : (tensor<8xf32>) -> tensor<8x!q>
  %1 = qops.add %0, %y : (tensor<8x!q>, tensor<8x!q>) -> tensor<8x!q>
  return %1 : tensor<8x!q>
}

// Fused, each element would be quantized four times.
// CHECK-LABEL: @broadcast(
// CHECK-COUNT-2: linalg.generic
func.func @broadcast(%x: tensor<8xf32>, %y: tensor<4x8x!q>) -> tensor<4x8x!q> {
  %0 = qops.quantize %x : (tensor<8xf32>) -> tensor<8x!q>
  %1 = qops.add %0, %y : (tensor<8x!q>, tensor<4x8x!q>) -> tensor<4x8x!q>
  return %1 : tensor<4x8x!q>
}
