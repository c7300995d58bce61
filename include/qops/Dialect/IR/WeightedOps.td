//===- WeightedOps.td - Conv, FC and matmul ----------------*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_WEIGHTEDOPS_TD
#define QOPS_DIALECT_IR_WEIGHTEDOPS_TD

include "qops/Dialect/IR/OpBase.td"

class Qops_WeightedOp<string mnemonic, list<string> clauses,
                      list<Trait> traits = []>
    : Qops_ComputeOp<mnemonic,
          "$input `,` $weights" # Qops_Clauses<clauses>.syntax,
          [AttrSizedOperandSegments, Qops_WeightedOpInterface] # traits> {
  code weightedMethods = Qops_DataOperands<2>.method # [{
    std::optional<int64_t> getWeightChannelAxis();
    std::optional<int64_t> getResultChannelAxis();
    int64_t getDepth();
  }];
}

defvar Qops_BiasedOperands = !con(
    (ins Qops_Tensor:$input, Qops_Tensor:$weights, Optional<Qops_Tensor>:$bias),
    Qops_Params, Qops_ActivationArgument);
defvar Qops_BiasedClauses = ["`bias` `(` $bias `)`", Qops_ParamsSyntax];

class Qops_ConvOp<string mnemonic> : Qops_WeightedOp<mnemonic,
    Qops_BiasedClauses #
        [Qops_WindowSyntax, "`groups` `=` $groups", Qops_ActivationSyntax],
    [Qops_ConvOpInterface]> {
  let arguments = !con(Qops_BiasedOperands, Qops_WindowArguments,
                       (ins DefaultValuedAttr<I64Attr, "1">:$groups));
  let extraClassDeclaration = weightedMethods # [{
    Window getWindow();
    FilterShape getFilterShape();
  }];
}

def Qops_Conv2DOp : Qops_ConvOp<"conv2d"> {
  let summary = "Two-dimensional convolution";
  let description = [{
    `acc = sum((x - zx) * (w - zw))`, exact in wrapping `i32`; padding is real
    zero. With `m = (sx * sw) / sy`, an integer bias gives
    `t = f32(acc + b) * m` and a float one `t = fma(f32(acc), m, b / sy)`. The
    result is `sat(rne(t) + zy)`.

    Input and weights are `i8` or `u8` in any mix. The weights have a static
    shape, and may be quantized along their output channel. A bias is `[OC]`:
    `f32`, or `i32` in units of `sx * sw`. `padding` is top, left, bottom, right;
    `strides` and `dilations` are height, width.

    | layout | input and result | weights |
    |---|---|---|
    | `nchw` | `[N, C, H, W]` | `[OC, IC / groups, KH, KW]` |
    | `nhwc` | `[N, H, W, C]` | `[OC, KH, KW, IC / groups]` |
    | `nchw4` | `[N, C / 4, H, W, 4]` | `[OC, IC / groups / 4, KH, KW, 4]`; depthwise `[C, 1, KH, KW]` |

    ```mlir
    %y = qops.conv2d %x, %w strides = [2, 2] padding = [1, 1, 1, 1] activation = relu
        : (tensor<1x8x32x32x!quant.uniform<u8:f32, 0.02:128>>,
           tensor<16x8x3x3x!quant.uniform<i8:f32, 0.01>>)
        -> tensor<1x16x16x16x!quant.uniform<u8:f32, 0.05>>
    ```
  }];
}

def Qops_BatchConv2DOp : Qops_ConvOp<"batch_conv2d"> {
  let summary = "Convolution with one filter for each sample";
  let description = [{
    `conv2d`, with a leading `N` on the weights. All samples share the bias and
    the weights' parameters, whose axis is 1.

    ```mlir
    %y = qops.batch_conv2d %x, %w
        : (tensor<2x8x5x5x!quant.uniform<i8:f32, 0.02>>,
           tensor<2x4x8x3x3x!quant.uniform<i8:f32, 0.01>>) -> tensor<2x4x3x3xi32>
    ```
  }];
}

