// RUN: qops-opt %s --split-input-file --verify-diagnostics=only-expected --qops-cpu-pack-operands

func.func @block(%x: tensor<3x64xf32>, %w: tensor<8x32xi8>, %s: tensor<8x2xf16>) -> tensor<3x8xf32> {
  // expected-error @+1 {{has blocks of 24, expected a multiple of 16}}
  %y = qkernel.block_contract parallel [3, 8] block 24 input %x : tensor<3x64xf32>
      weights <ui4> %w : tensor<8x32xi8> scales %s : tensor<8x2xf16> -> tensor<3x8xf32>
  return %y : tensor<3x8xf32>
}

// -----

func.func @bits(%x: tensor<3x64xf32>, %w: tensor<8x24xi8>, %s: tensor<8x2xf16>) -> tensor<3x8xf32> {
  // expected-error @+1 {{expected integers of 2, 4 or 8 bits}}
  %y = qkernel.block_contract parallel [3, 8] block 32 input %x : tensor<3x64xf32>
      weights <ui3> %w : tensor<8x24xi8> scales %s : tensor<8x2xf16> -> tensor<3x8xf32>
  return %y : tensor<3x8xf32>
}

// -----

func.func @short_input(%x: tensor<3x60xf32>, %w: tensor<8x32xi8>, %s: tensor<8x2xf16>) -> tensor<3x8xf32> {
  // expected-error @+1 {{has an input of type 'tensor<3x60xf32>', expected 'tensor<3x64xf32>'}}
  %y = qkernel.block_contract parallel [3, 8] block 32 input %x : tensor<3x60xf32>
      weights <ui4> %w : tensor<8x32xi8> scales %s : tensor<8x2xf16> -> tensor<3x8xf32>
  return %y : tensor<3x8xf32>
}

// -----

func.func @short_weights(%x: tensor<3x64xf32>, %w: tensor<8x16xi8>, %s: tensor<8x2xf16>) -> tensor<3x8xf32> {
  // expected-error @+1 {{has weights of type 'tensor<8x16xi8>', expected 'tensor<8x32xi8>'}}
  %y = qkernel.block_contract parallel [3, 8] block 32 input %x : tensor<3x64xf32>
      weights <ui4> %w : tensor<8x16xi8> scales %s : tensor<8x2xf16> -> tensor<3x8xf32>
  return %y : tensor<3x8xf32>
}

// -----

func.func @rows(%x: tensor<3x64xf32>, %w: tensor<8x32xi8>, %s: tensor<8x2xf16>) -> tensor<3x8xf32> {
  // expected-error @+1 {{has an input of type 'tensor<3x64xf32>', expected 'tensor<4x64xf32>'}}
  %y = qkernel.block_contract parallel [4, 8] block 32 input %x : tensor<3x64xf32>
      weights <ui4> %w : tensor<8x32xi8> scales %s : tensor<8x2xf16> -> tensor<3x8xf32>
  return %y : tensor<3x8xf32>
}

// -----

func.func @unscheduled(%x: tensor<3x64xf32>, %w: tensor<8x32xi8>, %s: tensor<8x2xf16>) -> tensor<3x8xf32> {
  // expected-error @+1 {{must have a schedule before this pass}}
  %y = qkernel.block_contract parallel [3, 8] block 32 input %x : tensor<3x64xf32>
      weights <ui4> %w : tensor<8x32xi8> scales %s : tensor<8x2xf16> -> tensor<3x8xf32>
  return %y : tensor<3x8xf32>
}

// -----

func.func @instruction(%x: tensor<3x64xf32>, %w: tensor<8x32xi8>, %s: tensor<8x2xf16>) -> tensor<3x8xf32> {
  // expected-error @+1 {{whose instruction cannot run it on avx2}}
  %y = qkernel.block_contract parallel [3, 8] block 32 input %x : tensor<3x64xf32>
      weights <ui4> %w : tensor<8x32xi8> scales %s : tensor<8x2xf16>
      schedule #qkernel.blockwise<target = "avx2", instruction = "vpmaddubsw", rows = 4, columns = 16, task = 8> -> tensor<3x8xf32>
  return %y : tensor<3x8xf32>
}

// -----

func.func @tile(%x: tensor<3x64xf32>, %w: tensor<8x32xi8>, %s: tensor<8x2xf16>) -> tensor<3x8xf32> {
  // expected-error @+1 {{expected a tile of whole vectors of 8 that fits 16 registers}}
  %y = qkernel.block_contract parallel [3, 8] block 32 input %x : tensor<3x64xf32>
      weights <ui4> %w : tensor<8x32xi8> scales %s : tensor<8x2xf16>
      schedule #qkernel.blockwise<target = "avx2", instruction = "fma", rows = 9, columns = 16, task = 8> -> tensor<3x8xf32>
  return %y : tensor<3x8xf32>
}

// -----

func.func @task(%x: tensor<3x64xf32>, %w: tensor<8x32xi8>, %s: tensor<8x2xf16>) -> tensor<3x8xf32> {
  // expected-error @+1 {{expected a task of whole tiles}}
  %y = qkernel.block_contract parallel [3, 8] block 32 input %x : tensor<3x64xf32>
      weights <ui4> %w : tensor<8x32xi8> scales %s : tensor<8x2xf16>
      schedule #qkernel.blockwise<target = "avx2", instruction = "fma", rows = 4, columns = 16, task = 6> -> tensor<3x8xf32>
  return %y : tensor<3x8xf32>
}

// -----

func.func @layout(%x: tensor<3x64xf32>, %w: tensor<1x2x4x8xi32>, %s: tensor<1x2x8xf16>) -> tensor<3x8xf32> {
  // expected-error @+1 {{has weights in the layout #qkernel.layout<words [8, 1]>, but its schedule needs #qkernel.layout<words [16, 1]>}}
  %y = qkernel.block_contract parallel [3, 8] block 32 input %x : tensor<3x64xf32>
      weights <ui4> layout <words [8, 1]> %w : tensor<1x2x4x8xi32> scales %s : tensor<1x2x8xf16>
      schedule #qkernel.blockwise<target = "avx2", instruction = "fma", rows = 4, columns = 16, task = 8> -> tensor<3x8xf32>
  return %y : tensor<3x8xf32>
}
