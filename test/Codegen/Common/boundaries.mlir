// RUN: qops-opt %s --qops-protect-arguments | FileCheck %s --check-prefix=PROTECT
// RUN: qops-opt %s --qops-own-results | FileCheck %s --check-prefix=OWN

// PROTECT: @arguments(%{{.+}}: tensor<4xf32> {bufferization.writable = false}, %{{.+}}: f32)
func.func @arguments(%x: tensor<4xf32>, %y: f32) {
  return
}

// OWN: @results(%[[X:.+]]: memref<4xf32>)
// OWN: %[[NEW:.+]] = memref.alloc
// OWN-DAG: memref.copy %[[X]], %[[FIRST:.+]] :
// OWN-DAG: memref.copy %[[NEW]], %[[THIRD:.+]] :
// OWN: return %[[FIRST]], %[[NEW]], %[[THIRD]]
!v = memref<4xf32>
func.func @results(%x: !v) -> (!v, !v, !v) {
  %new = memref.alloc() : !v
  return %x, %new, %new : !v, !v, !v
}
