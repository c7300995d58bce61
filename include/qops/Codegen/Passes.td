//===- Passes.td - The steps of the CPU pipeline -----------*- tablegen -*-===//
//
// These have flags so that each step can be printed and tested. They are not a
// stable interface; the pipelines are.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_CODEGEN_PASSES_TD
#define QOPS_CODEGEN_PASSES_TD

include "mlir/Pass/PassBase.td"

class Qops_CodegenPass<string flag, string anchor = "func::FuncOp">
    : Pass<flag, anchor> {
  let dependentDialects = [
    "affine::AffineDialect", "amx::AMXDialect", "arith::ArithDialect",
    "bufferization::BufferizationDialect", "linalg::LinalgDialect",
    "LLVM::LLVMDialect", "math::MathDialect", "memref::MemRefDialect",
    "scf::SCFDialect", "tensor::TensorDialect", "vector::VectorDialect"
  ];
}

defvar Qops_TargetOption = Option<"target", "target", "std::string",
    [{"host"}], "The CPU to generate code for">;

def InlineCallsPass : Pass<"qops-inline-calls", "ModuleOp"> {
  let summary = "Inline, unless an unregistered op hides the uses of symbols";
}

def EraseUnusedSymbolsPass : Pass<"qops-erase-unused-symbols", "ModuleOp"> {
  let summary = "Erase dead symbols, unless an unregistered op hides their uses";
}

def GeneralizePass : Qops_CodegenPass<"qops-generalize"> {
  let summary = "Write upstream ops on tensors as linalg.generic";
}

def ExpandMathPass : Qops_CodegenPass<"qops-expand-math"> {
  let summary = "Write exp, log, erf and tanh as polynomials";
}

def FuseElementwisePass : Qops_CodegenPass<"qops-fuse-elementwise"> {
  let summary = "Fuse chains of elementwise ops, keeping epilogues simple";
}

def SplitLongSumsPass : Qops_CodegenPass<"qops-split-long-sums"> {
  let summary = "Add up in 32 bits where a sum is short, and in 64 where not";
}

def AroundForeignOpsPass
    : Qops_CodegenPass<"qops-around-foreign-ops", "ModuleOp"> {
  let summary = "Run steps with the ops that they cannot handle hidden as calls";
  let options = [
    Option<"pipeline", "pipeline", "std::string", "", "The steps">
  ];
}

def NestReductionsPass : Qops_CodegenPass<"qops-nest-reductions"> {
  let summary = "Move reductions across lanes into the body of a parallel op";
  let options = [
    Option<"keepLong", "keep-long", "bool", "false",
           "Leave long reductions to few results, for many threads to share">
  ];
}

def InlinePadsPass : Qops_CodegenPass<"qops-inline-pads"> {
  let summary = "Test for padding at each read, in place of a padded copy";
  let options = [
    Option<"onlyHuge", "only-huge", "bool", "false",
           "Leave all padding but that which dwarfs its source">
  ];
}

def SplitPreparePass : Qops_CodegenPass<"qops-split-prepare", "ModuleOp"> {
  let summary = "Move the work on qops.constant arguments to a prepare function";
}

def DecomposePadsPass : Qops_CodegenPass<"qops-decompose-pads"> {
  let summary = "Write each part of a padded or joined tensor once";
}

def ProtectArgumentsPass : Qops_CodegenPass<"qops-protect-arguments"> {
  let summary = "Keep bufferization from writing to tensor arguments";
}

def OwnResultsPass : Qops_CodegenPass<"qops-own-results"> {
  let summary = "Copy the buffers that are returned but not owned, or cast but not dense";
}

def ExportFunctionsPass : Qops_CodegenPass<"qops-export-functions", "ModuleOp"> {
  let summary = "Give public functions a C wrapper, and hide the others";
}

def PlanMemoryPass : Qops_CodegenPass<"qops-plan-memory"> {
  let summary = "Place the temporaries of static size in one arena";
}

def BoundRoundingsPass : Qops_CodegenPass<"qops-cpu-bound-roundings"> {
  let summary = "Mark the values that are known to fit 32 bits when rounded";
}

// On the module, so that packed weights get the same names on every run.
def TileContractionsPass
    : Qops_CodegenPass<"qops-cpu-tile-contractions", "ModuleOp"> {
  let summary = "Turn contractions into register-blocked kernels";
  let options = [Qops_TargetOption,
                 Option<"profile", "profile", "bool", "false",
                        "Time each kernel, and count its operations">,
                 Option<"remarks", "remarks", "bool", "false",
                        "Print each schedule">];
}

def TimeStepsPass : Qops_CodegenPass<"qops-cpu-time-steps", "ModuleOp"> {
  let summary = "Time each op on buffers, and count its bytes";
}

def VectorizePass : Qops_CodegenPass<"qops-cpu-vectorize"> {
  let summary = "Turn linalg ops on buffers into vector loops";
  let options = [Qops_TargetOption];
}

def UnpackRowsPass : Qops_CodegenPass<"qops-cpu-unpack-rows"> {
  let summary = "Sum 4-bit and 2-bit rows without unpacking each row";
}

def PrefetchRowsPass : Qops_CodegenPass<"qops-cpu-prefetch-rows"> {
  let summary = "Prefetch the rows of a table that a loop will soon read";
}

def SelectInstructionsPass : Qops_CodegenPass<"qops-cpu-select-instructions"> {
  let summary = "Replace dot products and roundings by the target's instructions";
  let options = [
    Qops_TargetOption,
    Option<"emulate", "emulate", "bool", "false",
           "Spell the dot-product instructions in portable arithmetic">
  ];
}

def OutlineKernelsPass : Qops_CodegenPass<"qops-cpu-outline-kernels", "ModuleOp"> {
  let summary = "Make a function of each parallel loop";
}

def LaunchKernelsPass : Qops_CodegenPass<"qops-cpu-launch-kernels", "ModuleOp"> {
  let summary = "Call the outlined kernels through the thread pool";
}

#endif // QOPS_CODEGEN_PASSES_TD
