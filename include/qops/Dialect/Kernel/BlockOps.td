//===- BlockOps.td - Products with blocked weights ---------*- tablegen -*-===//
//
// Included by Ops.td.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_DIALECT_KERNEL_BLOCKOPS_TD
#define QOPS_DIALECT_KERNEL_BLOCKOPS_TD

def QKernel_BlockContractOp : QKernel_Op<"block_contract",
    QKernel_TensorsOrBuffers # [AttrSizedOperandSegments]> {
  let summary = "Sums products whose weights have a scale for each block";
  let description = [{
    A [`qops.fully_connected`](#qopsfully_connected) with blocked weights, on their parts.
    The input has a row for each row of the result, of whole blocks: `f32`, or `i8` with a scale for
    each block. The weights have a row of bytes for each column. Nothing is checked at run time.

    The op stays through every stage. Selection adds the `schedule`. Packing adds the `layout`, and
    for an integer input its `offsets`: what the zero point adds to the sum of each block, for each
    unit of it if there are `zero_points`. Where a step is less than four codes, that input becomes
    `i16`. On buffers the op writes `into` a buffer, and has no result.

    ```mlir
    func.func @fc(%x: tensor<3x64xi8>, %sx: tensor<3x2xf32>, %w: tensor<8x32xi8>, %sw: tensor<8x2xf16>) -> tensor<3x8xf32> {
      %y = qkernel.block_contract parallel [3, 8] block 32
          input %x : tensor<3x64xi8> scales %sx : tensor<3x2xf32>
          weights <ui4> %w : tensor<8x32xi8> scales %sw : tensor<8x2xf16> -> tensor<3x8xf32>
      return %y : tensor<3x8xf32>
    }
    ```
  }];
  let arguments = (ins
    Variadic<Index>:$dynamic_parallel_sizes, DenseI64ArrayAttr:$parallel_sizes,
    I64Attr:$block, QKernel_Shaped:$input,
    Optional<QKernel_Shaped>:$input_scales, Optional<QKernel_Shaped>:$offsets,
    QKernel_Shaped:$weights, QKernel_FormatAttr:$format,
    OptionalAttr<QKernel_LayoutAttr>:$layout, QKernel_Shaped:$scales,
    Optional<QKernel_Shaped>:$zero_points, Optional<QKernel_Shaped>:$initial,
    OptionalAttr<QKernel_BlockwiseAttr>:$schedule, Optional<AnyMemRef>:$output);
  let results = (outs Optional<AnyRankedTensor>:$result);
  let assemblyFormat = [{
      `parallel` custom<DynamicIndexList>($dynamic_parallel_sizes, $parallel_sizes) `block` $block
      }] # QKernel_Syntax<>.line # [{ `input` $input `:` type($input)
      (`scales` $input_scales^ `:` type($input_scales))? (`offsets` $offsets^ `:` type($offsets))?
      }] # QKernel_Syntax<>.line # [{ `weights` $format (`layout` $layout^)? $weights `:` type($weights)
      `scales` $scales `:` type($scales) (`zero_points` $zero_points^ `:` type($zero_points))?
      (`initial` $initial^ `:` type($initial))?
      (}] # QKernel_Syntax<>.line # [{ `schedule` qualified($schedule)^)?
      attr-dict-with-keyword (`into` $output^ `:` type($output))? (`->` type($result)^)?
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    int64_t getColumns() { return getParallelSizes()[1]; }
    int64_t getBits() { return getFormat().getNumber().getIntOrFloatBitWidth(); }
    /// The number of blocks in a row.
    int64_t getBlocks() {
      return ::llvm::cast<ShapedType>(getScales().getType()).getDimSize(1);
    }
    bool hasFloatInput() { return !getInputScales(); }
  }];
}

#endif // QOPS_DIALECT_KERNEL_BLOCKOPS_TD
