//===- SymbolPasses.cpp - Guarded inlining and symbol DCE -----------------===//
//
// An unregistered op with one region may be a symbol table, so the uses of a
// function cannot be known. Upstream's inliner then crashes and its symbol DCE
// fails. Both are only optimizations, so they are skipped in that case.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "Regions.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::qops {
#define GEN_PASS_DEF_ERASEUNUSEDSYMBOLSPASS
#define GEN_PASS_DEF_INLINECALLSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static OpPassManager ifSymbolUsesAreKnown(ModuleOp module,
                                          std::unique_ptr<Pass> pass) {
  bool hidesUses = anyOpIn(module, [](Operation *op) {
    return !op->isRegistered() && op->getNumRegions() == 1;
  });
  OpPassManager passes(ModuleOp::getOperationName());
  if (!hidesUses)
    passes.addPass(std::move(pass));
  return passes;
}

namespace {
struct InlineCallsPass : qops::impl::InlineCallsPassBase<InlineCallsPass> {
  void runOnOperation() override {
    // Not the default clean-up, which erases `quant.qcast` and `dcast` pairs.
    OpPassManager passes = ifSymbolUsesAreKnown(
        getOperation(), createInlinerPass({}, [](OpPassManager &) {}));
    if (failed(runPipeline(passes, getOperation())))
      signalPassFailure();
  }
};

struct EraseUnusedSymbolsPass
    : qops::impl::EraseUnusedSymbolsPassBase<EraseUnusedSymbolsPass> {
  void runOnOperation() override {
    OpPassManager passes =
        ifSymbolUsesAreKnown(getOperation(), createSymbolDCEPass());
    if (failed(runPipeline(passes, getOperation())))
      signalPassFailure();
  }
};
} // namespace
