// Upstream's structured ops, alone and between ours.
// RUN: %check_random %s host cuda-sim

!q = !quant.uniform<u8:f32, 0.05:120>
!w = !quant.uniform<i8:f32, 0.01>
#each = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#column = affine_map<(i, j) -> (j)>

// -----
// Softmax as one op.
func.func @main(%q: tensor<5x37x!q>) -> tensor<5x37xf32> {
  %x = qops.dequantize %q : (tensor<5x37x!q>) -> tensor<5x37xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<5x37xf32>) outs(%x : tensor<5x37xf32>)
      -> tensor<5x37xf32>
  return %y : tensor<5x37xf32>
}

// -----
// Softmax spelled out, over rows of any size.
!m = tensor<?x?xf32>
func.func @main(%q: tensor<?x?x!q>) -> tensor<?x?x!qops.dynamic<u8>> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %least = arith.constant 0xFF800000 : f32
  %x = qops.dequantize %q : (tensor<?x?x!q>) -> !m
  %rows = tensor.dim %x, %c0 : !m
  %leasts = tensor.splat %least[%rows] : tensor<?xf32>
  %zeros = tensor.splat %zero[%rows] : tensor<?xf32>
  %max = linalg.reduce {arith.maximumf} ins(%x : !m) outs(%leasts : tensor<?xf32>) dimensions = [1]
  %maxes = linalg.broadcast ins(%max : tensor<?xf32>) outs(%x : !m) dimensions = [1]
  %shifted = arith.subf %x, %maxes : !m
  %exp = math.exp %shifted : !m
  %sum = linalg.reduce {arith.addf} ins(%exp : !m) outs(%zeros : tensor<?xf32>) dimensions = [1]
  %sums = linalg.broadcast ins(%sum : tensor<?xf32>) outs(%x : !m) dimensions = [1]
  %y = arith.divf %exp, %sums : !m
  %r = qops.quantize %y : (!m) -> tensor<?x?x!qops.dynamic<u8>>
  return %r : tensor<?x?x!qops.dynamic<u8>>
}

