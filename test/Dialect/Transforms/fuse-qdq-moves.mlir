// Between a dequantize and a quantize with the same parameters, elements move as codes.
// RUN: qops-opt %s --qops-fuse-qdq -o %t
// RUN: FileCheck %s --implicit-check-not=quantize --implicit-check-not=xf32 < %t
// RUN: qops-opt %t --qops-fuse-qdq | diff %t -
// RUN: %check_pass %s --qops-fuse-qdq reference host

!q = !quant.uniform<u8:f32, 0.3:7>

// CHECK-LABEL: @slice_and_reshape
// CHECK: tensor.extract_slice {{.*}} to tensor<2x3xi8>
// CHECK: qops.reshape
func.func @slice_and_reshape(%x: tensor<?x8x!q>) -> tensor<6x!q> {
  %0 = qops.dequantize %x : (tensor<?x8x!q>) -> tensor<?x8xf32>
  %1 = tensor.extract_slice %0[1, 1] [2, 3] [1, 2] : tensor<?x8xf32> to tensor<2x3xf32>
  %2 = qops.reshape %1 : (tensor<2x3xf32>) -> tensor<6xf32>
  %3 = qops.quantize %2 : (tensor<6xf32>) -> tensor<6x!q>
  return %3 : tensor<6x!q>
}

// 50 is 166.67 steps, so the code is 174.
// CHECK-LABEL: @pad
// CHECK: %[[CODE:.+]] = arith.constant -82 : i8
// CHECK: tensor.yield %[[CODE]]
func.func @pad(%x: tensor<4x!q>) -> tensor<7x!q> {
  %0 = qops.dequantize %x : (tensor<4x!q>) -> tensor<4xf32>
  %1 = tensor.pad %0 low[1] high[2] {
  ^bb0(%i: index):
    %filler = arith.constant 50.0 : f32
    tensor.yield %filler : f32
  } : tensor<4xf32> to tensor<7xf32>
  %2 = qops.quantize %1 : (tensor<7xf32>) -> tensor<7x!q>
  return %2 : tensor<7x!q>
}

// CHECK-LABEL: @reverse_and_broadcast
// CHECK: tensor.extract {{.*}} : tensor<4xi8>
// CHECK: linalg.broadcast {{.*}} : tensor<3x4xi8>
func.func @reverse_and_broadcast(%x: tensor<4x!q>) -> tensor<3x4x!q> {
  %0 = qops.dequantize %x : (tensor<4x!q>) -> tensor<4xf32>
  %row = tensor.empty() : tensor<4xf32>
  %1 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%row : tensor<4xf32>) {
  ^bb0(%out: f32):
    %last = arith.constant 3 : index
    %i = linalg.index 0 : index
    %j = arith.subi %last, %i : index
    %element = tensor.extract %0[%j] : tensor<4xf32>
    linalg.yield %element : f32
  } -> tensor<4xf32>
  %rows = tensor.empty() : tensor<3x4xf32>
  %2 = linalg.broadcast ins(%1 : tensor<4xf32>) outs(%rows : tensor<3x4xf32>) dimensions = [0]
  %3 = qops.quantize %2 : (tensor<3x4xf32>) -> tensor<3x4x!q>
  return %3 : tensor<3x4x!q>
}

// CHECK-LABEL: @join
// CHECK: tensor.insert_slice {{.*}} into tensor<4xi8>
// CHECK: tensor.concat {{.*}} -> tensor<6xi8>
// CHECK: qops.concat
func.func @join(%x: tensor<4x!q>, %y: tensor<2x!q>) -> tensor<10x!q> {
  %a = qops.dequantize %x : (tensor<4x!q>) -> tensor<4xf32>
  %b = qops.dequantize %y : (tensor<2x!q>) -> tensor<2xf32>
  %0 = tensor.insert_slice %b into %a[1] [2] [1] : tensor<2xf32> into tensor<4xf32>
  %1 = tensor.concat dim(0) %0, %b : (tensor<4xf32>, tensor<2xf32>) -> tensor<6xf32>
  %2 = qops.concat %1, %0 axis = 0 : (tensor<6xf32>, tensor<4xf32>) -> tensor<10xf32>
  %3 = qops.quantize %2 : (tensor<10xf32>) -> tensor<10x!q>
  return %3 : tensor<10x!q>
}

!other = !quant.uniform<u8:f32, 0.6:7>

// CHECK-LABEL: @other_parameters
// CHECK-NEXT: qops.dequantize {{.*}}xf32>
// CHECK-NEXT: tensor.extract_slice {{.*}}xf32>
// CHECK-NEXT: qops.quantize {{.*}}xf32>
func.func @other_parameters(%x: tensor<8x!q>) -> tensor<4x!other> {
  %0 = qops.dequantize %x : (tensor<8x!q>) -> tensor<8xf32>
  %1 = tensor.extract_slice %0[0] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %2 = qops.quantize %1 : (tensor<4xf32>) -> tensor<4x!other>
  return %2 : tensor<4x!other>
}

!huge = !quant.uniform<u8:f32, 1.0e37>

// Most of these codes stand for infinity, and come back as 255.
// CHECK-LABEL: @overflow
// CHECK-NEXT: qops.dequantize {{.*}}xf32>
// CHECK-NEXT: tensor.extract_slice {{.*}}xf32>
// CHECK-NEXT: qops.quantize {{.*}}xf32>
func.func @overflow(%x: tensor<8x!huge>) -> tensor<4x!huge> {
  %0 = qops.dequantize %x : (tensor<8x!huge>) -> tensor<8xf32>
  %1 = tensor.extract_slice %0[0] [4] [1] : tensor<8xf32> to tensor<4xf32>
  %2 = qops.quantize %1 : (tensor<4xf32>) -> tensor<4x!huge>
  return %2 : tensor<4x!huge>
}

// The sum is quantized before it is sliced.
// CHECK-LABEL: @after_an_integer_op
// CHECK: qops.add {{.*}} -> tensor<8x!quant.uniform
// CHECK: tensor.extract_slice {{.*}} to tensor<3xi8>
func.func @after_an_integer_op(%x: tensor<8x!q>) -> tensor<3x!q> {
  %0 = qops.add %x, %x : (tensor<8x!q>, tensor<8x!q>) -> tensor<8xf32>
  %1 = tensor.extract_slice %0[1] [3] [2] : tensor<8xf32> to tensor<3xf32>
  %2 = qops.quantize %1 : (tensor<3xf32>) -> tensor<3x!q>
  return %2 : tensor<3x!q>
}
