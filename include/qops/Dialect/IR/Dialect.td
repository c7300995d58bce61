//===- Dialect.td - The qops dialect -----------------------*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_DIALECT_TD
#define QOPS_DIALECT_IR_DIALECT_TD

include "mlir/IR/DialectBase.td"

def Qops_Dialect : Dialect {
  let name = "qops";
  let cppNamespace = "::mlir::qops";
  let summary = "Quantized inference with the same bits on every target";
  let description = [{
    A quantized tensor always knows its parameters: they are in its type
    (`!quant.uniform`), travel with the value (`!qops.dynamic`) or belong to
    each row (`!qops.rowwise`). So no op takes its inputs' parameters as
    operands, and the result type says how the result is quantized:

    | result element type | meaning |
    |---|---|
    | `!quant.uniform<i8 or u8>` | requantized to those parameters |
    | `!qops.dynamic<i8 or u8>` with `params` | requantized to parameters given at run time |
    | the same without `params` | the `f32` result, quantized with the parameters that `choose_params` gives it |
    | `f32` | dequantized: the formula's value under `rne`, with `sy = 1` |
    | `i32` storage (conv, FC, matmul) | the accumulator with its integer bias, at scale `sx * sw` |

    With all-`f32` operands an op is its float twin, and its result is `f32`.

    In the formulas `rne` rounds half to even, and `sat` clamps to the storage
    range and maps NaN to the zero point. Each float step is one `f32`
    operation, and `fma` rounds once. An activation narrows `sat` to the
    quantized values of 0 (and 6), or clamps an `f32` result.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::quant::QuantDialect",
    "::mlir::tensor::TensorDialect"
  ];
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
  private:
    void registerTypes();
  }];
}

#endif // QOPS_DIALECT_IR_DIALECT_TD
