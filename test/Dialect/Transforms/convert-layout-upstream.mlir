// Upstream's elementwise ops follow the convs around them.
// RUN: qops-opt %s --qops-convert-layout=to=nhwc -o %t
// RUN: FileCheck %s --implicit-check-not=convert_layout < %t
// RUN: qops-opt %t --qops-convert-layout=to=nhwc | diff %t -
// RUN: qops-opt %s --qops-convert-layout=to=nchw4 --verify-diagnostics -o %t.blocked
// RUN: FileCheck %s --check-prefix=BLOCKED < %t.blocked
// RUN: qops-opt %t.blocked --qops-convert-layout="to=nchw4 remarks=false" | diff %t.blocked -
// RUN: %check_pass %s --qops-convert-layout=to=nhwc reference host
// RUN: %check_pass %s --qops-convert-layout=to=nchw4 reference cuda-sim
// RUN: %check_pass %t.blocked --qops-convert-layout=to=nhwc reference

!e = !quant.uniform<u8:f32, 0.5:128>
!q = tensor<?x8x3x5x!e>
!b = tensor<?x8x3x5xi8>
!f = tensor<?x8x3x5xf32>
!gate = tensor<?x8x1x1xf32>
!w = tensor<8x8x1x1x!quant.uniform<i8:f32, 0.002>>
#all = affine_map<(n, c, h, w) -> (n, c, h, w)>
#each = {indexing_maps = [#all, #all],
         iterator_types = ["parallel", "parallel", "parallel", "parallel"]}

// CHECK-LABEL: @lookup
// CHECK: qops.convert_layout %arg0
// CHECK: linalg.generic {{.*}} : tensor<?x3x5x8xi8>
// CHECK: qops.convert_layout {{.*}} from nhwc to nchw
// CHECK-NEXT: return
// BLOCKED-LABEL: @lookup
// BLOCKED: linalg.generic {{.*}} : tensor<?x2x3x5x4xi8>
func.func @lookup(%x: !q, %w: !w, %table: tensor<256xi8>) -> !q {
  %c0 = arith.constant 0 : index
  %0 = qops.conv2d %x, %w : (!q, !w) -> !q
  %1 = quant.scast %0 : !q to !b
  %n = tensor.dim %1, %c0 : !b
  %empty = tensor.empty(%n) : !b
  %2 = linalg.generic #each ins(%1 : !b) outs(%empty : !b) {
  ^bb0(%code: i8, %out: i8):
    %i = arith.index_castui %code : i8 to index
    %entry = tensor.extract %table[%i] : tensor<256xi8>
    linalg.yield %entry : i8
  } -> !b
  %3 = quant.scast %2 : !b to !q
  %4 = qops.conv2d %3, %w : (!q, !w) -> !q
  return %4 : !q
}

