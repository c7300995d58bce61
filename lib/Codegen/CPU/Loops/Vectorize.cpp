//===- Vectorize.cpp - Vectorizing the ops that are not kernels -----------===//
//
// Takes each linalg op and copy on buffers, merges the loops that are
// contiguous, picks the loop to vectorize, and emits vector loops. An op that
// has to stay scalar gets a warning.
//
//===----------------------------------------------------------------------===//

#include "ByteGathers.h"
#include "Codegen/CPU/CostModel.h"
#include "Codegen/CPU/PassDialects.h"
#include "Codegen/Common/LaneEmitter.h"
#include "Codegen/Common/LoopForms.h"
#include "Codegen/Common/Regions.h"
#include "Codegen/Common/TargetOption.h"
#include "ShortTransposes.h"
#include "TransposeKernel.h"
#include "VectorLoops.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"
#include "qops/Dialect/IR/FloatSums.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {
#define GEN_PASS_DEF_VECTORIZEPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// Roughly the ops for each element, if loop `dim` is vectorized by `width`.
static double estimateCost(linalg::GenericOp op, unsigned dim, int64_t width) {
  auto ops = static_cast<double>(op.getBody()->getOperations().size());
  double perLane = 0;
  for (const Access &access : getAccesses(op)) {
    ops += 1;
    if (moves(access, dim) && !access.indices.back().isFunctionOfDim(dim))
      perLane += 1;
  }
  // A load inside the body is likely contiguous only along the last loop.
  op.walk(
      [&](memref::LoadOp) { perLane += dim + 1 == op.getNumLoops() ? 0 : 1; });
  return perLane + ops / static_cast<double>(width);
}

static int64_t getFullWidth(linalg::GenericOp op, const CpuTarget &target) {
  // Four registers of 32-bit lanes narrow to one of bytes. A loop over an
  // embedding bag has an overhead for each row, and amortizes it over as many
  // accumulators as fit in registers.
  bool hasLongLoop = anyOpIn(op, [](Operation *nested) {
    auto loop = dyn_cast<scf::ForOp>(nested);
    return loop && !getConstantIntValue(loop.getUpperBound());
  });
  // A polynomial also needs registers for its coefficients.
  bool hasPolynomial =
      llvm::range_size(op.getBody()->getOps<math::FmaOp>()) > 4;
  return target.getLanes() * (hasLongLoop     ? 8
                              : hasPolynomial ? target.vectorRegisters / 16
                                              : 4);
}

/// None if the op has more than one iteration, but cannot be vectorized.
static std::optional<LaneChoice> chooseLanes(linalg::GenericOp op,
                                             ArrayRef<Value> sizes,
                                             const CpuTarget &target) {
  if (llvm::all_of(sizes, [](Value size) { return estimateSize(size) <= 1; }))
    return LaneChoice();
  SmallVector<unsigned> reductions;
  op.getReductionDims(reductions);
  if (!reductions.empty()) {
    std::optional<unsigned> dim = findReducedLanes(op);
    // One chain of floats is scalar by definition.
    if (!dim && op.getNumParallelLoops() == 0 && FloatSum::of(op, 0))
      return LaneChoice();
    if (!dim || !LaneEmitter::canEmit(op, *dim) ||
        llvm::any_of(op.getDpsInitsMutable(), [&](OpOperand &output) {
          AffineMap map = op.getMatchingIndexingMap(&output);
          return llvm::any_of(
              reductions, [&](unsigned d) { return map.isFunctionOfDim(d); });
        }))
      return std::nullopt;
    uint64_t size =
        std::clamp<int64_t>(estimateSize(sizes[*dim]), 1, kPartialSums);
    // Partial sums that get no term are 0, and can be left out.
    return LaneChoice{*dim, static_cast<int64_t>(isInterleaved(op)
                                                     ? llvm::bit_ceil(size)
                                                     : llvm::bit_floor(size))};
  }

  std::optional<LaneChoice> best;
  double leastCost = INFINITY;
  for (unsigned dim : llvm::reverse(llvm::seq(op.getNumLoops()))) {
    int64_t width = getFullWidth(op, target);
    if (std::optional<int64_t> size = getConstantIntValue(sizes[dim]))
      width = std::clamp<int64_t>(*size, 1, width);
    bool writesEachOnce =
        llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &output) {
          return op.getMatchingIndexingMap(&output).isFunctionOfDim(dim);
        });
    double cost = estimateCost(op, dim, width);
    if (cost < leastCost && writesEachOnce && LaneEmitter::canEmit(op, dim)) {
      leastCost = cost;
      best = {dim, width};
    }
  }
  return best;
}

/// Whether `op` writes a flat result that exceeds the L2 cache of a Xeon, which
/// fetches too few lines ahead of its stores.
static bool waitsForStores(linalg::GenericOp op, const CpuTarget &target) {
  if (!isLikeXeon(target) || op.getNumLoops() != 1 || op.getNumDpsInits() != 1)
    return false;
  OpOperand *result = op.getDpsInitOperand(0);
  return op.getMatchingIndexingMap(result).isIdentity() &&
         getElementTypeOrSelf(result->get()).isIntOrFloat() &&
         op.getShape(result).front() >
             target.l2Bytes / getElementBytes(result->get());
}

/// A small pool of bytes spends more on its loops than on its taps.
static void unrollSmallWindow(linalg::GenericOp op) {
  constexpr int64_t kMostTaps = 9;
  SmallVector<scf::ForOp> loops;
  int64_t taps = 1;
  op.walk([&](scf::ForOp loop) {
    std::optional<APInt> count = loop.getStaticTripCount();
    bool isShort = count && count->ugt(0) && count->ule(kMostTaps) &&
                   taps <= kMostTaps && loop.getNumResults() == 1 &&
                   loop.getResult(0).getType().isInteger(8);
    taps = isShort ? taps * count->getSExtValue() : INT32_MAX;
    loops.push_back(loop);
  });
  if (taps <= kMostTaps)
    for (scf::ForOp loop : loops)
      (void)loopUnrollFull(loop);
}

namespace {
struct VectorizePass : qops::impl::VectorizePassBase<VectorizePass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<CpuTarget> cpu = lookupTarget<CpuTarget>(target, getOperation());
    if (failed(cpu))
      return signalPassFailure();
    forEachBufferOp(getOperation(),
                    [&](linalg::GenericOp op) { vectorize(op, *cpu); });
    formByteGathers(getOperation());
  }

  static void vectorize(linalg::GenericOp op, const CpuTarget &cpu) {
    unrollSmallWindow(op);
    TensorBuilder b(op.getLoc(), op);
    auto emitWithoutTiles = [&] {
      emitShortTranspose(b, op, cpu, [&](linalg::GenericOp plain) {
        emitLoops(b, plain, cpu);
      });
    };
    if (failed(emitTransposeKernel(b, op, cpu, emitWithoutTiles)))
      emitWithoutTiles();
  }

  static void emitLoops(TensorBuilder &b, linalg::GenericOp op,
                        const CpuTarget &cpu) {
    std::optional<LaneChoice> lanes = chooseLanes(op, getLoopSizes(b, op), cpu);
    if (!lanes)
      emitWarning(op.getLoc())
          << "this op has no vector form, and runs as scalar loops";
    if (lanes)
      lanes->prefetchesResult = waitsForStores(op, cpu);
    emitVectorLoops(b, op, lanes.value_or(LaneChoice()));
  }
};
} // namespace
