// The interpreter's arith, math and tensor ops, and its errors where compiled code promises nothing.
// RUN: %check_corners %s reference

// -----
// in: i8 [-7, 7]; i8 [2, -2]
// out: i8 [-3, -3]; i8 [-4, -4]; u8 [124, 0]; i8 [-1, -1]; i32 [249, 7]; i1 [True, False]
// in: i8 [1, 1]; i8 [1, 0]
// error: divides by zero
// in: i8 [1, 1]; i8 [1]
// error: dimensions
!v = tensor<?xi8>
func.func @main(%a: !v, %b: !v) -> (!v, !v, !v, !v, tensor<?xi32>, tensor<?xi1>) {
  %0 = arith.divsi %a, %b : !v
  %1 = arith.floordivsi %a, %b : !v
  %2 = arith.divui %a, %b : !v
  %low, %3 = arith.mulsi_extended %a, %b : !v
  %4 = arith.extui %a : !v to tensor<?xi32>
  %5 = arith.cmpi slt, %a, %b : !v
  return %0, %1, %2, %3, %4, %5 : !v, !v, !v, !v, tensor<?xi32>, tensor<?xi1>
}

// -----
// The fma keeps the 2^-24 that a rounded product would lose.
// in: f32 [1 + 2**-12, 2.5, nan]; f32 [-1 - 2**-11, 0, 1]
// out: f32 [2**-24, 6.25, nan]; f32 [1, 2, nan]; f32 [1 + 2**-12, 2.5, nan];
//   f32 [1 + 2**-12, 2.5, 1]; f32 [1, 2.5, nan]
!v = tensor<3xf32>
func.func @main(%a: !v, %b: !v) -> (!v, !v, !v, !v, !v) {
  %0 = math.fma %a, %a, %b : !v
  %1 = math.roundeven %a : !v
  %2 = arith.maximumf %a, %b : !v
  %3 = arith.maxnumf %a, %b : !v
  %half = arith.truncf %a : !v to tensor<3xf16>
  %4 = arith.extf %half : tensor<3xf16> to !v
  return %0, %1, %2, %3, %4 : !v, !v, !v, !v, !v
}

// -----
// in: f32 [[3, 3], [0, -inf]]
// out: f32 [[0.5, 0.5], [1, 0]]
!v = tensor<2x2xf32>
func.func @main(%x: !v) -> !v {
  %y = linalg.softmax dimension(1) ins(%x : !v) outs(%x : !v) -> !v
  return %y : !v
}

// -----
// in: f32 -100
// out: f32 -64.5
func.func @main(%x: f32) -> f32 {
  %q = quant.qcast %x : f32 to !quant.uniform<i8:f32, 0.5:1>
  %y = quant.dcast %q : !quant.uniform<i8:f32, 0.5:1> to f32
  return %y : f32
}

// -----
// in: i32 [5, 6, 7]; i64 1
// out: i32 [[6], [5], [6]]
// in: i32 [5, 6, 7]; i64 3
// error: index [3] is outside the dimensions [3]
func.func @main(%x: tensor<?xi32>, %i: index) -> tensor<?x?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : tensor<?xi32>
  %first = tensor.extract %x[%c0] : tensor<?xi32>
  %picked = tensor.extract %x[%i] : tensor<?xi32>
  %same = tensor.splat %picked[%n] : tensor<?xi32>
  %marked = tensor.insert %first into %same[%i] : tensor<?xi32>
  %shape = tensor.from_elements %n, %c1 : tensor<2xindex>
  %y = tensor.reshape %marked(%shape) : (tensor<?xi32>, tensor<2xindex>) -> tensor<?x?xi32>
  return %y : tensor<?x?xi32>
}

// -----
// in: f32 [1, 2]; i64 3
// error: outside a dimension of 2
func.func @main(%x: tensor<2xf32>, %n: index) -> tensor<?xf32> {
  %y = tensor.extract_slice %x[0] [%n] [1] : tensor<2xf32> to tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----
// in: f32 [1, 2, 3]; f32 [1, 10]; f32 [0, 0]
// out: f32 [21, 32]
// in: f32 [1, 2]; f32 [1, 10]; f32 [0, 0]
// error: index outside the dimensions [2]
!v = tensor<?xf32>
func.func @main(%x: !v, %w: !v, %init: !v) -> !v {
  %y = linalg.conv_1d ins(%x, %w : !v, !v) outs(%init : !v) -> !v
  return %y : !v
}

// -----
// in: i64 2**62
// error: too large to address
// in: i64 -1
// error: expected none to be negative
func.func @main(%n: index) -> tensor<?xf32> {
  %y = tensor.empty(%n) : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----
// in: i1 False
// error: failed: no luck
// in: i1 True
// error: nests calls more than 256 deep
func.func @main(%luck: i1) -> i1 {
  cf.assert %luck, "no luck"
  %y = call @main(%luck) : (i1) -> i1
  return %y : i1
}

// -----
// in: f32 1
// error: is not known to the reference interpreter
func.func @main(%x: f32) -> f32 {
  %y = llvm.fneg %x : f32
  return %y : f32
}
