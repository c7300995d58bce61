//===- AttentionOps.td - Attention, until it is loops ------*- tablegen -*-===//
//
// Included by Ops.td.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_DIALECT_KERNEL_ATTENTIONOPS_TD
#define QOPS_DIALECT_KERNEL_ATTENTIONOPS_TD

def QKernel_AttentionOp : QKernel_Op<"attention",
    QKernel_TensorsOrBuffers # [AttrSizedOperandSegments]> {
  let summary = "Attention, with no matrix of scores in memory";
  let description = [{
    A [`qops.attention`](#qopsattention) whose checks have been made. Its mask is `f32`,
    and does not broadcast along the keys.

    The op stays through every stage, and selection adds the `schedule`. On buffers it writes `into`
    a buffer, and has no result. It reads slices where they lie, with any strides but for a last
    one of 1.

    ```mlir
    func.func @attend(%q: tensor<1x4x?x32xf32>, %k: tensor<1x2x?x32xf32>) -> tensor<1x4x?x32xf32> {
      %y = qkernel.attention %q, %k, %k scale = 0.25 causal
          schedule(#qkernel.attention_tile<target = "avx2", rows = 24, columns = 4, few = 16>)
          : (tensor<1x4x?x32xf32>, tensor<1x2x?x32xf32>, tensor<1x2x?x32xf32>) -> tensor<1x4x?x32xf32>
      return %y : tensor<1x4x?x32xf32>
    }
    ```
  }];
  let arguments = (ins
    QKernel_Shaped:$queries, QKernel_Shaped:$keys, QKernel_Shaped:$values,
    Optional<QKernel_Shaped>:$mask, Optional<QKernel_Shaped>:$lengths,
    Optional<QKernel_Shaped>:$offsets, Optional<QKernel_Shaped>:$sinks,
    Optional<QKernel_Shaped>:$key_scales, Optional<QKernel_Shaped>:$value_scales,
    Optional<AnyMemRef>:$output,
    F32Attr:$scale, UnitAttr:$causal, OptionalAttr<I64Attr>:$window,
    OptionalAttr<F32Attr>:$softcap,
    DefaultValuedAttr<DenseI64ArrayAttr, "{1, 1, 1, 1}">:$head_axes,
    OptionalAttr<QKernel_AttentionTileAttr>:$schedule);
  let results = (outs Optional<AnyRankedTensor>:$result);
  let assemblyFormat = [{
    $queries `,` $keys `,` $values `scale` `=` $scale
    oilist(`mask` `(` $mask `)` | `lengths` `(` $lengths `)` | `offsets` `(` $offsets `)` |
           `sinks` `(` $sinks `)` | `key_scales` `(` $key_scales `)` |
           `value_scales` `(` $value_scales `)` | `causal` $causal | `window` `=` $window |
           `softcap` `=` $softcap | `head_axes` `=` $head_axes |
           `schedule` `(` qualified($schedule) `)` | `into` $output)
    attr-dict `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
  let hasCanonicalizer = 1;
}

#endif // QOPS_DIALECT_KERNEL_ATTENTIONOPS_TD
