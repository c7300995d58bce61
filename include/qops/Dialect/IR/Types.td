//===- Types.td - Element types and enumerations -----------*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_TYPES_TD
#define QOPS_DIALECT_IR_TYPES_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "qops/Dialect/IR/Dialect.td"

class Qops_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::mlir::qops";
}

def Qops_Storage : Qops_Enum<"Storage", "integer storage of a quantized value", [
  I32EnumAttrCase<"I8", 0, "i8">,
  I32EnumAttrCase<"U8", 1, "u8">,
  I32EnumAttrCase<"I32", 2, "i32">]>;

def Qops_RowFormat : Qops_Enum<"RowFormat", "where a row's parameters are", [
  I32EnumAttrCase<"Separate", 0, "separate">,
  I32EnumAttrCase<"Fused", 1, "fused">]>;

def Qops_Layout : Qops_Enum<"Layout", "order of an image's dimensions", [
  I32EnumAttrCase<"NCHW", 0, "nchw">,
  I32EnumAttrCase<"NHWC", 1, "nhwc">,
  I32EnumAttrCase<"NCHW4", 2, "nchw4">]>;

def Qops_Activation : Qops_Enum<"Activation", "fused activation", [
  I32EnumAttrCase<"None", 0, "none">,
  I32EnumAttrCase<"Relu", 1, "relu">,
  I32EnumAttrCase<"Relu6", 2, "relu6">]>;

def Qops_HalfFormat : Qops_Enum<"HalfFormat", "16-bit float format", [
  I32EnumAttrCase<"F16", 0, "f16">,
  I32EnumAttrCase<"BF16", 1, "bf16">]>;

def Qops_BagMode : Qops_Enum<"BagMode", "how a bag's rows are combined", [
  I32EnumAttrCase<"Sum", 0, "sum">,
  I32EnumAttrCase<"Mean", 1, "mean">]>;

def Qops_DynamicType : TypeDef<Qops_Dialect, "Dynamic"> {
  let mnemonic = "dynamic";
  let summary = "A quantized element whose parameters travel with the tensor";
  let description = [{
    The storage is `i8`, `u8` or `i32`. At a function boundary the scale is
    `f32` and the zero point `i32`, both of rank 0, or of rank 1 with an axis.

    ```mlir
    !input = tensor<?x64x!qops.dynamic<u8>>
    !weights = tensor<10x64x!qops.dynamic<i8, axis = 0>>
    ```
  }];
  let parameters = (ins EnumParameter<Qops_Storage>:$storage,
                        OptionalParameter<"std::optional<int64_t>">:$axis);
  let assemblyFormat = "`<` $storage (`,` `axis` `=` $axis^)? `>`";
  let genVerifyDecl = 1;
}

def Qops_RowwiseType : TypeDef<Qops_Dialect, "Rowwise"> {
  let mnemonic = "rowwise";
  let summary = "A quantized element with a scale and a bias for each row";
  let description = [{
    A row is the last dimension, of size `D`.

    | type | crosses a function boundary as |
    |---|---|
    | `<8, separate>` | bytes `[R, D]`, and `f32 [R, 2]` holding scale and bias |
    | `<8, fused>` | bytes `[R, D + 8]`: codes, `f32` scale, `f32` bias |
    | `<4, fused>`, `<2, fused>` | bytes `[R, D * bits / 8 + 4]`: codes (low bits first), `f16` scale, `f16` bias |

    The fused formats are those of PyTorch and Caffe2.

    ```mlir
    !table = tensor<1000x32x!qops.rowwise<4, fused>>
    ```
  }];
  let parameters = (ins "unsigned":$bits, EnumParameter<Qops_RowFormat>:$format);
  let assemblyFormat = "`<` $bits `,` $format `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    bool isFused() const { return getFormat() == RowFormat::Fused; }
    int64_t getCodesPerByte() const { return 8 / getBits(); }
    /// The bytes that follow a row's codes in its storage.
    int64_t getTrailerBytes() const {
      return !isFused() ? 0 : getBits() == 8 ? 8 : 4;
    }
  }];
}

def Qops_BlockedType : TypeDef<Qops_Dialect, "Blocked"> {
  let mnemonic = "blocked";
  let summary = "A quantized element with a scale for each block of a row";
  let description = [{
    `!qops.blocked<CODES, BLOCK, SCALES>` cuts the last dimension, of static size
    `K`, into `B = ceil(K / BLOCK)` blocks. An element is `(q - z) * s`, with the
    `s` and `z` of its block. A scale may be any float: zero or negative too.

    | parameter | is |
    |---|---|
    | `CODES` | `u2`, `i2`, `u4`, `i4`, `u8` or `i8` |
    | `BLOCK` | a multiple of 16, up to 4096 |
    | `SCALES` | `f32`, `f16` or `bf16` |
    | `zero_points` | optional. Without it `z` is the middle of the range: 8 for `u4`, and 0 for `i4` |
    | `transposed` | optional. The tensor is a matrix `[K, N]` with blocks down its columns, whose parts are those of its transpose |

    | part at a function boundary | holds |
    |---|---|
    | bytes `[..., B * BLOCK * bits / 8]` | the codes, low bits first. Those that pad the last block are ignored |
    | scales `[..., B]` | |
    | bytes `[..., B]`, with `zero_points` | one for each block, signed if the codes are. Only as many low bits count as a code has |

    ```mlir
    !q4_0 = tensor<576x1536x!qops.blocked<u4, 32, f16>>
    !columns = tensor<100x8x!qops.blocked<i2, 16, f32, zero_points, transposed>>
    !activations = tensor<?x1536x!qops.blocked<i8, 32, f32>>
    ```
  }];
  let parameters = (ins "unsigned":$bits, "bool":$isSigned, "int64_t":$blockSize,
                        "::mlir::FloatType":$scaleType, "bool":$hasZeroPoints,
                        "bool":$isTransposed);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static constexpr int64_t kBlockMultiple = 16, kLargestBlock = 4096;

    /// The type of the int8 activations that go with these weights.
    BlockedType getActivationType() const;
    /// The type of the transposed matrix, which has the same parts.
    BlockedType transpose() const;

    /// The range of the codes, and the zero point where none is stored.
    int64_t getMin() const { return getIsSigned() ? -getHalfRange() : 0; }
    int64_t getMax() const { return getMin() + 2 * getHalfRange() - 1; }
    int64_t getMiddle() const { return getMin() + getHalfRange(); }
    int64_t getHalfRange() const { return int64_t(1) << (getBits() - 1); }

    int64_t getCodesPerByte() const { return 8 / getBits(); }
    int64_t getBlockBytes() const { return getBlockSize() / getCodesPerByte(); }
    int64_t countBlocks(int64_t depth) const {
      return llvm::divideCeilSigned(depth, getBlockSize());
    }
    /// The dimension that is cut into blocks, in a tensor of `rank`.
    int64_t getAxis(int64_t rank) const {
      return getIsTransposed() ? 0 : rank - 1;
    }
  }];
}

#endif // QOPS_DIALECT_IR_TYPES_TD
