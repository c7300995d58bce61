//===- PoolOps.td - Max and average pooling ----------------*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_POOLOPS_TD
#define QOPS_DIALECT_IR_POOLOPS_TD

include "qops/Dialect/IR/OpBase.td"

defvar Qops_PoolArguments = !con(
    (ins DefaultValuedAttr<DenseI64ArrayAttr, "ArrayRef<int64_t>()">:$kernel),
    Qops_WindowArguments, (ins UnitAttr:$ceil_mode));
defvar Qops_PoolClauses =
    ["`kernel` `=` $kernel", Qops_WindowSyntax, "`ceil_mode` $ceil_mode"];

def Qops_MaxPool2DOp : Qops_ComputeOp<"max_pool2d",
    "$input" # Qops_Clauses<Qops_PoolClauses>.syntax,
    [Qops_ParamsPreservingOpInterface, Qops_WindowOpInterface]> {
  let summary = "Takes the largest value in each window";
  let description = [{
    `kernel` is required. It is a height and a width, and the other clauses are
    those of `conv2d`. Padding is smaller than the window and never wins.
    `ceil_mode` rounds the number of windows up, but drops a last one that would
    start past the input. The result has the input's parameters, and the float
    form keeps NaN.

    ```mlir
    %y = qops.max_pool2d %x kernel = [2, 2] strides = [2, 2]
        : (tensor<1x4x8x8x!qops.dynamic<u8>>) -> tensor<1x4x4x4x!qops.dynamic<u8>>
    ```
  }];
  let arguments = !con((ins Qops_Tensor:$input), Qops_PoolArguments);
  let extraClassDeclaration = "Window getWindow();";
}

def Qops_AvgPool2DOp : Qops_QuantizingOp<"avg_pool2d", "$input",
    Qops_PoolClauses # ["`global` $global", "`count_padding` $count_padding"],
    [Qops_ArithmeticOpInterface, Qops_WindowOpInterface]> {
  let summary = "Takes the mean of each window";
  let description = [{
    `sat(rne(f32(sum(q - z)) * (s / (sy * f32(count)))) + zy)`, over the windows
    of `max_pool2d`, or with `global` over the whole image. `count` is the
    number of the window's positions inside the input; with `count_padding`,
    inside the padded input. A `ceil_mode` overhang never counts. The sum is
    exact at every size.

    ```mlir
    %y = qops.avg_pool2d %x global layout = nhwc
        : (tensor<1x7x7x16x!qops.dynamic<u8>>) -> tensor<1x1x1x16xf32>
    ```
  }];
  let arguments = !con((ins Qops_Tensor:$input), Qops_Params,
                       Qops_PoolArguments,
                       (ins UnitAttr:$global, UnitAttr:$count_padding));
  let extraClassDeclaration = "Window getWindow();";
}

#endif // QOPS_DIALECT_IR_POOLOPS_TD
