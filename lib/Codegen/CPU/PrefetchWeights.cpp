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
// A layer with few weights has that trouble in its first task, which reads them
// all. The kernel before it fetches those too.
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
  /// The part of them in which it reads each weight for the first time.
  double coldCycles;
  /// The bytes that memory could give it beside its own weights.
  double spareBytes;
  bool canPrefetch;
  bool isPrefetched = false;
};
} // namespace

/// The share of a layer's cycles in which its first rows meet all its weights.
static double getColdShare(const Contraction &c, qkernel::ScheduleAttr s) {
  auto rows = static_cast<double>(
      llvm::product_of(ArrayRef(c.loopSizes).take_front(c.columnDim)));
  int64_t taskRows = s.getTask();
  // Winograd takes about 2 / tile of the cycles of a direct kernel.
  double pace = 1;
  if (auto winograd = dyn_cast<qkernel::WinogradAttr>(s)) {
    taskRows *= winograd.getTile() * winograd.getTile();
    pace = 2 / static_cast<double>(winograd.getTile());
  }
  return taskRows ? pace * std::min(static_cast<double>(taskRows) / rows, 1.0)
                  : 1;
}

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
  double cycles = products / static_cast<double>(productsPerCycle);
  auto bytes = static_cast<double>(type.getNumElements() *
                                   getElementBytes(op.getWeights()));
  double spareBytes = kPrefetchBytesPerCycle * cycles - bytes;
  return WeightedLayer{op,
                       bytes,
                       cycles,
                       cycles * getColdShare(c, op.getSchedule()),
                       spareBytes,
                       dot && dot->accumulates && dot->stepsPerLoad == 1 &&
                           spareBytes > 0 && !op.getPrefetch()};
}

/// Shares the weights of `layer` among `helpers`, by what they can spare.
static void sharePrefetching(WeightedLayer layer,
                             ArrayRef<WeightedLayer> helpers) {
  double total = 0, done = 0;
  for (const WeightedLayer &helper : helpers)
    total += helper.spareBytes;
  TensorBuilder b(layer.op.getLoc(), helpers.front().op);
  Value weights = layer.op.getWeights();
  if (Operation *global = weights.getDefiningOp())
    weights = b.clone(*global)->getResult(0);
  weights = b.flatten(weights);
  int64_t count = cast<MemRefType>(weights.getType()).getNumElements(),
          begin = 0;
  for (WeightedLayer helper : helpers) {
    done += helper.spareBytes;
    int64_t end = std::llround(static_cast<double>(count) * done / total);
    b.setInsertionPoint(helper.op);
    helper.op.getPrefetchMutable().assign(memref::SubViewOp::create(
        b, weights, ArrayRef<int64_t>{begin}, ArrayRef<int64_t>{end - begin},
        ArrayRef<int64_t>{1}));
    begin = end;
  }
}

/// Finds helpers for the layers that memory cannot feed at all.
static void feedHungryLayers(MutableArrayRef<WeightedLayer> layers) {
  // The layers since the last such one.
  SmallVector<WeightedLayer> helpers;
  for (WeightedLayer &layer : layers) {
    if (layer.bytes <= kMemoryBytesPerCycle * layer.cycles) {
      if (layer.canPrefetch)
        helpers.push_back(layer);
      continue;
    }
    size_t count = 0;
    for (double missing = layer.bytes - layer.cycles * kMemoryBytesPerCycle / 2;
         missing > 0 && count < helpers.size();)
      missing -= helpers[helpers.size() - ++count].spareBytes;
    layer.isPrefetched = count > 0;
    if (layer.isPrefetched)
      sharePrefetching(layer, ArrayRef(helpers).take_back(count));
    helpers.clear();
  }
}

/// Finds a helper for each layer that would wait during its first task.
static void warmColdStarts(ArrayRef<WeightedLayer> layers) {
  // Weights that come earlier would leave the L2 cache again.
  constexpr size_t kFarthestHelper = 2;
  // A kernel that needs fewer is served by the hardware's prefetcher.
  constexpr double kColdBytesPerCycle = 1;
  for (size_t index : llvm::seq(layers.size())) {
    const WeightedLayer &layer = layers[index];
    if (layer.isPrefetched ||
        layer.bytes <= kColdBytesPerCycle * layer.coldCycles)
      continue;
    auto before =
        llvm::reverse(layers.take_front(index).take_back(kFarthestHelper));
    auto helper = llvm::find_if(before, [&](WeightedLayer other) {
      return other.canPrefetch && !other.op.getPrefetch() &&
             layer.bytes <= other.spareBytes;
    });
    if (helper != before.end())
      sharePrefetching(layer, *helper);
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
    feedHungryLayers(layers);
    warmColdStarts(layers);
  }
};
} // namespace
