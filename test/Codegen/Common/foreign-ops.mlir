// Ops that are not ours come out of every pass and pipeline as they went in.
//
// DEFINE: %{opt} = qops-opt %s --allow-unregistered-dialect
// RUN: %{opt} --qops-fold-params --qops-fuse-qdq --qops-convert-layout=to=nchw4 | FileCheck %s
// RUN: %{opt} --qops-lower-to-linalg | FileCheck %s --implicit-check-not=qops.conv2d
// RUN: %{opt} --qops-to-vector=target=avx2 | FileCheck %s --check-prefixes=CHECK,BUFFERS,CPU \
// RUN:   --implicit-check-not=qops.foreign
// RUN: %{opt} --qops-to-gpu | FileCheck %s --check-prefixes=CHECK,BUFFERS,GPU \
// RUN:   --implicit-check-not=qops.foreign
// RUN: %{opt} --qops-to-llvm=target=avx2 | FileCheck %s
// RUN: %{opt} --qops-to-nvvm | FileCheck %s

!q = !quant.uniform<i8:f32, 0.5>
!x = tensor<?x8x6x6x!q>
!w = tensor<8x8x1x1x!q>
!y = tensor<?x8x6x6xf32>

// CHECK:      "host.kernel"() ({
// CHECK-NEXT: ^bb0(%[[T:.*]]: tensor<4xf32>):
// CHECK-NEXT:   "host.yield"(%[[T]])
"host.kernel"() ({
^bb0(%t: tensor<4xf32>):
  "host.yield"(%t) : (tensor<4xf32>) -> ()
}) {name = "outside"} : () -> ()

// CHECK-LABEL: @between_kernels
// CPU:           call @shared_packed_contract
// GPU:           gpu.launch_func
// BUFFERS:       %[[IN:.*]] = bufferization.to_tensor %{{.*}} restrict
// CHECK:         %[[OUT:.*]]:2 = "host.shuffle"(%{{.*}}) {seed = 7 : i64} : (tensor<?x8x6x6xf32>) -> (tensor<?x8x6x6xf32>, !host.token)
// CPU:           %[[BUFFER:.*]] = memref.alloc(
// GPU:           %[[BUFFER:.*]] = gpu.alloc
// BUFFERS:       bufferization.materialize_in_destination %[[OUT]]#0 in restrict writable %[[BUFFER]]
// CHECK:         "host.wait"(%[[OUT]]#1)
// CPU:           call @shared_packed_contract
// GPU:           gpu.launch_func
func.func @between_kernels(%x: !x, %w: !w) -> !y {
  %a = qops.conv2d %x, %w : (!x, !w) -> !y
  %b, %token = "host.shuffle"(%a) {seed = 7} : (!y) -> (!y, !host.token)
  "host.wait"(%token) : (!host.token) -> ()
  %c = qops.quantize %b : (!y) -> !x
  %d = qops.conv2d %c, %w : (!x, !w) -> !y
  return %d : !y
}

// CHECK-LABEL: @in_a_loop
// CHECK:         "host.step"
func.func @in_a_loop(%x: tensor<16xf32>, %n: index) -> tensor<16xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%t = %x) -> tensor<16xf32> {
    %a = qops.relu %t : (tensor<16xf32>) -> tensor<16xf32>
    %b = "host.step"(%a, %i) : (tensor<16xf32>, index) -> tensor<16xf32>
    scf.yield %b : tensor<16xf32>
  }
  return %y : tensor<16xf32>
}

// Ours, inside a foreign op, go as far as linalg on tensors.
// CHECK-LABEL: @with_a_region
// CHECK:         "host.task"() ({
// BUFFERS:         linalg.generic {{.*}} tensor<16xf32>
// CHECK:           "host.yield"
func.func @with_a_region(%x: tensor<16xf32>) -> tensor<16xf32> {
  %y = "host.task"() ({
    %a = qops.relu %x : (tensor<16xf32>) -> tensor<16xf32>
    "host.yield"(%a) : (tensor<16xf32>) -> ()
  }) : () -> tensor<16xf32>
  return %y : tensor<16xf32>
}

// CHECK-LABEL: @on_scalars_and_buffers
// CHECK:         %[[LEVEL:.*]] = "host.level"() : () -> f32
// CHECK:         "host.log"(%{{.*}}, %[[LEVEL]]) : (memref<4xf32>, f32) -> ()
func.func @on_scalars_and_buffers(%buffer: memref<4xf32>) {
  %level = "host.level"() : () -> f32
  "host.log"(%buffer, %level) : (memref<4xf32>, f32) -> ()
  return
}
