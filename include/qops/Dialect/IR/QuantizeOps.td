//===- QuantizeOps.td - Into and out of quantized types ----*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_QUANTIZEOPS_TD
#define QOPS_DIALECT_IR_QUANTIZEOPS_TD

include "qops/Dialect/IR/OpBase.td"

defvar Qops_CastTraits =
    [Qops_QuantizationCast, Qops_BroadcastingElementwise, Qops_PreservesZero];

def Qops_QuantizeOp
    : Qops_QuantizingOp<"quantize", "$input", [], Qops_CastTraits> {
  let summary = "Quantizes an f32 tensor";
  let description = [{
    To a uniform or dynamic type, `q = sat(rne(x / s) + z)`. A dynamic result
    without `params` takes the parameters that `choose_params` gives `x`.

    To a row-wise type, each row must be finite, and with its `min` and `max`:

    - `<8, separate>`: `bias = min`, `scale = (max - min) / 255` and
      `q = sat(round_half_away((x - bias) * (1 / scale)))`. A range under 1e-10
      gives scale 1 and `q = 0`.
    - `<8, fused>`: the same `bias` and `scale`, and
      `q = rne((x - min) * (255 / (max - min + 1e-8)))`.
    - `<4, fused>`, `<2, fused>`: `bias = f16(min)`,
      `scale = f16((max - bias) / (2^bits - 1))`, or 1 where that is zero, and
      `q = sat(rne((x - bias) * (1 / scale)))`.

    To a blocked type, each block has `lo = min(min x, 0)` and
    `hi = max(max x, 0)`, and its scale is rounded to the stored format before it
    is used. Then `q = sat(rne(x / s) + z)`, and the padding is `z`. A block with
    a NaN or an infinity has a scale of NaN.

    - 8 bits: `s = max(-lo, hi) / 127`, and `q` stays within 127 of `z`.
    - 4 and 2 bits: `s = m / -2^(bits - 1)`, where `m` is `hi` if `hi > -lo`, and
      otherwise `lo`. So the largest magnitude gets the lowest code, as in Q4_0.
    - With `zero_points`: `s = (hi / 2 - lo / 2) / ((qmax - qmin) / 2)` and
      `z = sat(rne(qmin - lo / s))`, or `qmin` where that is NaN.

    ```mlir
    %q = qops.quantize %x : (tensor<4x8xf32>) -> tensor<4x8x!qops.dynamic<u8>>
    ```
  }];
  let arguments = !con((ins Qops_Tensor:$input), Qops_Params);
}

def Qops_DequantizeOp
    : Qops_ComputeOp<"dequantize", "$input", Qops_CastTraits> {
  let summary = "Gives the f32 values of a quantized tensor";
  let description = [{
    `f32(q - z) * s`, for a blocked type too. A `separate` row gives
    `q * scale + bias` in two steps, and a `fused` one `fma(q, scale, bias)`.

    ```mlir
    %x = qops.dequantize %q : (tensor<4x8x!qops.dynamic<u8>>) -> tensor<4x8xf32>
    ```
  }];
  let arguments = (ins Qops_Tensor:$input);
}

def Qops_RequantizeOp
    : Qops_QuantizingOp<"requantize", "$input", [], Qops_CastTraits> {
  let summary = "Moves a quantized tensor to other parameters";
  let description = [{
    `sat(rne(f32(q - z) * (s / sy)) + zy)`. The input may have `i32` storage,
    and either side may be quantized along an axis.

    ```mlir
    %y = qops.requantize %q params(%s, %z)
        : (tensor<8x!quant.uniform<i32:f32, 0.001>>, tensor<f32>, tensor<i32>)
        -> tensor<8x!qops.dynamic<u8>>
    ```
  }];
  let arguments = !con((ins Qops_Tensor:$input), Qops_Params);
  let hasFolder = 1;
}

def Qops_ChooseParamsOp : Qops_ComputeOp<"choose_params",
    "$input" # Qops_Clauses<["`storage` `=` $storage", "`symmetric` $symmetric",
                             "`reduce_range` $reduce_range",
                             "`axis` `=` $axis"]>.syntax,
    [Qops_AxisOpInterface]> {
  let summary = "Chooses a scale and a zero point that cover a tensor";
  let description = [{
    `storage` is required, and is `i8` or `u8`.
    With `lo = min(min x, 0)` and `hi = max(max x, 0)` over the finite values,
    `s = (hi / 2 - lo / 2) / ((qmax - qmin) / 2)` and
    `z = sat(rne(qmin - lo / s))`. `reduce_range` takes 0..127 or -64..63 for
    `qmin..qmax`. `symmetric` gives `s = max(-lo, hi) / 127` (63 when reduced)
    and the middle of the range as `z`. `s` is at least 2^-126, and 1 where `x`
    is empty or all zero. With an `axis`, each slice along it gets its own pair.

    ```mlir
    %s, %z = qops.choose_params %x storage = i8 symmetric axis = 0
        : (tensor<4x8xf32>) -> (tensor<4xf32>, tensor<4xi32>)
    ```
  }];
  // `storage` is required; only an optional clause can come in any order.
  let arguments = (ins Qops_Tensor:$input,
                       OptionalAttr<Qops_Storage>:$storage,
                       UnitAttr:$symmetric, UnitAttr:$reduce_range,
                       OptionalAttr<I64Attr>:$axis);
  let results = (outs Qops_Tensor:$scale, Qops_Tensor:$zero_point);
  let extraClassDeclaration = [{
    std::optional<int64_t> getNamedAxis() { return getAxis(); }
    void setNamedAxis(int64_t axis) { setAxis(axis); }
    bool isReduction() { return true; }
  }];
}

def Qops_WrapOp : Qops_Op<"wrap", "$parts"> {
  let summary = "Makes a dynamic, row-wise or blocked tensor from its parts";
  let description = [{
    The parts are the tensors that the result is at a function boundary, with
    signless storage. Their values are checked by the ops that use them.

    ```mlir
    %q = qops.wrap %storage, %s, %z
        : (tensor<8xi8>, tensor<f32>, tensor<i32>) -> tensor<8x!qops.dynamic<u8>>
    ```
  }];
  let arguments = (ins Variadic<Qops_Tensor>:$parts);
  let hasFolder = 1;
}

def Qops_UnwrapOp : Qops_Op<"unwrap", "$input"> {
  let summary = "Takes a dynamic, row-wise or blocked tensor apart";
  let description = [{
    The inverse of `wrap`.

    ```mlir
    %bytes = qops.unwrap %t : (tensor<5x8x!qops.rowwise<4, fused>>) -> tensor<5x8xi8>
    ```
  }];
  let arguments = (ins Qops_Tensor:$input);
  let results = (outs Variadic<Qops_Tensor>:$parts);
  let hasFolder = 1;
}

#endif // QOPS_DIALECT_IR_QUANTIZEOPS_TD
