//===- Interfaces.td - What families of ops share ----------*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_INTERFACES_TD
#define QOPS_DIALECT_IR_INTERFACES_TD

include "mlir/IR/OpBase.td"

class Qops_Interface<string name, list<Interface> bases = []>
    : OpInterface<name, bases> {
  let cppNamespace = "::mlir::qops";
}

def Qops_QuantizingOpInterface : Qops_Interface<"QuantizingOpInterface"> {
  let description = [{
    An op whose one result is quantized as its type and `params` say.
  }];
  let methods = [
    InterfaceMethod<"The scale in `params`, or null.",
                    "::mlir::Value", "getScale">,
    InterfaceMethod<"The zero point in `params`, or null.",
                    "::mlir::Value", "getZeroPoint">,
    InterfaceMethod<"The activation; `None` for an op that takes none.",
                    "::mlir::qops::Activation", "getActivation">
  ];
  let extraSharedClassDeclaration = [{
    ::mlir::RankedTensorType getResultType() {
      return ::llvm::cast<::mlir::RankedTensorType>(
          $_op->getResult(0).getType());
    }
  }];
}

def Qops_WeightedOpInterface
    : Qops_Interface<"WeightedOpInterface", [Qops_QuantizingOpInterface]> {
  let description = [{
    A sum of products of an input and weights: conv, FC or matmul.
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
    }], "std::optional<int64_t>", "getResultChannelAxis">
  ];
}

def Qops_WindowOpInterface : Qops_Interface<"WindowOpInterface"> {
  let description = [{An op that slides a window over an image.}];
  let methods = [
    InterfaceMethod<"", "::mlir::qops::Layout", "getLayout">,
    InterfaceMethod<[{
      The window. That of a global pool has the input's (maybe dynamic) size.
    }], "::mlir::qops::Window", "getWindow">
  ];
}

def Qops_ConvOpInterface : Qops_Interface<"ConvOpInterface",
    [Qops_WeightedOpInterface, Qops_WindowOpInterface]> {
  let description = [{`conv2d` or `batch_conv2d`.}];
  let methods = [
    InterfaceMethod<"", "::mlir::qops::FilterShape", "getFilterShape">
  ];
}

#endif // QOPS_DIALECT_IR_INTERFACES_TD
