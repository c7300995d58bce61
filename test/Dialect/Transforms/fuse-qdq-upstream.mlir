// What every pipeline does. Scales are powers of two, so that float sums are exact too.
// RUN: qops-opt %s --qops-fuse-qdq=upstream-only --verify-diagnostics -o %t
// RUN: FileCheck %s < %t
// RUN: sed 's/{fused/{qops.keep_float, fused/' %s > %t.float.mlir
// RUN: qops-opt %t.float.mlir --qops-fuse-qdq=upstream-only 2> /dev/null | FileCheck %s --check-prefix=KEPT
// RUN: %check_pass %s --qops-fuse-qdq=upstream-only reference host

!x = !quant.uniform<i8:f32, 0.125:3>
!y = !quant.uniform<i8:f32, 0.3:-5>
!image = tensor<1x2x5x5xf32>
!codes = tensor<1x2x5x5x!x>

// Our own float ops, and an add between casts, are defined to the bit.
// CHECK-LABEL: @exact_ops_stay
// CHECK: qops.matmul {{.*}} -> tensor<1x2x5x5xf32>
// CHECK: arith.addf
// CHECK: qops.quantize
// CHECK: qops.matmul {{.*}}xf32>, tensor<1x2x5x5xf32>)
// CHECK-NOT: qops.requantize
// CHECK-NOT: pinned
func.func @exact_ops_stay(%x: !codes) -> (tensor<1x2x5x5x!y>, tensor<1x2x5x5x!y>, !image, tensor<1x2x5x5x!y>) {
  %a = quant.dcast %x : !codes to !image
  %0 = qops.matmul %x, %x : (!codes, !codes) -> !image
  %1 = quant.qcast %0 : !image to tensor<1x2x5x5x!y>
  %2 = arith.addf %a, %a : !image
  %3 = quant.qcast %2 : !image to tensor<1x2x5x5x!y>
  // expected-warning @+1 {{stays float: it is written so; --qops-fuse-qdq makes it an integer op}}
  %4 = qops.matmul %a, %a : (!image, !image) -> !image
  %5 = quant.qcast %a : !image to tensor<1x2x5x5x!y>
  return %1, %3, %4, %5 : tensor<1x2x5x5x!y>, tensor<1x2x5x5x!y>, !image, tensor<1x2x5x5x!y>
}

// CHECK-LABEL: @relu6_between_casts
// CHECK-NOT: f32>
// CHECK: arith.minsi %{{.+}}, %c51_i8
func.func @relu6_between_casts(%x: !codes) -> !codes {
  %zero = arith.constant dense<0.0> : !image
  %six = arith.constant dense<6.0> : !image
  %0 = quant.dcast %x : !codes to !image
  %1 = arith.maximumf %0, %zero : !image
  %2 = arith.minimumf %1, %six : !image
  %3 = quant.qcast %2 : !image to !codes
  return %3 : !codes
}

// Codes from -128 up end at real zero already.
// CHECK-LABEL: @implied_relu
// CHECK-NEXT: qops.quantize %arg0
func.func @implied_relu(%x: !image) -> tensor<1x2x5x5x!quant.uniform<i8:f32, 0.01:-128>> {
  %zero = arith.constant dense<0.0> : !image
  %0 = arith.maxnumf %x, %zero : !image
  %1 = quant.qcast %0 : !image to tensor<1x2x5x5x!quant.uniform<i8:f32, 0.01:-128>>
  return %1 : tensor<1x2x5x5x!quant.uniform<i8:f32, 0.01:-128>>
}

// The padding reaches past the last window.
// CHECK-LABEL: @max_pool
// CHECK-NEXT: qops.max_pool2d %arg0 kernel = [2, 2] strides = [2, 2] padding = [0, 0, 1, 1]
// CHECK-NEXT: return
func.func @max_pool(%x: !codes) -> tensor<1x2x3x3x!x> {
  %lowest = arith.constant 0xFF800000 : f32
  %0 = quant.dcast %x : !codes to !image
  %1 = tensor.pad %0 low[0, 0, 0, 0] high[0, 0, 2, 2] {
  ^bb0(%n: index, %c: index, %h: index, %w: index):
    tensor.yield %lowest : f32
  } : !image to tensor<1x2x7x7xf32>
  %window = tensor.empty() : tensor<2x2xf32>
  %init = tensor.splat %lowest : tensor<1x2x3x3xf32>
  %2 = linalg.pooling_nchw_max {strides = dense<2> : vector<2xi64>, dilations = dense<1> : vector<2xi64>}
      ins(%1, %window : tensor<1x2x7x7xf32>, tensor<2x2xf32>) outs(%init : tensor<1x2x3x3xf32>)
      -> tensor<1x2x3x3xf32>
  %3 = quant.qcast %2 : tensor<1x2x3x3xf32> to tensor<1x2x3x3x!x>
  return %3 : tensor<1x2x3x3x!x>
}

// The slice has the scales of channels 1 and 3.
// CHECK-LABEL: @sliced_weights
// CHECK: qops.fully_connected {{.*}}<i8:f32:0, {2.500000e-01,2.000000e+00}>
// KEPT-LABEL: @sliced_weights
// KEPT: linalg.matmul
func.func @sliced_weights(%x: tensor<3x8x!x>, %w: tensor<4x8x!quant.uniform<i8:f32:0, {0.5, 0.25, 1.0, 2.0}>>)
    -> tensor<3x2xf32> {
  %0 = quant.dcast %x : tensor<3x8x!x> to tensor<3x8xf32>
  %1 = quant.dcast %w : tensor<4x8x!quant.uniform<i8:f32:0, {0.5, 0.25, 1.0, 2.0}>> to tensor<4x8xf32>
  %2 = tensor.extract_slice %1[1, 0] [2, 8] [2, 1] : tensor<4x8xf32> to tensor<2x8xf32>
  %zero = arith.constant dense<0.0> : tensor<3x2xf32>
  %3 = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                                      affine_map<(m, n, k) -> (m, n)>] {fused}
      ins(%0, %2 : tensor<3x8xf32>, tensor<2x8xf32>) outs(%zero : tensor<3x2xf32>) -> tensor<3x2xf32>
  return %3 : tensor<3x2xf32>
}

func.func @wide_integers(%x: tensor<4x4xi16>, %init: tensor<4x4xi32>) -> tensor<4x4xi32> {
  // expected-warning @+1 {{runs as slow loops: it does not multiply i8 by i8 into i32}}
  %y = linalg.matmul ins(%x, %x : tensor<4x4xi16>, tensor<4x4xi16>) outs(%init : tensor<4x4xi32>) -> tensor<4x4xi32>
  return %y : tensor<4x4xi32>
}