// -----
// Layer norm between two FCs, with both moments from one reduction.
!m = tensor<7x40xf32>
!v = tensor<7xf32>
func.func @main(%q: tensor<7x40x!q>, %w: tensor<40x40x!w>, %gain: tensor<40xf32>) -> !m {
  %x = qops.fully_connected %q, %w : (tensor<7x40x!q>, tensor<40x40x!w>) -> !m
  %zeros = arith.constant dense<0.0> : !v
  %count = arith.constant 40.0 : f32
  %sums:2 = linalg.generic
      {indexing_maps = [#each, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !m) outs(%zeros, %zeros : !v, !v) {
  ^body(%a: f32, %sum: f32, %squares: f32):
    %0 = arith.addf %sum, %a : f32
    %1 = math.fma %a, %a, %squares : f32
    linalg.yield %0, %1 : f32, f32
  } -> (!v, !v)
  %normal = linalg.generic
      {indexing_maps = [#row, #row, #column, #each], iterator_types = ["parallel", "parallel"]}
      ins(%sums#0, %sums#1, %gain : !v, !v, tensor<40xf32>) outs(%x : !m) {
  ^body(%sum: f32, %squares: f32, %g: f32, %a: f32):
    %mean = arith.divf %sum, %count : f32
    %0 = arith.divf %squares, %count : f32
    %1 = arith.mulf %mean, %mean : f32
    %variance = arith.subf %0, %1 : f32
    %2 = math.rsqrt %variance : f32
    %3 = arith.subf %a, %mean : f32
    %4 = arith.mulf %3, %2 : f32
    %5 = arith.mulf %4, %g : f32
    linalg.yield %5 : f32
  } -> !m
  %r = qops.quantize %normal : (!m) -> tensor<7x40x!q>
  %y = qops.fully_connected %r, %w : (tensor<7x40x!q>, tensor<40x40x!w>) -> !m
  return %y : !m
}

// -----
// Float products that add to an argument.
func.func @main(%a: tensor<?x?xf32>, %c: tensor<?x?xf32>, %v: tensor<?xf32>, %s: tensor<f32>)
    -> (tensor<?x?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<f32>) {
  %0 = linalg.matmul ins(%a, %a : tensor<?x?xf32>, tensor<?x?xf32>)
      outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  %1 = linalg.matvec ins(%a, %v : tensor<?x?xf32>, tensor<?xf32>)
      outs(%v : tensor<?xf32>) -> tensor<?xf32>
  %2 = linalg.vecmat ins(%v, %a : tensor<?xf32>, tensor<?x?xf32>)
      outs(%v : tensor<?xf32>) -> tensor<?xf32>
  %3 = linalg.dot ins(%v, %v : tensor<?xf32>, tensor<?xf32>) outs(%s : tensor<f32>) -> tensor<f32>
  return %0, %1, %2, %3 : tensor<?x?xf32>, tensor<?xf32>, tensor<?xf32>, tensor<f32>
}

// -----
// A product that starts from its own operand, and is then read transposed.
!m = tensor<21x21xi32>
func.func @main(%a: tensor<21x21xi8>, %f: tensor<21x21xf32>) -> (!m, tensor<21x21xf32>) {
  %wide = arith.extsi %a : tensor<21x21xi8> to !m
  %p = linalg.matmul ins(%a, %a : tensor<21x21xi8>, tensor<21x21xi8>) outs(%wide : !m) -> !m
  %t = linalg.transpose ins(%p : !m) outs(%wide : !m) permutation = [1, 0]
  %y = arith.subi %t, %wide : !m
  %g = math.absf %f : tensor<21x21xf32>
  %h = linalg.matmul ins(%g, %g : tensor<21x21xf32>, tensor<21x21xf32>)
      outs(%g : tensor<21x21xf32>) -> tensor<21x21xf32>
  return %y, %h : !m, tensor<21x21xf32>
}

// -----
// Integer products: unsigned, transposed, with zero points, and summed over a batch.
// warning: a zero point is not known to be from -128 to 127
!a = tensor<9x13xi8>
!b = tensor<13x18xi8>
!c = tensor<9x18xi32>
func.func @main(%a: !a, %b: !b, %c: !c, %t: tensor<13x9xi8>, %as: tensor<3x9x13xi8>,
                %bs: tensor<3x13x18xi8>, %za: i32, %zb: i32) -> (!c, !c, !c, !c) {
  %0 = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%a, %b : !a, !b) outs(%c : !c) -> !c
  %1 = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>,
      affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%t, %b : tensor<13x9xi8>, !b) outs(%c : !c) -> !c
  %large = arith.constant 40000 : i32
  %zx = arith.addi %za, %large : i32
  %zw = arith.subi %zb, %large : i32
  %2 = linalg.quantized_matmul ins(%a, %b, %zx, %zw : !a, !b, i32, i32) outs(%c : !c) -> !c
  %3 = linalg.batch_reduce_matmul ins(%as, %bs : tensor<3x9x13xi8>, tensor<3x13x18xi8>)
      outs(%c : !c) -> !c
  return %0, %1, %2, %3 : !c, !c, !c, !c
}

// -----
// Zero points far outside the bytes' range.
// warning: a zero point is not known to be from -128 to 127
!a = tensor<9x13xi8>
!b = tensor<13x18xi8>
!c = tensor<9x18xi32>
func.func @main(%a: !a, %b: !b, %c: !c) -> !c {
  %zx = arith.constant 40000 : i32
  %zw = arith.constant -70000 : i32
  %y = linalg.quantized_matmul ins(%a, %b, %zx, %zw : !a, !b, i32, i32) outs(%c : !c) -> !c
  return %y : !c
}

// -----
// Products in types that no dot instruction takes.
// warning: it does not multiply i8 by i8 into i32
!d = tensor<9x9xf64>
!l = tensor<9x9xi64>
!s = tensor<9x9xi16>
func.func @main(%d: !d, %b: tensor<9x9xi8>, %l: !l, %s: !s) -> (!d, !l, !s) {
  %0 = linalg.matmul ins(%d, %d : !d, !d) outs(%d : !d) -> !d
  %1 = linalg.matmul ins(%b, %b : tensor<9x9xi8>, tensor<9x9xi8>) outs(%l : !l) -> !l
  %2 = linalg.matmul ins(%b, %b : tensor<9x9xi8>, tensor<9x9xi8>) outs(%s : !s) -> !s
  return %0, %1, %2 : !d, !l, !s
}

// -----
// Named convolutions in NCHW.
!y = tensor<2x10x4x9xf32>
func.func @main(%x: tensor<2x3x9x13xf32>, %w: tensor<10x3x3x3xf32>, %y: !y) -> !y {
  %0 = linalg.conv_2d_nchw_fchw
      {strides = dense<[2, 1]> : tensor<2xi64>, dilations = dense<[1, 2]> : tensor<2xi64>}
      ins(%x, %w : tensor<2x3x9x13xf32>, tensor<10x3x3x3xf32>) outs(%y : !y) -> !y
  return %0 : !y
}

// -----
// Named convolutions in NHWC: plain, depthwise with a multiplier, and in one dimension.
!x = tensor<2x8x9x5xi8>
!y = tensor<2x6x7x17xi32>
!z = tensor<2x6x7x5x2xi32>
func.func @main(%x: !x, %w: tensor<3x3x5x17xi8>, %y: !y, %d: tensor<3x3x5x2xi8>, %z: !z,
                %line: tensor<40xf32>, %taps: tensor<4xf32>, %out: tensor<37xf32>)
    -> (!y, !z, tensor<37xf32>) {
  %0 = linalg.conv_2d_nhwc_hwcf ins(%x, %w : !x, tensor<3x3x5x17xi8>) outs(%y : !y) -> !y
  %1 = linalg.depthwise_conv_2d_nhwc_hwcm ins(%x, %d : !x, tensor<3x3x5x2xi8>) outs(%z : !z) -> !z
  %2 = linalg.conv_1d ins(%line, %taps : tensor<40xf32>, tensor<4xf32>)
      outs(%out : tensor<37xf32>) -> tensor<37xf32>
  return %0, %1, %2 : !y, !z, tensor<37xf32>
}

// -----
// Named pools.
!x = tensor<2x9x9x11xf32>
!y = tensor<2x4x4x11xf32>
!z = tensor<2x9x7x9xf32>
func.func @main(%x: !x, %y: !y, %z: !z) -> (!y, !z) {
  %window = tensor.empty() : tensor<3x3xf32>
  %0 = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>}
      ins(%x, %window : !x, tensor<3x3xf32>) outs(%y : !y) -> !y
  %1 = linalg.pooling_nchw_sum ins(%x, %window : !x, tensor<3x3xf32>) outs(%z : !z) -> !z
  return %0, %1 : !y, !z
}

