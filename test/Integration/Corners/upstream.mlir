// Upstream ops among ours.
// RUN: %check_corners %s %targets

!q = !quant.uniform<i8:f32, 0.5:1>
!d = tensor<2x!qops.dynamic<u8>>
#same = affine_map<(i) -> (i)>

// -----
// The pair rounds and saturates, as quantize and dequantize do.
// in: f32 [0.25, 0.75, 100]
// out: f32 [0, 1, 63]
func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %q = quant.qcast %x : tensor<3xf32> to tensor<3x!q>
  %y = quant.dcast %q : tensor<3x!q> to tensor<3xf32>
  return %y : tensor<3xf32>
}

// -----
// Each turn doubles the scale that the loop carries.
// in: u8 [0, 255]; f32 1; i32 0; i64 3
// out: u8 [0, 255]; f32 8; i32 0
// in: u8 [4, 5]; f32 1; i32 2; i64 0
// out: u8 [4, 5]; f32 1; i32 2
func.func @main(%x: !d, %n: index) -> !d {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %n step %c1 iter_args(%a = %x) -> !d {
    %next = func.call @twice(%a) : (!d) -> !d
    scf.yield %next : !d
  }
  return %y : !d
}
func.func private @twice(%x: !d) -> !d {
  %y = qops.add %x, %x : (!d, !d) -> !d
  return %y : !d
}

// -----
// Collatz takes 8 steps from 6.
// in: i32 6
// out: i32 8
func.func @main(%start: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %last:2 = scf.while (%n = %start, %steps = %c0) : (i32, i32) -> (i32, i32) {
    %more = arith.cmpi sgt, %n, %c1 : i32
    scf.condition(%more) %n, %steps : i32, i32
  } do {
  ^body(%n: i32, %steps: i32):
    %odd = arith.trunci %n : i32 to i1
    %next = scf.if %odd -> i32 {
      %thrice = arith.muli %n, %c3 : i32
      %up = arith.addi %thrice, %c1 : i32
      scf.yield %up : i32
    } else {
      %down = arith.shrsi %n, %c1 : i32
      scf.yield %down : i32
    }
    %counted = arith.addi %steps, %c1 : i32
    scf.yield %next, %counted : i32, i32
  }
  return %last#1 : i32
}

// -----
// in: f32 [[1, 2], [3, 4]]; f32 [4, 9]
// out: f32 [[8, 11], [16, 23]]; f32 [2, 4]
func.func @main(%a: tensor<2x2xf32>, %v: tensor<2xf32>) -> (tensor<2x2xf32>, tensor<2xf32>) {
  %one = arith.constant 1.0 : f32
  %empty = tensor.empty() : tensor<2x2xf32>
  %ones = linalg.fill ins(%one : f32) outs(%empty : tensor<2x2xf32>) -> tensor<2x2xf32>
  %square = linalg.matmul ins(%a, %a : tensor<2x2xf32>, tensor<2x2xf32>)
      outs(%ones : tensor<2x2xf32>) -> tensor<2x2xf32>
  %roots = linalg.generic {indexing_maps = [#same], iterator_types = ["parallel"]}
      outs(%v : tensor<2xf32>) {
  ^body(%x: f32):
    %index = linalg.index 0 : index
    %integer = arith.index_cast %index : index to i32
    %real = arith.sitofp %integer : i32 to f32
    %root = math.sqrt %x : f32
    %sum = arith.addf %root, %real : f32
    linalg.yield %sum : f32
  } -> tensor<2xf32>
  return %square, %roots : tensor<2x2xf32>, tensor<2xf32>
}

// -----
// Writing to a tensor leaves its other users the old value.
// in: i32 [[1, 2, 3], [4, 5, 6]]
// out: i32 [[1, 2, 3], [4, 6, 6]]; i32 [[9, 4, 6, 9], [1, 2, 3, 4]]
func.func @main(%x: tensor<2x3xi32>) -> (tensor<2x3xi32>, tensor<2x4xi32>) {
  %nine = arith.constant 9 : i32
  %ends = tensor.extract_slice %x[1, 0] [1, 2] [1, 2] : tensor<2x3xi32> to tensor<2xi32>
  %last = tensor.extract_slice %ends[1] [1] [1] : tensor<2xi32> to tensor<1xi32>
  %changed = tensor.insert_slice %last into %x[1, 1] [1, 1] [1, 1]
      : tensor<1xi32> into tensor<2x3xi32>
  %padded = tensor.pad %ends low[1] high[1] {
  ^body(%i: index):
    tensor.yield %nine : i32
  } : tensor<2xi32> to tensor<4xi32>
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<2x3xi32> into tensor<6xi32>
  %head = tensor.extract_slice %flat[0] [4] [1] : tensor<6xi32> to tensor<4xi32>
  %joined = tensor.concat dim(0) %padded, %head : (tensor<4xi32>, tensor<4xi32>) -> tensor<8xi32>
  %rows = tensor.expand_shape %joined [[0, 1]] output_shape [2, 4]
      : tensor<8xi32> into tensor<2x4xi32>
  return %changed, %rows : tensor<2x3xi32>, tensor<2x4xi32>
}
