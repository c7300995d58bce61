// Stock mlir-opt takes the lowering of every op the rest of the way, and the result has the
// reference's bits in each error mode.
//
// DEFINE: %{mode} =
// DEFINE: %{bufferize} =
// DEFINE: %{build} = qops-opt %s --qops-lower-to-linalg=errors=%{mode} | mlir-opt -o %t.mlir \
// DEFINE:   --one-shot-bufferize="bufferize-function-boundaries %{bufferize}" \
// DEFINE:   --convert-linalg-to-loops --expand-strided-metadata --lower-affine \
// DEFINE:   --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts
// DEFINE: %{run} = mlir-runner %t.mlir --shared-libs=%mlir_runner_utils
//
// RUN: qops-run %s --target reference --entry good > %t.out
//
// REDEFINE: %{mode} = none
// RUN: %{build} && %{run} -e print --entry-point-result=void >> %t.out
//
// REDEFINE: %{mode} = assert
// RUN: %{build} && %{run} -e print --entry-point-result=void >> %t.out
// RUN: not --crash %{run} -e print_bad --entry-point-result=void
//
// Upstream takes seconds to analyze so many nested branches for in-place writes.
// REDEFINE: %{bufferize} = copy-before-write
// REDEFINE: %{mode} = status
// RUN: %{build} && %{run} -e print --entry-point-result=i32 > %t.good
// RUN: grep -x 0 %t.good && grep -vx 0 %t.good >> %t.out
// RUN: %{run} -e print_bad --entry-point-result=i32 >> %t.out
// RUN: grep qops.messages %t.mlir | sed 's/", "/"\n"/g' | nl -v 0 >> %t.out
//
// RUN: FileCheck %s --match-full-lines < %t.out
// CHECK: [[HASH:-?[0-9]{5,}]]
// CHECK-NEXT: [[HASH]]
// CHECK-NEXT: [[HASH]]
// CHECK-NEXT: [[HASH]]
// CHECK-NEXT: [[STATUS:[0-9]+]]
// CHECK: [[STATUS]] "{{.*}} 'qops.gather' op index ? is outside the table{{.*}}"{{.*}}
//
// RUN: qops-opt %s --qops-lower-to-linalg | FileCheck %s --check-prefix=UPSTREAM \
// RUN:   --implicit-check-not="{{[ !]qops\.|quant\.|unrealized}}"
// UPSTREAM: func.func private @every_op(

!u = !quant.uniform<u8:f32, 0.05:120>
!s = !quant.uniform<i8:f32, 0.11:-3>
!w = !quant.uniform<i8:f32, 0.002:1>
!d = !qops.dynamic<u8>
!image = tensor<1x4x4x4x!u>
!small = tensor<1x4x2x2x!u>
!table = tensor<8x8x!qops.rowwise<4, fused>>

