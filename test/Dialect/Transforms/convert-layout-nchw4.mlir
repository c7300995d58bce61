// RUN: qops-opt %s --qops-convert-layout=to=nchw4 --verify-diagnostics -o %t
// RUN: FileCheck %s < %t
// RUN: qops-opt %t --qops-convert-layout="to=nchw4 remarks=false" | diff %t -
// RUN: qops-opt %t --qops-convert-layout="to=nhwc remarks=false" \
// RUN:   | FileCheck %s --check-prefix=BACK --implicit-check-not="layout = nchw"

// BACK: layout = nhwc

!q = !quant.uniform<u8:f32, 0.5:3>
!w = !quant.uniform<i8:f32:0, {0.5:7, 0.25:9}>

// New weights are their channel's zero point, and the padding lasts to the end.
// CHECK-LABEL: @padding
// CHECK-NEXT: qops.convert_layout %arg0 from nchw to nchw4
// CHECK-NEXT: dense<{{\[+}}1, 2, 3, 7{{.*}}4, 5, 6, 9{{.*}}9, 9, 9, 9{{.*}}9, 9, 9, 9{{\]+}}>
// CHECK-NEXT: quant.scast {{.*}} {5.000000e-01:7,2.500000e-01:9,2.500000e-01:9,2.500000e-01:9}
// CHECK-NEXT: dense<[10, 20, 0, 0]>
// CHECK-NEXT: qops.conv2d {{.*}} layout = nchw4
// CHECK-NEXT: qops.max_pool2d {{.*}} layout = nchw4
// CHECK-NEXT: qops.convert_layout {{.*}} from nchw4 to nchw {{.*}} -> tensor<1x2x3x3x
func.func @padding(%x: tensor<1x3x4x4x!q>) -> tensor<1x2x3x3x!q> {
  %c = arith.constant dense<[[[[1]], [[2]], [[3]]], [[[4]], [[5]], [[6]]]]> : tensor<2x3x1x1xi8>
  %w = quant.scast %c : tensor<2x3x1x1xi8> to tensor<2x3x1x1x!w>
  %b = arith.constant dense<[10, 20]> : tensor<2xi32>
  %0 = qops.conv2d %x, %w bias(%b)
      : (tensor<1x3x4x4x!q>, tensor<2x3x1x1x!w>, tensor<2xi32>) -> tensor<1x2x4x4x!q>
  %1 = qops.max_pool2d %0 kernel = [2, 2] : (tensor<1x2x4x4x!q>) -> tensor<1x2x3x3x!q>
  return %1 : tensor<1x2x3x3x!q>
}

// CHECK-LABEL: @groups
// CHECK: qops.conv2d {{.*}} layout = nchw4 groups = 2 : {{.*}} tensor<8x1x3x3x4x
// CHECK: qops.conv2d {{.*}} layout = nchw4 groups = 8 : {{.*}} tensor<8x1x3x3x!
func.func @groups(%x: tensor<1x8x5x5x!q>, %w: tensor<8x2x3x3x!q>,
                  %y: tensor<1x6x5x5x!q>, %v: tensor<6x1x3x3x!q>)
    -> (tensor<1x8x3x3xi32>, tensor<1x6x3x3xi32>) {
  %0 = qops.conv2d %x, %w groups = 4 : (tensor<1x8x5x5x!q>, tensor<8x2x3x3x!q>) -> tensor<1x8x3x3xi32>
  %1 = qops.conv2d %y, %v groups = 6 : (tensor<1x6x5x5x!q>, tensor<6x1x3x3x!q>) -> tensor<1x6x3x3xi32>
  return %0, %1 : tensor<1x8x3x3xi32>, tensor<1x6x3x3xi32>
}

// CHECK-LABEL: @per_sample
// CHECK: tensor.expand_shape
// CHECK: qops.transpose {{.*}} permutation = [0, 1, 2, 4, 5, 3]
// CHECK-NEXT: qops.batch_conv2d {{.*}} layout = nchw4
func.func @per_sample(%x: tensor<?x8x5x5x!q>, %w: tensor<?x4x8x3x3x!q>) -> tensor<?x4x3x3xi32> {
  %0 = qops.batch_conv2d %x, %w : (tensor<?x8x5x5x!q>, tensor<?x4x8x3x3x!q>) -> tensor<?x4x3x3xi32>
  return %0 : tensor<?x4x3x3xi32>
}

// CHECK-LABEL: @no_blocked_form
// CHECK-NOT: nchw4
func.func @no_blocked_form(%x: tensor<1x?x4x4x!q>, %y: tensor<1x4x4x4x!q>, %w: tensor<2x4x1x1x!w>,
                           %f: tensor<1x4x4x4xf32>, %v: tensor<4x2x1x1xf32>) {
  // expected-remark @below {{stays in nchw: its channel count is known only at run time}}
  %0 = qops.conv2d %x, %w : (tensor<1x?x4x4x!q>, tensor<2x4x1x1x!w>) -> tensor<1x2x4x4x!q>
  // expected-remark @below {{it has a scale for each channel, which blocks cannot have}}
  %1 = qops.conv2d %y, %w : (tensor<1x4x4x4x!q>, tensor<2x4x1x1x!w>)
      -> tensor<1x2x4x4x!qops.dynamic<i32, axis = 1>>
  // expected-remark @below {{merging its float groups would spread infinities between them}}
  %2 = qops.conv2d %f, %v groups = 2 : (tensor<1x4x4x4xf32>, tensor<4x2x1x1xf32>) -> tensor<1x4x4x4xf32>
  return
}

// CHECK-LABEL: @padding_must_stay_last_and_zero
// CHECK: qops.convert_layout {{.*}} from nchw4 to nchw
// CHECK-NOT: nchw4
func.func @padding_must_stay_last_and_zero(%x: tensor<1x3x4x4x!q>, %one: tensor<!q>, %row: tensor<4x!q>) {
  %0 = qops.max_pool2d %x kernel = [1, 1] : (tensor<1x3x4x4x!q>) -> tensor<1x3x4x4x!q>
  // expected-remark @below {{padding channels would end up between its inputs}}
  %1 = qops.concat %0, %0 axis = 1 : (tensor<1x3x4x4x!q>, tensor<1x3x4x4x!q>) -> tensor<1x6x4x4x!q>
  // expected-remark @below {{it broadcasts along the channels}}
  %2 = qops.add %0, %one : (tensor<1x3x4x4x!q>, tensor<!q>) -> tensor<1x3x4x4x!q>
  // expected-remark @below {{it broadcasts along the channels}}
  %3 = qops.add %0, %row : (tensor<1x3x4x4x!q>, tensor<4x!q>) -> tensor<1x3x4x4x!q>
  return
}
