//===- SharedMemory.h - A block's shared memory and its hazards -*- C++ -*-===//
//
// Each byte has a history: its last write, and each agent's last read since. An
// access must come after all of those that it conflicts with, by its warp's
// clock. A race is thus found in whichever order the warps happen to run.
//
// Most bytes have the same history as their neighbours, so they share it, and
// it is checked once for all of them.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CUDASIM_SHAREDMEMORY_H
#define QOPS_LIB_CUDASIM_SHAREDMEMORY_H

#include "Clock.h"

#include <string>

namespace mlir::qops::sim {

enum class Access : uint8_t {
  Read,
  Write,
  Atomic,
  /// A write of what is there already, which may meet another write.
  Rewrite,
  /// A `cp.async`, and the wait that completes it.
  AsyncWrite,
  CompletedWrite,
  /// Those of the async proxy: TMA's loads and stores, and `wgmma`.
  TensorWrite,
  TensorRead,
  MatrixRead,
};

/// An access that `warp` issues, and that is over at `end`.
struct Use {
  bool operator==(const Use &other) const {
    return access == other.access && warp == other.warp && end == other.end;
  }

  Access access = Access::Read;
  uint8_t warp = 0;
  Moment end;
};

class SharedMemory {
public:
  explicit SharedMemory(uint32_t bytes) : data(bytes), historyOfByte(bytes) {}

  uint32_t getBytes() const { return data.size(); }
  uint8_t *at(uint32_t offset) { return data.data() + offset; }

  void startBlock();
  /// Records a use of 1, 2, 4, 8 or 16 bytes, unless it is a hazard.
  bool record(const Use &use, const Clock &clock, uint32_t offset,
              unsigned bytes);
  /// Says why `record` declined.
  std::string describeHazard(const Use &use, const Clock &clock,
                             uint32_t offset) const;

private:
  /// A range of `uses`.
  struct History {
    uint32_t first = 0, count = 0;
    /// The last use that was allowed after it, and the history that resulted.
    Use latest = {};
    uint32_t successor = 0;
  };

  template <unsigned Bytes>
  bool recordBytes(const Use &use, const Clock &clock, uint32_t offset);
  std::string findHazard(uint32_t history, const Use &use,
                         const Clock &clock) const;
  bool extend(uint32_t history, const Use &use, const Clock &clock);
  void dropUnusedHistories();

  std::vector<uint8_t> data;
  std::vector<uint32_t> historyOfByte;
  /// The first is that of a byte that was never written.
  std::vector<History> histories;
  std::vector<Use> uses;
};

} // namespace mlir::qops::sim

#endif // QOPS_LIB_CUDASIM_SHAREDMEMORY_H
