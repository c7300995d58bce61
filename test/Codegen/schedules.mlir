// RUN: qops-opt %s --qops-to-vector="target=avx512-vnni remarks=true" --split-input-file --verify-diagnostics | FileCheck %s

!x = tensor<1200x64x!quant.uniform<u8:f32, 0.1>>
!w = tensor<64x64x!quant.uniform<i8:f32, 0.1>>

// CHECK-LABEL: @each
// CHECK: qops.kernel = "contract_6x64_vpdpbusd"
// CHECK: qops.kernel = "contract_4x32_vpdpbusd"
func.func @each(%x: !x, %w: !w) -> !x attributes {qops.cpu_schedule = ["", "contract_4x32_vpdpbusd/8"]} {
  // expected-remark @+1 {{schedule "contract_6x64_vpdpbusd/120"}}
  %0 = qops.fully_connected %x, %w : (!x, !w) -> !x
  // expected-remark @+1 {{schedule "contract_4x32_vpdpbusd/8"}}
  %1 = qops.fully_connected %0, %w : (!x, !w) -> !x
  return %1 : !x
}

// -----

!t = tensor<2x16xf32>

func.func @unknown(%x: !t) -> tensor<2x2xf32> attributes {qops.cpu_schedule = "fastest"} {
  // expected-error @+1 {{qops.cpu_schedule is 'fastest', expected for avx512-vnni one of, from the best: contract_2x16_fma narrow_16x2_fma narrow_32x2_fma contract_1x16_fma}}
  %0 = qops.fully_connected %x, %x : (!t, !t) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// -----

!t = tensor<2x16xf32>

func.func @no_rows(%x: !t) -> tensor<2x2xf32> attributes {qops.cpu_schedule = "contract_1x16_fma/0"} {
  // expected-error @+1 {{expected a task size from 1 to 1048576}}
  %0 = qops.fully_connected %x, %x : (!t, !t) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// -----

!t = tensor<2x16xf32>

// expected-error @+1 {{expected a string, or a list of 1: one for each contraction}}
func.func @too_many(%x: !t) -> tensor<2x2xf32> attributes {qops.cpu_schedule = ["", ""]} {
  %0 = qops.fully_connected %x, %x : (!t, !t) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// -----

!t = tensor<2x16xf32>

func.func @rounded_up(%x: !t) -> tensor<2x2xf32> attributes {qops.cpu_schedule = "/3"} {
  // expected-remark @+1 {{schedule "contract_2x16_fma/4"}}
  %0 = qops.fully_connected %x, %x : (!t, !t) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// -----

!x = tensor<1x8x8x4x!quant.uniform<u8:f32, 0.1>>
!w = tensor<4x3x3x1x!quant.uniform<i8:f32, 0.1>>

func.func @no_kernel(%x: !x, %w: !w) -> !x attributes {qops.cpu_schedule = "depthwise_9x1_vpdpbusd"} {
  // expected-error @+1 {{but this runs as plain vector loops}}
  %0 = qops.conv2d %x, %w padding = [1, 1, 1, 1] groups = 4 layout = nhwc : (!x, !w) -> !x
  return %0 : !x
}

// -----

!x = tensor<1x8x8x16x!quant.uniform<u8:f32, 0.1>>
!w = tensor<16x3x3x1x!quant.uniform<i8:f32, 0.1>>

func.func @no_tasks(%x: !x, %w: !w) -> !x attributes {qops.cpu_schedule = "/8"} {
  // expected-error-re @+1 {{but depthwise_{{.*}} takes no task size}}
  %0 = qops.conv2d %x, %w padding = [1, 1, 1, 1] groups = 16 layout = nhwc : (!x, !w) -> !x
  return %0 : !x
}
