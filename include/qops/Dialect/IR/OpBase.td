//===- OpBase.td - Structure that the ops share ------------*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_OPBASE_TD
#define QOPS_DIALECT_IR_OPBASE_TD

include "mlir/Interfaces/SideEffectInterfaces.td"
include "qops/Dialect/IR/Interfaces.td"
include "qops/Dialect/IR/Types.td"

// Element types are left to the verifiers, whose messages can be specific.
defvar Qops_Tensor = AnyRankedTensor;

// Ops may fail on bad data, so they can be erased but not speculated.
class Qops_Op<string mnemonic, string syntax, list<Trait> traits = []>
    : Op<Qops_Dialect, mnemonic,
         traits # [Qops_KnownAttributes, NoMemoryEffect]> {
  let assemblyFormat =
      syntax # " attr-dict `:` functional-type(operands, results)";
  let results = (outs Qops_Tensor:$result);
  let hasVerifier = 1;
}

class Qops_ComputeOp<string mnemonic, string syntax, list<Trait> traits = []>
    : Qops_Op<mnemonic, syntax, [Qops_ComputeOpInterface] # traits>;

// For an op whose first `count` operands are its only data operands.
class Qops_DataOperands<int count> {
  code method = [{
    MutableArrayRef<OpOperand> getDataOperands() {
      return getOperation()->getOpOperands().take_front(}] # count # [{);
    }
  }];
}

defvar Qops_Params = (ins Optional<Qops_Tensor>:$scale,
                          Optional<Qops_Tensor>:$zero_point);
defvar Qops_ParamsSyntax = "`params` `(` $scale `,` $zero_point `)`";

defvar Qops_ActivationArgument = (ins
  DefaultValuedAttr<Qops_Activation, "Activation::None">:$activation);
defvar Qops_ActivationSyntax = "`activation` `=` $activation";

defvar Qops_WindowArguments = (ins
  DefaultValuedAttr<DenseI64ArrayAttr, "{1, 1}">:$strides,
  DefaultValuedAttr<DenseI64ArrayAttr, "{0, 0, 0, 0}">:$padding,
  DefaultValuedAttr<DenseI64ArrayAttr, "{1, 1}">:$dilations,
  DefaultValuedAttr<Qops_Layout, "Layout::NCHW">:$layout);
defvar Qops_WindowSyntax = [{
  `strides` `=` $strides | `padding` `=` $padding |
  `dilations` `=` $dilations | `layout` `=` $layout
}];

// Optional clauses, in any order.
class Qops_Clauses<list<string> clauses> {
  string syntax = " oilist(" # !interleave(clauses, " | ") # ")";
}

class Qops_QuantizingOp<string mnemonic, string operands,
                        list<string> clauses = [], list<Trait> traits = []>
    : Qops_ComputeOp<mnemonic,
          operands # Qops_Clauses<[Qops_ParamsSyntax] # clauses>.syntax,
          [AttrSizedOperandSegments, Qops_QuantizingOpInterface] # traits>;

// Elementwise arithmetic on the tensors `names`, with `params` and an
// activation. Every graph pass handles such an op.
class Qops_ElementwiseOp<string mnemonic, list<string> names,
                         list<Trait> traits = []>
    : Qops_QuantizingOp<mnemonic,
          !interleave(!foreach(name, names, "$" # name), " `,` "),
          [Qops_ActivationSyntax],
          [Qops_FusedActivationOpInterface, Qops_BroadcastingElementwise]
              # traits> {
  let arguments = !con(!dag(ins, !listsplat(Qops_Tensor, !size(names)), names),
                       Qops_Params, Qops_ActivationArgument);
}

#endif // QOPS_DIALECT_IR_OPBASE_TD
