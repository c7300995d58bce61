//===- CacheOps.td - Appending to a cache ------------------*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_CACHEOPS_TD
#define QOPS_DIALECT_IR_CACHEOPS_TD

include "qops/Dialect/IR/OpBase.td"

class Qops_AppendingOp<string mnemonic, list<string> clauses, string suffix,
                       list<Trait> traits = []>
    : Op<Qops_Dialect, mnemonic,
         traits # [AttrSizedOperandSegments, Qops_KnownAttributes]> {
  dag commonArguments = (ins Qops_Tensor:$past, Qops_Tensor:$rows,
                             Optional<Qops_Tensor>:$starts,
                             Optional<Index>:$length, I64Attr:$axis);
  let results = (outs Qops_Tensor:$result);
  let assemblyFormat = "$past `,` $rows" # Qops_Clauses<
      ["`at` `(` $starts `)`", "`length` `(` $length `)`"] # clauses>.syntax #
      " `axis` `=` $axis" # suffix #
      " attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Qops_AppendOp : Qops_AppendingOp<"append", [], "", [NoMemoryEffect]> {
  let summary = "Adds rows to each sequence of a batch";
  let description = [{
    Joins `past` and `rows` along `axis`, where they have `P` and `S` rows. The
    elements are floats or signless integers, and are only moved.

    Sequences of unequal lengths need `at` and `length`, which come together.
    `at` has one `i32` or `i64` for each index `b` of dimension 0, in `0..P`.
    The result has `length` rows, which is at least `at[b] + S`:

    | row `t` of sequence `b` | is |
    |---|---|
    | `t < at[b]` | row `t` of `past` |
    | `at[b] <= t < at[b] + S` | row `t - at[b]` of `rows` |
    | any later one | 0 |

    If `past` is an argument and the result is returned, they can be
    [a cache](#decoders), which is not copied.

    ```mlir
    func.func @step(%past: tensor<?x3x?x64xf16>, %new: tensor<?x3x1x64xf16>, %starts: tensor<?xi32>,
                    %total: index) -> tensor<?x3x?x64xf16> {
      %present = qops.append %past, %new at(%starts) length(%total) axis = 2
          : (tensor<?x3x?x64xf16>, tensor<?x3x1x64xf16>, tensor<?xi32>, index) -> tensor<?x3x?x64xf16>
      return %present : tensor<?x3x?x64xf16>
    }
    ```
  }];
  let arguments = commonArguments;
}

def Qops_AppendInPlaceOp : Qops_AppendingOp<"append_in_place",
    ["`shared` `(` $shared `)`"], " `into` $buffer"> {
  let summary = "Appends within the buffer that holds the past";
  let description = [{
    What `--qops-lower-caches` makes of `qops.append`. `past` is a view of the
    first rows of `buffer`, and so is the result. The buffer is dense, and its
    size along `axis` is the cache's capacity.

    Before it writes anything, the op checks that the result fits. With `shared`,
    it also checks that it overwrites none of so many first rows of `past`. The
    reference does not run it.

    ```mlir
    func.func @step(%buffer: memref<3x?x64xf32>, %past: tensor<3x?x64xf32>, %new: tensor<3x1x64xf32>) {
      %present = qops.append_in_place %past, %new axis = 1 into %buffer
          : (tensor<3x?x64xf32>, tensor<3x1x64xf32>, memref<3x?x64xf32>) -> tensor<3x?x64xf32>
      return
    }
    ```
  }];
  let arguments = !con(commonArguments, (ins
    Arg<AnyMemRef, "", [MemRead, MemWrite]>:$buffer, Optional<Index>:$shared));
}

#endif // QOPS_DIALECT_IR_CACHEOPS_TD
