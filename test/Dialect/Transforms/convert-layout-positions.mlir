// Slices, pads and resampling follow the convs around them.
// RUN: qops-opt %s --qops-convert-layout=to=nhwc -o %t
// RUN: FileCheck %s --implicit-check-not=convert_layout < %t
// RUN: %check_pass %s --qops-convert-layout=to=nhwc reference host
// RUN: %check_pass %s --qops-convert-layout=to=nchw4 reference cuda-sim

// CHECK-LABEL: @slice_and_pad
// CHECK: qops.convert_layout %arg0
// CHECK: tensor.extract_slice %{{.*}}[0, 1, 0, 4] [%{{.*}}, 2, 3, 4] [1, 1, 2, 1]
// CHECK: tensor.pad %{{.*}} low[0, 1, %{{.*}}, 0] high[0, 0, 2, 4]
// CHECK: qops.convert_layout {{.*}} from nhwc to nchw
func.func @slice_and_pad(%x: tensor<?x8x3x5xf32>) -> tensor<?x8x3x?xf32> {
  %c0 = arith.constant 0 : index
  %filler = arith.constant 0.5 : f32
  %n = tensor.dim %x, %c0 : tensor<?x8x3x5xf32>
  %0 = qops.max_pool2d %x kernel = [1, 1] : (tensor<?x8x3x5xf32>) -> tensor<?x8x3x5xf32>
  %1 = tensor.extract_slice %0[0, 4, 1, 0] [%n, 4, 2, 3] [1, 1, 1, 2]
      : tensor<?x8x3x5xf32> to tensor<?x4x2x3xf32>
  %2 = tensor.pad %1 low[0, 0, 1, %n] high[0, 4, 0, 2] {
  ^bb0(%a: index, %b: index, %c: index, %d: index):
    tensor.yield %filler : f32
  } : tensor<?x4x2x3xf32> to tensor<?x8x3x?xf32>
  %3 = qops.max_pool2d %2 kernel = [1, 1] : (tensor<?x8x3x?xf32>) -> tensor<?x8x3x?xf32>
  return %3 : tensor<?x8x3x?xf32>
}

!small = tensor<2x8x3x5xf32>
!large = tensor<2x8x6x5xf32>
#each = affine_map<(n, c, h, w) -> (n, c, h, w)>
#twice = affine_map<(n, c, h, w) -> (n, c, h floordiv 2, w)>

// CHECK-LABEL: @resample
// CHECK: qops.convert_layout %arg0
// CHECK: linalg.generic {{.*}} : tensor<2x3x5x8xf32>) outs({{.*}} : tensor<2x6x5x8xf32>)
// CHECK: tensor.extract {{.*}} : tensor<2x6x5x8xf32>
// CHECK: qops.convert_layout {{.*}} from nhwc to nchw
func.func @resample(%x: !small) -> !large {
  %last = arith.constant 4 : index
  %empty = tensor.empty() : !large
  %0 = qops.max_pool2d %x kernel = [1, 1] : (!small) -> !small
  %1 = linalg.generic {indexing_maps = [#twice, #each],
                       iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%0 : !small) outs(%empty : !large) {
  ^bb0(%element: f32, %out: f32):
    linalg.yield %element : f32
  } -> !large
  %2 = linalg.generic {indexing_maps = [#each],
                       iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      outs(%empty : !large) {
  ^bb0(%out: f32):
    %n = linalg.index 0 : index
    %c = linalg.index 1 : index
    %h = linalg.index 2 : index
    %w = linalg.index 3 : index
    %mirrored = arith.subi %last, %w : index
    %element = tensor.extract %1[%n, %c, %h, %mirrored] : !large
    linalg.yield %element : f32
  } -> !large
  %3 = qops.max_pool2d %2 kernel = [1, 1] : (!large) -> !large
  return %3 : !large
}
