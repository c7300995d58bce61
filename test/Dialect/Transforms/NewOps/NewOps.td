//===- NewOps.td - Ops that no graph pass has heard of -----*- tablegen -*-===//

include "qops/Dialect/IR/OpBase.td"

def Qops_TestMulOp
    : Qops_ElementwiseOp<"test_mul", ["lhs", "rhs"], [Qops_PreservesZero]> {
  let summary = "Multiplies two tensors";
}

def Qops_TestComplementOp : Qops_ElementwiseOp<"test_complement", ["input"]> {
  let summary = "Subtracts a tensor from 1";
}
