//===- AttentionOps.td - Attention, and rotary embedding ---*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_ATTENTIONOPS_TD
#define QOPS_DIALECT_IR_ATTENTIONOPS_TD

include "qops/Dialect/IR/OpBase.td"

def Qops_AttentionOp : Qops_ComputeOp<"attention",
    "$queries `,` $keys `,` $values `scale` `=` $scale" # Qops_Clauses<[
        "`mask` `(` $mask `)`", "`lengths` `(` $lengths `)`",
        "`offsets` `(` $offsets `)`", "`sinks` `(` $sinks `)`",
        "`key_scales` `(` $key_scales `)`",
        "`value_scales` `(` $value_scales `)`", "`causal` $causal",
        "`window` `=` $window", "`softcap` `=` $softcap",
        "`head_axes` `=` $head_axes"]>.syntax,
    [AttrSizedOperandSegments]> {
  let summary = "Averages values by the softmax of queries times keys";
  let description = [{
    The queries are `[B, H, S, D]`, the keys `[B, G, T, D]`, the values
    `[B, G, T, E]` and the result `[B, H, S, E]`. Only `B`, `S` and `T` may be
    `?`, and `D` and `E` are at most 1,024. `G` divides `H`, and head `h` reads
    the keys and values of head `h / (H / G)`. `head_axes` says where each of
    the four has its heads: 1, or 2 as in `[B, S, H, D]`.

    Each is `f32`, `f16` or `bf16`. Keys and values may also be signed `i8`
    codes, which stand for `f32(code) * scale`; their `f32` scales have rank 4
    and broadcast to them.

    | clause | is | and hides key `j` from query `i` of sample `b` if |
    |---|---|---|
    | `lengths` | `[B]`, each in `0..T`; `T` by default | `j >= lengths[b]` |
    | `causal` | | `j > offsets[b] + i` |
    | `offsets` | `[B]`, with `causal`; `lengths[b] - S` by default | |
    | `window` | at least 1, with `causal` | `j <= offsets[b] + i - window` |
    | `mask` | `i1` or floats of rank 4, which broadcast to `[B, H, S, T]` | it is false or `-inf` |

    `lengths` and `offsets` are `i32` or `i64`. A hidden key has the score
    `-inf`, and any other the score

    ```text
    s = scale * (the chain of fma(q[d], k[d], t) from t = 0)
    s = softcap * tanh(s / softcap)      with a softcap
    s = s + mask                         with a float mask
    ```

    Keys `0..63` are the first block, `64..127` the next, and so on. Each block
    has a softmax of its own, and the blocks are merged in order. `m` starts as
    the lowest finite `f32`, and `l` and `o` as 0. With `sinks`, which has one
    `f32` score for each head, of a key without a value, `m` starts as no less
    than that and `l` as `exp(sinks[h] - m)`.

    ```text
    mb = the largest s of the block, and at least the lowest finite f32
    p  = exp(s - mb)
    lb = the chain of t + p, and ob = the chain of fma(p, v, t), from t = 0
    n  = max(m, mb),  a = exp(m - n),  c = exp(mb - n)
    m  = n,  l = fma(c, lb, a * l),  o = fma(c, ob, a * o)
    result = (o + 0) / l, or 0 where l is 0
    ```

    A `v` whose `p` is 0, and an `ob` whose `c` is 0, count as 0. So hidden keys
    and values change nothing, even if they are NaN, and a query has the same
    bits whichever others are computed with it. One that sees no key gives 0.

    ```mlir
    %y = qops.attention %q, %k, %v scale = 0.125 causal head_axes = [2, 1, 1, 2]
        : (tensor<1x?x9x64xf32>, tensor<1x3x?x64xf16>, tensor<1x3x?x64xf16>)
        -> tensor<1x?x9x64xf32>
    ```
  }];
  let arguments = (ins Qops_Tensor:$queries, Qops_Tensor:$keys,
                       Qops_Tensor:$values, Optional<Qops_Tensor>:$mask,
                       Optional<Qops_Tensor>:$lengths,
                       Optional<Qops_Tensor>:$offsets,
                       Optional<Qops_Tensor>:$sinks,
                       Optional<Qops_Tensor>:$key_scales,
                       Optional<Qops_Tensor>:$value_scales,
                       F32Attr:$scale, UnitAttr:$causal,
                       OptionalAttr<I64Attr>:$window,
                       OptionalAttr<F32Attr>:$softcap,
                       DefaultValuedAttr<DenseI64ArrayAttr,
                                         "{1, 1, 1, 1}">:$head_axes);
  let extraClassDeclaration = Qops_DataOperands<3>.method;
}

def Qops_RotaryOp : Qops_ComputeOp<"rotary",
    "$input `,` $cos `,` $sin" # Qops_Clauses<[
        "`positions` `(` $positions `)`", "`interleaved` $interleaved",
        "`head_axis` `=` $head_axis"]>.syntax> {
  let summary = "Turns pairs of features by the angles of their position";
  let description = [{
    The input is `[B, H, S, D]`, or `[B, S, H, D]` with `head_axis = 2`. `cos`
    and `sin` are tables `[P, R]`, whose rows are picked by `positions`:
    `[B, S]` of `i32` or `i64`, each in `0..P-1`. Without `positions` they are
    `[B, S, R]`. Either `B` may be a static 1 instead. `D` and `R` are static,
    and all floats are `f32`, `f16` or `bf16`.

    Pair `r` is the features `r` and `R + r`, or `2 r` and `2 r + 1` if they are
    `interleaved`. Features from `2 R` on stay as they are. In `f32`, `(x, y)`
    becomes `(x * cos - y * sin, y * cos + x * sin)`.

    ```mlir
    %y = qops.rotary %x, %cos, %sin positions(%positions) head_axis = 2
        : (tensor<1x?x9x64xf32>, tensor<4096x32xf32>, tensor<4096x32xf32>, tensor<1x?xi64>)
        -> tensor<1x?x9x64xf32>
    ```
  }];
  let arguments = (ins Qops_Tensor:$input, Qops_Tensor:$cos, Qops_Tensor:$sin,
                       Optional<Qops_Tensor>:$positions, UnitAttr:$interleaved,
                       DefaultValuedAttr<I64Attr, "1">:$head_axis);
  let extraClassDeclaration = Qops_DataOperands<1>.method;
}

#endif // QOPS_DIALECT_IR_ATTENTIONOPS_TD