// CHECK-LABEL: @squeeze_and_excite
// CHECK: qops.convert_layout %arg0
// CHECK: linalg.generic {{.*}} : tensor<?x3x5x8xf32>, tensor<?x1x1x8xf32>, tensor<8xf32>, tensor<5x3xf32>
// CHECK: qops.convert_layout {{.*}} from nhwc to nchw
// CHECK-NEXT: return
// BLOCKED-LABEL: @squeeze_and_excite
// BLOCKED: linalg.generic {{.*}} : tensor<?x2x3x5x4xf32>, tensor<?x2x1x1x4xf32>, tensor<8xf32>
func.func @squeeze_and_excite(%x: !q, %w: !w, %channels: tensor<8xf32>, %pixels: tensor<5x3xf32>) -> !q {
  %0 = qops.conv2d %x, %w : (!q, !w) -> !q
  %1 = qops.avg_pool2d %0 global : (!q) -> tensor<?x8x1x1x!e>
  %2 = qops.conv2d %1, %w : (tensor<?x8x1x1x!e>, !w) -> !gate
  %gate = math.absf %2 : !gate
  %3 = qops.dequantize %0 : (!q) -> !f
  %4 = linalg.generic {
      indexing_maps = [#all, affine_map<(n, c, h, w) -> (n, c, 0, 0)>,
                       affine_map<(n, c, h, w) -> (c)>, affine_map<(n, c, h, w) -> (w, h)>, #all],
      iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%3, %gate, %channels, %pixels : !f, !gate, tensor<8xf32>, tensor<5x3xf32>) outs(%3 : !f) {
  ^bb0(%a: f32, %g: f32, %c: f32, %p: f32, %out: f32):
    %gated = arith.mulf %a, %g : f32
    %scaled = arith.mulf %gated, %c : f32
    %sum = arith.addf %scaled, %p : f32
    linalg.yield %sum : f32
  } -> !f
  %5 = qops.quantize %4 : (!f) -> !q
  %6 = qops.conv2d %5, %w : (!q, !w) -> !q
  return %6 : !q
}

!sq = tensor<1x8x1x2x!e>
!sf = tensor<1x8x1x2xf32>
!sh = tensor<1x8x1x2xi16>

// Masks, splats, constants of other widths and named ops.
// CHECK-LABEL: @whole_tensors
// CHECK: qops.convert_layout %arg0
// CHECK: arith.select {{.*}} : tensor<1x1x2x8xi1>
// CHECK: linalg.map {{.*}} : tensor<1x1x2x8xf32>
// CHECK: qops.convert_layout {{.*}} from nhwc to nchw
// CHECK-NEXT: return
// BLOCKED-LABEL: @whole_tensors
// BLOCKED: arith.select {{.*}} : tensor<1x2x1x2x4xi1>
func.func @whole_tensors(%x: !sq, %w: !w, %channels: tensor<8xf32>, %low: f32) -> !sq {
  %three = arith.constant dense<3.0> : !sf
  %steps = arith.constant dense<[[[[1, 2]], [[3, 4]], [[5, 6]], [[7, 8]],
                                  [[9, 10]], [[11, 12]], [[13, 14]], [[15, 16]]]]> : !sh
  %empty = tensor.empty() : !sf
  %0 = qops.conv2d %x, %w : (!sq, !w) -> !sf
  %mask = arith.cmpf ogt, %0, %three : !sf
  %floor = tensor.splat %low : !sf
  %1 = arith.select %mask, %0, %floor : tensor<1x8x1x2xi1>, !sf
  %2 = linalg.map ins(%1, %steps : !sf, !sh) outs(%empty : !sf) (%a: f32, %s: i16, %out: f32) {
    %step = arith.sitofp %s : i16 to f32
    %sum = arith.addf %a, %step : f32
    linalg.yield %sum : f32
  }
  %wide = linalg.broadcast ins(%channels : tensor<8xf32>) outs(%empty : !sf) dimensions = [0, 2, 3]
  %3 = linalg.mul ins(%2, %wide : !sf, !sf) outs(%empty : !sf) -> !sf
  %4 = qops.quantize %3 : (!sf) -> !sq
  %5 = qops.conv2d %4, %w : (!sq, !w) -> !sq
  return %5 : !sq
}

// No conversion takes bare bytes, so the cast stays with the argument.
// CHECK-LABEL: @bytes_at_the_ends
// CHECK-NEXT: quant.scast
// CHECK-NEXT: qops.convert_layout
// CHECK-NEXT: qops.max_pool2d
// CHECK-NEXT: qops.convert_layout
// CHECK-NEXT: quant.scast
func.func @bytes_at_the_ends(%x: !b) -> !b {
  %0 = quant.scast %x : !b to !q
  %1 = qops.max_pool2d %0 kernel = [1, 1] : (!q) -> !q
  %2 = quant.scast %1 : !q to !b
  return %2 : !b
}

// An op that knows its position counts other loops. It cannot follow into blocks.
// CHECK-LABEL: @position
// CHECK: qops.convert_layout %arg0
// CHECK: linalg.index 3
// CHECK: qops.convert_layout {{.*}} from nhwc to nchw
func.func @position(%x: !f) -> !f {
  %0 = qops.max_pool2d %x kernel = [1, 1] : (!f) -> !f
  // expected-remark @+1 {{stays in nchw: it computes with positions, which blocks would split}}
  %1 = linalg.generic #each ins(%0 : !f) outs(%0 : !f) {
  ^bb0(%a: f32, %out: f32):
    %c = linalg.index 1 : index
    %i = arith.index_cast %c : index to i32
    %real = arith.sitofp %i : i32 to f32
    %sum = arith.addf %a, %real : f32
    linalg.yield %sum : f32
  } -> !f
  return %1 : !f
}

!odd = tensor<1x3x3x5xf32>

// In a block's padding, this would divide zero by zero.
// CHECK-LABEL: @part_of_a_block
// CHECK: qops.convert_layout %arg0
// CHECK: arith.divf {{.*}} : tensor<1x3x5x3xf32>
// CHECK: qops.convert_layout {{.*}} from nhwc to nchw
// CHECK-NEXT: return
func.func @part_of_a_block(%x: !odd) -> !odd {
  %0 = qops.max_pool2d %x kernel = [1, 1] : (!odd) -> !odd
  %1 = qops.max_pool2d %x kernel = [3, 3] padding = [1, 1, 1, 1] : (!odd) -> !odd
  // expected-remark @+1 {{stays in nchw: the channels that pad its last block would not stay zero}}
  %2 = arith.divf %0, %1 : !odd
  %3 = qops.max_pool2d %2 kernel = [1, 1] : (!odd) -> !odd
  return %3 : !odd
}
