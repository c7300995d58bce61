//===- Interfaces.td - What the graph passes ask of an op --*- tablegen -*-===//
//
// An op says here how quantization parameters, layouts and shapes pass through
// it. The graph passes ask these questions, and leave alone an op that does not
// answer them.
//
//   Compute                   reads tensor elements
//     Quantizing              quantizes its result with parameters of its own
//       Arithmetic            has a float form and an integer form
//         FusedActivation     can apply a relu to its result
//         Weighted            conv, FC or matmul
//           Layer             conv or FC; also FusedActivation
//             Conv            also Window
//     ParamsPreserving        gives its result the parameters of its input
//     Axis                    works in any layout, along one named axis
//   Window                    works in the layout that it names
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_DIALECT_IR_INTERFACES_TD
#define QOPS_DIALECT_IR_INTERFACES_TD

include "mlir/IR/OpBase.td"

class Qops_Interface<string name, list<Interface> bases = []>
    : OpInterface<name, bases> {
  let cppNamespace = "::mlir::qops";
}

// A method that an op need only declare if `body` is wrong for it.
class Qops_DefaultMethod<string description, string result, string name,
                         dag arguments, code body>
    : InterfaceMethod<description, result, name, arguments, "", body>;

def Qops_ComputeOpInterface : Qops_Interface<"ComputeOpInterface"> {
  let description = [{
    An op that reads the elements of tensors, and checks their run-time
    parameters. It takes a `!quant.uniform` operand wherever it takes a
    `!qops.dynamic` one, so `--qops-fold-params` may make its types static.
  }];
  let methods = [
    Qops_DefaultMethod<[{
      The leading operands, which hold the data: not a bias, `params`, indices
      or a shape. By default, all that come before `params`.
    }], "::llvm::MutableArrayRef<::mlir::OpOperand>", "getDataOperands", (ins),
    [{ return ::mlir::qops::detail::getOperandsBeforeParams($_op); }]>
  ];
}

//===----------------------------------------------------------------------===//
// Parameters
//===----------------------------------------------------------------------===//

def Qops_QuantizingOpInterface
    : Qops_Interface<"QuantizingOpInterface", [Qops_ComputeOpInterface]> {
  let description = [{
    An op whose one result is quantized as its type and `params` say. `params`
    are its last operands.
  }];
  let methods = [
    InterfaceMethod<"The scale in `params`, or null.",
                    "::mlir::Value", "getScale">,
    InterfaceMethod<"The zero point in `params`, or null.",
                    "::mlir::Value", "getZeroPoint">,
    Qops_DefaultMethod<"Sets `params`. Nulls remove them.", "void", "setParams",
                       (ins "::mlir::Value":$scale, "::mlir::Value":$zeroPoint),
    [{
      ::mlir::qops::detail::assignOptional($_op.getScaleMutable(), scale);
      ::mlir::qops::detail::assignOptional($_op.getZeroPointMutable(),
                                           zeroPoint);
    }]>,
    Qops_DefaultMethod<"The activation; `None` for an op that takes none.",
                       "::mlir::qops::Activation", "getActivation", (ins),
                       [{ return ::mlir::qops::Activation::None; }]>
  ];
  let extraSharedClassDeclaration = [{
    ::mlir::RankedTensorType getResultType() {
      return ::llvm::cast<::mlir::RankedTensorType>(
          $_op->getResult(0).getType());
    }
  }];
}

def Qops_ArithmeticOpInterface
    : Qops_Interface<"ArithmeticOpInterface", [Qops_QuantizingOpInterface]> {
  let description = [{
    An op with two forms. In the float form, its data operands and its result
    are `f32`. In the integer form, its data operands are quantized in 8 bits,
    and its result is `f32` or quantized. `--qops-fuse-qdq` and
    `--qops-quantize-graph` turn the first into the second.
  }];
  let methods = [
    Qops_DefaultMethod<[{
      Why this float op has no integer form, whatever its operands; empty if it
      has one.
    }], "::llvm::StringRef", "getReasonToStayFloat", (ins), [{ return ""; }]>
  ];
}

def Qops_FusedActivationOpInterface : Qops_Interface<
    "FusedActivationOpInterface", [Qops_ArithmeticOpInterface]> {
  let description = [{An op that can absorb a relu or relu6 of its result.}];
  let methods = [
    InterfaceMethod<"", "void", "setActivation",
                    (ins "::mlir::qops::Activation":$activation)>
  ];
}

