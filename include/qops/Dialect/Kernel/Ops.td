//===- Ops.td - Contractions, before and after packing -----*- tablegen -*-===//

#ifndef QOPS_DIALECT_KERNEL_OPS_TD
#define QOPS_DIALECT_KERNEL_OPS_TD

include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "qops/Dialect/Kernel/Attributes.td"

class QKernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<QKernel_Dialect, mnemonic, traits>;

/// The traits of an op that makes tensors, or after bufferization writes `into`
/// buffers.
defvar QKernel_TensorsOrBuffers = [
  DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
  DeclareOpInterfaceMethods<BufferizableOpInterface, [
    "bufferizesToAllocation", "bufferizesToMemoryRead", "bufferizesToMemoryWrite",
    "getAliasingValues", "getBufferType", "bufferize"]>
];

defvar QKernel_Shaped = AnyTypeOf<[AnyRankedTensor, AnyMemRef]>;

// Pieces of the assembly formats.
class QKernel_Syntax {
  string line = " `\\n` ` ` ` ` ` ` ` ` ";
  string loops = "ref($parallel_sizes), ref($reduction_sizes)";
}
class QKernel_Access<string name, string directive = "Access"> {
  string syntax = " custom<" # directive # ">($" # name # ", $" # name #
                  "_map, type($" # name # "), " # QKernel_Syntax<>.loops # ")";
}
class QKernel_ZeroPoint<string name> {
  string syntax = " ``" # QKernel_Access<name # "_zero_point", "ZeroPoint">.syntax;
}

/// What both contractions have: loops, an input, weights and an epilogue.
class QKernel_Contraction<string mnemonic, Type shaped, list<Trait> traits>
    : QKernel_Op<mnemonic, traits # [AttrSizedOperandSegments]> {
  dag commonArguments = (ins
    Variadic<Index>:$dynamic_parallel_sizes, DenseI64ArrayAttr:$parallel_sizes,
    Variadic<Index>:$dynamic_reduction_sizes, DenseI64ArrayAttr:$reduction_sizes,
    shaped:$input, AffineMapAttr:$input_map, QKernel_FormatAttr:$input_format,
    Optional<AnyType>:$input_zero_point,
    OptionalAttr<AffineMapAttr>:$input_zero_point_map,
    shaped:$weights, QKernel_FormatAttr:$weights_format,
    Optional<AnyType>:$weights_zero_point,
    OptionalAttr<AffineMapAttr>:$weights_zero_point_map,
    Variadic<AnyType>:$epilogue_inputs,
    OptionalAttr<AffineMapArrayAttr>:$epilogue_maps);
  let regions = (region MaxSizedRegion<1>:$epilogue);
  let hasRegionVerifier = 1;

  string loopsSyntax = [{
    `parallel` custom<DynamicIndexList>($dynamic_parallel_sizes, $parallel_sizes)
    `reduction` custom<DynamicIndexList>($dynamic_reduction_sizes, $reduction_sizes)
  }];
  string inputSyntax = QKernel_Syntax<>.line # "`input` $input_format" #
      QKernel_Access<"input">.syntax # QKernel_ZeroPoint<"input">.syntax;
  string epilogueSyntax = [{
    `` custom<Epilogue>($epilogue_inputs, $epilogue_maps, type($epilogue_inputs),
                        $epilogue, }] # QKernel_Syntax<>.loops # ")";
}

def QKernel_ContractOp
    : QKernel_Contraction<"contract", AnyRankedTensor, [NoMemoryEffect]> {
  let summary = "Sums products, and finishes each sum";
  let description = [{
    For each position of the parallel loops,

    ```text
    sum    = initial + Σ over the reductions of (input - zero point) * (weights - zero point)
    result = epilogue(sum, the epilogue's inputs)
    ```

    Integers are added in `i32`, which wraps. Floats are one chain of `f32` fused multiply-adds, in
    the order of the loops, unless the schedule is `mma`. A zero point is an `i32` from
    -128 to 255, and floats have none. Every index must lie inside its operand, and a loop must
    have the size of each dimension that it alone indexes. As in linalg, nothing checks that of a
    `?` at run time; the lowering of qops ops puts its checks before the op.

    The epilogue is optional, and holds elementwise ops that cannot trap. After the sum and its
    inputs, it may take the position in each parallel loop as an `index`.

    `number` is the op's place in a list in `qops.cpu_schedule`. One without a number takes no
    request of the function's, and gets no remark.

    ```mlir
    func.func @fc(%x: tensor<8x64xi8>, %w: tensor<32x64xi8>, %scales: tensor<32xf32>) -> tensor<8x32xf32> {
      %zero = arith.constant 0 : i32
      %zx = arith.constant 128 : i32
      %y = qkernel.contract parallel [8, 32] reduction [64]
          input <ui8> %x[d0, d2] : tensor<8x64xi8> zero_point %zx : i32
          weights <si8> %w[d1, d2] : tensor<32x64xi8>
          initial %zero : i32
          schedule #qkernel.direct<target = "avx2", instruction = "vpmaddwd", rows = 4, columns = 16, task = 8>
          epilogue (%scales[d1] : tensor<32xf32>) {
      ^bb0(%sum: i32, %scale: f32):
        %real = arith.sitofp %sum : i32 to f32
        %scaled = arith.mulf %real, %scale : f32
        qkernel.yield %scaled : f32
      } -> tensor<8x32xf32>
      return %y : tensor<8x32xf32>
    }
    ```
  }];
  let arguments = !con(commonArguments, (ins
    AffineMapAttr:$weights_map,
    AnyType:$initial, AffineMapAttr:$initial_map,
    OptionalAttr<QKernel_ScheduleAttr>:$schedule,
    OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>:$number));
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "(`number` $number^)? " # loopsSyntax # inputSyntax #
      QKernel_Syntax<>.line # "`weights` $weights_format" #
      QKernel_Access<"weights">.syntax # QKernel_ZeroPoint<"weights">.syntax #
      QKernel_Syntax<>.line # "`initial`" # QKernel_Access<"initial">.syntax #
      " (" # QKernel_Syntax<>.line # "`schedule` $schedule^)? " # epilogueSyntax #
      " attr-dict-with-keyword `->` type($result)";
}

