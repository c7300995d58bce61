//===- HostToLLVM.cpp - All of upstream's conversions in one walk ---------===//

#include "Codegen/PassDialects.h"
#include "mlir/Analysis/DataLayoutAnalysis.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMInterface.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Threading.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::qops {
#define GEN_PASS_DEF_HOSTTOLLVMPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// Each part of a module collects all the patterns anew.
constexpr size_t kLeastOpsPerPart = 3000;

static LogicalResult convertOps(ModuleOp module, bool usesRuntimeHeap) {
  MLIRContext *context = module.getContext();
  DataLayoutAnalysis layouts(module);
  LowerToLLVMOptions options(context, layouts.getAtOrAbove(module));
  if (usesRuntimeHeap) {
    options.allocLowering = LowerToLLVMOptions::AllocLowering::AlignedAlloc;
    options.useGenericFunctions = true;
  }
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

/// The number of ops in `function`; none if it needs other symbols, or its
/// conversion would define some.
static std::optional<size_t> measureIfSelfContained(func::FuncOp function) {
  size_t count = 0;
  WalkResult search = function.getBody().walk([&](Operation *op) {
    ++count;
    return isa<SymbolUserOpInterface, vector::PrintOp, cf::AssertOp>(op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return search.wasInterrupted() ? std::nullopt : std::optional(count);
}

/// Moves the kernels of a large module to others, which threads can convert.
static SmallVector<OwningOpRef<ModuleOp>> splitOffKernels(ModuleOp module) {
  SmallVector<OwningOpRef<ModuleOp>> parts;
  SmallVector<func::FuncOp> gathered;
  size_t numOps = 0;
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    std::optional<size_t> count = measureIfSelfContained(function);
    if (!count || function.isExternal() || function.isPublic())
      continue;
    gathered.push_back(function);
    numOps += *count;
    if (numOps < kLeastOpsPerPart)
      continue;
    ModuleOp part = *parts.emplace_back(ModuleOp::create(module.getLoc()));
    part->setDiscardableAttrs(module->getDiscardableAttrDictionary());
    for (func::FuncOp kernel : std::exchange(gathered, {}))
      kernel->moveBefore(part.getBody(), part.getBody()->end());
    numOps = 0;
  }
  return parts;
}

static void joinParts(ModuleOp module, ArrayRef<OwningOpRef<ModuleOp>> parts) {
  if (parts.empty())
    return;
  SymbolTable symbols(module);
  for (const OwningOpRef<ModuleOp> &part : parts)
    for (Operation &op : llvm::make_early_inc_range(*part.get().getBody())) {
      // Several may have declared the same function of a library.
      if (cast<SymbolOpInterface>(op).isDeclaration() &&
          symbols.lookup(SymbolTable::getSymbolName(&op)))
        continue;
      op.remove();
      symbols.insert(&op);
    }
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
    SmallVector<OwningOpRef<ModuleOp>> parts = splitOffKernels(getOperation());
    SmallVector<ModuleOp> modules = {getOperation()};
    for (OwningOpRef<ModuleOp> &part : parts)
      modules.push_back(*part);
    auto convert = [&](ModuleOp module) {
      if (failed(convertOps(module, runtimeHeap)))
        return failure();
      removeDescriptors(module);
      return success();
    };
    if (failed(failableParallelForEach(&getContext(), modules, convert)))
      signalPassFailure();
    joinParts(getOperation(), parts);
  }
};
} // namespace
