//===- PanelPrefetcher.cpp - Prefetching the next weights -----------------===//

#include "PanelPrefetcher.h"

#include "Codegen/CPU/CostModel.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "qops/Target/CpuTarget.h"

using namespace mlir;
using namespace mlir::qops;

PanelPrefetcher::PanelPrefetcher(ScalarBuilder &b, Value weights,
                                 int64_t stepSize, Value begin, Value end,
                                 Value next, Value tile, int64_t tiles)
    : weights(weights), share(llvm::divideCeilSigned(stepSize, tiles)) {
  Value part =
      b.min(tile, b.index(llvm::divideCeilSigned(stepSize, share) - 1));
  Value start = b.sub(b.mul(part, b.sub(end, begin)), begin);
  origin = b.add(b.mul(next, stepSize), b.mul(start, share));
}

/// Fetches `count` elements from `first` into the L2 cache.
static void prefetchElements(ScalarBuilder &b, Value buffer, Value first,
                             int64_t count) {
  for (int64_t offset = 0; offset < count;
       offset += kCacheLineBytes / getElementBytes(buffer))
    memref::PrefetchOp::create(b, buffer, b.add(first, offset),
                               /*isWrite=*/false, /*localityHint=*/2,
                               /*isDataCache=*/true);
}

void PanelPrefetcher::prefetch(ScalarBuilder &b, Value step,
                               int64_t count) const {
  prefetchElements(b, weights, b.add(origin, b.mul(step, share)),
                   count * share);
}

void PanelPrefetcher::openLaterPage(ScalarBuilder &b, Value step) const {
  // With less for each step, the prefetches keep ahead by themselves.
  constexpr int64_t kPageBytes = 4096, kLeastShareBytes = 16;
  int64_t page = kPageBytes / getElementBytes(weights);
  if (share * getElementBytes(weights) < kLeastShareBytes)
    return;
  Value ahead = b.add(b.add(origin, b.mul(step, share)), 2 * page);
  prefetchElements(b, weights, b.both(ahead, b.index(-page)), 1);
}

LayerPrefetcher::LayerPrefetcher(ScalarBuilder &b, Value buffer, Value tile,
                                 int64_t tiles, Value firstStep, int64_t steps,
                                 int64_t stepCycles)
    : buffer(buffer) {
  int64_t part = cast<MemRefType>(buffer.getType()).getNumElements() / tiles;
  share =
      std::min(llvm::divideCeilSigned(part, steps),
               kPrefetchBytesPerCycle * stepCycles / getElementBytes(buffer));
  origin = b.sub(b.mul(tile, part), b.mul(firstStep, share));
}

void LayerPrefetcher::prefetch(ScalarBuilder &b, Value step,
                               int64_t count) const {
  prefetchElements(b, buffer, b.add(origin, b.mul(step, share)), count * share);
}
