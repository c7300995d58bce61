//===- Launch.cpp - Running a kernel on a grid ----------------------------===//
//
// ## Faults
//
// As on a GPU, a fault fails the calls that follow the launch, until the
// context is destroyed. `cuGetErrorString` then names the kernel, the PTX line,
// the block and the thread. Fresh device memory holds garbage, and the host
// cannot dereference a device address. These are faults:
//
// - An access that is misaligned, in freed memory, or outside an allocation or
//   the launch's shared or local memory.
// - A read of shared memory that this block has not written.
// - A race in shared memory: two warps touch a byte, one of them writes, and no
//   barrier or `mbarrier` orders them. Atomics may meet atomics, and a store
//   may meet one of the same value.
// - A missing wait for a `cp.async`, a TMA load or store, or a `wgmma`.
// - A missing `fence.proxy.async`, or no `wgmma.fence` before the first
//   `wgmma`.
// - An `mbarrier` or a tensor map that is not initialized or is misused.
// - Threads that wait at different barriers, a deadlock, and `trap`.
//
// It does not find races in global memory or among the lanes of one warp, or a
// missing `wgmma.fence` after the first. Nor does it find an overrun from one
// constant or one temporary of static size into the next, since each kind
// shares an allocation. Blocks run one after another, and warps change only
// where they wait, so a kernel that spins on another's write never ends.
//
//===----------------------------------------------------------------------===//

#include "Launch.h"

#include "Warp.h"
#include "qops/Runtime/FloatEnvironment.h"

using namespace mlir::qops::sim;

Counters Launch::run() const {
  runtime::DefaultFloatEnvironment environment;
  Block state(*this);
  for (uint64_t index = 0; index < getVolume(grid); ++index)
    state.run(delinearize(index, grid));
  return state.counters;
}

std::string mlir::qops::sim::describeSize(Dim3 size) {
  return concat(size[0], "x", size[1], "x", size[2]);
}
