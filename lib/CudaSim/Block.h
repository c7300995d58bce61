//===- Block.h - The warps that run together, and their barriers *- C++ -*-===//

#ifndef QOPS_LIB_CUDASIM_BLOCK_H
#define QOPS_LIB_CUDASIM_BLOCK_H

#include "Launch.h"
#include "SharedMemory.h"

namespace mlir::qops::sim {

constexpr unsigned kNamedBarriers = 16, kWarpgroupWarps = 4;

/// An `mbarrier`. A phase ends when no arrival and no byte is pending.
struct MemoryBarrier {
  uint32_t agent, arrivals;
  int64_t pendingArrivals, pendingBytes = 0;
  uint32_t phase = 0;
  /// What had happened before all arrivals so far, and before those of the
  /// phases that have ended.
  Clock arrived = {}, completed = {};
};

class Block {
public:
  explicit Block(const Launch &launch);
  Block(const Block &) = delete;
  Block &operator=(const Block &) = delete;
  ~Block();

  /// Throws the first fault.
  void run(Dim3 position);

  /// At a `bar` of `threads` threads, or of all if that is 0. It opens when the
  /// last warp arrives.
  void arrive(Warp &warp, uint32_t number, uint32_t threads, uint32_t votes);

  uint32_t addAgent() { return agents++; }
  /// The agent for the `wgmma`s of the warp's warpgroup.
  uint32_t getTensorCores(const Warp &warp) const;

  const Launch &launch;
  SharedMemory shared;
  Dim3 index = {};
  Counters counters;
  std::vector<Warp> warps;
  std::vector<MemoryBarrier> memoryBarriers;
  /// Set by whatever may let a waiting warp go on.
  bool hasProgressed = false;

private:
  struct NamedBarrier {
    uint32_t threads = 0, arrivals = 0, votes = 0;
    std::vector<Warp *> waiting;
    Clock clock;
  };

  void checkWholeBlock(const Warp &first) const;
  [[noreturn]] void reportDeadlock() const;

  std::array<NamedBarrier, kNamedBarriers> barriers;
  uint32_t agents = 0;
};

} // namespace mlir::qops::sim

#endif // QOPS_LIB_CUDASIM_BLOCK_H
