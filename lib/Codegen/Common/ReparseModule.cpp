//===- ReparseModule.cpp - A check that IR survives as text ---------------===//

#include "Codegen/PassDialects.h"
#include "mlir/Parser/Parser.h"

namespace mlir::qops {
#define GEN_PASS_DEF_REPARSEPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

namespace {
struct ReparsePass : qops::impl::ReparsePassBase<ReparsePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto reparse = [&](OpPrintingFlags flags) {
      std::string text;
      llvm::raw_string_ostream os(text);
      module.print(os, flags);
      return parseSourceString<ModuleOp>(text, module.getContext());
    };
    // A location after each op can hide that its syntax is ambiguous.
    if (!reparse(OpPrintingFlags()))
      return signalPassFailure();
    OwningOpRef<ModuleOp> parsed = reparse(OpPrintingFlags().enableDebugInfo());
    if (!parsed)
      return signalPassFailure();
    module.getBodyRegion().takeBody(parsed->getBodyRegion());
    module->setAttrs(parsed.get()->getAttrDictionary());
  }
};
} // namespace
