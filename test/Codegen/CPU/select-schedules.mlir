// RUN: qops-opt %s --qops-cpu-select-schedules=target=avx2 --split-input-file --verify-diagnostics | FileCheck %s

// Weights that change on each call are widened.
// CHECK-LABEL: @changing
// CHECK: schedule #qkernel.direct<target = "avx2", instruction = "vpmaddwd"
func.func @changing(%x: tensor<96x256xi8>, %w: tensor<64x256xi8>, %z: i32) -> tensor<96x64xi32> {
  %y = qkernel.contract parallel [96, 64] reduction [256]
      input <ui8> %x[d0, d2] : tensor<96x256xi8>
      weights <si8> %w[d1, d2] : tensor<64x256xi8>
      initial %z : i32 -> tensor<96x64xi32>
  return %y : tensor<96x64xi32>
}

// CHECK-LABEL: @prepared
// CHECK: schedule #qkernel.direct<target = "avx2", instruction = "vpmaddubsw"
func.func @prepared(%x: tensor<96x256xi8>, %w: tensor<64x256xi8> {qops.constant}, %z: i32) -> tensor<96x64xi32> {
  %y = qkernel.contract parallel [96, 64] reduction [256]
      input <ui8> %x[d0, d2] : tensor<96x256xi8>
      weights <si8> %w[d1, d2] : tensor<64x256xi8>
      initial %z : i32 -> tensor<96x64xi32>
  return %y : tensor<96x64xi32>
}

// CHECK-LABEL: @requested
// CHECK-NOT: qops.cpu_schedule
// CHECK: instruction = "vpmaddwd", rows = 2, columns = 8, task = 6>
func.func @requested(%x: tensor<96x256xi8>, %w: tensor<64x256xi8>, %z: i32) -> tensor<96x64xi32> attributes {qops.cpu_schedule = "contract_2x8_vpmaddwd/5"} {
  %y = qkernel.contract number 0 parallel [96, 64] reduction [256]
      input <ui8> %x[d0, d2] : tensor<96x256xi8>
      weights <si8> %w[d1, d2] : tensor<64x256xi8>
      initial %z : i32 -> tensor<96x64xi32>
  return %y : tensor<96x64xi32>
}

// CHECK-LABEL: @kept
// CHECK: rows = 1, columns = 8, task = 3>
func.func @kept(%x: tensor<96x256xi8>, %w: tensor<64x256xi8>, %z: i32) -> tensor<96x64xi32> {
  %y = qkernel.contract parallel [96, 64] reduction [256]
      input <ui8> %x[d0, d2] : tensor<96x256xi8>
      weights <si8> %w[d1, d2] : tensor<64x256xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "avx2", instruction = "vpmaddwd", rows = 1, columns = 8, task = 3> -> tensor<96x64xi32>
  return %y : tensor<96x64xi32>
}

// -----

func.func @other_target(%x: tensor<96x256xi8>, %w: tensor<64x256xi8>, %z: i32) -> tensor<96x64xi32> {
  // expected-error @+1 {{has a schedule for amx, but is being compiled for avx2}}
  %y = qkernel.contract parallel [96, 64] reduction [256]
      input <ui8> %x[d0, d2] : tensor<96x256xi8>
      weights <si8> %w[d1, d2] : tensor<64x256xi8>
      initial %z : i32
      schedule #qkernel.amx<target = "amx", task = 32> -> tensor<96x64xi32>
  return %y : tensor<96x64xi32>
}

// -----

func.func @asked_twice(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) attributes {qops.cpu_schedule = "/4"} {
  // expected-error @+1 {{has a schedule, so its function's qops.cpu_schedule would be ignored}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "avx2", instruction = "vpmaddwd", rows = 4, columns = 8, task = 4> -> tensor<8x16xi32>
  return
}
