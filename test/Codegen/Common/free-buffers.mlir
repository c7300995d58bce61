// RUN: qops-opt %s --split-input-file --qops-free-buffers | FileCheck %s

func.func private @use(memref<4xf32>)

// CHECK-LABEL: @views_and_results
// CHECK:      %[[A:.*]] = memref.alloc
// CHECK:      call @use
// CHECK-NEXT: memref.dealloc %[[A]]
// CHECK-NOT:  memref.dealloc
func.func @views_and_results() -> memref<4xf32> {
  %a = memref.alloc() : memref<2x2xf32>
  %view = memref.collapse_shape %a [[0, 1]] : memref<2x2xf32> into memref<4xf32>
  call @use(%view) : (memref<4xf32>) -> ()
  %result = memref.alloc() : memref<4xf32>
  return %result : memref<4xf32>
}

// The first result is new on one side, and may be %a. The second is new on both.
// CHECK-LABEL: @branches
// CHECK:      %[[A:.*]] = memref.alloc
// CHECK:      %[[R:.*]]:2 = scf.if %arg0
// CHECK-NOT:  memref.dealloc
// CHECK:      call @use(%[[R]]#1)
// CHECK-NEXT: memref.dealloc %[[R]]#1
// CHECK-NEXT: call @use(%[[R]]#0)
// CHECK-NEXT: memref.dealloc %[[A]]
// CHECK-NEXT: scf.if %arg0
// CHECK-NEXT:   memref.dealloc %[[R]]#0
func.func @branches(%flag: i1) {
  %a = memref.alloc() : memref<4xf32>
  %r:2 = scf.if %flag -> (memref<4xf32>, memref<4xf32>) {
    %b = memref.alloc() : memref<4xf32>
    %c = memref.alloc() : memref<4xf32>
    scf.yield %b, %c : memref<4xf32>, memref<4xf32>
  } else {
    %d = memref.alloc() : memref<4xf32>
    scf.yield %a, %d : memref<4xf32>, memref<4xf32>
  }
  call @use(%r#1) : (memref<4xf32>) -> ()
  call @use(%r#0) : (memref<4xf32>) -> ()
  return
}

// -----

// A result that may be an argument goes to upstream, which copies it then.
// CHECK-LABEL: @unknown_owner
// CHECK: memref.copy
func.func @unknown_owner(%flag: i1, %a: memref<4xf32>) -> memref<4xf32> {
  %b = memref.alloc() : memref<4xf32>
  %r = arith.select %flag, %a, %b : memref<4xf32>
  return %r : memref<4xf32>
}
