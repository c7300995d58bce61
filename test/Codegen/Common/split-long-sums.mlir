// RUN: qops-opt %s --qops-lower-to-linalg --qops-generalize --canonicalize --qops-split-long-sums --canonicalize | FileCheck %s
// RUN: qops-opt %s --qops-to-vector="target=avx2 remarks" -o /dev/null 2>&1 | FileCheck %s --check-prefix=SCHEDULES

// CHECK-LABEL: @short
// CHECK-NOT: {{f64|scf.if}}
func.func @short(%x: tensor<1x16x16x8xf32>) -> tensor<1x1x1x8xf32> {
  %y = qops.avg_pool2d %x global layout = nhwc : (tensor<1x16x16x8xf32>) -> tensor<1x1x1x8xf32>
  return %y : tensor<1x1x1x8xf32>
}

// CHECK-LABEL: @long
// CHECK-NOT: scf.if {{.*}}tensor
// CHECK: arith.addf {{.*}} : f64
func.func @long(%x: tensor<1x64x65x8xf32>) -> tensor<1x1x1x8xf32> {
  %y = qops.avg_pool2d %x global layout = nhwc : (tensor<1x64x65x8xf32>) -> tensor<1x1x1x8xf32>
  return %y : tensor<1x1x1x8xf32>
}

// A short sum keeps its 32 bits and its epilogue. The user sees one contraction.
// CHECK-LABEL: @either
// CHECK:      scf.if
// CHECK-NOT:    i64
// CHECK:        arith.sitofp {{.*}} : i32 to f32
// CHECK:      } else {
// CHECK:        scf.for
// CHECK:          arith.addi {{.*}} : i32
// CHECK:          arith.addi {{.*}} : i64
// CHECK:        arith.sitofp {{.*}} : i64 to f32
// SCHEDULES:     remark: schedule
// SCHEDULES-NOT: {{remark|warning}}
!x = tensor<16x?x!quant.uniform<u8:f32, 0.5:3>>
!w = tensor<?x16x!quant.uniform<i8:f32, 0.25>>
func.func @either(%x: !x, %w: !w) -> tensor<16x16xf32> attributes {qops.cpu_schedule = [""]} {
  %y = qops.matmul %x, %w wide_sums : (!x, !w) -> tensor<16x16xf32>
  return %y : tensor<16x16xf32>
}
