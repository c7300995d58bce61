// Constant parameters move into types. A second run changes nothing.
// RUN: qops-opt %s --qops-fold-params --verify-diagnostics -o %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: qops-opt %t.mlir --qops-fold-params=remarks=false | diff %t.mlir -

!d = !qops.dynamic<u8>
!v = tensor<4x!d>
!w = !quant.uniform<i8:f32:0, {0.5, 0.25}>

// CHECK-LABEL: @through_a_graph
// CHECK: qops.quantize %arg0 : {{.*}} -> tensor<2x2x!quant.uniform<u8:f32, 5.000000e-01:3>>
// CHECK-NOT: dynamic
// CHECK: return
func.func @through_a_graph(%x: tensor<2x2xf32>, %ids: tensor<3xi32>) -> (tensor<3xf32>, index) {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i32>
  %c0 = arith.constant 0 : index
  %0 = qops.quantize %x params(%s, %z)
      : (tensor<2x2xf32>, tensor<f32>, tensor<i32>) -> tensor<2x2x!d>
  %1 = qops.transpose %0 permutation = [1, 0] : (tensor<2x2x!d>) -> tensor<2x2x!d>
  %2 = qops.reshape %1 : (tensor<2x2x!d>) -> !v
  %3 = tensor.cast %2 : !v to tensor<?x!d>
  %4 = qops.gather %3, %ids : (tensor<?x!d>, tensor<3xi32>) -> tensor<3x!d>
  %y = qops.dequantize %4 : (tensor<3x!d>) -> tensor<3xf32>
  %n = tensor.dim %3, %c0 : tensor<?x!d>
  return %y, %n : tensor<3xf32>, index
}

// CHECK-LABEL: @public_signature
// CHECK-SAME: (%arg0: tensor<4x!qops.dynamic<u8>>) -> tensor<4x!qops.dynamic<u8>>
// CHECK: %[[Y:.*]] = qops.requantize %arg0 : {{.*}} -> tensor<4x!quant.uniform<u8:f32, 5.000000e-01:3>>
// CHECK: %[[BYTES:.*]] = quant.scast %[[Y]]
// CHECK: qops.wrap %[[BYTES]]
func.func @public_signature(%x: !v) -> !v {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i32>
  %y = qops.requantize %x params(%s, %z) : (!v, tensor<f32>, tensor<i32>) -> !v
  return %y : !v
}

// CHECK-LABEL: @half_constant
// CHECK: qops.quantize %arg0 params(%arg1, %{{.*}})
func.func @half_constant(%x: tensor<4xf32>, %s: tensor<f32>) -> !v {
  %z = arith.constant dense<3> : tensor<i32>
  %y = qops.quantize %x params(%s, %z) : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> !v
  return %y : !v
}

