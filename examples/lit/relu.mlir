// RUN: qops-opt %s --qops-lower-to-linalg | FileCheck %s
// CHECK-LABEL: func.func @main
// CHECK: linalg.generic
// CHECK-NOT: qops.relu

// RUN: qops-run %s --input 'dense<[-1.0, 2.0]> : tensor<2xf32>' | FileCheck %s --check-prefix=VALUES
// VALUES: [0, 2]

// RUN: not qops-run %s --input 'dense<1.0> : tensor<3xf32>' 2>&1 | FileCheck %s --check-prefix=SHAPE
// SHAPE: error:

func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = qops.relu %x : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
