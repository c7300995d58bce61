// One product, through each step from vector loops to a launch.
//
// RUN: qops-opt %s --qops-to-vector=target=avx-vnni -o %t
// RUN: qops-opt %t --qops-cpu-select-instructions=target=avx-vnni \
// RUN:   | FileCheck %s --check-prefix=SELECT --implicit-check-not=vector.contract
// SELECT: llvm.x86.{{.*}}vpdpbusd
// RUN: qops-opt %t --qops-cpu-select-instructions="target=avx-vnni emulate" \
// RUN:   | FileCheck %s --check-prefix=EMULATE --implicit-check-not="{{vector\.contract|llvm\.x86}}"
// EMULATE: arith.muli {{.*}} : vector
//
// RUN: qops-opt %t --qops-cpu-outline-kernels \
// RUN:   | FileCheck %s --check-prefix=OUTLINE --implicit-check-not=scf.forall
// OUTLINE-DAG: call @[[KERNEL:[^(]+]](
// OUTLINE-DAG: func.func private @[[KERNEL]](%{{.+}}: index, %{{.+}}: index,
//
// RUN: qops-opt %s --qops-to-llvm=target=avx-vnni | FileCheck %s --check-prefix=LAUNCH
// LAUNCH: llvm.call @qopsParallelFor
//
// RUN: not qops-opt %s --qops-to-vector=target=z80 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: unknown CPU target 'z80'

!x = tensor<256x256x!quant.uniform<u8:f32, 0.5:3>>
!w = tensor<256x256x!quant.uniform<i8:f32, 0.01>>
func.func @main(%x: !x, %w: !w) -> !x {
  %0 = qops.fully_connected %x, %w : (!x, !w) -> !x
  return %0 : !x
}
