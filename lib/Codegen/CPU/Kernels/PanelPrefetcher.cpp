//===- PanelPrefetcher.cpp - Prefetching the next weights -----------------===//

#include "PanelPrefetcher.h"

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

void PanelPrefetcher::prefetch(ScalarBuilder &b, Value step,
                               int64_t count) const {
  Value first = b.add(origin, b.mul(step, share));
  for (int64_t offset = 0; offset < count * share;
       offset += kCacheLineBytes / getElementBytes(weights))
    memref::PrefetchOp::create(b, weights, b.add(first, offset),
                               /*isWrite=*/false, /*localityHint=*/2,
                               /*isDataCache=*/true);
}
