// RUN: qops-opt %s --convert-elementwise-to-linalg --qops-decompose-pads --canonicalize \
// RUN:   | FileCheck %s --implicit-check-not="{{tensor\.(pad|concat)|linalg\.fill}}"

// CHECK-LABEL: @pad(
// CHECK-DAG: linalg.fill {{.*}} -> tensor<1xf32>
// CHECK-DAG: linalg.fill {{.*}} -> tensor<2xf32>
// CHECK-DAG: %[[INTERIOR:.+]] = tensor.extract_slice %{{.+}}[1] [8] [1]
// CHECK-DAG: linalg.generic {{.*}} outs(%[[INTERIOR]]
func.func @pad(%x: tensor<8xf32>, %halo: f32) -> tensor<11xf32> {
  %0 = arith.negf %x : tensor<8xf32>
  %1 = tensor.pad %0 low[1] high[2] {
  ^body(%i: index):
    tensor.yield %halo : f32
  } : tensor<8xf32> to tensor<11xf32>
  return %1 : tensor<11xf32>
}

// CHECK-LABEL: @concat(
// CHECK: %[[VIEW:.+]] = memref.subview %{{.+}}[8] [8] [1]
// CHECK: %[[PIECE:.+]] = bufferization.to_tensor %[[VIEW]]
// CHECK: linalg.generic {{.*}} outs(%[[PIECE]]
func.func @concat(%x: tensor<8xf32>) -> tensor<16xf32> {
  %0 = arith.negf %x : tensor<8xf32>
  %1 = tensor.concat dim(0) %x, %0 : (tensor<8xf32>, tensor<8xf32>) -> tensor<16xf32>
  return %1 : tensor<16xf32>
}