def Qops_FullyConnectedOp : Qops_WeightedOp<"fully_connected",
    Qops_BiasedClauses #
        [Qops_ActivationSyntax, "`round_operands` `=` $round_operands"],
    [Qops_LayerOpInterface]> {
  let summary = "Fully connected layer";
  let description = [{
    The input `[..., K]` times static weights `[N, K]` gives `[..., N]`, with
    the arithmetic of `conv2d`.

    The input may be quantized along any axis but its last, so that each row `r`
    has its own parameters. Then `acc = sum((x - zx[r]) * (w - zw))` and
    `m = sx[r] * (sw / sy)`. A bias must be `f32`, and an `i32` result plain.

    ```mlir
    %y = qops.fully_connected %x, %w
        : (tensor<?x64x!qops.dynamic<u8, axis = 0>>, tensor<10x64x!quant.uniform<i8:f32, 0.01>>)
        -> tensor<?x10xf32>
    ```

    The float form takes `round_operands`: input, weights and bias are rounded
    to that format, while the sum and the result stay `f32`. Without it nothing
    is rounded.

    ```mlir
    %y = qops.fully_connected %x, %w bias(%b) round_operands = f16
        : (tensor<?x64xf32>, tensor<10x64xf32>, tensor<10xf32>) -> tensor<?x10xf32>
    ```

    Blocked weights stay packed, and the result and a bias are floats. `y` starts
    as the bias or 0, and takes the sum `t` of each block in order. The input's
    type chooses the arithmetic:

    | input | `t`, over the block's `k < K` | then |
    |---|---|---|
    | floats | the chain from 0 of `fma(x, f32(w - zw), t)` | `y = fma(t, f32(sw), y)` |
    | `!qops.blocked<i8, BLOCK, f32>`, with the weights' `BLOCK` | `sum(x * (w - zw))`, exact | `y = fma(f32(t), sx * f32(sw), y)` |

    ```mlir
    %y = qops.fully_connected %x, %w
        : (tensor<?x64x!qops.blocked<i8, 32, f32>>, tensor<10x64x!qops.blocked<u4, 32, f16>>)
        -> tensor<?x10xf32>
    ```
  }];
  let arguments = !con(Qops_BiasedOperands,
                       (ins OptionalAttr<Qops_HalfFormat>:$round_operands));
  let extraClassDeclaration = weightedMethods # [{
    StringRef getReasonToStayFloat();
  }];
}

def Qops_MatmulOp : Qops_WeightedOp<"matmul",
    [Qops_ParamsSyntax, "`wide_sums` $wide_sums"]> {
  let summary = "Matrix product with NumPy batching";
  let description = [{
    `[..., M, K]` times `[..., K, N]`, with the arithmetic of `conv2d`. Batch
    dimensions broadcast and a vector counts as one row or column, as in NumPy.
    Every dimension may be `?`, and a `?` never broadcasts. The second operand
    may be quantized along its last axis, and the first along any other, as in
    `fully_connected`.

    With `wide_sums`, `acc` is an `i64`, and so never wraps. Passes that make an
    integer matmul of a float one set it where `K` is `?`. Such an op has no
    `i32` result.

    ```mlir
    %y = qops.matmul %a, %b
        : (tensor<2x?x16x!qops.dynamic<u8>>, tensor<16x?x!qops.dynamic<i8>>)
        -> tensor<2x?x?xf32>
    ```

    Blocked weights are one static matrix with `transposed` blocks, and have the
    arithmetic that they have in `fully_connected`.

    ```mlir
    %y = qops.matmul %x, %w
        : (tensor<2x?x64xf32>, tensor<64x10x!qops.blocked<u4, 32, f16, transposed>>)
        -> tensor<2x?x10xf32>
    ```
  }];
  let arguments = !con((ins Qops_Tensor:$input, Qops_Tensor:$weights),
                       Qops_Params, (ins UnitAttr:$wide_sums));
  // Bytecode has `wide_sums` only from version 2 of the dialect on.
  let useCustomPropertiesEncoding = 1;
  let extraClassDeclaration = weightedMethods # [{
    Value getBias() { return {}; }
  }];
}

#endif // QOPS_DIALECT_IR_WEIGHTEDOPS_TD
