// RUN: qops-opt %s --qops-lower-to-linalg | FileCheck %s
// RUN: qops-opt %s --qops-lower-to-linalg --canonicalize --cse | FileCheck %s
// RUN: qops-opt %s --qops-lower-to-linalg=errors=status --canonicalize \
// RUN:   | FileCheck %s --check-prefix=STATUS --implicit-check-not=cf.assert
// RUN: qops-opt %s --qops-lower-to-linalg=errors=none \
// RUN:   | FileCheck %s --check-prefix=NONE --implicit-check-not="{{cf.assert|arith.cmp|scf.if}}"

// CHECK: cf.assert %{{.+}}, "{{.*}}error-modes.mlir:[[@LINE+13]]:8: 'qops.dequantize' op scale is not
// CHECK: cf.assert {{.*}}zero point
// CHECK: linalg.generic

// STATUS: qops.messages = ["success", "{{[^"]*}}scale is not{{[^"]*}}", "{{[^"]*}}zero point{{[^"]*}}"]
// STATUS: -> (tensor<8xf32>, i32)
// STATUS-COUNT-2: scf.if
// STATUS: linalg.generic

// NONE: -> tensor<8xf32>
// NONE: linalg.generic

func.func @main(%x: tensor<8x!qops.dynamic<u8>>) -> tensor<8xf32> {
  %0 = qops.dequantize %x : (tensor<8x!qops.dynamic<u8>>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}
