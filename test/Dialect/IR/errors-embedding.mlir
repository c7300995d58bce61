// Gather and embedding_bag, one mistake in each.
// RUN: qops-opt %s --split-input-file --verify-diagnostics

!rows = !qops.rowwise<8, fused>
func.func @one_row(%t: tensor<8x!rows>, %i: tensor<2xi64>) {
  // expected-error @below {{table has rank 1, expected at least 2}}
  %y = qops.gather %t, %i : (tensor<8x!rows>, tensor<2xi64>) -> tensor<2x!rows>
  return
}

// -----

!rows = !qops.rowwise<8, fused>
func.func @index_type(%t: tensor<4x8x!rows>, %i: tensor<2xi16>) {
  // expected-error @below {{indices has element type 'i16', expected i32 or i64}}
  %y = qops.gather %t, %i : (tensor<4x8x!rows>, tensor<2xi16>) -> tensor<2x8x!rows>
  return
}

// -----

!rows = !qops.rowwise<8, fused>
func.func @gather_shape(%t: tensor<4x8x!rows>, %i: tensor<2x3xi64>) {
  // expected-error @below {{result has dimensions [6, 8], expected [2, 3, 8]}}
  %y = qops.gather %t, %i : (tensor<4x8x!rows>, tensor<2x3xi64>) -> tensor<6x8x!rows>
  return
}

// -----

!rows = !qops.rowwise<8, fused>
func.func @no_bags(%t: tensor<4x8x!rows>, %i: tensor<2xi64>) {
  // expected-error @below {{has neither of lengths and offsets, expected one}}
  %y = qops.embedding_bag %t, %i : (tensor<4x8x!rows>, tensor<2xi64>) -> tensor<1x8xf32>
  return
}

// -----

!rows = !qops.rowwise<8, fused>
func.func @two_kinds_of_bags(%t: tensor<4x8x!rows>, %i: tensor<2xi64>, %l: tensor<1xi32>) {
  // expected-error @below {{has both of lengths and offsets, expected one}}
  %y = qops.embedding_bag %t, %i lengths(%l) offsets(%l)
      : (tensor<4x8x!rows>, tensor<2xi64>, tensor<1xi32>, tensor<1xi32>) -> tensor<1x8xf32>
  return
}

// -----

!u = !quant.uniform<u8:f32, 0.5:128>
func.func @affine_table(%t: tensor<4x8x!u>, %i: tensor<2xi64>, %l: tensor<1xi32>) {
  // expected-error @below {{expected f32 or f16 or bf16 or a row-wise type}}
  %y = qops.embedding_bag %t, %i lengths(%l)
      : (tensor<4x8x!u>, tensor<2xi64>, tensor<1xi32>) -> tensor<1x8xf32>
  return
}

// -----

!rows = !qops.rowwise<8, fused>
func.func @weights(%t: tensor<4x8x!rows>, %i: tensor<2xi64>, %l: tensor<1xi32>, %w: tensor<3xf32>) {
  // expected-error @below {{weights has dimensions [3], expected [2]}}
  %y = qops.embedding_bag %t, %i lengths(%l) weights(%w)
      : (tensor<4x8x!rows>, tensor<2xi64>, tensor<1xi32>, tensor<3xf32>) -> tensor<1x8xf32>
  return
}

// -----

!rows = !qops.rowwise<8, fused>
func.func @bag_count(%t: tensor<4x8x!rows>, %i: tensor<2xi64>, %o: tensor<1xi32>) {
  // expected-error @below {{result has dimensions [2, 8], expected [1, 8]}}
  %y = qops.embedding_bag %t, %i offsets(%o)
      : (tensor<4x8x!rows>, tensor<2xi64>, tensor<1xi32>) -> tensor<2x8xf32>
  return
}
