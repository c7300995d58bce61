// RUN: qops-opt %s --qops-cpu-pack-operands --split-input-file --verify-diagnostics | FileCheck %s

// Constants are packed now: four of k for each column, and zeros in the spare columns.
// CHECK-LABEL: @constant
// CHECK: %[[PACKED:.+]] = arith.constant dense<[1, 2, 3, 4, 5, 6, 7, 8, 0, {{.*}}> : tensor<32xi8>
// CHECK: %[[SUMS:.+]] = arith.constant dense<[-30, -78]> : tensor<2xi32>
// CHECK: weights <si8> <panels [8, 4, 1]> %[[PACKED]] : tensor<32xi8> along [1, 2]
// CHECK-NEXT: initial (%{{.+}} : i32) + (%[[SUMS]][d1] : tensor<2xi32>)
func.func @constant(%x: tensor<4x4xi8>, %z: i32) -> tensor<4x2xi32> {
  %w = arith.constant dense<[[1, 2, 3, 4], [5, 6, 7, 8]]> : tensor<2x4xi8>
  %zx = arith.constant 3 : i32
  %y = qkernel.contract parallel [4, 2] reduction [4]
      input <ui8> %x[d0, d2] : tensor<4x4xi8> zero_point %zx : i32
      weights <si8> %w[d1, d2] : tensor<2x4xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 8, task = 4> -> tensor<4x2xi32>
  return %y : tensor<4x2xi32>
}

// The weights get room for a whole last step, and are packed by linalg.
// CHECK-LABEL: @changing
// CHECK: tensor.pad
// CHECK: %[[W:.+]] = linalg.transpose
// CHECK: input <ui8> %arg0[d0, d2] : tensor<4x6xi8>
// CHECK-NEXT: weights <si8> <panels [8, 4, 1]> %[[W]] : tensor<1x2x8x4xi8>
func.func @changing(%x: tensor<4x6xi8>, %w: tensor<8x6xi8>, %z: i32) -> tensor<4x8xi32> {
  %y = qkernel.contract parallel [4, 8] reduction [6]
      input <ui8> %x[d0, d2] : tensor<4x6xi8>
      weights <si8> %w[d1, d2] : tensor<8x6xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 8, task = 4> -> tensor<4x8xi32>
  return %y : tensor<4x8xi32>
}

// CHECK-LABEL: @saturating
// CHECK: %[[GROUPS:.+]]:3 = qkernel.group_weights <safe_groups [8, 2]>
// CHECK: weights <si8> <safe_groups [8, 2]> %[[GROUPS]]#0
// CHECK-NEXT: tables %[[GROUPS]]#2, 
func.func @saturating(%x: tensor<4x16xi8>, %w: tensor<8x16xi8>, %z: i32) -> tensor<4x8xi32> {
  %y = qkernel.contract parallel [4, 8] reduction [16]
      input <ui8> %x[d0, d2] : tensor<4x16xi8>
      weights <si8> %w[d1, d2] : tensor<8x16xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "avx2", instruction = "vpmaddubsw", rows = 4, columns = 8, task = 4, group = 2> -> tensor<4x8xi32>
  return %y : tensor<4x8xi32>
}

// CHECK-LABEL: @unscheduled
// CHECK-NOT: qkernel
// CHECK: "reduction"
func.func @unscheduled(%x: tensor<4x16xi8>, %w: tensor<8x16xi8>, %z: i32) -> tensor<4x8xi32> {
  %y = qkernel.contract parallel [4, 8] reduction [16]
      input <ui8> %x[d0, d2] : tensor<4x16xi8>
      weights <si8> %w[d1, d2] : tensor<8x16xi8>
      initial %z : i32 -> tensor<4x8xi32>
  return %y : tensor<4x8xi32>
}

// -----

func.func @inexact(%x: tensor<4x4xf32>, %z: f32) -> tensor<4x8xf32> {
  %w = arith.constant dense<0.1> : tensor<8x4xf32>
  // expected-error @+1 {{half_weights needs constant weights that f16 or bf16 holds exactly}}
  %y = qkernel.contract parallel [4, 8] reduction [4]
      input <f32> %x[d0, d2] : tensor<4x4xf32>
      weights <f32> %w[d1, d2] : tensor<8x4xf32>
      initial %z : f32
      schedule #qkernel.direct<target = "avx2", instruction = "fma", rows = 4, columns = 8, task = 4, half_weights = true>
      -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// -----

func.func @for_a_gpu(%x: tensor<4x8xi8>, %w: tensor<8x8xi8>, %z: i32) -> tensor<4x8xi32> {
  // expected-error @+1 {{expected one for a CPU}}
  %y = qkernel.contract parallel [4, 8] reduction [8]
      input <ui8> %x[d0, d2] : tensor<4x8xi8>
      weights <si8> %w[d1, d2] : tensor<8x8xi8>
      initial %z : i32
      schedule #qkernel.simt<target = "sm_80", instruction = "dp4a", rows = 1, columns = 1> -> tensor<4x8xi32>
  return %y : tensor<4x8xi32>
}
