//===- ShareKernels.cpp - One function for equal ops on buffers -----------===//
//
// An op is a few lines until it is emitted, and then hundreds. So equal ops are
// found first, and all later passes see one of them:
//
//   linalg.generic ins(%a) outs(%b) {...}  =>  call @shared_generic(%a, %b)
//   linalg.generic ins(%c) outs(%d) {...}      call @shared_generic(%c, %d)
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/OpRun.h"
#include "Codegen/Common/Regions.h"
#include "PassDialects.h"
#include "Tasks.h"
#include "qops/Dialect/IR/Checks.h"

namespace mlir::qops {
#define GEN_PASS_DEF_SHAREKERNELSPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static bool becomesLoops(Operation *op) {
  return (isa<linalg::LinalgOp, memref::CopyOp>(op) || isTaskLoop(op) ||
          isa_and_present<qkernel::QKernelDialect>(op->getDialect())) &&
         op->getNumResults() == 0 && !anyOpIn(op, [](Operation *nested) {
           return isCheck(nested) || isa<CallOpInterface>(nested);
         });
}

/// The lengths of grouped weights depend on their values, and the kernel reads
/// them from a table. So among layers of one schedule they become `?`.
static void hideGroupedLengths(ModuleOp module) {
  llvm::MapVector<Attribute, SmallVector<qkernel::PackedContractOp>> layers;
  module.walk([&](qkernel::PackedContractOp op) {
    if (op.getOutput() && op.getWeightsLayout().hasGroups())
      layers[op.getSchedule()].push_back(op);
  });
  layers.remove_if([](const auto &alike) { return alike.second.size() == 1; });
  for (ArrayRef<qkernel::PackedContractOp> alike :
       llvm::make_second_range(layers))
    for (qkernel::PackedContractOp op : alike) {
      OpBuilder b(op);
      for (OpOperand *use :
           {&op.getWeightsMutable(), &op.getTablesMutable()[1]}) {
        auto type = cast<MemRefType>(use->get().getType());
        if (type.getRank() == 1)
          use->set(memref::CastOp::create(
              b, op.getLoc(), type.clone(ShapedType::kDynamic), use->get()));
      }
    }
}

/// Such an op gains nothing from seeing where its buffers come from.
static bool isStaticKernel(Operation *op) {
  if (isTaskLoop(op))
    return true;
  if (auto product = dyn_cast<qkernel::PackedContractOp>(op))
    return ShapedType::isStaticShape(product.getParallelSizes()) &&
           ShapedType::isStaticShape(product.getReductionSizes());
  return isa_and_present<qkernel::QKernelDialect>(op->getDialect()) &&
         llvm::all_of(op->getOperandTypes(), [](Type type) {
           auto buffer = dyn_cast<MemRefType>(type);
           return !buffer || buffer.hasStaticShape();
         });
}

/// Layers of one shape differ in their scales. No instruction is chosen by the
/// value of a factor or a divisor, as it is by that of a bound or a zero point.
static bool isScale(OpOperand &use) {
  return use.get().getType().isF32() &&
         isa<arith::MulFOp, arith::DivFOp, math::FmaOp>(use.getOwner());
}

namespace {
struct ShareKernelsPass : qops::impl::ShareKernelsPassBase<ShareKernelsPass> {
  using Base::Base;

  void runOnOperation() override {
    hideGroupedLengths(getOperation());
    std::vector<OpRun> runs;
    for (auto function : getOperation().getOps<func::FuncOp>())
      function.walk<WalkOrder::PreOrder>([&](Operation *op) {
        if (becomesLoops(op))
          runs.emplace_back(op, isScale);
        // The ops in a loop may be so small that a call would show.
        return isa<func::FuncOp, scf::IfOp>(op) ? WalkResult::advance()
                                                : WalkResult::skip();
      });
    SmallVector<EqualRuns> sets = findEqualRuns(runs);
    size_t repeats = 0;
    for (const EqualRuns &equal : sets)
      repeats += equal.size() - 1;
    if (repeats < leastRepeats)
      return;
    // In a function of its own, a kernel can be compiled by another thread.
    DenseSet<const OpRun *> shared;
    for (const EqualRuns &equal : sets)
      shared.insert_range(equal);
    for (const OpRun &run : runs)
      if (!shared.contains(&run) && isStaticKernel(run.getOps().front()))
        sets.push_back({&run});
    SymbolTable symbols(getOperation());
    for (const EqualRuns &equal : sets)
      shareRuns(equal,
                ("shared_" +
                 equal.front()->getOps().front()->getName().stripDialect())
                    .str(),
                symbols);
  }
};
} // namespace
