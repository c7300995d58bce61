// RUN: qops-opt %s --qops-cpu-vectorize=target=avx2 --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not="{{linalg\.|masked}}"

// What is left of a static size is one narrower vector.
// CHECK-LABEL: @remainder(
// CHECK: arith.negf {{.*}} : vector<32xf32>
// CHECK: arith.negf {{.*}} : vector<5xf32>
func.func @remainder(%x: memref<1029xf32>, %y: memref<1029xf32>) {
  linalg.negf ins(%x : memref<1029xf32>) outs(%y : memref<1029xf32>)
  return
}

// CHECK-LABEL: @scalar(
// CHECK: scf.for
// CHECK: call @opaque(%{{.+}}) : (f32) -> f32
func.func @scalar(%x: memref<64xf32>) {
  // expected-warning@+1 {{this op has no vector form, and runs as scalar loops}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%x : memref<64xf32>) {
  ^body(%a: f32):
    %0 = func.call @opaque(%a) : (f32) -> f32
    linalg.yield %0 : f32
  }
  return
}
func.func private @opaque(f32) -> f32
