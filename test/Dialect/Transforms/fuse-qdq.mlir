// RUN: qops-opt %s --qops-fuse-qdq --verify-diagnostics -o %t
// RUN: FileCheck %s < %t
// RUN: qops-opt %t --qops-fuse-qdq=remarks=false | diff %t -

!x = !quant.uniform<u8:f32, 0.5:3>
!w = !quant.uniform<i8:f32:0, {0.5, 0.25}>
!b = !quant.uniform<i32:f32:0, {0.25, 0.125}>
!y = !quant.uniform<i8:f32, 1.0:-5>
!positive = !quant.uniform<u8:f32, 1.0>
!under6 = !quant.uniform<i8:f32, 0.02:-128>
!d = !qops.dynamic<u8>

// A residual block: one dequantize feeds two ops, and the last result is f32.
// CHECK-LABEL: @block
// CHECK-NEXT: %[[CONV:.*]] = qops.conv2d %arg0, %arg1 bias(%arg2) activation = relu : {{.*}}i8:f32, 1.000000e+00:-5>>
// CHECK-NEXT: %[[SUM:.*]] = qops.add %[[CONV]], %arg0 : {{.*}}u8:f32, 1.000000e+00>>
// CHECK-NEXT: %[[MAX:.*]] = qops.max_pool2d %[[SUM]]
// CHECK-NEXT: %[[FLAT:.*]] = qops.reshape %[[MAX]]
// CHECK-NEXT: qops.fully_connected %[[FLAT]], %arg3 activation = relu : {{.*}} -> tensor<1x2xf32>
// CHECK-NEXT: return
func.func @block(%x: tensor<1x2x2x2x!x>, %w: tensor<2x2x1x1x!w>, %b: tensor<2x!b>, %v: tensor<2x2x!w>)
    -> tensor<1x2xf32> {
  %xf = qops.dequantize %x : (tensor<1x2x2x2x!x>) -> tensor<1x2x2x2xf32>
  %wf = qops.dequantize %w : (tensor<2x2x1x1x!w>) -> tensor<2x2x1x1xf32>
  %bf = qops.dequantize %b : (tensor<2x!b>) -> tensor<2xf32>
  %vf = qops.dequantize %v : (tensor<2x2x!w>) -> tensor<2x2xf32>
  %0 = qops.conv2d %xf, %wf bias(%bf)
      : (tensor<1x2x2x2xf32>, tensor<2x2x1x1xf32>, tensor<2xf32>) -> tensor<1x2x2x2xf32>
  %1 = qops.relu %0 : (tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  %2 = qops.quantize %1 : (tensor<1x2x2x2xf32>) -> tensor<1x2x2x2x!y>
  %3 = qops.dequantize %2 : (tensor<1x2x2x2x!y>) -> tensor<1x2x2x2xf32>
  %4 = qops.add %3, %xf : (tensor<1x2x2x2xf32>, tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  %5 = qops.relu %4 : (tensor<1x2x2x2xf32>) -> tensor<1x2x2x2xf32>
  %6 = qops.quantize %5 : (tensor<1x2x2x2xf32>) -> tensor<1x2x2x2x!positive>
  %7 = qops.dequantize %6 : (tensor<1x2x2x2x!positive>) -> tensor<1x2x2x2xf32>
  %8 = qops.max_pool2d %7 kernel = [2, 2] : (tensor<1x2x2x2xf32>) -> tensor<1x2x1x1xf32>
  %9 = qops.quantize %8 : (tensor<1x2x1x1xf32>) -> tensor<1x2x1x1x!positive>
  %10 = qops.dequantize %9 : (tensor<1x2x1x1x!positive>) -> tensor<1x2x1x1xf32>
  %11 = qops.reshape %10 : (tensor<1x2x1x1xf32>) -> tensor<1x2xf32>
  %12 = qops.fully_connected %11, %vf : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %13 = qops.relu %12 : (tensor<1x2xf32>) -> tensor<1x2xf32>
  return %13 : tensor<1x2xf32>
}

// Relu6 goes only where the codes end at 6 or before.
// CHECK-LABEL: @relu6
// CHECK-NEXT: qops.add %arg0, %arg0 : {{.*}}2.000000e-02:-128>>
// CHECK-NEXT: qops.add %arg0, %arg0 activation = relu6
// CHECK-NEXT: return
func.func @relu6(%x: tensor<4x!x>) -> (tensor<4x!under6>, tensor<4x!positive>) {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %f = qops.dequantize %x : (tensor<4x!x>) -> tensor<4xf32>
  %0 = qops.add %f, %f activation = relu6 : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %1 = qops.quantize %0 : (tensor<4xf32>) -> tensor<4x!under6>
  %2 = qops.add %f, %f : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %3 = qops.add %2, %zero activation = relu6 : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  %4 = qops.quantize %3 : (tensor<4xf32>) -> tensor<4x!positive>
  return %1, %4 : tensor<4x!under6>, tensor<4x!positive>
}

// CHECK-LABEL: @relu_after_matmul
// CHECK-NEXT: qops.matmul %arg0, %arg0 params(%arg1, %arg2)
// CHECK-NEXT: qops.relu {{.*}}!qops.dynamic<u8>>
// CHECK-NEXT: qops.matmul %arg0, %arg0 : {{.*}} -> tensor<2x2xf32>
// CHECK-NEXT: qops.relu
// CHECK-NEXT: qops.quantize
func.func @relu_after_matmul(%x: tensor<2x2x!d>, %s: tensor<f32>, %z: tensor<i32>)
    -> (tensor<2x2x!d>, tensor<2x2x!d>) {
  %f = qops.dequantize %x : (tensor<2x2x!d>) -> tensor<2x2xf32>
  %0 = qops.matmul %f, %f : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %1 = qops.relu %0 : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %2 = qops.quantize %1 params(%s, %z) : (tensor<2x2xf32>, tensor<f32>, tensor<i32>) -> tensor<2x2x!d>
  // These parameters depend on what the relu leaves.
  %3 = qops.matmul %f, %f : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %4 = qops.relu %3 : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %5 = qops.quantize %4 : (tensor<2x2xf32>) -> tensor<2x2x!d>
  return %2, %5 : tensor<2x2x!d>, tensor<2x2x!d>
}

// CHECK-LABEL: @biases
// CHECK: %[[FITS:.*]] = arith.constant dense<[4, -16]> : tensor<2xi32>
// CHECK-NEXT: qops.fully_connected %arg0, %arg1 bias(%[[FITS]])
// CHECK: qops.fully_connected {{.*}} tensor<2xf32>) ->
// CHECK: %[[NO_ROOM:.*]] = arith.constant dense<[0x4E000000, 1.250000e-01]> : tensor<2xf32>
// CHECK-NEXT: qops.fully_connected %arg0, %arg1 bias(%[[NO_ROOM]])
// CHECK: qops.fully_connected {{.*}} tensor<2xf32>) ->
func.func @biases(%x: tensor<1x2x!x>, %w: tensor<2x2x!w>)
    -> (tensor<1x2x!y>, tensor<1x2x!y>, tensor<1x2xf32>, tensor<1x2x!under6>) {
  %xf = qops.dequantize %x : (tensor<1x2x!x>) -> tensor<1x2xf32>
  %wf = qops.dequantize %w : (tensor<2x2x!w>) -> tensor<2x2xf32>
  %small = arith.constant dense<[[1.0, -2.01]]> : tensor<1x2xf32>
  %0 = qops.fully_connected %xf, %wf : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %1 = qops.add %small, %0 : (tensor<1x2xf32>, tensor<1x2xf32>) -> tensor<1x2xf32>
  %2 = qops.quantize %1 : (tensor<1x2xf32>) -> tensor<1x2x!y>

  %large = arith.constant dense<[1.0e9, 0.0]> : tensor<2xf32>
  // expected-remark @below {{keeps its float bias, which does not fit i32}}
  %3 = qops.fully_connected %xf, %wf bias(%large)
      : (tensor<1x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<1x2xf32>
  %4 = qops.quantize %3 : (tensor<1x2xf32>) -> tensor<1x2x!y>

  %codes = arith.constant dense<[2147483647, 1]> : tensor<2xi32>
  %b = quant.scast %codes : tensor<2xi32> to tensor<2x!b>
  %bf = qops.dequantize %b : (tensor<2x!b>) -> tensor<2xf32>
  %5 = qops.fully_connected %xf, %wf bias(%bf)
      : (tensor<1x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<1x2xf32>

  %fine = arith.constant dense<0.1> : tensor<2xf32>
  // expected-remark @below {{keeps its float bias: in i32 it would be coarser than the result}}
  %6 = qops.fully_connected %xf, %wf bias(%fine)
      : (tensor<1x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<1x2xf32>
  %7 = qops.quantize %6 : (tensor<1x2xf32>) -> tensor<1x2x!under6>
  return %2, %4, %5, %7 : tensor<1x2x!y>, tensor<1x2x!y>, tensor<1x2xf32>, tensor<1x2x!under6>
}

// CHECK-LABEL: @selections
// CHECK-NEXT: qops.concat %arg0, %arg0
// CHECK-NEXT: qops.transpose
// CHECK-NEXT: qops.requantize
// CHECK-NEXT: qops.gather %arg1, %arg2
// CHECK-NEXT: qops.dequantize
// CHECK-NEXT: qops.embedding_bag %arg1
func.func @selections(%x: tensor<2x2x!x>, %table: tensor<9x4x!qops.rowwise<8, fused>>, %i: tensor<1xi32>)
    -> (tensor<2x4x!y>, tensor<1x4xf32>, tensor<1x4xf32>) {
  %f = qops.dequantize %x : (tensor<2x2x!x>) -> tensor<2x2xf32>
  %0 = qops.concat %f, %f axis = 0 : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<4x2xf32>
  %1 = qops.transpose %0 permutation = [1, 0] : (tensor<4x2xf32>) -> tensor<2x4xf32>
  %2 = qops.quantize %1 : (tensor<2x4xf32>) -> tensor<2x4x!y>
  %t = qops.dequantize %table : (tensor<9x4x!qops.rowwise<8, fused>>) -> tensor<9x4xf32>
  %3 = qops.gather %t, %i : (tensor<9x4xf32>, tensor<1xi32>) -> tensor<1x4xf32>
  %4 = qops.embedding_bag %t, %i lengths(%i) : (tensor<9x4xf32>, tensor<1xi32>, tensor<1xi32>) -> tensor<1x4xf32>
  return %2, %3, %4 : tensor<2x4x!y>, tensor<1x4xf32>, tensor<1x4xf32>
}

// Equal quantizes count as one, but a float user keeps the f32 result.
// CHECK-LABEL: @several_users
// CHECK-NEXT: %[[Q:.*]] = qops.add {{.*}}-5>>
// CHECK-NEXT: %[[F:.*]] = qops.add {{.*}} -> tensor<4xf32>
// CHECK-NEXT: %[[R:.*]] = qops.quantize %[[F]]
// CHECK-NEXT: return %[[Q]], %[[Q]], %[[F]], %[[R]]
func.func @several_users(%x: tensor<4x!x>) -> (tensor<4x!y>, tensor<4x!y>, tensor<4xf32>, tensor<4x!y>) {
  %f = qops.dequantize %x : (tensor<4x!x>) -> tensor<4xf32>
  %0 = qops.add %f, %f : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %1 = qops.quantize %0 : (tensor<4xf32>) -> tensor<4x!y>
  %2 = qops.quantize %0 : (tensor<4xf32>) -> tensor<4x!y>
  %3 = qops.add %f, %f : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  %4 = qops.quantize %3 : (tensor<4xf32>) -> tensor<4x!y>
  return %1, %2, %3, %4 : tensor<4x!y>, tensor<4x!y>, tensor<4xf32>, tensor<4x!y>
}

// CHECK-LABEL: @rounding_stays
// CHECK-NEXT: qops.quantize
// CHECK-NEXT: qops.dequantize
func.func @rounding_stays(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = quant.qcast %x : tensor<4xf32> to tensor<4x!x>
  %1 = quant.dcast %0 : tensor<4x!x> to tensor<4xf32>
  return %1 : tensor<4xf32>
}

func.func @left_alone(%x: tensor<2x2x!x>, %w: tensor<2x2x!w>, %float: tensor<2x2xf32>,
                      %long: tensor<1x40000x!d>, %image: tensor<1x1x1x1x!x>) -> tensor<1x1x1x1xf32> {
  %xf = qops.dequantize %x : (tensor<2x2x!x>) -> tensor<2x2xf32>
  %wf = qops.dequantize %w : (tensor<2x2x!w>) -> tensor<2x2xf32>
  // expected-remark @below {{stays float: its weight tensor does not come from a dequantize}}
  %0 = qops.fully_connected %xf, %float : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  // expected-remark @below {{its weight tensor is quantized along axis 0, not the output channel}}
  %1 = qops.matmul %xf, %wf : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  // expected-remark @below {{its operand 1 is quantized along axis 0}}
  %2 = qops.add %xf, %wf : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  // expected-remark @below {{its input is quantized along axis 0}}
  %3 = qops.reshape %wf : (tensor<2x2xf32>) -> tensor<4xf32>
  // expected-remark @below {{it rounds its operands to 16 bits}}
  %4 = qops.fully_connected %xf, %wf round_operands = f16
      : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %lf = qops.dequantize %long : (tensor<1x40000x!d>) -> tensor<1x40000xf32>
  // expected-remark @below {{a sum of 40000 products could overflow i32}}
  %5 = qops.fully_connected %lf, %lf : (tensor<1x40000xf32>, tensor<1x40000xf32>) -> tensor<1x1xf32>
  %if = qops.dequantize %image : (tensor<1x1x1x1x!x>) -> tensor<1x1x1x1xf32>
  // expected-remark @below {{a window of padding alone would no longer give minus infinity}}
  %6 = qops.max_pool2d %if kernel = [2, 1] dilations = [2, 1] padding = [1, 0, 1, 0]
      : (tensor<1x1x1x1xf32>) -> tensor<1x1x1x1xf32>
  %7 = qops.matmul %xf, %xf : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  // expected-remark @below {{stays apart from its producer}}
  %8 = qops.quantize %7 : (tensor<2x2xf32>) -> tensor<2x2x!w>
  return %6 : tensor<1x1x1x1xf32>
}
