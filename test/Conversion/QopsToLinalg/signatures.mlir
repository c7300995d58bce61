// RUN: qops-opt %s --qops-lower-to-linalg --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not="{{[ !]qops\.|quant\.|unrealized}}"

!d = tensor<4x!qops.dynamic<u8>>

// CHECK: @uniform(tensor<4xi8>, tensor<?xi32>)
func.func private @uniform(tensor<4x!quant.uniform<u8:f32, 0.5>>,
                           tensor<?x!quant.uniform<i32:f32, 0.5>>)
// CHECK: @per_axis(tensor<4x6xi8>, tensor<6xf32>, tensor<6xi32>)
func.func private @per_axis(tensor<4x6x!qops.dynamic<i8, axis = 1>>)
// CHECK: @separate(tensor<?x8xi8>, tensor<?x2xf32>)
func.func private @separate(tensor<?x8x!qops.rowwise<8, separate>>)
// CHECK: @fused(tensor<4x16xi8>, tensor<4x8xi8>, tensor<4x6xi8>)
func.func private @fused(tensor<4x8x!qops.rowwise<8, fused>>, tensor<4x8x!qops.rowwise<4, fused>>,
                         tensor<4x8x!qops.rowwise<2, fused>>)

// CHECK: @attributes(tensor<4xi8> {a.x}, tensor<f32> {a.x}, tensor<i32> {a.x}, i1, f32 {a.y})
// CHECK-SAME: -> (tensor<4xi8>, tensor<f32>, tensor<i32>, f32 {a.z})
func.func private @attributes(!d {a.x}, i1, f32 {a.y}) -> (!d, f32 {a.z})

// CHECK-LABEL: @control_flow(
// CHECK: scf.for {{.*}} -> ([[PARTS:tensor<4xi8>, tensor<f32>, tensor<i32>]])
// CHECK: %[[CALL:.+]]:4 = func.call @attributes({{.*}}) : ([[PARTS]], i1, f32) -> ([[PARTS]], f32)
// CHECK: scf.yield %[[CALL]]#0, %[[CALL]]#1, %[[CALL]]#2
// CHECK: scf.if {{.*}} -> ([[PARTS]])
// CHECK: scf.while {{.*}} : ([[PARTS]]) -> ([[PARTS]])
// CHECK: %[[LAST:.+]]:3 = scf.index_switch {{.*}} -> [[PARTS]]
// CHECK: return %[[LAST]]#0, %[[LAST]]#1, %[[LAST]]#2
func.func @control_flow(%x: !d, %n: index, %flag: i1, %real: f32) -> !d {
  %0 = scf.for %i = %n to %n step %n iter_args(%a = %x) -> !d {
    %r:2 = func.call @attributes(%a, %flag, %real) : (!d, i1, f32) -> (!d, f32)
    scf.yield %r#0 : !d
  }
  %1 = scf.if %flag -> !d {
    scf.yield %0 : !d
  } else {
    scf.yield %x : !d
  }
  %2 = scf.while (%a = %1) : (!d) -> !d {
    scf.condition(%flag) %a : !d
  } do {
  ^body(%a: !d):
    scf.yield %x : !d
  }
  %3 = scf.index_switch %n -> !d
  case 1 { scf.yield %2 : !d }
  default { scf.yield %x : !d }
  return %3 : !d
}

// CHECK-LABEL: @cast(
// CHECK: tensor.cast {{.*}} : tensor<4x8xi8> to tensor<?x8xi8>
// CHECK: tensor.cast {{.*}} : tensor<4x2xf32> to tensor<?x2xf32>
!separate = !qops.rowwise<8, separate>
func.func @cast(%x: tensor<4x8x!separate>) -> tensor<?x8x!separate> {
  %0 = tensor.cast %x : tensor<4x8x!separate> to tensor<?x8x!separate>
  return %0 : tensor<?x8x!separate>
}

// A row's width counts its values, not its bytes.
// CHECK-LABEL: @dim(
// CHECK: tensor.dim {{.*}} : tensor<4x?xi8>
// CHECK: %[[WIDTH:.+]] = arith.muli
// CHECK: return %[[WIDTH]]
func.func @dim(%x: tensor<4x?x!qops.rowwise<4, fused>>) -> index {
  %c1 = arith.constant 1 : index
  %0 = tensor.dim %x, %c1 : tensor<4x?x!qops.rowwise<4, fused>>
  return %0 : index
}
