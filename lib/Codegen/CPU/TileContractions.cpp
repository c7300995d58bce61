//===- TileContractions.cpp - Contractions to kernels ---------------------===//
//
// Replaces each contraction, with the op that initializes it and the
// elementwise op that reads it, by one kernel: match, schedule, pack, emit.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/Epilogue.h"
#include "Codegen/Common/LoadTime.h"
#include "Codegen/Common/TargetOption.h"
#include "Codegen/PassDialects.h"
#include "KernelRequests.h"
#include "TimeSteps.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {
#define GEN_PASS_DEF_TILECONTRACTIONSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

namespace {
struct TileContractionsPass
    : qops::impl::TileContractionsPassBase<TileContractionsPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<CpuTarget> cpu = lookupTarget<CpuTarget>(target, getOperation());
    if (failed(cpu))
      return signalPassFailure();
    getOperation().walk([&](func::FuncOp function) {
      if (failed(tileAll(function, *cpu)))
        signalPassFailure();
    });
  }

  LogicalResult tileAll(func::FuncOp function, const CpuTarget &cpu);
  void replace(const SumOfProducts &products, const KernelChoice &choice);
};
} // namespace

void TileContractionsPass::replace(const SumOfProducts &products,
                                   const KernelChoice &choice) {
  linalg::GenericOp op = products.op, epilogue = findEpilogue(products);
  TensorBuilder b(op.getLoc(), epilogue ? epilogue : op);
  Sizes sizes = getLoopSizes(b, op);
  if (profile)
    beginStep(b);
  Value result = choice.emit(b, epilogue, choice.taskSize);
  if (profile)
    endContractionStep(b, choice.name, sizes);
  replaceWithKernel(b, products, epilogue, result);
}

LogicalResult TileContractionsPass::tileAll(func::FuncOp function,
                                            const CpuTarget &cpu) {
  FailureOr<SmallVector<KernelRequest, 0>> requests = getRequests(function);
  if (failed(requests))
    return failure();
  // Asked before anything changes, which would make the analysis stale.
  LoadTimeAnalysis analysis(function);
  auto areLoadTime =
      llvm::map_to_vector(*requests, [&](const KernelRequest &request) {
        Value weights = request.products.weights.data.value;
        return analysis.isLoadTime(weights) &&
               cast<ShapedType>(weights.getType()).hasStaticShape();
      });

  for (auto [request, hasLoadTimeWeights] : llvm::zip(*requests, areLoadTime)) {
    linalg::GenericOp op = request.products.op;
    bool isRequested = !request.schedule.empty();
    bool isListed = remarks && !op->hasAttr(kSumBlockAttrName);
    // Matched again, since the kernels before it have replaced its operands.
    std::optional<SumOfProducts> products = SumOfProducts::match(op);
    std::vector<KernelChoice> ranked;
    if (products)
      ranked = rankKernels(*products, hasLoadTimeWeights, isRequested, cpu);
    if (ranked.empty() && !isRequested) {
      if (isListed)
        emitRemark(op.getLoc()) << "no schedule: runs as plain vector loops";
      continue;
    }
    FailureOr<KernelChoice> choice = chooseKernel(request, ranked, cpu);
    if (failed(choice) || !products)
      return failure();
    if (isListed)
      emitRemark(op.getLoc())
          << "schedule \"" << choice->name
          << (choice->taskSize ? "/" + std::to_string(choice->taskSize) : "")
          << '"';
    replace(*products, *choice);
  }
  return success();
}
