//===- EmbeddingOps.td - Table lookups ---------------------*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_EMBEDDINGOPS_TD
#define QOPS_DIALECT_IR_EMBEDDINGOPS_TD

include "qops/Dialect/IR/OpBase.td"

def Qops_GatherOp : Qops_ComputeOp<"gather", "$table `,` $indices",
    [Qops_ParamsPreservingOpInterface, Qops_TableLookup]> {
  let summary = "Picks rows of a table, still quantized";
  let description = [{
    The table is `[R, ...]`: row-wise, blocked, quantized per tensor, or `f32`.
    The indices are `i32` or `i64` of any rank, each in `0..R-1`, and their shape
    takes the place of `R`. The rows of a sub-channel table have the blocked type
    that it is packed into.

    ```mlir
    %rows = qops.gather %table, %ids
        : (tensor<100x8x!qops.rowwise<8, fused>>, tensor<?xi64>)
        -> tensor<?x8x!qops.rowwise<8, fused>>
    ```
  }];
  let arguments = (ins Qops_Tensor:$table, Qops_Tensor:$indices);
  let extraClassDeclaration = Qops_DataOperands<1>.method # [{
    Type inferElementType(Type input);
  }];
}

def Qops_EmbeddingBagOp : Qops_ComputeOp<"embedding_bag",
    "$table `,` $indices" # Qops_Clauses<[
        "`lengths` `(` $lengths `)`", "`offsets` `(` $offsets `)`",
        "`weights` `(` $weights `)`", "`mode` `=` $mode"]>.syntax,
    [AttrSizedOperandSegments, Qops_TableLookup]> {
  let summary = "Sums bags of table rows";
  let description = [{
    Each row of the `f32` result is the sum of `weight * (scale * q + bias)`
    over one bag of indices into a row-wise or `f32` table. `mean` divides by
    the bag's length, and an empty bag gives 0. The sum has
    [a defined order](#float-sums).

    Bags are given by `lengths`, which add up to the number of indices, or by
    `offsets`: one start for each bag, from 0 and never decreasing, with the
    last bag running to the end. `weights` has one `f32` for each index.

    ```mlir
    %y = qops.embedding_bag %table, %ids lengths(%lengths) mode = mean
        : (tensor<100x8x!qops.rowwise<4, fused>>, tensor<?xi64>, tensor<?xi32>)
        -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins Qops_Tensor:$table, Qops_Tensor:$indices,
                       Optional<Qops_Tensor>:$lengths,
                       Optional<Qops_Tensor>:$offsets,
                       Optional<Qops_Tensor>:$weights,
                       DefaultValuedAttr<Qops_BagMode, "BagMode::Sum">:$mode);
  let extraClassDeclaration = Qops_DataOperands<1>.method;
}

#endif // QOPS_DIALECT_IR_EMBEDDINGOPS_TD
