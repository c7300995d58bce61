// RUN: qops-opt %s --qops-convert-layout=to=nhwc --verify-diagnostics -o %t
// RUN: FileCheck %s --implicit-check-not=convert_layout --implicit-check-not=nchw < %t
// RUN: qops-opt %t --qops-convert-layout="to=nhwc remarks=false" | diff %t -
// RUN: qops-opt %s --qops-convert-layout="remarks=false" --mlir-pass-statistics -o %t 2>&1 \
// RUN:   | FileCheck %s --check-prefix=STATS --implicit-check-not=remark:

// STATS: qops-convert-layout
// STATS: (S) {{ *[1-9][0-9]*}} convs and pools moved

!q = !quant.uniform<u8:f32, 0.5:3>
!r = !quant.uniform<i8:f32, 0.25>
!d = !qops.dynamic<u8>

// Bytes are converted, not floats, and once for all the ops between.
// CHECK-LABEL: @graph
// CHECK: qops.quantize
// CHECK-NEXT: qops.convert_layout {{.*}} from nchw to nhwc
// CHECK-NEXT: qops.max_pool2d {{.*}} layout = nhwc
// CHECK-NEXT: qops.relu
// CHECK-NEXT: qops.requantize
// CHECK-NEXT: qops.add
// CHECK-NEXT: qops.concat {{.*}} axis = 3
// CHECK-NEXT: qops.avg_pool2d {{.*}} layout = nhwc
// CHECK-NEXT: qops.convert_layout {{.*}} from nhwc to nchw
// CHECK-NEXT: qops.dequantize
func.func @graph(%x: tensor<?x3x5x?xf32>) -> tensor<?x6x5x?xf32> {
  %0 = qops.quantize %x : (tensor<?x3x5x?xf32>) -> tensor<?x3x5x?x!q>
  %1 = qops.max_pool2d %0 kernel = [1, 1] : (tensor<?x3x5x?x!q>) -> tensor<?x3x5x?x!q>
  %2 = qops.relu %1 : (tensor<?x3x5x?x!q>) -> tensor<?x3x5x?x!q>
  %3 = qops.requantize %2 : (tensor<?x3x5x?x!q>) -> tensor<?x3x5x?x!r>
  %4 = qops.add %3, %0 : (tensor<?x3x5x?x!r>, tensor<?x3x5x?x!q>) -> tensor<?x3x5x?x!d>
  %5 = qops.concat %4, %1 axis = 1 : (tensor<?x3x5x?x!d>, tensor<?x3x5x?x!q>) -> tensor<?x6x5x?x!q>
  %6 = qops.avg_pool2d %5 kernel = [1, 1] : (tensor<?x6x5x?x!q>) -> tensor<?x6x5x?x!q>
  %7 = qops.dequantize %6 : (tensor<?x6x5x?x!q>) -> tensor<?x6x5x?xf32>
  return %7 : tensor<?x6x5x?xf32>
}

// Around a float op it is the other way round.
// CHECK-LABEL: @float_op
// CHECK-NEXT: qops.convert_layout %arg0 from nchw to nhwc
// CHECK-NEXT: qops.dequantize
// CHECK-NEXT: qops.max_pool2d
// CHECK-NEXT: qops.choose_params
// CHECK-NEXT: qops.quantize
// CHECK-NEXT: qops.convert_layout {{.*}} from nhwc to nchw
func.func @float_op(%x: tensor<1x3x4x4x!q>) -> tensor<1x3x3x3x!d> {
  %0 = qops.dequantize %x : (tensor<1x3x4x4x!q>) -> tensor<1x3x4x4xf32>
  %1 = qops.max_pool2d %0 kernel = [2, 2] : (tensor<1x3x4x4xf32>) -> tensor<1x3x3x3xf32>
  %s, %z = qops.choose_params %1 storage = u8 : (tensor<1x3x3x3xf32>) -> (tensor<f32>, tensor<i32>)
  %2 = qops.quantize %1 params(%s, %z)
      : (tensor<1x3x3x3xf32>, tensor<f32>, tensor<i32>) -> tensor<1x3x3x3x!d>
  return %2 : tensor<1x3x3x3x!d>
}

