// Random inputs pass every run-time check, and depend only on the seed.
//
// RUN: qops-run %s --target reference --random-inputs > %t.first
// RUN: qops-run %s --target reference --random-inputs --seed 0 | cmp - %t.first
// RUN: qops-run %s --target reference --random-inputs --seed 1 > %t.second
// RUN: not cmp -s %t.first %t.second
// RUN: FileCheck %s --implicit-check-not=nan --implicit-check-not=inf < %t.first
// RUN: qops-run %s --target reference --random-inputs --dynamic-size 24 \
// RUN:   --shape 0=3x8 --shape 7=5 --shape 8=2 | FileCheck %s --check-prefix=SIZED

// CHECK: output 0: uint8[16, 4]
// CHECK: output 3: float32[16, 16]
// CHECK: output 6: float32[16, 1, 8]
// SIZED: output 0: uint8[3, 4]
// SIZED: output 3: float32[2, 24]
// SIZED: output 4: float32[24, 8]

!u = !qops.dynamic<u8>
!w = !qops.dynamic<i8, axis = 0>
!nibbles = !qops.rowwise<4, fused>
!bytes = !qops.rowwise<8, fused>

func.func private @pick(%table: tensor<3x8x!qops.rowwise<8, separate>>, %ids: tensor<?xi32>) -> tensor<?x8xf32> {
  %rows = qops.gather %table, %ids
      : (tensor<3x8x!qops.rowwise<8, separate>>, tensor<?xi32>) -> tensor<?x8x!qops.rowwise<8, separate>>
  %x = qops.dequantize %rows : (tensor<?x8x!qops.rowwise<8, separate>>) -> tensor<?x8xf32>
  return %x : tensor<?x8xf32>
}

func.func @main(%x: tensor<?x8x!u>, %storage: tensor<4x8xi8>, %scales: tensor<4xf32>, %zeros: tensor<4xi32>,
                %scale: tensor<f32>, %zero: tensor<i32>,
                %table: tensor<?x?x!nibbles>, %ids: tensor<?xi64>, %lengths: tensor<?xi32>,
                %raw: tensor<5x16xi8>, %moreIds: tensor<?xi32>, %offsets: tensor<?xi64>,
                %small: tensor<3x8x!qops.rowwise<8, separate>>, %picks: tensor<?xi32>, %shape: tensor<3xi64>)
    -> (tensor<?x4x!u>, tensor<?x?xf32>, tensor<?x8xf32>, tensor<?x8xf32>, tensor<?x?x8xf32>) {
  %w = qops.wrap %storage, %scales, %zeros : (tensor<4x8xi8>, tensor<4xf32>, tensor<4xi32>) -> tensor<4x8x!w>
  %y = qops.fully_connected %x, %w params(%scale, %zero)
      : (tensor<?x8x!u>, tensor<4x8x!w>, tensor<f32>, tensor<i32>) -> tensor<?x4x!u>
  %sums = qops.embedding_bag %table, %ids lengths(%lengths)
      : (tensor<?x?x!nibbles>, tensor<?xi64>, tensor<?xi32>) -> tensor<?x?xf32>
  %wrapped = qops.wrap %raw : (tensor<5x16xi8>) -> tensor<5x8x!bytes>
  %more = qops.embedding_bag %wrapped, %moreIds offsets(%offsets)
      : (tensor<5x8x!bytes>, tensor<?xi32>, tensor<?xi64>) -> tensor<?x8xf32>
  %picked = call @pick(%small, %picks) : (tensor<3x8x!qops.rowwise<8, separate>>, tensor<?xi32>) -> tensor<?x8xf32>
  %reshaped = qops.reshape %picked shape(%shape) : (tensor<?x8xf32>, tensor<3xi64>) -> tensor<?x?x8xf32>
  return %y, %sums, %more, %picked, %reshaped
      : tensor<?x4x!u>, tensor<?x?xf32>, tensor<?x8xf32>, tensor<?x8xf32>, tensor<?x?x8xf32>
}
