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

#endif // QOPS_DIALECT_TRANSFORMS_PASSES_TD
