// RUN: qops-opt %s --qops-raise-quantize --verify-diagnostics -o %t
// RUN: FileCheck %s < %t
// RUN: qops-opt %t --qops-raise-quantize=remarks=false | diff %t -
// RUN: %check_pass %s --qops-raise-quantize=remarks=false reference host

!f = tensor<1x3x40xf32>
!b = tensor<1x3x40xi8>
#all = affine_map<(a, b, c) -> (a, b, c)>
#channel = affine_map<(a, b, c) -> (b)>

// The dequantize takes the narrow type that the codes were made in.
// CHECK-LABEL: @per_channel
// CHECK-NEXT: %[[Q:.+]] = qops.quantize %arg0 {{.*}}<u8<0:127>:f32:1, {5.000000e-01:7,2.500000e-01:7,1.250000e-01:7}>
// CHECK-NEXT: qops.dequantize %[[Q]]
// CHECK-NEXT: return
func.func @per_channel(%x: !f) -> !f {
  %scales = arith.constant dense<[0.5, 0.25, 0.125]> : tensor<3xf32>
  %zero = arith.constant 7 : i64
  %low = arith.constant 0.0 : f32
  %high = arith.constant 127.0 : f32
  %bytes = tensor.empty() : !b
  %q = linalg.generic {indexing_maps = [affine_map<(a, b, c) -> (0, b, c)>, #channel, #all],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %scales : !f, tensor<3xf32>) outs(%bytes : !b) {
  ^bb0(%real: f32, %s: f32, %out: i8):
    %z = arith.sitofp %zero : i64 to f32
    %0 = arith.divf %real, %s : f32
    %1 = math.roundeven %0 : f32
    %2 = arith.addf %1, %z : f32
    %3 = arith.maximumf %2, %low : f32
    %4 = arith.minimumf %3, %high : f32
    %5 = arith.fptoui %4 : f32 to i8
    linalg.yield %5 : i8
  } -> !b
  %reals = tensor.empty() : !f
  %y = linalg.generic {indexing_maps = [#all, #channel, #all],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%q, %scales : !b, tensor<3xf32>) outs(%reals : !f) {
  ^bb0(%code: i8, %s: f32, %out: f32):
    %0 = arith.extui %code : i8 to i64
    %1 = arith.subi %0, %zero : i64
    %2 = arith.sitofp %1 : i64 to f32
    %3 = arith.mulf %s, %2 : f32
    linalg.yield %3 : f32
  } -> !f
  return %y : !f
}

// A product with the reciprocal rounds otherwise than a division, and stays.
// CHECK-LABEL: @reciprocal
// CHECK: %[[T:.+]] = arith.mulf
// CHECK: qops.quantize %[[T]] {{.*}}<i8:f32, 1.000000e+00>
func.func @reciprocal(%x: !f) -> !b {
  %inverse = arith.constant dense<30.0> : !f
  %low = arith.constant dense<-128.0> : !f
  %high = arith.constant dense<127.0> : !f
  %0 = arith.mulf %x, %inverse : !f
  %1 = math.roundeven %0 : !f
  %2 = arith.minimumf %1, %high : !f
  %3 = arith.maximumf %2, %low : !f
  %4 = arith.fptosi %3 : !f to !b
  return %4 : !b
}

// Ties go elsewhere if the zero point is added first.
// CHECK-LABEL: @rounded_last
// CHECK: %[[T:.+]] = arith.addf
// CHECK: qops.quantize %[[T]] {{.*}}<i8:f32, 1.000000e+00>
func.func @rounded_last(%x: !f) -> !b {
  %z = arith.constant dense<3.0> : !f
  %low = arith.constant dense<-128.0> : !f
  %high = arith.constant dense<127.0> : !f
  %0 = arith.addf %x, %z : !f
  %1 = math.roundeven %0 : !f
  %2 = arith.minimumf %1, %high : !f
  %3 = arith.maximumf %2, %low : !f
  %4 = arith.fptosi %3 : !f to !b
  return %4 : !b
}

// CHECK-LABEL: @negative_scale
// CHECK: arith.mulf
func.func @negative_scale(%q: !b) -> !f {
  %s = arith.constant dense<-2.0> : !f
  %0 = arith.sitofp %q : !b to !f
  // expected-remark @+1 {{qops has no quantized type with its scales}}
  %1 = arith.mulf %0, %s : !f
  return %1 : !f
}

// The first difference wraps, and no type has the second's zero point.
// CHECK-LABEL: @other_formulas
// CHECK: %[[WRAPPED:.+]] = arith.subi
// CHECK: quant.scast %[[WRAPPED]]
// CHECK: arith.subf
func.func @other_formulas(%q: !b) -> (!f, !f) {
  %z = arith.constant dense<100> : !b
  %far = arith.constant dense<300.0> : !f
  %s = arith.constant dense<0.5> : !f
  %0 = arith.subi %q, %z : !b
  %1 = arith.sitofp %0 : !b to !f
  %2 = arith.mulf %1, %s : !f
  %3 = arith.sitofp %q : !b to !f
  %4 = arith.subf %3, %far : !f
  // expected-remark @+1 {{qops has no quantized type with its scales, zero points and range}}
  %5 = arith.mulf %4, %s : !f
  return %2, %5 : !f, !f
}