// Moving the add would take two conversions in place of one.
// CHECK-LABEL: @add_of_an_argument
// CHECK-NEXT: qops.convert_layout %arg0 from nchw to nhwc
// CHECK-NEXT: qops.max_pool2d
// CHECK-NEXT: qops.convert_layout {{.*}} from nhwc to nchw
// CHECK-NEXT: qops.add
func.func @add_of_an_argument(%x: tensor<1x3x4x4x!q>, %y: tensor<1x3x3x3x!q>) -> tensor<1x3x3x3x!q> {
  %0 = qops.max_pool2d %x kernel = [2, 2] : (tensor<1x3x4x4x!q>) -> tensor<1x3x3x3x!q>
  %1 = qops.add %0, %y : (tensor<1x3x3x3x!q>, tensor<1x3x3x3x!q>) -> tensor<1x3x3x3x!q>
  return %1 : tensor<1x3x3x3x!q>
}

// CHECK-LABEL: @broadcast_and_flatten
// CHECK-NEXT: qops.convert_layout %arg0 from nchw to nhwc
// CHECK-NEXT: qops.max_pool2d
// CHECK-NEXT: qops.reshape %arg1 : (tensor<3x1x1xf32>) -> tensor<1x1x1x3xf32>
// CHECK-NEXT: qops.add
// CHECK-NEXT: qops.add %{{.*}}, %arg2
// CHECK-NEXT: %[[MEAN:.*]] = qops.avg_pool2d
// CHECK-NEXT: qops.reshape %[[MEAN]] : (tensor<?x1x1x3xf32>) -> tensor<?x3xf32>
// CHECK-NEXT: return
func.func @broadcast_and_flatten(%x: tensor<?x3x4x4xf32>, %b: tensor<3x1x1xf32>, %c: tensor<f32>)
    -> tensor<?x3xf32> {
  %0 = qops.max_pool2d %x kernel = [2, 2] : (tensor<?x3x4x4xf32>) -> tensor<?x3x3x3xf32>
  %1 = qops.add %0, %b : (tensor<?x3x3x3xf32>, tensor<3x1x1xf32>) -> tensor<?x3x3x3xf32>
  %2 = qops.add %1, %c : (tensor<?x3x3x3xf32>, tensor<f32>) -> tensor<?x3x3x3xf32>
  %3 = qops.avg_pool2d %2 global : (tensor<?x3x3x3xf32>) -> tensor<?x3x1x1xf32>
  %4 = qops.reshape %3 : (tensor<?x3x1x1xf32>) -> tensor<?x3xf32>
  return %4 : tensor<?x3xf32>
}

// CHECK-LABEL: @inverses_cancel
// CHECK-NEXT: qops.max_pool2d %arg0
// CHECK-NEXT: qops.relu
// CHECK-NEXT: return
func.func @inverses_cancel(%x: tensor<1x4x4x8x!q>) -> tensor<1x3x3x8x!q> {
  %0 = qops.transpose %x permutation = [0, 3, 1, 2] : (tensor<1x4x4x8x!q>) -> tensor<1x8x4x4x!q>
  %1 = qops.max_pool2d %0 kernel = [2, 2] : (tensor<1x8x4x4x!q>) -> tensor<1x8x3x3x!q>
  %2 = qops.convert_layout %1 from nchw to nchw4 : (tensor<1x8x3x3x!q>) -> tensor<1x2x3x3x4x!q>
  %3 = qops.relu %2 : (tensor<1x2x3x3x4x!q>) -> tensor<1x2x3x3x4x!q>
  %4 = qops.convert_layout %3 from nchw4 to nhwc : (tensor<1x2x3x3x4x!q>) -> tensor<1x3x3x8x!q>
  return %4 : tensor<1x3x3x8x!q>
}

// Something is left to check the run-time parameters.
// CHECK-LABEL: @check_stays
// CHECK-NEXT: qops.reshape %arg0
func.func @check_stays(%x: tensor<1x4x4x8x!d>) -> tensor<1x4x4x8x!d> {
  %0 = qops.convert_layout %x from nhwc to nchw : (tensor<1x4x4x8x!d>) -> tensor<1x8x4x4x!d>
  %1 = qops.convert_layout %0 from nchw to nhwc : (tensor<1x8x4x4x!d>) -> tensor<1x4x4x8x!d>
  return %1 : tensor<1x4x4x8x!d>
}