// -----
// Reductions along each set of dimensions.
!x = tensor<5x19x35xi32>
func.func @main(%x: !x, %a: tensor<19x35xi32>, %b: tensor<19xi32>, %c: tensor<i32>,
                %d: tensor<5x19xi32>)
    -> (tensor<19x35xi32>, tensor<19xi32>, tensor<i32>, tensor<5x19xi32>) {
  %0 = linalg.reduce {arith.muli} ins(%x : !x) outs(%a : tensor<19x35xi32>) dimensions = [0]
  %1 = linalg.reduce {arith.minui} ins(%x : !x) outs(%b : tensor<19xi32>) dimensions = [0, 2]
  %2 = linalg.reduce {arith.xori} ins(%x : !x) outs(%c : tensor<i32>) dimensions = [0, 1, 2]
  %3 = linalg.reduce {arith.maxsi} ins(%x : !x) outs(%d : tensor<5x19xi32>) dimensions = [2]
  return %0, %1, %2, %3 : tensor<19x35xi32>, tensor<19xi32>, tensor<i32>, tensor<5x19xi32>
}

// -----
// Reductions whose order matters: an argmax and a polynomial.
!v = tensor<11xi32>
func.func @main(%x: tensor<11x50xi8>, %start: !v) -> (tensor<11xi8>, !v, !v) {
  %least = arith.constant dense<-128> : tensor<11xi8>
  %three = arith.constant 3 : i32
  %r:3 = linalg.generic
      {indexing_maps = [#each, #row, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<11x50xi8>) outs(%least, %start, %start : tensor<11xi8>, !v, !v) {
  ^body(%a: i8, %best: i8, %where: i32, %sum: i32):
    %index = linalg.index 1 : index
    %here = arith.index_cast %index : index to i32
    %wins = arith.cmpi sgt, %a, %best : i8
    %0 = arith.select %wins, %a, %best : i8
    %1 = arith.select %wins, %here, %where : i32
    %wide = arith.extsi %a : i8 to i32
    %thrice = arith.muli %sum, %three : i32
    %2 = arith.addi %thrice, %wide : i32
    linalg.yield %0, %1, %2 : i8, i32, i32
  } -> (tensor<11xi8>, !v, !v)
  return %r#0, %r#1, %r#2 : tensor<11xi8>, !v, !v
}

// -----
// Masks, in memory and across a reduction.
!x = tensor<6x45xf32>
!m = tensor<6x45xi1>
func.func @main(%q: tensor<6x45x!q>, %y: !x, %given: !m) -> (!m, tensor<6x45x!q>, tensor<6xi1>) {
  %x = qops.dequantize %q : (tensor<6x45x!q>) -> !x
  %less = arith.cmpf olt, %x, %y : !x
  %mask = arith.xori %less, %given : !m
  %picked = arith.select %mask, %x, %y : !m, !x
  %r = qops.quantize %picked : (!x) -> tensor<6x45x!q>
  %none = arith.constant dense<[true, false, false, true, false, true]> : tensor<6xi1>
  %odd = linalg.reduce {arith.xori} ins(%mask : !m) outs(%none : tensor<6xi1>) dimensions = [1]
  return %mask, %r, %odd : !m, tensor<6x45x!q>, tensor<6xi1>
}

// -----
// Other float widths, and scalars that cross the boundary.
func.func @main(%x: tensor<?xf32>, %factor: f64, %flag: i1) -> (tensor<?x!q>, tensor<?xf64>, f64, i1) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %half = arith.truncf %x : tensor<?xf32> to tensor<?xbf16>
  %wide = arith.extf %half : tensor<?xbf16> to tensor<?xf64>
  %factors = tensor.splat %factor[%n] : tensor<?xf64>
  %scaled = arith.mulf %wide, %factors : tensor<?xf64>
  %picked = arith.select %flag, %wide, %scaled : tensor<?xf64>
  %narrow = arith.truncf %picked : tensor<?xf64> to tensor<?xf32>
  %q = qops.quantize %narrow : (tensor<?xf32>) -> tensor<?x!q>
  %first = tensor.extract %scaled[%c0] : tensor<?xf64>
  %small = arith.cmpf olt, %first, %factor : f64
  return %q, %scaled, %first, %small : tensor<?x!q>, tensor<?xf64>, f64, i1
}