// CHECK-LABEL: @computed_from_unwrapped
// CHECK-NOT: dynamic
// CHECK: qops.requantize {{.*}} -> tensor<4x!quant.uniform<u8:f32, 1.000000e+00:3>>
// CHECK-NOT: dynamic
// CHECK: return
func.func @computed_from_unwrapped(%x: tensor<4xf32>) -> tensor<4xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i32>
  %q = qops.quantize %x params(%s, %z) : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> !v
  %parts:3 = qops.unwrap %q : (!v) -> (tensor<4xi8>, tensor<f32>, tensor<i32>)
  %twice = arith.addf %parts#1, %parts#1 : tensor<f32>
  %r = qops.requantize %q params(%twice, %parts#2) : (!v, tensor<f32>, tensor<i32>) -> !v
  %y = qops.dequantize %r : (!v) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @accumulator
// CHECK-NEXT: qops.fully_connected {{.*}} -> tensor<1x2x!quant.uniform<i32:f32:1, {1.000000e+00,5.000000e-01}>>
func.func @accumulator(%x: tensor<1x4x!quant.uniform<u8:f32, 2.0>>, %w: tensor<2x4x!w>)
    -> tensor<1x2xf32> {
  %acc = qops.fully_connected %x, %w
      : (tensor<1x4x!quant.uniform<u8:f32, 2.0>>, tensor<2x4x!w>)
      -> tensor<1x2x!qops.dynamic<i32, axis = 1>>
  %y = qops.dequantize %acc : (tensor<1x2x!qops.dynamic<i32, axis = 1>>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}

// CHECK-LABEL: @through_control_flow
// CHECK-NOT: dynamic
// CHECK: return
func.func @through_control_flow(%x: tensor<4xf32>, %n: index, %flag: i1) -> tensor<4xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i32>
  %c1 = arith.constant 1 : index
  %q = qops.quantize %x params(%s, %z) : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> !v
  %looped:2 = scf.for %i = %c1 to %n step %c1 iter_args(%a = %q, %scale = %s) -> (!v, tensor<f32>) {
    %next = scf.if %flag -> !v {
      %sum = qops.add %a, %q params(%scale, %z) : (!v, !v, tensor<f32>, tensor<i32>) -> !v
      scf.yield %sum : !v
    } else {
      scf.yield %a : !v
    }
    scf.yield %next, %scale : !v, tensor<f32>
  }
  %last = scf.while (%a = %looped#0) : (!v) -> !v {
    scf.condition(%flag) %a : !v
  } do {
  ^body(%b: !v):
    %next = qops.relu %b : (!v) -> !v
    scf.yield %next : !v
  }
  %y = qops.dequantize %last : (!v) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @loop_that_changes_params
// CHECK: scf.for {{.*}} -> (tensor<4x!qops.dynamic<u8>>)
// CHECK-NEXT: qops.requantize {{.*}} : (tensor<4x!qops.dynamic<u8>>) -> tensor<4x!quant.uniform<u8:f32, 2.500000e-01:3>>
// CHECK: qops.dequantize {{.*}} : (tensor<4x!qops.dynamic<u8>>)
func.func @loop_that_changes_params(%x: tensor<4xf32>, %n: index) -> tensor<4xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %other = arith.constant dense<0.25> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i32>
  %c1 = arith.constant 1 : index
  %q = qops.quantize %x params(%s, %z) : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> !v
  %last = scf.for %i = %c1 to %n step %c1 iter_args(%a = %q) -> !v {
    %next = qops.requantize %a params(%other, %z) : (!v, tensor<f32>, tensor<i32>) -> !v
    scf.yield %next : !v
  }
  %y = qops.dequantize %last : (!v) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @agreed
// CHECK-SAME: (%arg0: [[T:tensor<4x!quant.uniform<u8:f32, 5.000000e-01:3>>]], {{.*}}) -> [[T]]
// CHECK-NOT: dynamic
// CHECK: return
func.func private @agreed(%x: !v, %s: tensor<f32>, %again: i1) -> !v {
  %z = arith.constant dense<3> : tensor<i32>
  %sum = qops.add %x, %x params(%s, %z) : (!v, !v, tensor<f32>, tensor<i32>) -> !v
  %y = scf.if %again -> !v {
    %false = arith.constant false
    %deeper = func.call @agreed(%sum, %s, %false) : (!v, tensor<f32>, i1) -> !v
    scf.yield %deeper : !v
  } else {
    scf.yield %sum : !v
  }
  return %y : !v
}

// CHECK-LABEL: @disagreed(%arg0: tensor<4x!qops.dynamic<u8>>)
func.func private @disagreed(%x: !v) {
  return
}

// CHECK-LABEL: @address_taken(%arg0: tensor<4x!qops.dynamic<u8>>)
func.func private @address_taken(%x: !v) {
  return
}

// CHECK-LABEL: @exported(%arg0: tensor<4x!qops.dynamic<u8>>)
func.func @exported(%x: !v) {
  return
}

// CHECK-LABEL: @external(tensor<4x!qops.dynamic<u8>>)
func.func private @external(!v)

func.func @calls(%x: tensor<4xf32>, %unknown: !v, %flag: i1) -> ((!v) -> ()) {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i32>
  %q = qops.quantize %x params(%s, %z) : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> !v
  %a = call @agreed(%q, %s, %flag) : (!v, tensor<f32>, i1) -> !v
  call @disagreed(%a) : (!v) -> ()
  call @disagreed(%unknown) : (!v) -> ()
  call @address_taken(%a) : (!v) -> ()
  call @exported(%a) : (!v) -> ()
  call @external(%a) : (!v) -> ()
  %f = func.constant @address_taken : (!v) -> ()
  return %f : (!v) -> ()
}

// Errors stay where they were: at run time, if the op runs.
// CHECK-LABEL: @bad_params
// CHECK-COUNT-3: qops.quantize {{.*}} params
func.func @bad_params(%x: tensor<4xf32>) -> (!v, !v, tensor<4x!qops.dynamic<u8, axis = 0>>) {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i32>
  %negative = arith.constant dense<-1.0> : tensor<f32>
  %large = arith.constant dense<256> : tensor<i32>
  %s2 = arith.constant dense<0.5> : tensor<2xf32>
  %z2 = arith.constant dense<0> : tensor<2xi32>
  %scales = tensor.cast %s2 : tensor<2xf32> to tensor<?xf32>
  %zeros = tensor.cast %z2 : tensor<2xi32> to tensor<?xi32>
  // expected-remark @below {{keeps a dynamic type, which has scale -1.000000e+00}}
  %a = qops.quantize %x params(%negative, %z) : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> !v
  // expected-remark @below {{keeps a dynamic type, which has zero point 256}}
  %b = qops.quantize %x params(%s, %large) : (tensor<4xf32>, tensor<f32>, tensor<i32>) -> !v
  // expected-remark @below {{keeps a dynamic type, which has 2 scales, expected 4}}
  %c = qops.quantize %x params(%scales, %zeros)
      : (tensor<4xf32>, tensor<?xf32>, tensor<?xi32>) -> tensor<4x!qops.dynamic<u8, axis = 0>>
  return %a, %b, %c : !v, !v, tensor<4x!qops.dynamic<u8, axis = 0>>
}

// CHECK-LABEL: @bad_bias_scale
// CHECK: qops.fully_connected {{.*}} : (tensor<4x!qops.dynamic<u8>>
func.func @bad_bias_scale(%bytes: tensor<4xi8>, %w: tensor<2x4x!w>,
                          %b: tensor<2x!quant.uniform<i32:f32, 9.0>>) -> tensor<2xf32> {
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i32>
  %x = qops.wrap %bytes, %s, %z : (tensor<4xi8>, tensor<f32>, tensor<i32>) -> !v
  // expected-remark @below {{keeps its dynamic types: with static ones, 'qops.fully_connected' op bias has scale}}
  %y = qops.fully_connected %x, %w bias(%b)
      : (!v, tensor<2x4x!w>, tensor<2x!quant.uniform<i32:f32, 9.0>>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
