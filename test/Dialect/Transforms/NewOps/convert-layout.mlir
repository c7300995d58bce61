// RUN: qops-new-ops-test %s --qops-convert-layout=to=nhwc | FileCheck %s --check-prefix=NHWC
// RUN: qops-new-ops-test %s --qops-convert-layout=to=nchw4 --verify-diagnostics \
// RUN:   | FileCheck %s --check-prefix=NCHW4

// Each layout gives the same bits.
// DEFINE: %{run} = qops-run --target=reference --random-inputs
// RUN: qops-new-ops-test %s --lower -o %t.nchw.mlir
// RUN: qops-new-ops-test %s --qops-convert-layout=to=nhwc --lower -o %t.nhwc.mlir
// RUN: qops-new-ops-test %s --qops-convert-layout=to=nchw4 --lower -o %t.nchw4.mlir
// RUN: %{run} %t.nchw.mlir --output=%t.nchw.npy
// RUN: %{run} %t.nhwc.mlir --output=%t.nhwc.npy
// RUN: %{run} %t.nchw4.mlir --output=%t.nchw4.npy
// RUN: cmp %t.nchw.npy %t.nhwc.npy
// RUN: cmp %t.nchw.npy %t.nchw4.npy

!f = tensor<1x3x4x5xf32>
!q = tensor<1x3x4x5x!qops.dynamic<u8>>
!gate = tensor<1x3x1x1x!qops.dynamic<u8>>

// NHWC:       qops.avg_pool2d {{.*}} layout = nhwc
// NHWC-NEXT:  qops.test_mul {{.*}} -> tensor<1x4x5x3x!qops.dynamic<u8>>
// NHWC-NEXT:  qops.test_complement {{.*}} -> tensor<1x4x5x3x!qops.dynamic<u8>>
// NHWC-NEXT:  qops.max_pool2d {{.*}} layout = nhwc

// Only the op that maps zero to zero may work on a padded block of channels.
// NCHW4:      qops.avg_pool2d {{.*}} layout = nchw4
// NCHW4-NEXT: qops.test_mul {{.*}} -> tensor<1x1x4x5x4x!qops.dynamic<u8>>
// NCHW4-NEXT: qops.convert_layout {{.*}} from nchw4 to nchw
// NCHW4-NEXT: qops.test_complement {{.*}} -> tensor<1x3x4x5x!qops.dynamic<u8>>
// NCHW4-NEXT: qops.convert_layout {{.*}} from nchw to nchw4
func.func @main(%x: !f) -> !f {
  %q = qops.quantize %x : (!f) -> !q
  %0 = qops.max_pool2d %q kernel = [2, 2] padding = [0, 0, 1, 1] : (!q) -> !q
  %1 = qops.avg_pool2d %0 global : (!q) -> !gate
  %2 = qops.test_mul %0, %1 : (!q, !gate) -> !q
  // expected-remark @below {{stays in nchw: the channels that pad its last block would not stay zero}}
  %3 = qops.test_complement %2 : (!q) -> !q
  %4 = qops.max_pool2d %3 kernel = [2, 2] padding = [0, 0, 1, 1] : (!q) -> !q
  %y = qops.dequantize %4 : (!q) -> !f
  return %y : !f
}
