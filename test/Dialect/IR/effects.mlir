// Ops have no effects but may fail on bad data: they are inlined, merged and erased, but never run
// where the program would not have run them.
// RUN: qops-opt %s --inline --cse --loop-invariant-code-motion | FileCheck %s

func.func private @lookup(%table: tensor<4xf32>, %id: tensor<i32>) -> tensor<f32> {
  %row = qops.gather %table, %id : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
  return %row : tensor<f32>
}

// CHECK-LABEL: @merged
// CHECK-NEXT: %[[ROW:.*]] = qops.gather
// CHECK-NEXT: return %[[ROW]], %[[ROW]]
func.func @merged(%table: tensor<4xf32>, %id: tensor<i32>) -> (tensor<f32>, tensor<f32>) {
  %a = call @lookup(%table, %id) : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
  %b = qops.gather %table, %id : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
  %unused = qops.relu %b : (tensor<f32>) -> tensor<f32>
  return %a, %b : tensor<f32>, tensor<f32>
}

// CHECK-LABEL: @not_hoisted
// CHECK: scf.for
// CHECK-NEXT: qops.gather
func.func @not_hoisted(%table: tensor<4xf32>, %id: tensor<i32>, %x: tensor<f32>, %n: index)
    -> tensor<f32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %x) -> tensor<f32> {
    %row = qops.gather %table, %id : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
    %next = qops.add %sum, %row : (tensor<f32>, tensor<f32>) -> tensor<f32>
    scf.yield %next : tensor<f32>
  }
  return %y : tensor<f32>
}
