// RUN: qops-opt %s --split-input-file --verify-diagnostics --qops-find-caches \
// RUN:   --qops-lower-caches | FileCheck %s

!c = tensor<2x?xf32>

// CHECK-LABEL: @step(
// CHECK-SAME: %[[BUFFER:[^:]*]]: memref<2x?xf32> {qops.name = "past"}, %[[NEW:[^:]*]]: tensor<2x?xf32>, %[[LENGTH:[^:]*]]: index) -> index
// CHECK: memref.subview %[[BUFFER]][0, 0] [2, %[[LENGTH]]]
// CHECK: %[[Y:.*]] = qops.append_in_place %{{.*}}, %[[NEW]] axis = 1 into %[[BUFFER]]
// CHECK: %[[ROWS:.*]] = tensor.dim %[[Y]]
// CHECK: return %[[ROWS]]
func.func @step(%past: !c {qops.name = "past"}, %new: !c) -> !c {
  %y = qops.append %past, %new axis = 1 : (!c, !c) -> !c
  return %y : !c
}

// CHECK-LABEL: @no_attention(
// CHECK-NEXT: qops.concat
func.func @no_attention(%past: !c, %new: !c) -> !c {
  %y = qops.concat %past, %new axis = 1 : (!c, !c) -> !c
  return %y : !c
}

// CHECK-LABEL: @called(
// CHECK-NEXT: qops.append %
func.func @called(%past: !c) -> !c {
  %y = qops.append %past, %past axis = 1 : (!c, !c) -> !c
  return %y : !c
}

func.func @caller(%past: !c) -> !c {
  %y = call @called(%past) : (!c) -> !c
  return %y : !c
}

// -----

// expected-error @+1 {{argument 0 has qops.cache, but no result is that argument with rows appended}}
func.func @prepends(%past: tensor<?xf32> {qops.cache}, %new: tensor<?xf32>) -> tensor<?xf32> {
  %y = qops.append %new, %past axis = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

!c = tensor<2x?xf32>

// expected-error @+1 {{another op reads the rows that qops.append may overwrite}}
func.func @reads(%past: !c {qops.cache}, %new: !c, %at: tensor<2xi32>, %n: index) -> (!c, !c) {
  %y = qops.append %past, %new at(%at) length(%n) axis = 1 : (!c, !c, tensor<2xi32>, index) -> !c
  return %y, %past : !c, !c
}

// -----

!c = tensor<?xf32>

// expected-error @+1 {{it is also constant}}
func.func @constant(%past: !c {qops.cache, qops.constant}, %new: !c) -> !c {
  %y = qops.append %past, %new axis = 0 : (!c, !c) -> !c
  return %y : !c
}

// -----

!c = tensor<?xf32>

// expected-error @+1 {{several results append to it}}
func.func @twice(%past: !c {qops.cache}, %new: !c) -> (!c, !c) {
  %y = qops.append %past, %new axis = 0 : (!c, !c) -> !c
  return %y, %y : !c, !c
}
