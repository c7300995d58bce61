// RUN: qops-opt %s --qops-gpu-select-schedules=chip=sm_80 | FileCheck %s -DMMA=m16n8k32
// RUN: qops-opt %s --qops-gpu-select-schedules=chip=sm_75 | FileCheck %s -DMMA=m8n8k16

// CHECK-LABEL: @deep
// CHECK: schedule #qkernel.mma<target = "sm_{{..}}", instruction = "mma.[[MMA]].i8"
func.func @deep(%x: tensor<96x256xi8>, %w: tensor<64x256xi8>, %z: i32) -> tensor<96x64xi32> {
  %y = qkernel.contract parallel [96, 64] reduction [256]
      input <ui8> %x[d0, d2] : tensor<96x256xi8>
      weights <si8> %w[d1, d2] : tensor<64x256xi8>
      initial %z : i32 -> tensor<96x64xi32>
  return %y : tensor<96x64xi32>
}

// CHECK-LABEL: @shallow
// CHECK-NOT: qops.schedule
// CHECK: schedule #qkernel.simt<target = "sm_{{..}}", instruction = "dp4a", rows = 2, columns = 4>
func.func @shallow(%x: tensor<96x8xi8>, %w: tensor<64x8xi8>, %z: i32) -> tensor<96x64xi32> attributes {qops.schedule = "dp4a_2x4"} {
  %y = qkernel.contract number 0 parallel [96, 64] reduction [8]
      input <ui8> %x[d0, d2] : tensor<96x8xi8>
      weights <si8> %w[d1, d2] : tensor<64x8xi8>
      initial %z : i32 -> tensor<96x64xi32>
  return %y : tensor<96x64xi32>
}
