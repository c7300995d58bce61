//===- Passes.td - The passes that CPUs and GPUs share -----*- tablegen -*-===//

#ifndef QOPS_CODEGEN_PASSES_TD
#define QOPS_CODEGEN_PASSES_TD

include "qops/Codegen/PassBase.td"

def FormContractionsPass : Qops_CodegenPass<"qops-form-contractions"> {
  let summary = "Turn sums of products into qkernel.contract";
  let description = [{
    Takes each `linalg.generic` that adds up products of two `f32`s, or of two bytes less their
    zero points, whether it came from a qops op or from the user. The fill or broadcast that
    initializes it becomes `initial`. An elementwise op that is its only reader becomes the
    epilogue. The ops are numbered in the order of their sums.
  }];
}

def ContractionsToLinalgPass : Qops_CodegenPass<"qops-contractions-to-linalg"> {
  let summary = "Turn each qkernel.contract back into linalg";
  let description = [{
    Gives a fill, the sum and the epilogue, as `linalg.generic`s, and drops the schedule. Stock
    `mlir-opt` can lower the result, and the reference can run it.
  }];
}

def BufferizePass : Qops_CodegenPass<"qops-bufferize", "ModuleOp"> {
  let summary = "Move from tensors to buffers";
  let description = [{
    Upstream's one-shot bufferization, under [the calling convention](#calling-convention):
    no argument is written, and each result is a dense buffer of its own. A
    `qkernel.packed_contract` stays one op, which reads dense buffers and writes `into` a new one.
    A `qkernel.contract` must have been packed.
  }];
}

def InlineCallsPass : Pass<"qops-inline-calls", "ModuleOp"> {
  let summary = "Inline, unless an unregistered op hides the uses of symbols";
}

def EraseUnusedSymbolsPass : Pass<"qops-erase-unused-symbols", "ModuleOp"> {
  let summary = "Erase dead symbols, unless an unregistered op hides their uses";
}

def GeneralizePass : Qops_CodegenPass<"qops-generalize"> {
  let summary = "Write upstream ops as linalg.generic, with the order of their sums";
}

def ExpandMathPass : Qops_CodegenPass<"qops-expand-math"> {
  let summary = "Write each math function that rounds as plain arithmetic";
}

def FuseElementwisePass : Qops_CodegenPass<"qops-fuse-elementwise"> {
  let summary = "Fuse chains of elementwise ops, keeping epilogues simple";
}

def SplitLongSumsPass : Qops_CodegenPass<"qops-split-long-sums"> {
  let summary = "Add up in 32 bits where a sum is short, and in 64 where not";
  let options = [
    Option<"reorderSums", "reorder-sums", "bool", "false",
           "Keep a long float chain without products in one op, which adds in f64">
  ];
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
    Option<"forCpu", "for-cpu", "bool", "false",
           "Take only padding that dwarfs its source, or that is read across 32 or more channels">
  ];
}

def SplitPreparePass : Qops_CodegenPass<"qops-split-prepare", "ModuleOp"> {
  let summary = "Move the work on qops.constant arguments to a prepare function";
}

def DecomposePadsPass : Qops_CodegenPass<"qops-decompose-pads"> {
  let summary = "Write each part of a padded or joined tensor once";
}

def ExportFunctionsPass : Qops_CodegenPass<"qops-export-functions", "ModuleOp"> {
  let summary = "Give public functions a C wrapper, and hide the others";
}

def PlanMemoryPass : Qops_CodegenPass<"qops-plan-memory"> {
  let summary = "Place the temporaries of static size in one arena";
}

def FreeBuffersPass : Qops_CodegenPass<"qops-free-buffers", "ModuleOp"> {
  let summary = "Free each buffer after its last use";
}

def ShareLayersPass : Qops_CodegenPass<"qops-share-layers", "ModuleOp"> {
  let summary = "Make one function of equal layers";
  let description = [{
    Runs once memory is planned and freed. It finds runs of ops that repeat with other weights,
    sizes and scalars, and makes each a call of one `qops.shared` function. A call lists its own
    texts for that function's checks in `qops.check_messages`, so an error names the right layer.
  }];
  let options = [
    Option<"leastSavedOps", "least-saved-ops", "unsigned", "64",
           "Leave layers whose sharing would remove fewer ops">
  ];
}

def ExpandViewsAndVectorsPass
    : Qops_CodegenPass<"qops-expand-views-and-vectors", ""> {
  let summary = "Rewrite views and vector ops into those that convert to LLVM";
}

def OrderZerosPass : Qops_CodegenPass<"qops-order-zeros", ""> {
  let summary = "Keep -0 below +0 in the minima and maxima that `--arith-expand` rewrites";
}

def HostToLLVMPass : Qops_CodegenPass<"qops-host-to-llvm", "ModuleOp"> {
  let summary = "Convert loops, arithmetic and buffers to the LLVM dialect";
  let options = [
    Option<"runtimeHeap", "runtime-heap", "bool", "false",
           "Allocate through the runtime, in place of malloc">
  ];
}

def ReparsePass : Qops_CodegenPass<"qops-reparse", "ModuleOp"> {
  let summary = "Print the module and parse it back, as a test of its ops";
}

#endif // QOPS_CODEGEN_PASSES_TD
