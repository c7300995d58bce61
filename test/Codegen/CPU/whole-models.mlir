// The passes that look across layers.
//
// DEFINE: %{buffers} = qops-opt %s --qops-to-cpu-kernels=target=avx-vnni --qops-cpu-pack-operands \
// DEFINE:   --canonicalize --qops-bufferize --cse --canonicalize
// RUN: %{buffers} --qops-cpu-overwrite-residuals | FileCheck %s --check-prefix=RESIDUAL
// RUN: %{buffers} --qops-cpu-fuse-bands --canonicalize | FileCheck %s --check-prefix=BANDS
// RUN: %{buffers} --qops-cpu-prefetch-weights | FileCheck %s --check-prefix=CACHED
// RUN: %{buffers} --qops-cpu-prefetch-weights=cached-bytes=0 -o %t
// RUN: FileCheck %s --check-prefix=PREFETCH < %t
// RUN: qops-opt %t --qops-cpu-emit-kernels | FileCheck %s --check-prefix=EMIT

!x = tensor<128x64x!quant.uniform<u8:f32, 0.5>>
!w = tensor<64x64x!quant.uniform<i8:f32, 0.01>>
!row = tensor<1x64x!quant.uniform<u8:f32, 0.5>>
!many = tensor<1024x64x!quant.uniform<i8:f32, 0.01>>
!classes = tensor<1x1024x!quant.uniform<u8:f32, 0.5>>

// An argument is never written. Nor is a residual that the kernel also takes as its input, or that
// is read later.
// RESIDUAL-LABEL: func.func @residuals
// RESIDUAL:         epilogue ({{.*}}%arg0[d0, d1]
// RESIDUAL:         into %[[A:alloc[_0-9]*]] :
// RESIDUAL:         %[[B:.*]] = memref.alloc
// RESIDUAL:         into %[[B]] :
// RESIDUAL:         %[[C:.*]] = memref.alloc
// RESIDUAL:         into %[[C]] :
// RESIDUAL-NOT:     memref.alloc
// RESIDUAL:         epilogue ({{.*}}%[[A]][d0, d1]
// RESIDUAL:         into %[[A]] :
// RESIDUAL:         return %[[A]]
func.func @residuals(%x: !x, %y: !x) -> !x {
  %codes = arith.constant dense<1> : tensor<64x64xi8>
  %w = quant.scast %codes : tensor<64x64xi8> to !w
  %0 = qops.fully_connected %y, %w : (!x, !w) -> !x
  %a = qops.add %0, %x : (!x, !x) -> !x
  %1 = qops.fully_connected %a, %w : (!x, !w) -> !x
  %b = qops.add %1, %a : (!x, !x) -> !x
  %2 = qops.fully_connected %b, %w : (!x, !w) -> !x
  %c = qops.add %2, %a : (!x, !x) -> !x
  %3 = qops.fully_connected %c, %w : (!x, !w) -> !x
  %d = qops.add %3, %a : (!x, !x) -> !x
  return %d : !x
}

// The last layer uses each weight once. Each layer before it has time for half of them.
// CACHED-NOT:     prefetch %
// PREFETCH-LABEL: func.func @classifier
// PREFETCH:         %[[FIRST:.*]] = memref.subview %[[ALL:.*]][0] [32768] [1]
// PREFETCH:         prefetch %[[FIRST]]
// PREFETCH:         %[[SECOND:.*]] = memref.subview %[[ALL]][32768] [32768] [1]
// PREFETCH:         prefetch %[[SECOND]]
// PREFETCH-NOT:     prefetch %
// EMIT-LABEL:     func.func @classifier
// EMIT:             memref.prefetch
func.func @classifier(%x: !x, %row: !row) -> (!x, !classes) {
  %codes = arith.constant dense<1> : tensor<64x64xi8>
  %w = quant.scast %codes : tensor<64x64xi8> to !w
  %0 = qops.fully_connected %x, %w : (!x, !w) -> !x
  %1 = qops.fully_connected %0, %w : (!x, !w) -> !x
  %more = arith.constant dense<1> : tensor<1024x64xi8>
  %many = quant.scast %more : tensor<1024x64xi8> to !many
  %2 = qops.fully_connected %row, %many : (!row, !many) -> !classes
  return %1, %2 : !x, !classes
}

!wide = tensor<2x112x112x96x!quant.uniform<u8:f32, 0.5>>
!thin = tensor<2x112x112x16x!quant.uniform<u8:f32, 0.5>>
!taps = tensor<96x3x3x1x!quant.uniform<i8:f32, 0.01>>
!mix = tensor<16x1x1x96x!quant.uniform<i8:f32, 0.01>>

// The depthwise conv reads two more rows than it writes, and its halo moves with the band.
// BANDS-LABEL: func.func @separable
// BANDS-NOT:     memref.alloc() : memref<2x112x112x96xi8>
// BANDS:         scf.forall (%{{.*}}) in (28)
// BANDS:           %[[BETWEEN:.*]] = memref.alloca() {{.*}} memref<1x8x112x96xi8>
// BANDS:           memref.view {{.*}} to memref<1x10x112x96xi8>
// BANDS:           halo %{{.*}} before [%{{.*}}, 1] of [1, 2]
// BANDS:           into %[[BETWEEN]]
// BANDS:           input <ui8> %[[BETWEEN]]
// BANDS:         qops.kernel = "depthwise_{{.*}}_then_contract_
// PREFETCH-LABEL: func.func @separable
func.func @separable(%x: !wide) -> !thin {
  %codes = arith.constant dense<1> : tensor<96x3x3x1xi8>
  %taps = quant.scast %codes : tensor<96x3x3x1xi8> to !taps
  %0 = qops.conv2d %x, %taps padding = [1, 1, 1, 1] layout = nhwc groups = 96 : (!wide, !taps) -> !wide
  %more = arith.constant dense<1> : tensor<16x1x1x96xi8>
  %mix = quant.scast %more : tensor<16x1x1x96xi8> to !mix
  %1 = qops.conv2d %0, %mix layout = nhwc : (!wide, !mix) -> !thin
  return %1 : !thin
}