// A constant that others use is copied, and a per-axis accumulator's axis moves.
// CHECK-LABEL: @wrapped_weights
// CHECK-NEXT: %[[OLD:.*]] = arith.constant dense<{{.*}}[1, 2]], {{.}}[3, 4]
// CHECK-NEXT: qops.convert_layout %arg0 from nchw to nhwc
// CHECK-NEXT: %[[NEW:.*]] = arith.constant dense<{{.*}}[1, 3], [2, 4]
// CHECK-NEXT: qops.wrap %[[NEW]], %arg1, %arg2
// CHECK-NEXT: qops.conv2d {{.*}} -> tensor<?x?x?x1x!qops.dynamic<i32, axis = 3>>
// CHECK-NEXT: qops.convert_layout {{.*}} from nhwc to nchw
// CHECK-NEXT: return %{{.*}}, %[[OLD]]
func.func private @wrapped_weights(%x: tensor<?x?x?x?x!d>, %s: tensor<1xf32>, %z: tensor<1xi32>)
    -> (tensor<?x1x?x?x!qops.dynamic<i32, axis = 1>>, tensor<1x2x1x2xi8>) {
  %c = arith.constant dense<[[[[1, 2]], [[3, 4]]]]> : tensor<1x2x1x2xi8>
  %w = qops.wrap %c, %s, %z : (tensor<1x2x1x2xi8>, tensor<1xf32>, tensor<1xi32>)
      -> tensor<1x2x1x2x!qops.dynamic<i8, axis = 0>>
  %y = qops.conv2d %x, %w : (tensor<?x?x?x?x!d>, tensor<1x2x1x2x!qops.dynamic<i8, axis = 0>>)
      -> tensor<?x1x?x?x!qops.dynamic<i32, axis = 1>>
  return %y, %c : tensor<?x1x?x?x!qops.dynamic<i32, axis = 1>>, tensor<1x2x1x2xi8>
}

// CHECK-LABEL: @loop
// CHECK-NEXT: qops.convert_layout %arg1 from nchw to nhwc
// CHECK-NEXT: scf.for
// CHECK-NEXT: qops.convert_layout {{.*}} from nchw to nhwc
// CHECK-NEXT: qops.conv2d {{.*}} layout = nhwc
// CHECK-NEXT: qops.convert_layout {{.*}} from nhwc to nchw
func.func @loop(%x: tensor<1x2x4x4x!q>, %w: tensor<2x2x3x3x!r>, %n: index) -> tensor<1x2x4x4x!q> {
  %y = scf.for %i = %n to %n step %n iter_args(%a = %x) -> tensor<1x2x4x4x!q> {
    %0 = qops.conv2d %a, %w padding = [1, 1, 1, 1]
        : (tensor<1x2x4x4x!q>, tensor<2x2x3x3x!r>) -> tensor<1x2x4x4x!q>
    scf.yield %0 : tensor<1x2x4x4x!q>
  }
  return %y : tensor<1x2x4x4x!q>
}

// CHECK-LABEL: @rows
// CHECK-NEXT: qops.convert_layout %arg0 from nchw to nhwc
// CHECK-NEXT: qops.max_pool2d
// CHECK-NEXT: qops.convert_layout {{.*}} from nhwc to nchw
// CHECK-NEXT: qops.quantize
func.func @rows(%x: tensor<1x2x4x4xf32>) -> tensor<1x2x3x3x!qops.rowwise<8, fused>> {
  %0 = qops.max_pool2d %x kernel = [2, 2] : (tensor<1x2x4x4xf32>) -> tensor<1x2x3x3xf32>
  // expected-remark @below {{stays in nchw: its rows have their own parameters}}
  %1 = qops.quantize %0 : (tensor<1x2x3x3xf32>) -> tensor<1x2x3x3x!qops.rowwise<8, fused>>
  return %1 : tensor<1x2x3x3x!qops.rowwise<8, fused>>
}

// Upstream's folders would erase this pair, and its rounding.
// CHECK-LABEL: @casts
// CHECK-NEXT: quant.qcast
// CHECK-NEXT: quant.dcast
func.func @casts(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = quant.qcast %x : tensor<4xf32> to tensor<4x!q>
  %1 = quant.dcast %0 : tensor<4x!q> to tensor<4xf32>
  return %1 : tensor<4xf32>
}
