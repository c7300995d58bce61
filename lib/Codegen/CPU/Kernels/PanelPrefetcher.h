//===- PanelPrefetcher.h - Prefetching the next weights ---------*- C++ -*-===//
//
// The first tile to use a panel of weights would stall on memory or the L3
// cache, while later tiles find it in a nearer cache. So each tile of a task
// prefetches its share of the next panel, which follows in memory, a little at
// each step. That pays where the weights are large, or come from memory.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_PANELPREFETCHER_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_PANELPREFETCHER_H

#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

/// Below this many tiles in a task, one step would have to prefetch several
/// cache lines.
constexpr int64_t kLeastTilesToPrefetch = 4;

class PanelPrefetcher {
public:
  /// For the `tile`th of `tiles` that each read `weights`, a flat buffer, from
  /// step `begin` to `end`. Together they fetch as many steps from `next` on. A
  /// step is `stepSize` elements.
  PanelPrefetcher(ScalarBuilder &b, Value weights, int64_t stepSize,
                  Value begin, Value end, Value next, Value tile,
                  int64_t tiles);

  /// For a next panel that starts at `end`.
  PanelPrefetcher(ScalarBuilder &b, Value weights, int64_t stepSize,
                  Value begin, Value end, Value tile, int64_t tiles)
      : PanelPrefetcher(b, weights, stepSize, begin, end, end, tile, tiles) {}

  /// Emits the prefetches that belong to `count` steps from `step`.
  void prefetch(ScalarBuilder &b, Value step, int64_t count) const;

  /// Fetches one line of a page beyond those. A Xeon that streams weights from
  /// memory otherwise stalls at each new page, and is up to a tenth slower.
  void openLaterPage(ScalarBuilder &b, Value step) const;

private:
  Value weights, origin;
  /// The elements to prefetch at each step.
  int64_t share;
};

/// Fetches an even sample of a buffer that a later kernel reads; see
/// PrefetchWeights.cpp. Each tile takes the start of its own part.
class LayerPrefetcher {
public:
  /// For the `tile`th of a kernel's `tiles`, whose `steps` each take
  /// `stepCycles`. They are numbered from `firstStep`.
  LayerPrefetcher(ScalarBuilder &b, Value buffer, Value tile, int64_t tiles,
                  Value firstStep, int64_t steps, int64_t stepCycles);

  /// Emits the prefetches that belong to `count` steps from `step`.
  void prefetch(ScalarBuilder &b, Value step, int64_t count) const;

private:
  Value buffer, origin;
  /// The elements to prefetch at each step.
  int64_t share;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_PANELPREFETCHER_H