def Qops_ParamsPreservingOpInterface
    : Qops_Interface<"ParamsPreservingOpInterface", [Qops_ComputeOpInterface]> {
  let description = [{
    An op that only moves or picks elements of its first operand, or real zero,
    so that its result has that operand's parameters. It commutes with
    `quantize` and `dequantize`, and the passes move those across it.
  }];
  let methods = [
    Qops_DefaultMethod<[{
      The result's element type if the first operand had the quantized element
      type `input`; null if the op does not take it. By default, the op takes
      8 bits with one scale for the tensor.
    }], "::mlir::Type", "inferElementType", (ins "::mlir::Type":$input), [{
      auto q = ::mlir::qops::Quantization::of(input);
      return q && q->is8Bit() && !q->axis ? input : ::mlir::Type();
    }]>,
    Qops_DefaultMethod<[{
      Whether the result holds exactly the operand's elements, and so has the
      same range.
    }], "bool", "keepsEveryElement", (ins), [{ return false; }]>
  ];
}

//===----------------------------------------------------------------------===//
// Layouts
//===----------------------------------------------------------------------===//

def Qops_AxisOpInterface
    : Qops_Interface<"AxisOpInterface", [Qops_ComputeOpInterface]> {
  let description = [{
    An op that names at most one dimension of its data operands, and treats the
    others alike. It works in any layout once that axis is renumbered.
  }];
  let methods = [
    InterfaceMethod<"", "std::optional<int64_t>", "getNamedAxis">,
    InterfaceMethod<"", "void", "setNamedAxis", (ins "int64_t":$axis)>,
    InterfaceMethod<[{
      Whether the op reduces all other dimensions, so that its results have no
      layout. Zeros that pad the channels must not change those results.
    }], "bool", "isReduction">
  ];
}

def Qops_WindowOpInterface : Qops_Interface<"WindowOpInterface"> {
  let description = [{
    An op that slides a window over an image, which is its first operand.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::qops::Layout", "getLayout">,
    InterfaceMethod<"", "void", "setLayout",
                    (ins "::mlir::qops::Layout":$layout)>,
    InterfaceMethod<[{
      The window. That of a global pool has the input's (maybe dynamic) size.
    }], "::mlir::qops::Window", "getWindow">
  ];
}

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

def Qops_WeightedOpInterface
    : Qops_Interface<"WeightedOpInterface", [Qops_ArithmeticOpInterface]> {
  let description = [{
    A sum of products of an input and weights, which are its two data operands:
    conv, FC or matmul.
  }];
  let methods = [
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::RankedTensorType>",
                    "getInput">,
    InterfaceMethod<"", "::mlir::TypedValue<::mlir::RankedTensorType>",
                    "getWeights">,
    InterfaceMethod<"The bias, or null.", "::mlir::Value", "getBias">,
    InterfaceMethod<[{
      The weights' output-channel dimension; none for a matmul by a vector.
    }], "std::optional<int64_t>", "getWeightChannelAxis">,
    InterfaceMethod<[{
      The result's channel dimension; none where it is missing or blocked.
    }], "std::optional<int64_t>", "getResultChannelAxis">,
    InterfaceMethod<"The number of products in each sum, which may be dynamic.",
                    "int64_t", "getDepth">
  ];
}

def Qops_LayerOpInterface : Qops_Interface<"LayerOpInterface",
    [Qops_WeightedOpInterface, Qops_FusedActivationOpInterface]> {
  let description = [{
    A conv or an FC. Unlike a matmul, it takes a bias, and its second operand
    always counts as weights.
  }];
  let methods = [
    Qops_DefaultMethod<"Null removes the bias.", "void", "setBias",
                       (ins "::mlir::Value":$bias),
    [{ ::mlir::qops::detail::assignOptional($_op.getBiasMutable(), bias); }]>
  ];
}

def Qops_ConvOpInterface : Qops_Interface<"ConvOpInterface",
    [Qops_LayerOpInterface, Qops_WindowOpInterface]> {
  let description = [{`conv2d` or `batch_conv2d`.}];
  let methods = [
    InterfaceMethod<"", "::mlir::qops::FilterShape", "getFilterShape">,
    InterfaceMethod<"", "void", "setGroups", (ins "uint64_t":$groups)>
  ];
}

//===----------------------------------------------------------------------===//
// Traits, which Traits.h describes
//===----------------------------------------------------------------------===//

class Qops_Trait<string name, list<Trait> required = []>
    : NativeOpTrait<name, required> {
  let cppNamespace = "::mlir::qops";
}

def Qops_KnownAttributes : Qops_Trait<"KnownAttributes">;
def Qops_BroadcastingElementwise
    : Qops_Trait<"BroadcastingElementwise", [Qops_ComputeOpInterface]>;
def Qops_PreservesZero : Qops_Trait<"PreservesZero">;
def Qops_QuantizationCast : Qops_Trait<"QuantizationCast">;
def Qops_TableLookup : Qops_Trait<"TableLookup">;

#endif // QOPS_DIALECT_IR_INTERFACES_TD
