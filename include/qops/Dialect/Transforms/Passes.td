//===- Passes.td - The graph passes ------------------------*- tablegen -*-===//

#ifndef QOPS_DIALECT_TRANSFORMS_PASSES_TD
#define QOPS_DIALECT_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

// Every graph pass takes `remarks` after its own options, and hands it to its
// `PassReport`, which also keeps the statistics.
class Qops_GraphPass<string flag, list<Option> ownOptions = []>
    : Pass<flag, "::mlir::ModuleOp"> {
  let options = ownOptions # [
    Option<"remarks", "remarks", "bool", "true",
           "Say in a remark why an op is left alone">
  ];
  let dependentDialects = ["::mlir::qops::QopsDialect"];
}

def FoldParamsPass : Qops_GraphPass<"qops-fold-params", [
    Option<"zeroPoints", "zero-points", "bool", "false",
           "Also move each input's zero point into the bias">]> {
  let summary = "Move constant parameters into types, and fold constants";
  let description = [{
    Makes `!qops.dynamic` types `!quant.uniform` wherever their parameters are
    constant, through `scf` and private functions too. Evaluates ops on
    constants, joins a relu to its producer, removes identity requantizes, and
    makes a float bias an integer one where that is exact. Every bit and every
    public signature stays the same.
  }];
}

def FreezePass : Qops_GraphPass<"qops-freeze", [
    Option<"entry", "entry", "std::string", [{"main"}],
           "The function whose inputs are bound">,
    ListOption<"bindings", "bind", "std::string",
               "Inputs and their values, such as 1=scale.npy,2=zero.npy">]> {
  let summary = "Bind inputs to constants from .npy files";
  let description = [{
    Inputs are numbered from 0 in the order in which they cross the function
    boundary. Those that are bound leave the signature, and
    `--qops-fold-params` then absorbs them.
  }];
}

def ConvertLayoutPass : Qops_GraphPass<"qops-convert-layout", [
    Option<"to", "to", "::mlir::qops::Layout", "::mlir::qops::Layout::NHWC",
           "The layout to convert to", [{::llvm::cl::values(
      clEnumValN(::mlir::qops::Layout::NCHW, "nchw", "[N, C, H, W]"),
      clEnumValN(::mlir::qops::Layout::NHWC, "nhwc", "[N, H, W, C]"),
      clEnumValN(::mlir::qops::Layout::NCHW4, "nchw4", "[N, C / 4, H, W, 4]")
    )}]>]> {
  let summary = "Move every conv and pool to one layout";
  let description = [{
    Converts convs and pools, and with them as many of the ops around them as
    leaves the fewest bytes to convert at run time. Constant weights are
    rearranged now. Signatures, results and run-time errors stay the same.

    Every conv and pool reaches `nchw` or `nhwc`. For `nchw4`, channels are
    padded to a multiple of 4, and an op that has no such form gets a remark.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect",
                           "::mlir::qops::QopsDialect"];
}

def FuseQdqPass : Qops_GraphPass<"qops-fuse-qdq", [
    Option<"exactOnly", "exact-only", "bool", "false",
           "Only take over upstream's casts and integer ops, which keeps every "
           "bit">]> {
  let summary = "Turn dequantize, float op, quantize into the integer op";
  let description = [{
    Takes float twins, and upstream's linalg convs, matmuls and clamps. The
    integer op does not round its operands and its sum to `f32`, so a result
    may move by a step.

    Upstream's `quant.qcast`, `quant.dcast`, `linalg.quantized_matmul` and `_q`
    convs become qops ops with the same bits.
  }];
  let dependentDialects = ["::mlir::linalg::LinalgDialect",
                           "::mlir::qops::QopsDialect"];
}

def QuantizeGraphPass : Qops_GraphPass<"qops-quantize-graph", [
    Option<"calibration", "calibration", "std::string", "",
           "A JSON table of ranges; without one, activations get their "
           "parameters at run time">,
    ListOption<"exclude", "exclude", "std::string",
               "Names of ops that stay float, or kinds such as qops.add">,
    Option<"embeddingBits", "embedding-bits", "unsigned", "8",
           "Bits for each value of an embedding table: 8, 4 or 2">]> {
  let summary = "Turn a graph of float twins into a quantized one";
  let description = [{
    Weights become symmetric `i8` with a scale for each output channel,
    activations `u8`, and embedding tables row-wise. Signatures stay `f32`.
  }];
}

def ProbeTensorsPass : Pass<"qops-probe-tensors", "::mlir::ModuleOp"> {
  let summary = "Also return each tensor that a calibration table names";
  let description = [{
    Each public function that nothing calls gets one more `f32` result for each
    named tensor in its body, and last their names: the bytes of a JSON array.
  }];
  let options = [
    Option<"isolate", "isolate", "bool", "false",
           "Also take each of those tensors as an argument, which its users get "
           "in its place, so that a layer shows only its own error">
  ];
  let dependentDialects = ["::mlir::qops::QopsDialect"];
}

#endif // QOPS_DIALECT_TRANSFORMS_PASSES_TD
