//===- PanelPrefetcher.cpp - Prefetching the next weights -----------------===//

#include "PanelPrefetcher.h"

#include "Codegen/CPU/CostModel.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "qops/Target/CpuTarget.h"

#include <numeric>

using namespace mlir;
using namespace mlir::qops;

PanelPrefetcher::PanelPrefetcher(ScalarBuilder &b, Value weights,
                                 int64_t stepSize, Value begin, Value end,
                                 Value tile, int64_t tiles)
    : weights(weights) {
  int64_t parts = std::gcd(int64_t{1} << llvm::Log2_64(tiles), stepSize);
  share = stepSize / parts;
  Value part = b.min(tile, b.index(parts - 1));
  Value start = b.sub(b.mul(part, b.sub(end, begin)), begin);
  origin = b.add(b.mul(end, stepSize), b.mul(start, share));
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
