// RUN: qops-opt %s --qops-generalize --qops-form-contractions -o %t
// RUN: FileCheck %s < %t
// RUN: qops-opt %t --qops-contractions-to-linalg | FileCheck %s --check-prefix=BACK --implicit-check-not=qkernel

#same = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>

// The fill and the only reader join the sum.
// CHECK-LABEL: @fused
// CHECK-SAME: (%[[X:[^:]+]]: tensor<?x8xi8>, %[[W:[^:]+]]: tensor<8x4xi8>, %[[C:[^:]+]]: tensor<4xi32>
// CHECK-NOT: linalg.
// CHECK:      qkernel.contract number 0 parallel [%{{.+}}, 4] reduction [8]
// CHECK-NEXT:   input <si8> %[[X]][d0, d2] : tensor<?x8xi8>
// CHECK-NEXT:   weights <si8> %[[W]][d2, d1] : tensor<8x4xi8>
// CHECK-NEXT:   initial %c0_i32 : i32
// CHECK-NEXT:   epilogue (%[[C]][d1] : tensor<4xi32>) {
// CHECK-NEXT: ^bb0(%[[SUM:.+]]: i32, %[[BIAS:.+]]: i32, %[[ROW:.+]]: index, %{{.+}}: index):
// CHECK-NEXT:   arith.index_cast %[[ROW]]
// CHECK-NEXT:   arith.subi %[[BIAS]], %[[SUM]]
// CHECK-NOT: linalg.
// BACK-LABEL: @fused
// BACK: iterator_types = ["parallel", "parallel", "reduction"]
// BACK: arith.muli
// BACK: linalg.index 0
// BACK: arith.subi
func.func @fused(%x: tensor<?x8xi8>, %w: tensor<8x4xi8>, %c: tensor<4xi32>, %rows: index) -> tensor<?x4xi32> {
  %zero = arith.constant 0 : i32
  %empty = tensor.empty(%rows) : tensor<?x4xi32>
  %zeros = linalg.fill ins(%zero : i32) outs(%empty : tensor<?x4xi32>) -> tensor<?x4xi32>
  %sums = linalg.matmul ins(%x, %w : tensor<?x8xi8>, tensor<8x4xi8>) outs(%zeros : tensor<?x4xi32>) -> tensor<?x4xi32>
  %y = linalg.generic {indexing_maps = [#column, #same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%c, %sums : tensor<4xi32>, tensor<?x4xi32>) outs(%empty : tensor<?x4xi32>) {
  ^bb0(%bias: i32, %sum: i32, %unused: i32):
    %i = linalg.index 0 : index
    %row = arith.index_cast %i : index to i32
    %difference = arith.subi %bias, %sum : i32
    %total = arith.addi %difference, %row : i32
    linalg.yield %total : i32
  } -> tensor<?x4xi32>
  return %y : tensor<?x4xi32>
}

// A division could trap in a lane that holds no result, so it stays outside.
// CHECK-LABEL: @trapping_reader
// CHECK: initial %arg1[d0, d1] : tensor<4x4xi32> -> tensor<4x4xi32>
// CHECK: linalg.generic
// CHECK: arith.divsi
// BACK-LABEL: @trapping_reader
// BACK: outs(%arg1 :
func.func @trapping_reader(%x: tensor<4x4xi8>, %start: tensor<4x4xi32>) -> tensor<4x4xi32> {
  %sums = linalg.matmul ins(%x, %x : tensor<4x4xi8>, tensor<4x4xi8>) outs(%start : tensor<4x4xi32>) -> tensor<4x4xi32>
  %y = arith.divsi %start, %sums : tensor<4x4xi32>
  return %y : tensor<4x4xi32>
}

// CHECK-LABEL: @doubles
// CHECK-NOT: qkernel
func.func @doubles(%x: tensor<4x4xf64>) -> tensor<4x4xf64> {
  %y = linalg.matmul ins(%x, %x : tensor<4x4xf64>, tensor<4x4xf64>) outs(%x : tensor<4x4xf64>) -> tensor<4x4xf64>
  return %y : tensor<4x4xf64>
}
