//===- MemoryBarriers.h - `mbarrier`, as copies see it ----------*- C++ -*-===//

#ifndef QOPS_LIB_CUDASIM_MEMORYBARRIERS_H
#define QOPS_LIB_CUDASIM_MEMORYBARRIERS_H

#include "Warp.h"

namespace mlir::qops::sim {

/// Faults unless `mbarrier.init` has made one at the lane's shared address.
MemoryBarrier &findMemoryBarrier(Warp &warp, unsigned lane, Operand address,
                                 int64_t offset);

/// Counts the bytes of a copy that has arrived.
void completeBytes(Block &block, MemoryBarrier &barrier, int64_t bytes);

} // namespace mlir::qops::sim

#endif // QOPS_LIB_CUDASIM_MEMORYBARRIERS_H
