// RUN: qops-opt %s --split-input-file --verify-diagnostics=only-expected

func.func @empty_loop(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{has a reduction loop of size 0, expected at least 1}}
  %y = qkernel.contract parallel [8, 16] reduction [0]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32 -> tensor<8x16xi32>
  return
}

// -----

func.func @no_sum(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{has no reduction loop}}
  %y = qkernel.contract parallel [8, 16, 32] reduction []
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32 -> tensor<8x16xi32>
  return
}

// -----

func.func @past_the_end(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{reads 33 elements along dimension 1 of its input, which has 32}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2 + 1] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32 -> tensor<8x16xi32>
  return
}

// -----

func.func @before_the_start(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{reads dimension 1 of its input from -1}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2 - 1] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32 -> tensor<8x16xi32>
  return
}

// -----

func.func @rank(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{has 1 indices in 3 loops for its weights, expected 2 in 3}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1] : tensor<16x32xi8>
      initial %z : i32 -> tensor<8x16xi32>
  return
}

// -----

func.func @storage(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{as its input, expected elements of 'i4'}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui4> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32 -> tensor<8x16xi32>
  return
}

// -----

func.func @mixed(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{expected two integers or two floats}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <f32> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32 -> tensor<8x16xi32>
  return
}

// -----

func.func @zero_point(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  %far = arith.constant 300 : i32
  // expected-error @+1 {{has 300 as its input's zero point, expected -128 to 255}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8> zero_point %far : i32
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32 -> tensor<8x16xi32>
  return
}

// -----

func.func @initial(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32, %c: tensor<32xi32>) {
  // expected-error @+1 {{reads its initial along the reduction loop d2}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %c[d2] : tensor<32xi32> -> tensor<8x16xi32>
  return
}

// -----

func.func @shape(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{has a result whose shape is not that of its parallel loops}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32 -> tensor<16x8xi32>
  return
}

// -----

func.func @element(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{computes 'i32', but its result has 'f32'}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32 -> tensor<8x16xf32>
  return
}

// -----

func.func @arguments(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{has an epilogue that takes ('f32'), expected ('i32')}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      epilogue () { ^bb0(%sum: f32):
        qkernel.yield %z : i32
      } -> tensor<8x16xi32>
  return
}

// -----

func.func @trap(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+6 {{expected an elementwise op on scalars that cannot trap}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      epilogue () { ^bb0(%sum: i32):
        %q = arith.divsi %z, %sum : i32
        qkernel.yield %q : i32
      } -> tensor<8x16xi32>
  return
}

// -----

func.func @misspelt(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{has no attribute "shedule"}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      attributes {shedule = 1} -> tensor<8x16xi32>
  return
}

// -----

func.func @buffer_among_tensors(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32, %c: memref<16xi32>) {
  // expected-error @+1 {{has an operand of type}}
  %y = qkernel.packed_contract parallel [8, 16] reduction [32] contiguous [2]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> <panels [16, 4, 1]> %w : tensor<16x32xi8> along [1, 2]
      initial (%c[d1] : memref<16xi32>)
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @contiguous(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{has loop 1 in 'contiguous', expected ascending loops from 2 to 2}}
  %y = qkernel.packed_contract parallel [8, 16] reduction [32] contiguous [1]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> <panels [16, 4, 1]> %w : tensor<16x32xi8> along [1, 2]
      initial (%z : i32)
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @halo(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32, %v: i8) {
  // expected-error @+1 {{has a halo along dimension 1}}
  %y = qkernel.packed_contract parallel [8, 16] reduction [32] contiguous [2]
      input <ui8> %x[d0, d2] : tensor<8x32xi8> halo %v : i8 before [1] of [1]
      weights <si8> <panels [16, 4, 1]> %w : tensor<16x32xi8> along [1, 2]
      initial (%z : i32)
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @group_weights(%w: tensor<1x16x1x32xi8>) {
  // expected-error @+1 {{makes 'tensor<4xi8>', expected 'tensor<1216xi8>', 'tensor<19xi64>', 'tensor<3xi64>'}}
  %packed = qkernel.group_weights <safe_groups [16, 2]> %w : tensor<1x16x1x32xi8> -> tensor<4xi8>
  return
}

// -----

// expected-error @+1 {{the format is 'i8', expected si2 to si16, ui2 to ui16, f16, bf16 or f32}}
func.func private @format() attributes {format = #qkernel.format<i8>}

// -----

func.func @shown_size(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32, %k: index) {
  // expected-error @+1 {{has a value as the size of loop d2, expected 32}}
  %y = qkernel.contract parallel [8, 16] reduction [%k]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32 -> tensor<8x16xi32>
  return
}

// -----

func.func @divisor(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{divides an index of its input by what is not a positive constant}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2 floordiv 0] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32 -> tensor<8x16xi32>
  return
}

// -----

func.func @zero_points(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  %far = arith.constant dense<[0, 999]> : tensor<2xi32>
  // expected-error @+1 {{has 999 as its weights' zero point}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8> zero_point %far[d1 floordiv 8] : tensor<2xi32>
      initial %z : i32 -> tensor<8x16xi32>
  return
}

// -----

func.func @remainder(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+5 {{expected an elementwise op on scalars that cannot trap}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32 epilogue { ^bb0(%sum: i32):
    %rest = arith.remsi %z, %sum : i32
    qkernel.yield %rest : i32
  } -> tensor<8x16xi32>
  return
}
