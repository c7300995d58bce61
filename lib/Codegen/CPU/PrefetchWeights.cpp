//===- PrefetchWeights.cpp - Fetching a layer's weights early -------------===//
//
// In ResNet-50, a Winograd conv on 14x14 pixels needs 4.7 MB of weights faster
// than memory gives them, while the 1x1 convs around it leave memory idle. So
// those fetch its weights into the last cache:
//
//   packed_contract ... weights %a        ... weights %a prefetch %c[0 : n/2]
//   packed_contract ... weights %b   =>   ... weights %b prefetch %c[n/2 : n]
//   packed_contract ... weights %c        ... weights %c
//
// A kernel that has no time for all of its part takes an even sample. The later
// kernel then reads the rest from memory at an even rate.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/Contraction.h"
#include "CostModel.h"
#include "PassDialects.h"

namespace mlir::qops {
#define GEN_PASS_DEF_PREFETCHWEIGHTSPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

namespace {
/// A contraction of static size, whose weights outlive a call.
struct WeightedLayer {
  qkernel::PackedContractOp op;
  double bytes;
  /// At the peak of the target's dot product.
  double cycles;
  bool canPrefetch;
};
} // namespace

static std::optional<WeightedLayer> matchLayer(qkernel::PackedContractOp op) {
  Contraction c(op);
  auto type = dyn_cast<MemRefType>(op.getWeights().getType());
  std::optional<CpuTarget> target =
      llvm::expectedToOptional(CpuTarget::lookup(op.getSchedule().getTarget()));
  Operation *source = op.getWeights().getDefiningOp();
  if (!target || !type || !type.hasStaticShape() ||
      ShapedType::isDynamicShape(c.loopSizes) ||
      !(source ? isa<memref::GetGlobalOp>(source)
               : op.getWeights().getParentBlock() == op->getBlock()))
    return std::nullopt;
  double products = 1;
  for (int64_t size : c.loopSizes)
    products *= static_cast<double>(size);
  auto direct = dyn_cast<qkernel::DirectAttr>(op.getSchedule());
  const DotInstruction *dot =
      direct ? target->findDot(direct.getInstruction()) : nullptr;
  // Two instructions in a cycle.
  int64_t productsPerCycle = 2 * target->getLanes() * (c.isFloat() ? 1 : 4);
  return WeightedLayer{op,
                       static_cast<double>(type.getNumElements() *
                                           getElementBytes(op.getWeights())),
                       products / static_cast<double>(productsPerCycle),
                       dot && dot->accumulates && dot->stepsPerLoad == 1 &&
                           !op.getPrefetch()};
}

/// Shares the weights of `layer` among `helpers`, by their cycles.
static void sharePrefetching(WeightedLayer layer,
                             ArrayRef<WeightedLayer> helpers) {
  double total = 0, done = 0;
  for (const WeightedLayer &helper : helpers)
    total += helper.cycles;
  TensorBuilder b(layer.op.getLoc(), helpers.front().op);
  Value weights = layer.op.getWeights();
  if (Operation *global = weights.getDefiningOp())
    weights = b.clone(*global)->getResult(0);
  weights = b.flatten(weights);
  int64_t count = cast<MemRefType>(weights.getType()).getNumElements(),
          begin = 0;
  for (WeightedLayer helper : helpers) {
    done += helper.cycles;
    int64_t end = std::llround(static_cast<double>(count) * done / total);
    b.setInsertionPoint(helper.op);
    helper.op.getPrefetchMutable().assign(memref::SubViewOp::create(
        b, weights, ArrayRef<int64_t>{begin}, ArrayRef<int64_t>{end - begin},
        ArrayRef<int64_t>{1}));
    begin = end;
  }
}

namespace {
struct PrefetchWeightsPass
    : qops::impl::PrefetchWeightsPassBase<PrefetchWeightsPass> {
  using Base::Base;

  void runOnOperation() override {
    for (Block &block : getOperation().getBody())
      prefetchIn(block);
  }

  void prefetchIn(Block &block) {
    SmallVector<WeightedLayer> layers;
    double bytes = 0;
    for (auto op : block.getOps<qkernel::PackedContractOp>())
      if (std::optional<WeightedLayer> layer = matchLayer(op))
        bytes += layers.emplace_back(*layer).bytes;
    if (bytes <= static_cast<double>(cachedBytes))
      return;

    // The layers since the last one that waits for memory.
    SmallVector<WeightedLayer> helpers;
    for (const WeightedLayer &layer : layers) {
      if (layer.bytes <= kMemoryBytesPerCycle * layer.cycles) {
        if (layer.canPrefetch && layer.cycles > 0)
          helpers.push_back(layer);
        continue;
      }
      size_t count = 0;
      for (double missing =
               layer.bytes - layer.cycles * kMemoryBytesPerCycle / 2;
           missing > 0 && count < helpers.size();)
        missing -=
            kPrefetchBytesPerCycle * helpers[helpers.size() - ++count].cycles;
      if (count > 0)
        sharePrefetching(layer, ArrayRef(helpers).take_back(count));
      helpers.clear();
    }
  }
};
} // namespace
