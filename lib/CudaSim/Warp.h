//===- Warp.h - 32 threads that execute together ----------------*- C++ -*-===//

#ifndef QOPS_LIB_CUDASIM_WARP_H
#define QOPS_LIB_CUDASIM_WARP_H

#include "Block.h"
#include "Error.h"

namespace mlir::qops::sim {

/// A bit for each lane.
using Mask = uint32_t;
constexpr Mask kAllLanes = UINT32_MAX;

template <typename T>
using Lanes = std::array<T, kWarpSize>;
using Row = Lanes<uint32_t>;

inline unsigned getFirstLane(Mask mask) { return __builtin_ctz(mask); }

template <typename Function>
void forEachLane(Mask mask, Function &&function) {
  for (; mask; mask &= mask - 1)
    function(getFirstLane(mask));
}

inline Dim3 delinearize(uint64_t index, Dim3 size) {
  return {uint32_t(index % size[0]), uint32_t(index / size[0] % size[1]),
          uint32_t(index / size[0] / size[1])};
}

/// One `cp.async` of a warp.
struct AsyncCopy {
  /// The lanes that have yet to wait for it.
  Mask lanes;
  unsigned bytes;
  Row offsets, groups;
};

/// A thread's TMA stores.
struct BulkStores {
  uint32_t committed = 0;
  /// When the last is over; at time 0 if there is none.
  Moment latest;
};

/// A warp's `wgmma`s. Their groups are numbered from 1.
struct Products {
  uint32_t committed = 0, completed = 0, latest = 0;
  bool isFenced = false;
  /// The last group that writes each row of registers.
  std::vector<uint32_t> groupOfRow;
};

class Warp {
public:
  Warp(Block &block, unsigned index);

  void start();
  /// Until all lanes have exited, or have to wait for other warps.
  void run();
  /// Lets the other warps run before the next instruction, or before this one
  /// is tried again.
  void yield() { isYielding = true; }
  void retry();

  /// An access that is over when the instruction is.
  Use getUse(Access access) const {
    return {access, uint8_t(index), clock.getLatest(index)};
  }
  /// Orders what the warp has done so far before whoever joins `other`.
  void release(Clock &other);
  void fenceAsyncProxy();

  const Row &getRow(Operand operand) const { return rows[operand.row]; }
  /// Zero-extended, if the operand is not wide.
  Lanes<uint64_t> read(Operand operand) const;
  Mask readPredicate(Operand operand) const;
  /// These change the lanes in `mask` only.
  void write(Operand operand, const Row &values) {
    if (mask == kAllLanes)
      rows[operand.row] = values;
    else
      blend(rows[operand.row], values);
  }
  void write(Operand operand, const Lanes<uint64_t> &values);
  void writePredicate(Operand operand, Mask values);

  void jump(Mask lanes, uint32_t target);
  void exit();
  /// Keeps in `mask` the lanes whose living `members` are all here. The others
  /// try the instruction again when more arrive. Returns whether any are kept.
  bool gather(const Row &members);
  /// The same, where the members are the whole warp.
  bool gatherAll();
  void enterBarrier();
  void leaveBarrier(uint32_t blockVotes);

  void count(uint64_t IssueCounters::*counter, uint64_t amount = 1) {
    block.counters.all.*counter += amount;
    if (current->isInLoop)
      block.counters.loop.*counter += amount;
  }

  std::string describeThread(unsigned lane) const;
  template <typename... Parts>
  [[noreturn, gnu::cold]] void fault(Result result, unsigned lane,
                                     const Parts &...parts) const {
    fail(result, locate(lane), parts...);
  }

  Block &block;
  const unsigned index;
  /// The lanes that exist, that have not exited, and that execute the current
  /// instruction.
  Mask threads = 0, live = 0, mask = 0;

  /// The barrier that the warp waits at, and how many threads voted there.
  const Instruction *barrier = nullptr;
  uint32_t barrierVotes = 0;

  Clock clock;
  Products products;
  Lanes<BulkStores> bulkStores;
  /// What `setmaxnreg` has given each thread; 0 before that.
  uint32_t registers = 0;
  std::vector<AsyncCopy> copies;
  Row committedGroups = {};
  std::vector<uint8_t> localMemory;

private:
  void blend(Row &row, const Row &values) const;
  void wait(Mask lanes);
  void chooseLanes();
  void checkPendingSums();
  std::string locate(unsigned lane) const;

  std::vector<Row> rows;
  const Instruction *current = nullptr;
  /// The lanes in `active` are at `pc`, and the others at their own.
  uint32_t pc = 0;
  Mask active = 0, waiting = 0;
  Row lanePcs = {};
  bool isYielding = false;
};

} // namespace mlir::qops::sim

#endif // QOPS_LIB_CUDASIM_WARP_H
