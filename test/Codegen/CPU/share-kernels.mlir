// DEFINE: %{share} = qops-opt %s --split-input-file --qops-cpu-share-kernels=least-repeats=1
// RUN: %{share} | FileCheck %s
// RUN: %{share} --qops-cpu-hoist-scratch | FileCheck %s --check-prefix=SCRATCH

// A factor that differs becomes an argument, and one that does not stays a constant. A bound sets
// two ops apart.
// CHECK-LABEL: func.func @scales
// CHECK-DAG:     %[[TWO:.*]] = arith.constant 2.0
// CHECK-DAG:     %[[THREE:.*]] = arith.constant 3.0
// CHECK:         call @shared_generic(%arg0, %arg1, %[[TWO]])
// CHECK:         call @shared_generic(%arg1, %arg1, %[[THREE]])
// CHECK:         linalg.generic
// CHECK:       func.func private @shared_generic(
// CHECK-SAME:    qops.shared
// CHECK:         arith.constant 6.0
#each = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
func.func @scales(%a: memref<?xf32>, %b: memref<?xf32>) {
  %two = arith.constant 2.0 : f32
  %three = arith.constant 3.0 : f32
  %six = arith.constant 6.0 : f32
  linalg.generic #each ins(%a : memref<?xf32>) outs(%b : memref<?xf32>) {
  ^bb0(%x: f32, %y: f32):
    %0 = arith.mulf %x, %two : f32
    %1 = arith.minnumf %0, %six : f32
    linalg.yield %1 : f32
  }
  linalg.generic #each ins(%b : memref<?xf32>) outs(%b : memref<?xf32>) {
  ^bb0(%x: f32, %y: f32):
    %0 = arith.mulf %x, %three : f32
    %1 = arith.minnumf %0, %six : f32
    linalg.yield %1 : f32
  }
  linalg.generic #each ins(%a : memref<?xf32>) outs(%b : memref<?xf32>) {
  ^bb0(%x: f32, %y: f32):
    %0 = arith.mulf %x, %two : f32
    %1 = arith.minnumf %0, %three : f32
    linalg.yield %1 : f32
  }
  return
}

// -----

// SCRATCH-LABEL: func.func @scratch
// SCRATCH:         %[[SIZE:.*]] = memref.dim %arg0
// SCRATCH:         %[[BUFFER:.*]] = memref.alloc(%[[SIZE]])
// SCRATCH:         call @allocates(%arg0, %[[BUFFER]])
// SCRATCH:         scf.if %arg1
// SCRATCH:       func.func private @allocates(
// SCRATCH-NOT:     memref.alloc
// SCRATCH:         memref.copy %arg0, %arg1
// SCRATCH-NOT:   func.func
func.func @scratch(%a: memref<?xf32>, %flag: i1) {
  call @allocates(%a) : (memref<?xf32>) -> ()
  call @may_allocate(%flag) : (i1) -> ()
  return
}

func.func private @allocates(%a: memref<?xf32>) attributes {qops.shared} {
  %c0 = arith.constant 0 : index
  %size = memref.dim %a, %c0 : memref<?xf32>
  %buffer = memref.alloc(%size) : memref<?xf32>
  memref.copy %a, %buffer : memref<?xf32> to memref<?xf32>
  return
}

func.func private @may_allocate(%flag: i1) attributes {qops.shared} {
  scf.if %flag {
    %buffer = memref.alloc() : memref<4xf32>
  }
  return
}
