//===- ShapeOps.td - Ops that move elements ----------------*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_SHAPEOPS_TD
#define QOPS_DIALECT_IR_SHAPEOPS_TD

include "qops/Dialect/IR/OpBase.td"

def Qops_ConcatOp : Qops_ComputeOp<"concat",
    "$inputs" # Qops_Clauses<[Qops_ParamsSyntax]>.syntax # " `axis` `=` $axis",
    [AttrSizedOperandSegments, Qops_ArithmeticOpInterface,
     Qops_AxisOpInterface, Qops_PreservesZero]> {
  let summary = "Joins tensors along an axis";
  let description = [{
    Inputs whose parameters differ from the result's are requantized. `params`
    comes before `axis`.

    ```mlir
    %y = qops.concat %a, %b axis = 1
        : (tensor<2x3x!quant.uniform<u8:f32, 0.1>>, tensor<2x5x!qops.dynamic<i8>>)
        -> tensor<2x8x!quant.uniform<u8:f32, 0.1>>
    ```
  }];
  let arguments = !con((ins Variadic<Qops_Tensor>:$inputs), Qops_Params,
                       (ins I64Attr:$axis));
  let extraClassDeclaration = [{
    std::optional<int64_t> getNamedAxis() { return getAxis(); }
    void setNamedAxis(int64_t axis) { setAxis(axis); }
    bool isReduction() { return false; }
  }];
  let hasFolder = 1;
}

def Qops_ReshapeOp : Qops_ComputeOp<"reshape",
    "$input (`shape` `(` $shape^ `)`)?", [Qops_ParamsPreservingOpInterface]> {
  let summary = "Gives the same elements another shape";
  let description = [{
    One `?` in the result is inferred. More need `shape`, a rank-1 `i64` tensor
    that holds every dimension.

    ```mlir
    %y = qops.reshape %x
        : (tensor<?x8x2x2x!qops.dynamic<u8>>) -> tensor<?x32x!qops.dynamic<u8>>
    ```
  }];
  let arguments = (ins Qops_Tensor:$input, Optional<Qops_Tensor>:$shape);
  let extraClassDeclaration = Qops_DataOperands<1>.method # [{
    Type inferElementType(Type input);
    bool keepsEveryElement() { return true; }
  }];
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Qops_TransposeOp : Qops_ComputeOp<"transpose",
    "$input `permutation` `=` $permutation",
    [Qops_ParamsPreservingOpInterface]> {
  let summary = "Permutes dimensions";
  let description = [{
    Dimension `i` of the result is dimension `permutation[i]` of the input. A
    quantized axis moves along. A blocked matrix gains or loses `transposed`, and
    keeps its parts.

    ```mlir
    %y = qops.transpose %x permutation = [1, 0]
        : (tensor<3x5x!qops.dynamic<i8, axis = 0>>)
        -> tensor<5x3x!qops.dynamic<i8, axis = 1>>
    ```
  }];
  let arguments = (ins Qops_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let extraClassDeclaration = [{
    Type inferElementType(Type input);
    bool keepsEveryElement() { return true; }
  }];
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Qops_ConvertLayoutOp : Qops_ComputeOp<"convert_layout",
    "$input `from` $from `to` $to (`channels` `=` $channels^)?",
    [Qops_ParamsPreservingOpInterface]> {
  let summary = "Converts an image between layouts";
  let description = [{
    On the way to `nchw4`, channels are padded with the zero point to a multiple
    of 4. The way back keeps the result type's channel count; where that is `?`,
    `channels`; and without either, all of them. A quantized axis moves along,
    and cannot be the channel of an `nchw4` image.

    ```mlir
    %y = qops.convert_layout %x from nchw to nchw4
        : (tensor<1x3x8x8x!qops.dynamic<u8>>) -> tensor<1x1x8x8x4x!qops.dynamic<u8>>
    ```
  }];
  let arguments = (ins Qops_Tensor:$input, Qops_Layout:$from,
                       Qops_Layout:$to, OptionalAttr<I64Attr>:$channels);
  let extraClassDeclaration = [{
    Type inferElementType(Type input);

    /// The channels that a conversion out of `nchw4` keeps, or
    /// `ShapedType::kDynamic` for all.
    int64_t getKeptChannels();
  }];
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

#endif // QOPS_DIALECT_IR_SHAPEOPS_TD