// -----
// A table look-up, a reversal and a diagonal.
!m = tensor<20x20xi8>
func.func @main(%x: !m, %table: tensor<256xi8>) -> !m {
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, 19 - j)>,
      affine_map<(i, j) -> (j, j)>, #each], iterator_types = ["parallel", "parallel"]}
      ins(%x, %x : !m, !m) outs(%x : !m) {
  ^body(%a: i8, %b: i8, %c: i8):
    %index = arith.index_castui %a : i8 to index
    %found = tensor.extract %table[%index] : tensor<256xi8>
    %0 = arith.addi %found, %b : i8
    %1 = arith.xori %0, %c : i8
    linalg.yield %1 : i8
  } -> !m
  return %y : !m
}

// -----
// Epilogues that read a mask, their position and their own destination.
!c = tensor<9x20xi32>
func.func @main(%a: tensor<9x33xi8>, %b: tensor<33x20xi8>, %c: !c, %mask: tensor<9x20xi1>) -> !c {
  %fives = arith.constant dense<5> : !c
  %p = linalg.matmul ins(%a, %b : tensor<9x33xi8>, tensor<33x20xi8>) outs(%fives : !c) -> !c
  %masked = arith.select %mask, %p, %fives : tensor<9x20xi1>, !c
  %y = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel", "parallel"]}
      ins(%masked : !c) outs(%c : !c) {
  ^body(%v: i32, %old: i32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %0 = arith.muli %i, %j : index
    %1 = arith.index_cast %0 : index to i32
    %2 = arith.addi %v, %1 : i32
    %3 = arith.xori %2, %old : i32
    linalg.yield %3 : i32
  } -> !c
  return %y : !c
}

// -----
// A zero point in a tensor of rank 0.
func.func @main(%a: tensor<4x8xi8>, %b: tensor<8x8xi8>, %c: tensor<4x8xi32>) -> tensor<4x8xi32> {
  %z = arith.constant dense<3> : tensor<i32>
  %y = linalg.generic {indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
      affine_map<(m, n, k) -> (k, n)>,
      affine_map<(m, n, k) -> ()>,
      affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b, %z : tensor<4x8xi8>, tensor<8x8xi8>, tensor<i32>)
      outs(%c : tensor<4x8xi32>) {
  ^bb0(%x: i8, %w: i8, %zp: i32, %o: i32):
    %0 = arith.extsi %x : i8 to i32
    %1 = arith.subi %0, %zp : i32
    %2 = arith.extsi %w : i8 to i32
    %3 = arith.muli %1, %2 : i32
    %4 = arith.addi %o, %3 : i32
    linalg.yield %4 : i32
  } -> tensor<4x8xi32>
  return %y : tensor<4x8xi32>
}

// -----
// An operand that is read twice, and liberties that no target takes.
!v = tensor<67xf32>
func.func @main(%x: !v, %y: !v) -> !v {
  %0 = arith.mulf %x, %x fastmath<fast> : !v
  %1 = arith.addf %0, %y fastmath<fast> : !v
  %2 = math.erf %1 : !v
  %3 = arith.mulf %1, %2 : !v
  return %3 : !v
}