def QKernel_PackedContractOp
    : QKernel_Contraction<"packed_contract", QKernel_Shaped,
                          QKernel_TensorsOrBuffers> {
  let summary = "A contraction whose operands are as its kernel reads them";
  let description = [{
    What packing makes of a `qkernel.contract`. Its schedule can still be edited, as far as the
    layout and the formats stay the same. On buffers it has no result, and writes `into` a buffer
    that overlaps no operand. But that of a `direct` kernel may be an input of the epilogue, if it
    is read at the result's own position.

    | clause | says |
    |---|---|
    | `contiguous` | the reduction loops that the kernel runs as one, since they are neighbours in the input |
    | `halo %value before [...]` | that a read beyond the input gives `%value`, and how far the halo reaches in front `of` these dimensions |
    | `weights ... along` | the layout, and the loops that moved the weights before they were packed |
    | `tables` | for `safe_groups` and `flipped_groups`, the step at which each kind of group starts, and where each step reads the input |
    | `initial` | a sum of products. It includes what the zero points add to each sum |
    | `prefetch` | a buffer that a later op reads. The kernel may fetch some of it into the cache, and does not use its values |
    | `zero_point` | only on a GPU, whose kernel sums each row itself to correct for the weights' zero point |
  }];
  let arguments = !con(commonArguments, (ins
    DenseI64ArrayAttr:$contiguous_loops,
    Optional<AnyType>:$halo_value, Variadic<Index>:$dynamic_halo_sizes,
    OptionalAttr<DenseI64ArrayAttr>:$halo_sizes,
    OptionalAttr<DenseI64ArrayAttr>:$halo_dims,
    QKernel_LayoutAttr:$weights_layout, DenseI64ArrayAttr:$weights_loops,
    Variadic<QKernel_Shaped>:$tables,
    Variadic<AnyType>:$initial, AffineMapArrayAttr:$initial_maps,
    DenseI64ArrayAttr:$factors_per_term,
    QKernel_ScheduleAttr:$schedule, Optional<MemRefRankOf<[AnyType], [1]>>:$prefetch,
    Optional<AnyMemRef>:$output));
  let results = (outs Optional<AnyRankedTensor>:$result);
  let assemblyFormat = loopsSyntax # "`contiguous` $contiguous_loops " # inputSyntax #
      " (" # QKernel_Syntax<>.line # [{ `halo` $halo_value^ `:` type($halo_value) `before`
          custom<DynamicIndexList>($dynamic_halo_sizes, $halo_sizes) `of` $halo_dims)? }] #
      QKernel_Syntax<>.line # [{ `weights` $weights_format $weights_layout $weights `:`
          type($weights) `along` $weights_loops }] # QKernel_ZeroPoint<"weights">.syntax #
      " (" # QKernel_Syntax<>.line # "`tables` $tables^ `:` type($tables))? " # QKernel_Syntax<>.line #
      "`initial` custom<Terms>($initial, $initial_maps, type($initial), $factors_per_term, " #
      QKernel_Syntax<>.loops # ") (" # QKernel_Syntax<>.line # "`prefetch` $prefetch^ `:` type($prefetch))? " #
      QKernel_Syntax<>.line # "`schedule` $schedule " # epilogueSyntax # [{
      attr-dict-with-keyword (`into` $output^ `:` type($output))? (`->` type($result)^)?
  }];
  let extraClassDeclaration = [{
    /// The type of the result, or of the buffer that stands for it.
    ShapedType getOutputType();
  }];
}

def QKernel_GroupWeightsOp
    : QKernel_Op<"group_weights", QKernel_TensorsOrBuffers> {
  let summary = "Packs weights as `safe_groups` or `flipped_groups`, at run time";
  let description = [{
    The matrix is `[batch][column][tap][k]`, in signed bytes. The results are the packed weights,
    the first `k` of each step, and the step at which each kind of group starts. A mask
    counts as a step, as do the sums that start a panel. They have room for the worst case.
    On buffers it writes `into` three buffers.
  }];
  let arguments = (ins QKernel_Shaped:$matrix, QKernel_LayoutAttr:$layout,
                       Variadic<AnyMemRef>:$outputs);
  let results = (outs Variadic<AnyRankedTensor>:$packed);
  let assemblyFormat = [{
    $layout $matrix attr-dict `:` type($matrix)
    (`into` $outputs^ `:` type($outputs))? (`->` type($packed)^)?
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    static SmallVector<Type> getPackedTypes(ShapedType matrix, LayoutAttr layout);
  }];
}

include "qops/Dialect/Kernel/BlockOps.td"

def QKernel_YieldOp : QKernel_Op<"yield", [
    Pure, Terminator, ParentOneOf<["ContractOp", "PackedContractOp"]>]> {
  let summary = "Gives an epilogue's value";
  let description = "It has the element type of the contraction's result.";
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

include "qops/Dialect/Kernel/AttentionOps.td"

#endif // QOPS_DIALECT_KERNEL_OPS_TD
