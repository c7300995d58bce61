// RUN: qops-opt %s --qops-cpu-outline-kernels --split-input-file | FileCheck %s

// Equal loops share a function. One constant, or one size, sets them apart.
// CHECK-LABEL: func.func @main
// CHECK:      call @fill({{.*}}, %arg0)
// CHECK:      call @fill({{.*}}, %arg1)
// CHECK:      call @[[OTHER_VALUE:fill_[0-9]+]]({{.*}}, %arg0)
// CHECK:      call @[[OTHER_SIZE:fill_[0-9]+]]({{.*}}, %arg2)
// CHECK:      func.func private @fill(
// CHECK:      func.func private @[[OTHER_VALUE]](
// CHECK:      func.func private @[[OTHER_SIZE]](
// CHECK-NOT:  func.func
// CHECK:      module
func.func @main(%a: memref<8xf32>, %b: memref<8xf32>, %c: memref<9xf32>) {
  %zero = arith.constant 0.0 : f32
  %negative_zero = arith.constant -0.0 : f32
  scf.forall (%i) in (8) {
    memref.store %zero, %a[%i] : memref<8xf32>
  } {qops.kernel = "fill", qops.cycles_per_task = 1}
  scf.forall (%i) in (8) {
    memref.store %zero, %b[%i] : memref<8xf32>
  } {qops.kernel = "fill", qops.cycles_per_task = 1}
  scf.forall (%i) in (8) {
    memref.store %negative_zero, %a[%i] : memref<8xf32>
  } {qops.kernel = "fill", qops.cycles_per_task = 1}
  scf.forall (%i) in (8) {
    memref.store %zero, %c[%i] : memref<9xf32>
  } {qops.kernel = "fill", qops.cycles_per_task = 1}
  return
}

// -----

// Loops that differ only in what they add share a function, which takes that as
// a scalar. A shift is better compiled for its value.
// CHECK-LABEL: func.func @zero_points
// CHECK-DAG:  %[[THREE:.+]] = arith.constant 3 : i16
// CHECK-DAG:  %[[FIVE:.+]] = arith.constant 5 : i16
// CHECK-DAG:  call @add({{.*}}, %[[THREE]], %arg0)
// CHECK:      call @add({{.*}}, %[[FIVE]], %arg0)
// CHECK:      call @shift(
// CHECK:      call @shift_{{[0-9]+}}(
func.func @zero_points(%a: memref<8xvector<4xi16>>) {
  %three = arith.constant dense<3> : vector<4xi16>
  %five = arith.constant dense<5> : vector<4xi16>
  scf.forall (%i) in (8) {
    %x = memref.load %a[%i] : memref<8xvector<4xi16>>
    %y = arith.addi %x, %three : vector<4xi16>
    memref.store %y, %a[%i] : memref<8xvector<4xi16>>
  } {qops.kernel = "add", qops.cycles_per_task = 1}
  scf.forall (%i) in (8) {
    %x = memref.load %a[%i] : memref<8xvector<4xi16>>
    %y = arith.addi %x, %five : vector<4xi16>
    memref.store %y, %a[%i] : memref<8xvector<4xi16>>
  } {qops.kernel = "add", qops.cycles_per_task = 1}
  scf.forall (%i) in (8) {
    %x = memref.load %a[%i] : memref<8xvector<4xi16>>
    %y = arith.shli %x, %three : vector<4xi16>
    memref.store %y, %a[%i] : memref<8xvector<4xi16>>
  } {qops.kernel = "shift", qops.cycles_per_task = 1}
  scf.forall (%i) in (8) {
    %x = memref.load %a[%i] : memref<8xvector<4xi16>>
    %y = arith.shli %x, %five : vector<4xi16>
    memref.store %y, %a[%i] : memref<8xvector<4xi16>>
  } {qops.kernel = "shift", qops.cycles_per_task = 1}
  return
}
