// What the pipeline keeps in memory. Each allocation and each temporary is named below.
// DEFINE: %{check} = FileCheck %s --implicit-check-not="{{linalg\.|memref\.(alloc|view|copy)}}"
// RUN: qops-opt %s --qops-to-vector=target=avx2 | %{check}
// RUN: qops-opt %s --qops-to-vector=target=avx512-vnni | %{check}

!q = !quant.uniform<u8:f32, 0.05:120>
!r = !quant.uniform<u8:f32, 0.07:100>
!w = !quant.uniform<i8:f32, 0.01>
!m = tensor<8x64x!q>
!matrix = tensor<64x64x!w>

func.func private @matrix() -> !matrix {
  %bytes = arith.constant dense<3> : tensor<64x64xi8>
  %0 = quant.scast %bytes : tensor<64x64xi8> to !matrix
  return %0 : !matrix
}

// Three temporaries take the room of two, and none of them is packed weights.
// CHECK-LABEL: @chain(
// CHECK: %[[ARENA:.+]] = memref.alloc() {{.*}} : memref<1024xi8>
// CHECK-COUNT-3: memref.view %[[ARENA]]{{.*}} to memref<8x64xi8>
// CHECK: memref.alloc() {{.*}}: memref<8x64xi8>
// CHECK: memref.dealloc %[[ARENA]]
func.func @chain(%x: !m) -> !m {
  %w = call @matrix() : () -> !matrix
  %0 = qops.fully_connected %x, %w : (!m, !matrix) -> !m
  %1 = qops.fully_connected %0, %w : (!m, !matrix) -> !m
  %2 = qops.fully_connected %1, %w : (!m, !matrix) -> !m
  %3 = qops.fully_connected %2, %w : (!m, !matrix) -> !m
  return %3 : !m
}

// A residual add, a relu and a requantization run in the kernel, which writes only the result.
// CHECK-LABEL: @fc_epilogue(
// CHECK: memref.alloc() {{.*}}: memref<8x64xi8>
func.func @fc_epilogue(%x: !m) -> tensor<8x64x!r> {
  %w = call @matrix() : () -> !matrix
  %0 = qops.fully_connected %x, %w : (!m, !matrix) -> !m
  %1 = qops.add %0, %x : (!m, !m) -> !m
  %2 = qops.relu %1 : (!m) -> !m
  %3 = qops.requantize %2 : (!m) -> tensor<8x64x!r>
  return %3 : tensor<8x64x!r>
}

// CHECK-LABEL: @conv_epilogue(
// CHECK: memref.alloc() {{.*}}: memref<1x6x6x32xi8>
!y = tensor<1x6x6x32x!q>
func.func @conv_epilogue(%x: tensor<1x8x8x16x!q>, %residual: !y) -> !y {
  %bytes = arith.constant dense<3> : tensor<32x3x3x16xi8>
  %w = quant.scast %bytes : tensor<32x3x3x16xi8> to tensor<32x3x3x16x!w>
  %0 = qops.conv2d %x, %w layout = nhwc : (tensor<1x8x8x16x!q>, tensor<32x3x3x16x!w>) -> !y
  %1 = qops.add %residual, %0 activation = relu : (!y, !y) -> !y
  return %1 : !y
}

// CHECK-LABEL: @one_row(
// CHECK: memref.alloc() {{.*}}: memref<1x64xi8>
!row = tensor<1x64x!q>
func.func @one_row(%x: !row) -> !row {
  %w = call @matrix() : () -> !matrix
  %0 = qops.fully_connected %x, %w : (!row, !matrix) -> !row
  %1 = qops.add %0, %x : (!row, !row) -> !row
  return %1 : !row
}

// A value with a second user is stored, as bytes.
// CHECK-LABEL: @second_user(
// CHECK-COUNT-2: memref.alloc() {{.*}}: memref<8x64xi8>
func.func @second_user(%x: !m) -> (!m, !m) {
  %w = call @matrix() : () -> !matrix
  %0 = qops.fully_connected %x, %w : (!m, !matrix) -> !m
  %1 = qops.add %0, %x : (!m, !m) -> !m
  return %0, %1 : !m, !m
}

// One kernel holds one product's sums, so the other waits in the result's buffer, as bytes.
// CHECK-LABEL: @two_products(
// CHECK: memref.alloc() {{.*}}: memref<8x64xi8>
func.func @two_products(%x: !m, %y: !m) -> !m {
  %w = call @matrix() : () -> !matrix
  %0 = qops.fully_connected %x, %w : (!m, !matrix) -> !m
  %1 = qops.fully_connected %y, %w : (!m, !matrix) -> !m
  %2 = qops.add %0, %1 : (!m, !m) -> !m
  return %2 : !m
}
