// A Winograd kernel keeps its products on the stack, however many tasks it has.
// RUN: qops-opt %s --qops-to-llvm=target=x86-64 | FileCheck %s
// RUN: qops-run %s --target=x86-64 --emulate --threads=1 --random-inputs --verify --entry=many_tasks
// RUN: qops-run %s --target=x86-64 --emulate --threads=1 --random-inputs --verify --entry=one_task

// CHECK-LABEL: llvm.func internal @winograd4_6x8_pmaddwd.task(
// CHECK-NOT: llvm.br
// CHECK: llvm.alloca

!u = !quant.uniform<u8:f32, 0.1>
!i = !quant.uniform<i8:f32, 0.1>

// One buffer for each task would make 14 MB.
func.func @many_tasks(%x: tensor<1x3x49154x1x!u>, %w: tensor<1x3x3x1x!i>) -> tensor<1x1x49152x1xi32>
    attributes {qops.cpu_schedule = "winograd4_6x8_pmaddwd/1"} {
  %y = qops.conv2d %x, %w layout = nhwc
      : (tensor<1x3x49154x1x!u>, tensor<1x3x3x1x!i>) -> tensor<1x1x49152x1xi32>
  return %y : tensor<1x1x49152x1xi32>
}

// A loop of one task is folded into the function, ahead of the last transpose.
func.func @one_task(%x: tensor<1x8x2x5x!u>, %w: tensor<1x7x8x3x3x!i>) -> tensor<1x7x2x5xi32>
    attributes {qops.cpu_schedule = "winograd2_1x8_pmaddwd/4"} {
  %y = qops.batch_conv2d %x, %w padding = [1, 1, 1, 1]
      : (tensor<1x8x2x5x!u>, tensor<1x7x8x3x3x!i>) -> tensor<1x7x2x5xi32>
  return %y : tensor<1x7x2x5xi32>
}
