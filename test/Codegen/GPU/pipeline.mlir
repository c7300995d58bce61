// RUN: qops-opt %s --split-input-file --qops-to-gpu=chip=sm_80 | qops-opt --split-input-file | FileCheck %s
// RUN: qops-opt %s --split-input-file --qops-to-nvvm=chip=sm_80 | FileCheck %s --check-prefix=NVVM --implicit-check-not=__nv_ --implicit-check-not=gpu.launch
// RUN: qops-opt %s --split-input-file --qops-to-nvvm=chip=sm_75 | FileCheck %s --check-prefix=TURING --implicit-check-not=cp.async
// RUN: not qops-opt %s --split-input-file --qops-to-gpu=chip=sm_70 2>&1 | FileCheck %s --check-prefix=OLD

// OLD: error: unsupported chip 'sm_70', expected sm_75

// Two equal layers share one kernel, padding is no copy, and nothing is checked.
// CHECK-NOT: qops.status
// CHECK-LABEL: func.func @twice
// CHECK-NOT: gpu.launch_func
// CHECK: gpu.launch_func @qops_kernels::@[[KERNEL:mma_[a-z0-9_]+]] blocks
// CHECK-NOT: gpu.launch_func
// CHECK: gpu.launch_func @qops_kernels::@[[KERNEL]] blocks
// CHECK-NOT: gpu.launch_func
// CHECK: gpu.func @[[KERNEL]]
// CHECK: nvgpu.device_async_copy
// CHECK: scf.for
// CHECK: nvgpu.ldmatrix
// CHECK: nvvm.mma.sync
// CHECK: vector.store {{.*}} {alignment = 16 : i64} : {{.*}} vector<16xi8>
// CHECK-NOT: gpu.func

// NVVM-LABEL: llvm.func @twice
// NVVM: llvm.call @qopsCudaLaunch
// NVVM: llvm.mlir.global external @__dynamic_shmem
// NVVM: nvvm.mma.sync {{.*}}wrapped{{.*}}<u8>{{.*}}<s8>{{.*}}m = 16, n = 8, k = 32
// TURING: nvvm.mma.sync {{.*}}m = 8, n = 8, k = 16
!x = tensor<64x28x28x128x!quant.uniform<u8:f32, 0.5>>
!w = tensor<128x3x3x128x!quant.uniform<i8:f32, 0.001>>
func.func @twice(%x: !x, %w: !w) -> !x {
  %0 = qops.conv2d %x, %w padding = [1, 1, 1, 1] layout = nhwc : (!x, !w) -> !x
  %1 = qops.conv2d %0, %w padding = [1, 1, 1, 1] layout = nhwc : (!x, !w) -> !x
  return %1 : !x
}

// -----

// Few channels stay in NCHW4: one launch packs the weights, and one is the conv.
// CHECK-LABEL: func.func @blocked
// CHECK-NOT: gpu.launch_func
// CHECK: gpu.launch_func @qops_kernels::@map
// CHECK-NOT: gpu.launch_func
// CHECK: gpu.launch_func @qops_kernels::@dp4a
// CHECK-NOT: gpu.launch_func
// CHECK: nvvm.dot.accumulate.4way
!x = tensor<8x2x32x32x4x!quant.uniform<i8:f32, 0.5>>
!w = tensor<8x2x3x3x4x!quant.uniform<i8:f32, 0.01>>
func.func @blocked(%x: !x, %w: !w) -> !x {
  %y = qops.conv2d %x, %w padding = [1, 1, 1, 1] layout = nchw4 : (!x, !w) -> !x
  return %y : !x
}

// -----

// Chosen parameters never visit the host, and a failed check sets a status.
// CHECK: qops.device_messages = {{.*}}scale is not positive and normal
// CHECK-LABEL: func.func @chosen
// CHECK-NOT: gpu.memcpy
// CHECK: gpu.launch_func @qops_kernels::@{{.*}}reduce_256x4_then_reduce_partials
// CHECK-NOT: {{gpu.memcpy|cf.assert}}
// CHECK: gpu.module
// CHECK-NOT: cf.assert
!q = tensor<?x64x!qops.dynamic<u8>>
func.func @chosen(%x: tensor<?x64xf32>) -> tensor<?x64xf32> {
  %q = qops.quantize %x : (tensor<?x64xf32>) -> !q
  %y = qops.dequantize %q : (!q) -> tensor<?x64xf32>
  return %y : tensor<?x64xf32>
}

// -----

// A size that is on the device is waited for.
// CHECK-LABEL: func.func @shaped
// CHECK: gpu.memcpy
// NVVM-LABEL: llvm.func @shaped
// NVVM: llvm.call @qopsCudaDownload
func.func @shaped(%x: tensor<24xf32>, %shape: tensor<2xi64>) -> tensor<?x?xf32> {
  %y = qops.reshape %x shape(%shape) : (tensor<24xf32>, tensor<2xi64>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
