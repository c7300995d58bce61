// RUN: qops-opt %s --qops-assert-to-status | FileCheck %s --implicit-check-not=cf.assert

// A message that is used twice is listed once.
// CHECK: qops.messages = ["success", "first", "second"]

// CHECK: @effect(){{$}}
func.func private @effect()

// CHECK-LABEL: @straight(
// CHECK-SAME: %[[OK:.+]]: i1, %[[X:.+]]: f32) -> (f32, i32)
// CHECK: %[[FIRST:.+]] = arith.constant 1 : i32
// CHECK: %[[R:.+]]:2 = scf.if %[[OK]]
// CHECK: call @effect() : () -> ()
// CHECK: %[[SUCCESS:.+]] = arith.constant 0 : i32
// CHECK: scf.yield %[[X]], %[[SUCCESS]]
// CHECK: else
// CHECK: scf.yield %{{.+}}, %[[FIRST]]
// CHECK: return %[[R]]#0, %[[R]]#1
func.func @straight(%ok: i1, %x: f32) -> f32 {
  cf.assert %ok, "first"
  call @effect() : () -> ()
  return %x : f32
}

// The loop idles after a failure, and what follows it does not run.
// CHECK-LABEL: @loop(
// CHECK: %[[LOOP:.+]] = scf.for {{.*}} iter_args(%[[STATUS:.+]] = %{{.+}}) -> (i32)
// CHECK: %[[GO_ON:.+]] = arith.cmpi eq, %[[STATUS]]
// CHECK: scf.if %[[GO_ON]]
// CHECK: call @straight({{.*}}) : (i1, f32) -> (f32, i32)
// CHECK: %[[DONE:.+]] = arith.cmpi eq, %[[LOOP]]
// CHECK: scf.if %[[DONE]]
// CHECK: call @effect
func.func @loop(%ok: i1, %x: f32, %n: index) {
  scf.for %i = %n to %n step %n {
    %0 = func.call @straight(%ok, %x) : (i1, f32) -> f32
  }
  cf.assert %ok, "second"
  cf.assert %ok, "first"
  call @effect() : () -> ()
  return
}
