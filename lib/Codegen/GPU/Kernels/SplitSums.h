//===- SplitSums.h - Blocks that share K ------------------------*- C++ -*-===//
//
// With few results and a long K, several blocks each sum a part of K for one
// tile. They leave their accumulators in global memory, just as their threads
// hold them, and the last to finish adds those in the order of the parts. So no
// block waits for another, and float sums repeat from run to run.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_SPLITSUMS_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_SPLITSUMS_H

#include "GemmSchedule.h"

namespace mlir::qops {

class SplitSums {
public:
  /// On the host. Each thread has `count` accumulators, a multiple of four.
  SplitSums(ScalarBuilder &b, const GemmSchedule &schedule, Value tiles,
            Type sumType, int64_t count);

  /// All threads of a block call this with their `sums`. In the block of `tile`
  /// that is the last to do so, `finish` gets the totals. This overwrites the
  /// start of shared memory.
  void gather(Value tile, Value split, Value thread, ArrayRef<Value> sums,
              function_ref<void(ArrayRef<Value>)> finish);

private:
  ScalarBuilder &b;
  int64_t splits, threads;
  Value partials, counters;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_SPLITSUMS_H
