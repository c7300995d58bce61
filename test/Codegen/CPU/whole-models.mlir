// The passes that look across layers.
//
// DEFINE: %{buffers} = qops-opt %s --qops-to-cpu-kernels=target=avx-vnni --qops-cpu-pack-operands \
// DEFINE:   --canonicalize --qops-bufferize --cse --canonicalize
// RUN: %{buffers} --qops-cpu-overwrite-residuals | FileCheck %s --check-prefix=RESIDUAL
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
