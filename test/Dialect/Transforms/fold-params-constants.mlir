// Ops on constants are evaluated, unless that fails or only makes the constants larger.
// RUN: qops-opt %s --qops-fold-params --verify-diagnostics -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: qops-opt %t.mlir --qops-fold-params=remarks=false | diff %t.mlir -
// RUN: qops-opt %s --qops-fold-params=remarks=false --mlir-pass-statistics -o %t.mlir 2>&1 \
// RUN:   | FileCheck %s --check-prefix=STATISTICS --implicit-check-not=remark:

// STATISTICS: (S) {{ *[1-9][0-9]*}} constant ops folded

!q = !quant.uniform<i8:f32, 0.5:1>
!rows = !qops.dynamic<i8, axis = 0>

// The rows' scales are 127 / 127 and 254 / 127; -0.5 and 3 / 2 round to even.
// CHECK-LABEL: @weights
// CHECK-NEXT: %[[BYTES:.*]] = arith.constant dense<{{\[}}[127, 0], [2, -127]]> : tensor<2x2xi8>
// CHECK-NEXT: quant.scast %[[BYTES]] {{.*}} to tensor<2x2x!quant.uniform<i8:f32:0, {1.000000e+00,2.000000e+00}>>
// CHECK-NEXT: qops.fully_connected
func.func @weights(%x: tensor<2x!q>) -> tensor<2xf32> {
  %reals = arith.constant dense<[[127.0, -0.5], [3.0, -254.0]]> : tensor<2x2xf32>
  %s, %z = qops.choose_params %reals storage = i8 symmetric axis = 0
      : (tensor<2x2xf32>) -> (tensor<2xf32>, tensor<2xi32>)
  %w = qops.quantize %reals params(%s, %z)
      : (tensor<2x2xf32>, tensor<2xf32>, tensor<2xi32>) -> tensor<2x2x!rows>
  %y = qops.fully_connected %x, %w : (tensor<2x!q>, tensor<2x2x!rows>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// Codes 0 to 3 in one byte, then 1.0 and 4.0 as f16.
// CHECK-LABEL: @row_wise
// CHECK-NEXT: arith.constant dense<{{\[}}[-28, 0, 60, 0, 68]]>
// CHECK-NEXT: qops.wrap
func.func @row_wise() -> tensor<1x4x!qops.rowwise<2, fused>> {
  %reals = arith.constant dense<[[4.0, 5.0, 6.0, 7.0]]> : tensor<1x4xf32>
  %t = qops.quantize %reals : (tensor<1x4xf32>) -> tensor<1x4x!qops.rowwise<2, fused>>
  return %t : tensor<1x4x!qops.rowwise<2, fused>>
}

// CHECK-LABEL: @shared_resource
// CHECK-NEXT: %[[SHARED:.*]] = arith.constant dense_resource<bytes>
// CHECK-NEXT: %[[MOVED:.*]] = arith.constant dense<{{\[}}[1, 3], [2, 4]]>
// CHECK-NEXT: %[[CAST:.*]] = tensor.cast %[[MOVED]]
// CHECK-NEXT: %[[Y:.*]] = quant.scast %[[CAST]]
// CHECK-NEXT: return %[[SHARED]], %[[Y]]
func.func @shared_resource() -> (tensor<2x2xi8>, tensor<?x2x!q>) {
  %bytes = arith.constant dense_resource<bytes> : tensor<2x2xi8>
  %w = quant.scast %bytes : tensor<2x2xi8> to tensor<2x2x!q>
  %y = qops.transpose %w permutation = [1, 0] : (tensor<2x2x!q>) -> tensor<?x2x!q>
  return %bytes, %y : tensor<2x2xi8>, tensor<?x2x!q>
}

// Padding makes this four times as large, and is what a kernel needs.
// CHECK-LABEL: @padded_layout
// CHECK-NEXT: arith.constant dense_resource<folded> : tensor<1x1x128x64x4xi8>
// CHECK-NEXT: quant.scast
// CHECK-NEXT: return
func.func @padded_layout() -> tensor<1x1x128x64x4x!q> {
  %bytes = arith.constant dense<7> : tensor<1x1x128x64xi8>
  %w = quant.scast %bytes : tensor<1x1x128x64xi8> to tensor<1x1x128x64x!q>
  %y = qops.convert_layout %w from nchw to nchw4
      : (tensor<1x1x128x64x!q>) -> tensor<1x1x128x64x4x!q>
  return %y : tensor<1x1x128x64x4x!q>
}

// CHECK-LABEL: @large_only_inside
// CHECK-NEXT: arith.constant dense<3> : tensor<256x256xi8>
// CHECK-NEXT: quant.scast
// CHECK-NEXT: return
func.func @large_only_inside() -> tensor<256x256x!quant.uniform<i8:f32, 1.0>> {
  %bytes = arith.constant dense<7> : tensor<256x256xi8>
  %w = quant.scast %bytes : tensor<256x256xi8> to tensor<256x256x!q>
  %reals = qops.dequantize %w : (tensor<256x256x!q>) -> tensor<256x256xf32>
  %y = qops.quantize %reals : (tensor<256x256xf32>) -> tensor<256x256x!quant.uniform<i8:f32, 1.0>>
  return %y : tensor<256x256x!quant.uniform<i8:f32, 1.0>>
}

// CHECK-LABEL: @would_grow
// CHECK: qops.dequantize
// CHECK: qops.add
func.func @would_grow() -> (tensor<256x256xf32>, tensor<4096x4096xf32>) {
  %bytes = arith.constant dense<7> : tensor<256x256xi8>
  %w = quant.scast %bytes : tensor<256x256xi8> to tensor<256x256x!q>
  // expected-remark @below {{is not folded: 65536 bytes of constants would become 262144}}
  %reals = qops.dequantize %w : (tensor<256x256x!q>) -> tensor<256x256xf32>
  %column = arith.constant dense<1.0> : tensor<4096x1xf32>
  %row = arith.constant dense<2.0> : tensor<4096xf32>
  // expected-remark @below {{is not folded: its result is much larger}}
  %sum = qops.add %column, %row : (tensor<4096x1xf32>, tensor<4096xf32>) -> tensor<4096x4096xf32>
  return %reals, %sum : tensor<256x256xf32>, tensor<4096x4096xf32>
}

// CHECK-LABEL: @left_for_fusion
// CHECK: qops.dequantize
func.func @left_for_fusion(%x: tensor<2xf32>) -> tensor<2xf32> {
  %bytes = arith.constant dense<7> : tensor<2x2xi8>
  %w = quant.scast %bytes : tensor<2x2xi8> to tensor<2x2x!q>
  // expected-remark @below {{is not folded: a float op uses it}}
  %reals = qops.dequantize %w : (tensor<2x2x!q>) -> tensor<2x2xf32>
  %y = qops.fully_connected %x, %reals : (tensor<2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// CHECK-LABEL: @would_fail
// CHECK: qops.gather
// CHECK: qops.relu
// CHECK: qops.relu
func.func @would_fail() -> (tensor<f32>, tensor<2xf32>) {
  %table = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %id = arith.constant dense<2> : tensor<i32>
  // expected-remark @below {{index 2 is outside the table's 2 rows}}
  %row = qops.gather %table, %id : (tensor<2xf32>, tensor<i32>) -> tensor<f32>
  // expected-remark @below {{'qops.gather' op index 2}}
  %a = qops.relu %row : (tensor<f32>) -> tensor<f32>
  %elided = arith.constant dense_resource<__elided__> : tensor<2xf32>
  // expected-remark @below {{has 0 bytes in its resource, expected 8}}
  %b = qops.relu %elided : (tensor<2xf32>) -> tensor<2xf32>
  return %a, %b : tensor<f32>, tensor<2xf32>
}

// Upstream would erase the pair, and its rounding with it.
// CHECK-LABEL: @upstream_casts
// CHECK-NEXT: %[[ROUNDED:.*]] = arith.constant dense<[5.000000e-01, 6.300000e+01]>
// CHECK-NEXT: quant.qcast %arg0
// CHECK-NEXT: quant.dcast
func.func @upstream_casts(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %reals = arith.constant dense<[0.4, 100.0]> : tensor<2xf32>
  %0 = quant.qcast %reals : tensor<2xf32> to tensor<2x!q>
  %1 = quant.dcast %0 : tensor<2x!q> to tensor<2xf32>
  %2 = quant.qcast %x : tensor<2xf32> to tensor<2x!q>
  %3 = quant.dcast %2 : tensor<2x!q> to tensor<2xf32>
  return %1, %3 : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @scalars_and_empty_tensors
// CHECK-DAG: arith.constant 3 : index
// CHECK-DAG: arith.constant true
// CHECK-DAG: arith.constant dense<> : tensor<0xi8>
// CHECK-NOT: qops.quantize
// CHECK: return
func.func @scalars_and_empty_tensors() -> (index, i1, tensor<0x!qops.dynamic<u8>>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %sum = arith.addi %c1, %c2 : index
  %less = arith.cmpi slt, %c1, %c2 : index
  %none = arith.constant dense<> : tensor<0xf32>
  %q = qops.quantize %none : (tensor<0xf32>) -> tensor<0x!qops.dynamic<u8>>
  return %sum, %less, %q : index, i1, tensor<0x!qops.dynamic<u8>>
}

// CHECK: bytes: "0x0100000001020304"
{-# dialect_resources: { builtin: { bytes: "0x0100000001020304" } } #-}
