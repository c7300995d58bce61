//===- Dialect.td - The qops dialect -----------------------*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_DIALECT_TD
#define QOPS_DIALECT_IR_DIALECT_TD

include "mlir/IR/DialectBase.td"

def Qops_Dialect : Dialect {
  let name = "qops";
  let cppNamespace = "::mlir::qops";
  let summary = "Quantized inference with the same bits on every target";
  let description = [{
    A quantized tensor always knows its parameters. So no op takes its inputs'
    parameters as operands, a producer and its consumer cannot disagree, and
    relu, max pooling and reshape pass them through.

    In the ops' formulas, `q` is a code, `s` a scale and `z` a zero point; `x`,
    `w` and `y` mark the input's, the weights' and the result's.
    [Arithmetic](#arithmetic) defines `rne` and `sat`, and has the corners.

    ## Results

    The result type says how an op's result is quantized:

    | result element type | meaning |
    |---|---|
    | `!quant.uniform`, 8 bits | requantized to those parameters |
    | `!qops.dynamic`, 8 bits, with `params(%scale, %zero_point)` | requantized to parameters given at run time |
    | the same without `params` | the `f32` result, quantized with the parameters that `choose_params` gives it |
    | `f32` | dequantized: the formula's value under `rne`, with `sy = 1` |
    | `i32`, plain or quantized (conv, FC, matmul) | the accumulator with its integer bias, at scale `sx * sw` |

    An `activation` narrows `sat` to the quantized values of 0 (and 6), or
    clamps an `f32` result.

    With all-`f32` operands an op computes in floating point: that is its float
    form. Anything else that a model needs is `qops.dequantize`, upstream
    `linalg`, and `qops.quantize`, and compiles with the rest.

    ## 16-bit floats

    Any `f32` operand or result may be `f16` or `bf16` instead, in any mix, and
    so may the expressed type of a `!quant.uniform`. The op widens its operands
    exactly, computes its `f32` form, and rounds the result once. So sums are
    never in 16 bits. An op that only moves or picks elements keeps their type.

    ```mlir
    %y = qops.fully_connected %x, %w bias(%b)
        : (tensor<?x64xf16>, tensor<10x64xf16>, tensor<10xf32>) -> tensor<?x10xf16>
    ```

    ## Types

    | element type | its parameters are | at a function boundary it is |
    |---|---|---|
    | `!quant.uniform<u8:f32, 0.02:128>`; also `i8`, `i32`, per axis, narrow ranges | in the type | the storage |
    | `!qops.dynamic` | known at run time | storage, scale and zero point |
    | `!qops.rowwise` | a scale and a bias for each row | bytes, and maybe parameters |
    | `!qops.blocked` | a scale, and maybe a zero point, for each block of a row | packed codes, scales, and maybe zero points |
    | `!quant.uniform<u4:f32:{0:1, 1:32}, {...}>`, which [becomes `!qops.blocked`](#--qops-pack-sub-channel) | in the type | one byte for each code |

    A constant is an `arith.constant` of the storage, then `quant.scast` or
    `qops.wrap`. Beside qops ops, quantized tensors may pass only through `func`
    ops, `scf` control flow, `tensor.dim` and `tensor.cast`; `!quant.uniform`
    ones also through upstream ops that only move elements. Any dimension may be
    `?` or 0, except that a conv's or an FC's weights are static, as is a
    dimension that is cut into blocks.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::quant::QuantDialect",
    "::mlir::tensor::TensorDialect"
  ];
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let extraClassDeclaration = [{
  private:
    void registerBytecode();
    void registerTypes();
  }];
}

#endif // QOPS_DIALECT_IR_DIALECT_TD
