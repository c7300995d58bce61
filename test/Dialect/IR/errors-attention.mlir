// Attention and rotary, one mistake in each.
// RUN: qops-opt %s --split-input-file --verify-diagnostics

func.func @rank(%q: tensor<2x3x8xf32>, %k: tensor<2x2x5x8xf32>, %v: tensor<2x2x5x8xf32>) {
  // expected-error @below {{queries has rank 3, expected 4}}
  %y = qops.attention %q, %k, %v scale = 1.0
      : (tensor<2x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @element(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x8xf64>, %v: tensor<2x2x5x8xf32>) {
  // expected-error @below {{keys has element type 'f64', expected f32, f16, bf16 or i8}}
  %y = qops.attention %q, %k, %v scale = 1.0
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf64>, tensor<2x2x5x8xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @symbolic_heads(%q: tensor<2x?x3x8xf32>, %k: tensor<2x2x5x8xf32>, %v: tensor<2x2x5x8xf32>) {
  // expected-error @below {{queries has ? heads in dimension 1, expected a static number from 1 to 65536}}
  %y = qops.attention %q, %k, %v scale = 1.0
      : (tensor<2x?x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @wide_head(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x8xf32>, %v: tensor<2x2x5x1025xf32>) {
  // expected-error @below {{values has 1025 features in dimension 3, expected a static number from 1 to 1024}}
  %y = qops.attention %q, %k, %v scale = 1.0
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x1025xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @heads(%q: tensor<2x4x3x8xf32>, %k: tensor<2x3x5x8xf32>, %v: tensor<2x2x5x8xf32>) {
  // expected-error @below {{keys has 3 heads, expected a divisor of the queries' 4}}
  %y = qops.attention %q, %k, %v scale = 1.0
      : (tensor<2x4x3x8xf32>, tensor<2x3x5x8xf32>, tensor<2x2x5x8xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @key_size(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x7xf32>, %v: tensor<2x2x5x8xf32>) {
  // expected-error @below {{keys has dimensions [2, 2, 5, 7], expected [2, 2, 5, 8]}}
  %y = qops.attention %q, %k, %v scale = 1.0
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x7xf32>, tensor<2x2x5x8xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @value_heads(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x8xf32>, %v: tensor<2x4x5x8xf32>) {
  // expected-error @below {{values has dimensions [2, 4, 5, 8], expected [2, 2, 5, 8]}}
  %y = qops.attention %q, %k, %v scale = 1.0
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x4x5x8xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @result(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x8xf32>, %v: tensor<2x2x5x8xf32>) {
  // expected-error @below {{result has dimensions [2, 4, 3, 8], expected [2, 3, 4, 8]}}
  %y = qops.attention %q, %k, %v scale = 1.0 head_axes = [1, 1, 1, 2]
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @axes(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x8xf32>, %v: tensor<2x2x5x8xf32>) {
  // expected-error @below {{head_axes is [1, 1, 3, 1], expected 4 numbers, each 1 or 2}}
  %y = qops.attention %q, %k, %v scale = 1.0 head_axes = [1, 1, 3, 1]
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @no_scales(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x8xi8>, %v: tensor<2x2x5x8xf32>) {
  // expected-error @below {{keys has element type 'i8', expected key_scales with i8 and only then}}
  %y = qops.attention %q, %k, %v scale = 1.0
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xi8>, tensor<2x2x5x8xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @scales(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x8xf32>, %v: tensor<2x2x5x8xi8>, %e: tensor<1x1x4x1xf32>) {
  // expected-error @below {{value_scales has dimensions [1, 1, 4, 1], expected them to broadcast to [2, 2, 5, 8]}}
  %y = qops.attention %q, %k, %v scale = 1.0 value_scales(%e)
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xi8>, tensor<1x1x4x1xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @mask(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x8xf32>, %v: tensor<2x2x5x8xf32>, %e: tensor<1x2x3x5xi1>) {
  // expected-error @below {{mask has dimensions [1, 2, 3, 5], expected them to broadcast to [2, 4, 3, 5]}}
  %y = qops.attention %q, %k, %v scale = 1.0 mask(%e)
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>, tensor<1x2x3x5xi1>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @lengths(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x8xf32>, %v: tensor<2x2x5x8xf32>, %e: tensor<1xi32>) {
  // expected-error @below {{lengths has dimensions [1], expected [2]}}
  %y = qops.attention %q, %k, %v scale = 1.0 lengths(%e)
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>, tensor<1xi32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @sinks(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x8xf32>, %v: tensor<2x2x5x8xf32>, %e: tensor<4xf16>) {
  // expected-error @below {{sinks has element type 'f16', expected f32}}
  %y = qops.attention %q, %k, %v scale = 1.0 sinks(%e)
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>, tensor<4xf16>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @offsets(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x8xf32>, %v: tensor<2x2x5x8xf32>, %e: tensor<2xi32>) {
  // expected-error @below {{has offsets, expected it to be causal as well}}
  %y = qops.attention %q, %k, %v scale = 1.0 offsets(%e)
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>, tensor<2xi32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @window(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x8xf32>, %v: tensor<2x2x5x8xf32>) {
  // expected-error @below {{window is 0, expected 1 to 2147483647}}
  %y = qops.attention %q, %k, %v scale = 1.0 causal window = 0
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @softcap(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x8xf32>, %v: tensor<2x2x5x8xf32>) {
  // expected-error @below {{expected it positive and normal}}
  %y = qops.attention %q, %k, %v scale = 1.0 softcap = 0.0
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @scale(%q: tensor<2x4x3x8xf32>, %k: tensor<2x2x5x8xf32>, %v: tensor<2x2x5x8xf32>) {
  // expected-error @below {{expected it finite}}
  %y = qops.attention %q, %k, %v scale = 0x7F800000
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @head_axis(%x: tensor<2x4x3x8xf32>, %c: tensor<9x4xf32>, %s: tensor<9x4xf32>, %p: tensor<2x3xi64>) {
  // expected-error @below {{head_axis is 3, expected 1 or 2}}
  %y = qops.rotary %x, %c, %s positions(%p) head_axis = 3
      : (tensor<2x4x3x8xf32>, tensor<9x4xf32>, tensor<9x4xf32>, tensor<2x3xi64>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @angles(%x: tensor<2x4x3x8xf32>, %c: tensor<9x5xf32>, %s: tensor<9x5xf32>, %p: tensor<2x3xi64>) {
  // expected-error @below {{cos has 5 angles in dimension 1, expected a static number from 1 to 4}}
  %y = qops.rotary %x, %c, %s positions(%p)
      : (tensor<2x4x3x8xf32>, tensor<9x5xf32>, tensor<9x5xf32>, tensor<2x3xi64>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @tables(%x: tensor<2x4x3x8xf32>, %c: tensor<9x4xf32>, %s: tensor<8x4xf32>, %p: tensor<2x3xi64>) {
  // expected-error @below {{sin has dimensions [8, 4], expected [9, 4]}}
  %y = qops.rotary %x, %c, %s positions(%p)
      : (tensor<2x4x3x8xf32>, tensor<9x4xf32>, tensor<8x4xf32>, tensor<2x3xi64>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @positions(%x: tensor<2x4x3x8xf32>, %c: tensor<9x4xf32>, %s: tensor<9x4xf32>, %p: tensor<2x1xi64>) {
  // expected-error @below {{positions has dimensions [2, 1], expected them to broadcast to [2, 3]}}
  %y = qops.rotary %x, %c, %s positions(%p)
      : (tensor<2x4x3x8xf32>, tensor<9x4xf32>, tensor<9x4xf32>, tensor<2x1xi64>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @tokens(%x: tensor<2x4x3x8xf32>, %c: tensor<1x4x4xf32>, %s: tensor<1x4x4xf32>) {
  // expected-error @below {{cos has dimensions [1, 4, 4], expected them to broadcast to [2, 3, 4]}}
  %y = qops.rotary %x, %c, %s
      : (tensor<2x4x3x8xf32>, tensor<1x4x4xf32>, tensor<1x4x4xf32>) -> tensor<2x4x3x8xf32>
  return
}
