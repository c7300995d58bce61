// RUN: rm -rf %t && split-file %s %t && cd %t
// RUN: qops-run --target reference values.mlir --output w.npy --output s.npy --output z.npy --output n.npy
// RUN: qops-run --target reference model.mlir --entry vector --output v.npy

// RUN: qops-opt model.mlir --qops-freeze=bind=1=s.npy,2=z.npy,3=w.npy,4=n.npy | FileCheck %s
// CHECK: @main(%[[X:.*]]: tensor<2x!quant.uniform<u8:f32, 1.000000e+00>> {test.name = "x"}) ->
// CHECK-DAG: %[[BYTES:.*]] = quant.scast %[[X]]
// CHECK-DAG: %[[S:.*]] = arith.constant dense<5.000000e-01> : tensor<f32>
// CHECK-DAG: %[[Z:.*]] = arith.constant dense<3> : tensor<i32>
// CHECK: qops.wrap %[[BYTES]], %[[S]], %[[Z]]
// CHECK: arith.constant dense<{{\[}}[1, 2], [3, 4]]> : tensor<2x2xi8>
// CHECK-NEXT: tensor.cast {{.*}} to tensor<?x2xi8>
// CHECK: arith.constant 7 : index

// RUN: qops-opt model.mlir --qops-freeze=bind=1=s.npy,2=z.npy --qops-fold-params \
// RUN:   | FileCheck %s --check-prefix=ABSORBED --implicit-check-not=dynamic
// ABSORBED: qops.matmul {{.*}} : (tensor<2x!quant.uniform<u8:f32, 5.000000e-01:3>>

// The inputs that are left keep their order.
// RUN: qops-opt model.mlir --qops-freeze=bind=1=s.npy | FileCheck %s --check-prefix=ORDER
// ORDER: @main(%arg0: tensor<2x!quant.uniform<u8{{.*}}, %arg1: tensor<i32>, %arg2: tensor<?x2x!quant{{.*}}, %arg3: index)

// DEFINE: %{refuse} = not qops-opt model.mlir 2>&1 --qops-freeze
// RUN: %{refuse}=bind=1=z.npy | grep -F "input 1 of @main has element type i32, expected f32"
// RUN: %{refuse}=bind=0=w.npy | grep -F "input 0 of @main has element type int8, expected uint8"
// RUN: %{refuse}=bind=1=v.npy | grep -F "has dimensions [2], expected []"
// RUN: %{refuse}=bind=5=w.npy | grep -F "@main has no input 5: it has 5"
// RUN: %{refuse}=bind=1=s.npy,1=s.npy | grep -F "input 1 is bound twice"
// RUN: %{refuse}=bind=s.npy | grep -F "binding is 's.npy', expected one like"
// RUN: %{refuse}=bind=1=missing.npy | grep -F "missing.npy cannot be read"
// RUN: %{refuse}="entry=other bind=0=s.npy" | grep -F "no function @other"
// RUN: %{refuse}="entry=callee bind=0=n.npy" | grep -F "@callee is used in the module"
// RUN: %{refuse}="entry=external bind=0=n.npy" | grep -F "@external has no body"

//--- values.mlir
func.func @main() -> (tensor<2x2xi8>, tensor<f32>, tensor<i32>, index) {
  %w = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
  %s = arith.constant dense<0.5> : tensor<f32>
  %z = arith.constant dense<3> : tensor<i32>
  %n = arith.constant 7 : index
  return %w, %s, %z, %n : tensor<2x2xi8>, tensor<f32>, tensor<i32>, index
}

//--- model.mlir
!x = tensor<2x!qops.dynamic<u8>>
!w = tensor<?x2x!quant.uniform<i8:f32, 0.25>>

func.func @main(%x: !x {test.name = "x"}, %w: !w, %n: index) -> tensor<2xf32> {
  call @callee(%n) : (index) -> ()
  %y = qops.matmul %x, %w : (!x, !w) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

func.func private @vector() -> tensor<2xf32> {
  %v = arith.constant dense<1.0> : tensor<2xf32>
  return %v : tensor<2xf32>
}

func.func private @callee(%n: index) {
  return
}

func.func private @external(index)
