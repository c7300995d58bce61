// RUN: qops-opt %s --qops-gpu-select-schedules --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s
// RUN: qops-opt %s --qops-to-gpu --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --check-prefix=HOST

// CHECK-LABEL: @chosen
// CHECK: schedule #qkernel.mma<{{[^>]*}} rows = {{128|256}},
// CHECK-SAME: qkernel.few_rows = [{schedule = #qkernel.mma<{{.*}} rows = {{16|32}}, {{.*}}>, up_to = 64 : i64},
// CHECK-SAME: up_to = 1024 : i64}]
// HOST-LABEL: @chosen
// HOST-COUNT-3: gpu.launch_func
// HOST-NOT: gpu.launch_func
func.func @chosen(%x: tensor<?x768xi8>, %w: tensor<3072x768xi8>, %n: index, %z: i32) -> tensor<?x3072xi32> {
  %y = qkernel.contract parallel [%n, 3072] reduction [768]
      input <ui8> %x[d0, d2] : tensor<?x768xi8>
      weights <si8> %w[d1, d2] : tensor<3072x768xi8>
      initial %z : i32 -> tensor<?x3072xi32>
  return %y : tensor<?x3072xi32>
}

// -----

#wide = #qkernel.simt<target = "sm_80", instruction = "dp4a", rows = 4, columns = 8>
#narrow = #qkernel.simt<target = "sm_80", instruction = "dp4a", rows = 1, columns = 2>
func.func @other_layout(%x: tensor<?x8xi8>, %w: tensor<64x8xi8>, %n: index, %z: i32) -> tensor<?x64xi32> {
  // expected-error @below {{for up to 8 rows, expected one with the target and the packed operands of}}
  %y = qkernel.contract parallel [%n, 64] reduction [8]
      input <ui8> %x[d0, d2] : tensor<?x8xi8>
      weights <si8> %w[d1, d2] : tensor<64x8xi8>
      initial %z : i32 schedule #wide
      attributes {qkernel.few_rows = [{up_to = 8, schedule = #narrow}]} -> tensor<?x64xi32>
  return %y : tensor<?x64xi32>
}

// -----

#tile = #qkernel.simt<target = "sm_80", instruction = "dp4a", rows = 4, columns = 8>
func.func @descending(%x: tensor<?x8xi8>, %w: tensor<64x8xi8>, %n: index, %z: i32) -> tensor<?x64xi32> {
  // expected-error @below {{with ascending, positive numbers of rows}}
  %y = qkernel.contract parallel [%n, 64] reduction [8]
      input <ui8> %x[d0, d2] : tensor<?x8xi8>
      weights <si8> %w[d1, d2] : tensor<64x8xi8>
      initial %z : i32 schedule #tile
      attributes {qkernel.few_rows = [{up_to = 8, schedule = #tile}, {up_to = 4, schedule = #tile}]} -> tensor<?x64xi32>
  return %y : tensor<?x64xi32>
}
