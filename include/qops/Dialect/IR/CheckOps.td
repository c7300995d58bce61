//===- CheckOps.td - Run-time checks -----------------------*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_CHECKOPS_TD
#define QOPS_DIALECT_IR_CHECKOPS_TD

include "qops/Dialect/IR/OpBase.td"

def Qops_AssertOp : Op<Qops_Dialect, "assert",
    [Qops_KnownAttributes, MemoryEffects<[MemWrite]>]> {
  let summary = "Stops with a message that holds run-time values";
  let description = [{
    `cf.assert`, with `{0}` to `{3}` in the message standing for the `index`,
    `i32`, `i64` or `f32` values that follow it. `{{` stands for `{`. A message
    holds at most four values, and shows `?` for them after a lowering to
    upstream ops alone.

    ```mlir
    func.func @check(%n: index, %m: index) {
      %ok = arith.cmpi eq, %n, %m : index
      qops.assert %ok, "dimension 0 is {0}, expected {1}" (%n, %m : index, index)
      return
    }
    ```
  }];
  let arguments = (ins I1:$condition, StrAttr:$message,
                       Variadic<AnyTypeOf<[Index, I32, I64, F32]>>:$values);
  let assemblyFormat = [{
    $condition `,` $message (` ` `(` $values^ `:` type($values) `)`)? attr-dict
  }];
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

#endif // QOPS_DIALECT_IR_CHECKOPS_TD
