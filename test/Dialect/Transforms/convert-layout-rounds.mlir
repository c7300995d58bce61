// The conversion that is made for a conv's weights moves on in the same run.
// RUN: qops-opt %s --qops-convert-layout=to=nchw4 -o %t
// RUN: FileCheck %s --input-file %t
// RUN: qops-opt %t --qops-convert-layout=to=nchw4 | diff %t -

!x = tensor<1x5x5x4x!qops.dynamic<u8>>
!w = tensor<4x3x3x4x!qops.dynamic<i8, axis = 0>>
!y = tensor<1x5x5x4xf32>

// CHECK: scf.for
// CHECK-NOT: tensor<4x3x3x4x
// CHECK: scf.yield
func.func @main(%x: !y, %real: tensor<4x3x3x4xf32>, %n: index) -> !y {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %s, %z = qops.choose_params %real storage = i8 symmetric axis = 0
      : (tensor<4x3x3x4xf32>) -> (tensor<4xf32>, tensor<4xi32>)
  %w = qops.quantize %real params(%s, %z) : (tensor<4x3x3x4xf32>, tensor<4xf32>, tensor<4xi32>) -> !w
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%state = %x) -> !y {
    %q = qops.quantize %state : (!y) -> !x
    %y = qops.conv2d %q, %w padding = [1, 1, 1, 1] layout = nhwc : (!x, !w) -> !y
    scf.yield %y : !y
  }
  return %r : !y
}
