// A failure leaves the output file as it was, even where that is the input.
// RUN: cp %s %t.mlir
// RUN: not qops-opt %t.mlir --qops-to-llvm=target=none -o %t.mlir 2>&1 | FileCheck %s --check-prefix=TARGET
// RUN: cmp %s %t.mlir
// TARGET: error: unknown CPU target 'none', expected one of host
// TARGET-NOT: see current operation

// RUN: qops-opt %t.mlir --qops-lower-to-linalg -o %t.mlir
// RUN: FileCheck %s --input-file %t.mlir
// CHECK: func.func @main(%{{.*}}: tensor<4xi8>)

// RUN: not qops-opt %s -o %t.missing/out.mlir 2>&1 | FileCheck %s --check-prefix=UNWRITABLE
// UNWRITABLE: error: {{.*}}out.mlir

!q = tensor<4x!quant.uniform<i8:f32, 0.5>>
func.func @main(%x: !q) -> !q {
  %y = qops.relu %x : (!q) -> !q
  return %y : !q
}