func.func private @every_op(%id: i32) -> (tensor<64xi8>, tensor<16xf32>, tensor<8xf32>) {
  %c7 = arith.constant 7 : index
  %c23 = arith.constant 23 : index
  %middle = arith.constant 9.25 : f32
  %x = tensor.generate {
  ^body(%i: index):
    %0 = arith.muli %i, %c7 : index
    %1 = arith.remui %0, %c23 : index
    %2 = arith.index_cast %1 : index to i32
    %3 = arith.sitofp %2 : i32 to f32
    %4 = arith.subf %3, %middle : f32
    tensor.yield %4 : f32
  } : tensor<64xf32>

  %flat = qops.quantize %x : (tensor<64xf32>) -> tensor<64x!u>
  %image = qops.reshape %flat : (tensor<64x!u>) -> !image
  %bytes = quant.scast %flat : tensor<64x!u> to tensor<64xi8>
  %weights = quant.scast %bytes : tensor<64xi8> to tensor<64x!w>
  %filter = qops.reshape %weights : (tensor<64x!w>) -> tensor<4x4x2x2x!w>
  %filters = qops.reshape %weights : (tensor<64x!w>) -> tensor<1x4x4x2x2x!w>
  %bias = arith.constant dense<[900, -2000, 0, 77]> : tensor<4xi32>
  %conv = qops.conv2d %image, %filter bias(%bias) padding = [1, 0, 0, 1] activation = relu
      : (!image, tensor<4x4x2x2x!w>, tensor<4xi32>) -> !image
  %each = qops.batch_conv2d %image, %filters strides = [2, 2]
      : (!image, tensor<1x4x4x2x2x!w>) -> !small
  %max = qops.max_pool2d %conv kernel = [2, 2] strides = [2, 2] : (!image) -> !small
  %mean = qops.avg_pool2d %image kernel = [3, 3] : (!image) -> !small
  %relu = qops.relu %each : (!small) -> !small
  %sum = qops.add %each, %mean : (!small, !small) -> tensor<1x4x2x2x!s>
  %joined = qops.concat %max, %mean, %relu, %sum axis = 1
      : (!small, !small, !small, tensor<1x4x2x2x!s>) -> tensor<1x16x2x2x!u>
  %blocked = qops.convert_layout %joined from nchw to nchw4
      : (tensor<1x16x2x2x!u>) -> tensor<1x4x2x2x4x!u>
  %line = qops.reshape %blocked : (tensor<1x4x2x2x4x!u>) -> tensor<64x!u>
  %codes = quant.scast %line : tensor<64x!u> to tensor<64xi8>

  %scale, %zero = qops.choose_params %x storage = u8 : (tensor<64xf32>) -> (tensor<f32>, tensor<i32>)
  %wrapped = qops.wrap %codes, %scale, %zero
      : (tensor<64xi8>, tensor<f32>, tensor<i32>) -> tensor<64x!d>
  %rows = qops.reshape %wrapped : (tensor<64x!d>) -> tensor<4x16x!d>
  %matrix = qops.reshape %weights : (tensor<64x!w>) -> tensor<4x16x!w>
  %fc = qops.fully_connected %rows, %matrix : (tensor<4x16x!d>, tensor<4x16x!w>) -> tensor<4x4x!d>
  %turned = qops.transpose %fc permutation = [1, 0] : (tensor<4x4x!d>) -> tensor<4x4x!d>
  %product = qops.matmul %fc, %turned : (tensor<4x4x!d>, tensor<4x4x!d>) -> tensor<4x4x!d>
  %parts:3 = qops.unwrap %product : (tensor<4x4x!d>) -> (tensor<4x4xi8>, tensor<f32>, tensor<i32>)
  %signed = qops.requantize %product params(%parts#1, %parts#2)
      : (tensor<4x4x!d>, tensor<f32>, tensor<i32>) -> tensor<4x4x!qops.dynamic<i8>>
  %real = qops.dequantize %signed : (tensor<4x4x!qops.dynamic<i8>>) -> tensor<4x4xf32>
  %reals = qops.reshape %real : (tensor<4x4xf32>) -> tensor<16xf32>

  %square = qops.reshape %x : (tensor<64xf32>) -> tensor<8x8xf32>
  %table = qops.quantize %square : (tensor<8x8xf32>) -> !table
  %ids = tensor.splat %id : tensor<2xi32>
  %picked = qops.gather %table, %ids : (!table, tensor<2xi32>) -> tensor<2x8x!qops.rowwise<4, fused>>
  %one = arith.constant dense<1> : tensor<1xi32>
  %bag = qops.embedding_bag %picked, %one lengths(%one)
      : (tensor<2x8x!qops.rowwise<4, fused>>, tensor<1xi32>, tensor<1xi32>) -> tensor<1x8xf32>
  %row = qops.reshape %bag : (tensor<1x8xf32>) -> tensor<8xf32>
  return %codes, %reals, %row : tensor<64xi8>, tensor<16xf32>, tensor<8xf32>
}

func.func private @hash(%id: i32) -> i32 {
  %r:3 = func.call @every_op(%id) : (i32) -> (tensor<64xi8>, tensor<16xf32>, tensor<8xf32>)
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %prime = arith.constant 16777619 : i32
  %hash = scf.for %i = %c0 to %c64 step %c1 iter_args(%before = %prime) -> i32 {
    %j = arith.remui %i, %c16 : index
    %k = arith.remui %i, %c8 : index
    %code = tensor.extract %r#0[%i] : tensor<64xi8>
    %real = tensor.extract %r#1[%j] : tensor<16xf32>
    %row = tensor.extract %r#2[%k] : tensor<8xf32>
    %0 = arith.extui %code : i8 to i32
    %1 = arith.bitcast %real : f32 to i32
    %2 = arith.bitcast %row : f32 to i32
    %3 = arith.xori %before, %0 : i32
    %4 = arith.addi %3, %1 : i32
    %5 = arith.xori %4, %2 : i32
    %6 = arith.muli %5, %prime : i32
    scf.yield %6 : i32
  }
  return %hash : i32
}

func.func @good() -> i32 {
  %id = arith.constant 7 : i32
  %hash = func.call @hash(%id) : (i32) -> i32
  return %hash : i32
}

func.func @print() {
  %hash = func.call @good() : () -> i32
  vector.print %hash : i32
  return
}

func.func @print_bad() {
  %id = arith.constant 8 : i32
  %hash = func.call @hash(%id) : (i32) -> i32
  vector.print %hash : i32
  return
}
