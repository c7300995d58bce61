// RUN: echo '{"version": 1, "method": "minmax", "ranges":' > %t.json
// RUN: echo '{"x": [0, 255], "conv": [0, 510], "gated": [-510, 510]}}' >> %t.json
// RUN: qops-new-ops-test %s --qops-quantize-graph=calibration=%t.json | FileCheck %s
// RUN: qops-new-ops-test %s --qops-quantize-graph="calibration=%t.json exclude=gated" \
// RUN:   | FileCheck %s --check-prefix=EXCLUDED

!image = tensor<1x2x4x4xf32>
!filter = tensor<2x2x1x1xf32>

// Between convs, the op works on bytes, and gets its parameters from the table.
// CHECK:      %[[X:.*]] = qops.quantize
// CHECK:      %[[CONV:.*]] = qops.conv2d %[[X]], {{.*}} -> tensor<1x2x4x4x!quant.uniform<u8:f32, 2.000000e+00>>
// CHECK-NEXT: %[[GATED:.*]] = qops.test_mul %[[CONV]], %[[X]] : {{.*}} -> tensor<1x2x4x4x!quant.uniform<u8:f32, 4.000000e+00:128>>
// CHECK-NEXT: qops.conv2d %[[GATED]],

// EXCLUDED: qops.test_mul {{.*}} : (tensor<1x2x4x4xf32>, tensor<1x2x4x4xf32>) -> tensor<1x2x4x4xf32>
func.func @main(%x: !image loc("x")) -> !image {
  %w = arith.constant dense<1.0> : !filter
  %0 = qops.conv2d %x, %w : (!image, !filter) -> !image loc("conv")
  %1 = qops.test_mul %0, %x : (!image, !image) -> !image loc("gated")
  %y = qops.conv2d %1, %w : (!image, !filter) -> !image
  return %y : !image
}
