// RUN: qops-opt %s --split-input-file --verify-diagnostics=only-expected

func.func @target(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{unknown CPU target 'z80'}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "z80", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @host(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{expected the target's own name}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "host", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @instruction(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{avx2 has no vector instruction 'vpdpbusd' for integers}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "avx2", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @columns(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{columns is 12, expected a multiple of 8}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 12, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @registers(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{a tile of 7 by 16 does not fit the 16 registers of avx-vnni}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 7, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @task(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{task is 0, expected 1 to}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 16, task = 0> -> tensor<8x16xi32>
  return
}

// -----

func.func @group(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{group is 2, expected at most 1 for vpdpbusd}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8, group = 2> -> tensor<8x16xi32>
  return
}

// -----

func.func @halves(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{half_weights needs floats}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8, half_weights = true> -> tensor<8x16xi32>
  return
}

// -----

func.func @transposed(%x: tensor<32x8xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{it is no matrix product}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d2, d0] : tensor<32x8xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @halved_index(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{must be a sum of loops times positive constants}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0 floordiv 2, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @nibbles(%x: tensor<8x32xi8>, %w: tensor<16x32xi4>, %z: i32) {
  // expected-error @+1 {{kernels take only bytes and f32}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si4> %w[d1, d2] : tensor<16x32xi4>
      initial %z : i32
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @narrow_columns(%x: tensor<8x32xf32>, %w: tensor<5x32xf32>, %z: f32) {
  // expected-error @+1 {{it needs floats, 1 to 4 columns, and evenly spaced rows without a window}}
  %y = qkernel.contract parallel [8, 5] reduction [32]
      input <f32> %x[d0, d2] : tensor<8x32xf32>
      weights <f32> %w[d1, d2] : tensor<5x32xf32>
      initial %z : f32
      schedule #qkernel.narrow<target = "avx2", rows = 8, task = 32> -> tensor<8x5xf32>
  return
}

// -----

func.func @narrow_rows(%x: tensor<8x32xf32>, %w: tensor<1x32xf32>, %z: f32) {
  // expected-error @+1 {{rows is 12, expected a multiple of 8 up to 32}}
  %y = qkernel.contract parallel [8, 1] reduction [32]
      input <f32> %x[d0, d2] : tensor<8x32xf32>
      weights <f32> %w[d1, d2] : tensor<1x32xf32>
      initial %z : f32
      schedule #qkernel.narrow<target = "avx2", rows = 12, task = 32> -> tensor<8x1xf32>
  return
}

// -----

func.func @amx(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{tiles need the target amx}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.amx<target = "avx2", task = 32> -> tensor<8x16xi32>
  return
}

// -----

func.func @winograd(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{Winograd needs x86, and an integer 3x3 conv}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.winograd<target = "avx2", tile = 4, rows = 2, columns = 16, task = 2> -> tensor<8x16xi32>
  return
}

// -----

func.func @depthwise(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{it is no integer conv, depthwise or with narrow groups}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.depthwise<target = "avx2", instruction = "vpmaddwd", pixels = 1> -> tensor<8x16xi32>
  return
}

// -----

func.func @mma(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{sm_75 has no such instruction or tile for these operands}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8>
      initial %z : i32
      schedule #qkernel.mma<target = "sm_75", instruction = "mma.m16n8k32.i8", rows = 16, columns = 32, depth = 64, stages = 1> -> tensor<8x16xi32>
  return
}

// -----

func.func @packed_columns(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{it needs the weights packed as #qkernel.layout<panels [8, 4, 1]>, not #qkernel.layout<panels [16, 4, 1]>; make this change before packing}}
  %y = qkernel.packed_contract parallel [8, 16] reduction [32] contiguous [2]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> <panels [16, 4, 1]> %w : tensor<16x32xi8> along [1, 2]
      initial (%z : i32)
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 8, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @packed_instruction(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{it needs the input packed as #qkernel.format<si16>}}
  %y = qkernel.packed_contract parallel [8, 16] reduction [32] contiguous [2]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> <panels [16, 4, 1]> %w : tensor<16x32xi8> along [1, 2]
      initial (%z : i32)
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpwssd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @few_weights(%x: tensor<8x32xi8>, %w: tensor<500xi8>, %z: i32) {
  // expected-error @+1 {{it reads 512 packed weights, and there are 500}}
  %y = qkernel.packed_contract parallel [8, 16] reduction [32] contiguous [2]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> <panels [16, 4, 1]> %w : tensor<500xi8> along [1, 2]
      initial (%z : i32)
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @no_room(%x: tensor<8x3xi8>, %w: tensor<16x4xi8>, %z: i32) {
  // expected-error @+1 {{its last step reads up to element 25 of an input that has 24}}
  %y = qkernel.packed_contract parallel [8, 16] reduction [3] contiguous [2]
      input <ui8> %x[d0, d2] : tensor<8x3xi8>
      weights <si8> <panels [16, 4, 1]> %w : tensor<16x4xi8> along [1, 2]
      initial (%z : i32)
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @packed_offset(%x: tensor<8x40xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{its kernel takes no offset into the input}}
  %y = qkernel.packed_contract parallel [8, 16] reduction [32] contiguous [2]
      input <ui8> %x[d0, d2 + 8] : tensor<8x40xi8>
      weights <si8> <panels [16, 4, 1]> %w : tensor<16x32xi8> along [1, 2]
      initial (%z : i32)
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @packed_zero_point(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32) {
  // expected-error @+1 {{its kernel takes no zero point once packed}}
  %y = qkernel.packed_contract parallel [8, 16] reduction [32] contiguous [2]
      input <ui8> %x[d0, d2] : tensor<8x32xi8> zero_point %z : i32
      weights <si8> <panels [16, 4, 1]> %w : tensor<16x32xi8> along [1, 2]
      initial (%z : i32)
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}

// -----

func.func @strided_zero_points(%x: tensor<8x32xi8>, %w: tensor<16x32xi8>, %z: i32, %zw: tensor<32xi32>) {
  // expected-error @+1 {{must be contiguous or the same along the columns}}
  %y = qkernel.contract parallel [8, 16] reduction [32]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> %w[d1, d2] : tensor<16x32xi8> zero_point %zw[d1 * 2] : tensor<32xi32>
      initial %z : i32
      schedule #qkernel.direct<target = "avx2", instruction = "vpmaddwd", rows = 4, columns = 8, task = 4> -> tensor<8x16xi32>
  return
}

// -----

func.func @many_weights(%x: tensor<8x32xi8>, %w: tensor<600xi8>, %z: i32) {
  // expected-error @+1 {{it reads 512 packed weights, and there are 600}}
  %y = qkernel.packed_contract parallel [8, 16] reduction [32] contiguous [2]
      input <ui8> %x[d0, d2] : tensor<8x32xi8>
      weights <si8> <panels [16, 4, 1]> %w : tensor<600xi8> along [1, 2]
      initial (%z : i32)
      schedule #qkernel.direct<target = "avx-vnni", instruction = "vpdpbusd", rows = 4, columns = 16, task = 8> -> tensor<8x16xi32>
  return
}
