// A flag that would have no effect is an error.

// DEFINE: %{run} = not qops-run %s --input 'dense<1.0> : tensor<2xf32>'
// RUN: %{run} --seed 1 2>&1 | FileCheck %s -DFLAG=seed -DNEEDS='with --random-inputs'
// RUN: %{run} --shape 0=2 2>&1 | FileCheck %s -DFLAG=shape -DNEEDS='with --random-inputs'
// RUN: %{run} --dynamic-size 2 2>&1 | FileCheck %s -DFLAG=dynamic-size -DNEEDS='with --random-inputs'
// RUN: %{run} --tolerance 1 2>&1 | FileCheck %s -DFLAG=tolerance -DNEEDS='with --verify'
// RUN: %{run} --emulate --target cuda-sim 2>&1 | FileCheck %s -DFLAG=emulate -DNEEDS='on a CPU target'
// CHECK: error: --[[FLAG]] works only [[NEEDS]]

// RUN: %{run} --target avx2 --target reference 2>&1 | FileCheck %s --check-prefix=TWICE -DFLAG=--target
// RUN: not qops-compile %s -o %t.s -o - 2>&1 | FileCheck %s --check-prefix=TWICE -DFLAG=-o
// TWICE: error: [[FLAG]] is given more than once

// RUN: not qops-run %s --random-inputs --shape 0=2 --shape 0=3 2>&1 | FileCheck %s --check-prefix=SHAPES
// SHAPES: error: --shape '0=3': argument 0 has one already

func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}
