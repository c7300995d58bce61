//===- TimeSteps.cpp - Calls that time each kernel ------------------------===//
//
// Ops are timed before they become loops, while their work is plain to see, and
// whether or not they are large enough to become kernels:
//
//                                    call @qopsBeginStep()
//   linalg.generic ...        =>     linalg.generic ...
//                                    call @qopsEndStep(step, bytes)
//
//===----------------------------------------------------------------------===//

#include "TimeSteps.h"

#include "Codegen/Common/Accesses.h"
#include "Families.h"
#include "Kernels/Blockwise/BlockwiseSchedule.h"
#include "PassDialects.h"
#include "RuntimeCalls.h"
#include "Tasks.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "llvm/Support/Path.h"

namespace mlir::qops {
#define GEN_PASS_DEF_TIMESTEPSPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

constexpr StringLiteral kBegin = "qopsBeginStep", kEnd = "qopsEndStep";

static bool calls(Operation *op, StringRef name) {
  auto call = dyn_cast<func::CallOp>(op);
  return call && call.getCallee() == name;
}

/// How often the body of `op` runs `nested`; null if that depends on the data.
static Value countExecutions(TensorBuilder &b, linalg::GenericOp op,
                             Operation *nested) {
  Sizes counts = getLoopSizes(b, op);
  for (Operation *parent = nested->getParentOp(); parent != op;
       parent = parent->getParentOp()) {
    if (!isa<LoopLikeOpInterface>(parent))
      continue;
    auto loop = dyn_cast<scf::ForOp>(parent);
    if (!loop || !loop.getInductionVar().getType().isIndex() ||
        llvm::any_of(loop->getOperands().take_front(3), [&](Value bound) {
          return op->isAncestor(bound.getParentRegion()->getParentOp());
        }))
      return {};
    counts.push_back(arith::CeilDivSIOp::create(
        b, b.sub(loop.getUpperBound(), loop.getLowerBound()), loop.getStep()));
  }
  return b.product(counts);
}

/// The bytes that `op` reads or writes, each counted once; -1 if that depends
/// on the data.
static Value countBytes(TensorBuilder &b, Operation *op) {
  // The most elements that are touched in each buffer; null for all of them.
  llvm::MapVector<Value, Value> touched;
  auto generic = dyn_cast<linalg::GenericOp>(op);
  WalkResult search = op->walk([&](Operation *nested) {
    for (Value buffer : nested->getOperands()) {
      if (!isa<MemRefType>(buffer.getType()) || isa<memref::DimOp>(nested) ||
          op->isAncestor(buffer.getParentRegion()->getParentOp()))
        continue;
      if (!generic || !isa<memref::LoadOp>(nested)) {
        touched[buffer] = {};
        continue;
      }
      Value executions = countExecutions(b, generic, nested);
      if (!executions)
        return WalkResult::interrupt();
      auto [entry, isNew] = touched.try_emplace(buffer, executions);
      if (!isNew && entry->second)
        entry->second = b.add(entry->second, executions);
    }
    return WalkResult::advance();
  });
  if (search.wasInterrupted())
    return b.index(-1);

  Value bytes = b.index(0);
  for (auto [buffer, limit] : touched) {
    Value elements = b.product(getValueOrCreateConstantIndexOp(
        b, b.getLoc(), memref::getMixedSizes(b, b.getLoc(), buffer)));
    int64_t width = getElementBytes(buffer);
    bytes =
        b.add(bytes, b.mul(limit ? b.min(elements, limit) : elements, width));
  }
  return bytes;
}

/// The name of the layer at `location`, or else "model.mlir:4".
static std::string getLayer(Location location) {
  if (auto name = location->findInstanceOf<NameLoc>())
    return name.getName().str();
  auto file = location->findInstanceOf<FileLineColLoc>();
  if (!file)
    return "";
  return (llvm::sys::path::filename(file.getFilename().getValue()) + ":" +
          Twine(file.getLine()))
      .str();
}

/// Adds the functions that `call` runs to `kernels`.
static void listKernels(func::CallOp call, const SymbolTable &symbols,
                        SmallVector<StringRef> &kernels) {
  Operation *callee = symbols.lookup(call.getCallee());
  if (!callee || !callee->hasAttr(kSharedAttrName))
    return kernels.push_back(call.getCallee());
  callee->walk(
      [&](func::CallOp inner) { listKernels(inner, symbols, kernels); });
}

void qops::listSteps(ModuleOp module) {
  SymbolTable symbols(module);
  SmallVector<Attribute> steps;
  SmallVector<StringRef> kernels;
  module.walk<WalkOrder::PreOrder>([&](func::CallOp call) {
    if (calls(call, kBegin))
      kernels.clear();
    else if (!calls(call, kEnd))
      listKernels(call, symbols, kernels);
    if (!calls(call, kEnd))
      return;
    // A contraction may call more than its main kernel: to transform its input,
    // to copy it, or to request permission for AMX.
    auto schedule = call->getAttrOfType<StringAttr>(kTimedKernelAttrName);
    const auto *main = llvm::find_if(kernels, [&](StringRef kernel) {
      return !schedule || kernel.starts_with(schedule);
    });
    std::string name = main != kernels.end() ? main->str()
                       : schedule            ? schedule.str() + " (inline)"
                                             : "(inline)";
    ScalarBuilder b(call.getLoc(), call);
    call.setOperand(0, b.index(static_cast<int64_t>(steps.size())));
    steps.push_back(b.getArrayAttr({b.getStringAttr(name),
                                    b.getStringAttr(getLayer(call.getLoc())),
                                    b.getBoolAttr(schedule != nullptr)}));
  });
  if (!steps.empty())
    module->setAttr(kStepsAttrName, ArrayAttr::get(module.getContext(), steps));
}

/// Puts `op` between the two calls, and returns the second.
static func::CallOp timeStep(ScalarBuilder &b, Operation *op, Value work) {
  callRuntime(b, kBegin, {});
  b.setInsertionPointAfter(op);
  return callRuntime(b, kEnd, {b.index(0), work});
}

/// A contraction's work is a multiply and an add at each position of its loops.
static LogicalResult timeContraction(qkernel::PackedContractOp op) {
  if (failed(verifySchedule(op, op.getSchedule(), lookupCpuFamily)))
    return failure();
  Contraction c(op);
  std::string name =
      lookupCpuFamily(op, op.getSchedule())->getName(c, op.getSchedule());
  ScalarBuilder b(op.getLoc(), op);
  timeStep(b, op, b.mul(b.product(c.getSizes(b)), 2))
      ->setDiscardableAttr(kTimedKernelAttrName, b.getStringAttr(name));
  return success();
}

/// A chain's work includes the rows that several bands compute.
static void timeChain(scf::ForallOp bands) {
  ScalarBuilder b(bands.getLoc(), bands);
  int64_t work = 0;
  for (auto kernel : bands.getBody()->getOps<qkernel::PackedContractOp>())
    if (Contraction c(kernel); ShapedType::isStaticShape(c.loopSizes))
      work += 2 * llvm::product_of(c.loopSizes);
  if (auto layers = dyn_cast<FusedLoc>(bands.getLoc())) {
    std::string first = getLayer(layers.getLocations().front()),
                last = getLayer(layers.getLocations().back());
    if (first != last)
      b.setLoc(NameLoc::get(b.getStringAttr(first + " to " + last)));
  }
  timeStep(b, bands, b.mul(bands.getUpperBound(b).front(), work))
      ->setDiscardableAttr(kTimedKernelAttrName,
                           bands->getAttr(kKernelAttrName));
}

static void timeBlockProduct(qkernel::BlockContractOp op) {
  TensorBuilder b(op.getLoc(), op);
  timeStep(b, op, b.mul(b.product(b.sizes(op.getInput())), 2 * op.getColumns()))
      ->setDiscardableAttr(kTimedKernelAttrName, b.getStringAttr(getKernelName(
                                                     op.getScheduleAttr())));
}

namespace {
struct TimeStepsPass : qops::impl::TimeStepsPassBase<TimeStepsPass> {
  void runOnOperation() override {
    SmallVector<Operation *> steps;
    getOperation().walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!isa<linalg::LinalgOp, memref::CopyOp, scf::ForallOp,
               qkernel::AttentionOp, qkernel::PackedContractOp,
               qkernel::BlockContractOp, qkernel::GroupWeightsOp>(op))
        return WalkResult::advance();
      steps.push_back(op);
      return WalkResult::skip();
    });
    for (Operation *op : steps) {
      TensorBuilder b(op->getLoc(), op);
      auto contraction = dyn_cast<qkernel::PackedContractOp>(op);
      if (auto product = dyn_cast<qkernel::BlockContractOp>(op);
          product && product.getSchedule())
        timeBlockProduct(product);
      else if (isTaskLoop(op))
        timeChain(cast<scf::ForallOp>(op));
      else if (!contraction)
        timeStep(b, op, countBytes(b, op));
      else if (failed(timeContraction(contraction)))
        return signalPassFailure();
    }
  }
};
} // namespace
