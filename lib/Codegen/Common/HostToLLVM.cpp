//===- HostToLLVM.cpp - All of upstream's conversions in one walk ---------===//

#include "Codegen/PassDialects.h"
#include "mlir/Analysis/DataLayoutAnalysis.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMInterface.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::qops {
#define GEN_PASS_DEF_HOSTTOLLVMPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static LogicalResult convertModule(ModuleOp module,
                                   const LowerToLLVMOptions &options,
                                   const DataLayoutAnalysis &layouts) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter types(context, options, &layouts);
  LLVMConversionTarget target(*context);
  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  // Only for what has no intrinsic.
  populateMathToLibmConversionPatterns(patterns, /*benefit=*/0);
  for (Dialect *dialect : context->getLoadedDialects())
    if (auto *conversion = dyn_cast<ConvertToLLVMPatternInterface>(dialect))
      conversion->populateConvertToLLVMConversionPatterns(target, types,
                                                          patterns);
  return applyPartialConversion(module, target, std::move(patterns));
}

/// A memref becomes a struct that is built field by field, and read at each
/// access. Those ops would be half of what LLVM is given.
static void removeDescriptors(ModuleOp module) {
  SmallVector<UnrealizedConversionCastOp> casts;
  SmallVector<LLVM::ExtractValueOp> reads;
  module.walk([&](Operation *op) {
    if (auto cast = dyn_cast<UnrealizedConversionCastOp>(op))
      casts.push_back(cast);
    else if (auto read = dyn_cast<LLVM::ExtractValueOp>(op))
      reads.push_back(read);
  });
  reconcileUnrealizedCasts(casts);
  for (LLVM::ExtractValueOp read : reads) {
    SmallVector<OpFoldResult, 1> folded;
    if (succeeded(read->fold(folded)) && !folded.empty())
      if (auto field = dyn_cast<Value>(folded.front()))
        read.replaceAllUsesWith(field);
  }
  module.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->use_empty() && op->getNumResults() == 1 && isOpTriviallyDead(op))
      op->erase();
  });
}

namespace {
struct HostToLLVMPass : qops::impl::HostToLLVMPassBase<HostToLLVMPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<cf::ControlFlowDialect, ub::UBDialect>();
    registerConvertToLLVMDependentDialectLoading(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const auto &layouts = getAnalysis<DataLayoutAnalysis>();
    LowerToLLVMOptions options(&getContext(), layouts.getAtOrAbove(module));
    if (runtimeHeap) {
      options.allocLowering = LowerToLLVMOptions::AllocLowering::AlignedAlloc;
      options.useGenericFunctions = true;
    }
    if (failed(convertModule(module, options, layouts)))
      return signalPassFailure();
    removeDescriptors(module);
  }
};
} // namespace
