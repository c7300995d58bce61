//===- ElementwiseOps.td - Relu and add --------------------*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_ELEMENTWISEOPS_TD
#define QOPS_DIALECT_IR_ELEMENTWISEOPS_TD

include "qops/Dialect/IR/OpBase.td"

def Qops_ReluOp : Qops_ComputeOp<"relu", "$input",
    [Qops_ParamsPreservingOpInterface, Qops_BroadcastingElementwise,
     Qops_PreservesZero]> {
  let summary = "Clamps at real zero";
  let description = [{
    `max(q, z)`, with the input's type and parameters. The float form keeps NaN.

    ```mlir
    %y = qops.relu %x : (tensor<8x!qops.dynamic<u8>>) -> tensor<8x!qops.dynamic<u8>>
    ```
  }];
  let arguments = (ins Qops_Tensor:$input);
  let extraClassDeclaration = "Type inferElementType(Type input);";
  let hasFolder = 1;
}

def Qops_AddOp
    : Qops_ElementwiseOp<"add", ["lhs", "rhs"], [Qops_PreservesZero]> {
  let summary = "Adds two tensors";
  let description = [{
    `sat(rne(fma(f32(a - za), sa / sy, f32(b - zb) * (sb / sy))) + zy)`, so the
    order of the operands can change a bit. Shapes broadcast as in NumPy, but a
    `?` never does.

    ```mlir
    %y = qops.add %a, %b activation = relu
        : (tensor<4x8x!qops.dynamic<u8>>, tensor<8x!qops.dynamic<i8>>)
        -> tensor<4x8x!quant.uniform<u8:f32, 0.1>>
    ```
  }];
}

#endif // QOPS_DIALECT_IR_ELEMENTWISEOPS_TD
