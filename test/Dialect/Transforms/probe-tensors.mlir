// RUN: qops-opt %s --qops-probe-tensors=isolate | FileCheck %s

!table = tensor<8x!qops.dynamic<i32>>
!rows = tensor<2x!qops.dynamic<i32>>

// No parameters can be chosen for `i32`, so the new argument gets those of the tensor.
// CHECK-LABEL: @wide_lookup(
// CHECK-SAME:    %[[FED:[a-z0-9]+]]: tensor<2xf32>)
// CHECK-NEXT:    %[[ROWS:.*]] = qops.gather
// CHECK-NEXT:    %[[PARTS:.*]]:3 = qops.unwrap %[[ROWS]]
// CHECK-NEXT:    %[[Q:.*]] = qops.quantize %[[FED]] params(%[[PARTS]]#1, %[[PARTS]]#2)
// CHECK:         return %[[Q]],
func.func @wide_lookup(%table: !table, %ids: tensor<2xi32>) -> !rows {
  %rows = qops.gather %table, %ids : (!table, tensor<2xi32>) -> !rows
  return %rows : !rows
}

// A probed present is returned twice, so the past is no longer a cache.
// CHECK-LABEL: @cached(
// CHECK-NOT: qops.cache
// CHECK: return
func.func @cached(%past: tensor<?xf32> {qops.cache}, %new: tensor<1xf32>) -> tensor<?xf32> {
  %y = qops.concat %past, %new axis = 0 : (tensor<?xf32>, tensor<1xf32>) -> tensor<?xf32> loc("y")
  return %y : tensor<?xf32>
}
