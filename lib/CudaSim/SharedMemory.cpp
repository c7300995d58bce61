//===- SharedMemory.cpp - A block's shared memory and its hazards ---------===//

#include "SharedMemory.h"

#include "Error.h"

using namespace mlir::qops::sim;

/// Far more than the bytes of shared memory, so that most are no longer used.
constexpr size_t kMostHistories = 1 << 20;

static bool isAsyncRead(Access access) {
  return access == Access::TensorRead || access == Access::MatrixRead;
}

static bool isRead(Access access) {
  return access == Access::Read || isAsyncRead(access);
}

static bool overwrites(Access access) {
  return !isRead(access) && access != Access::Atomic &&
         access != Access::Rewrite;
}

static bool isPlainWrite(Access access) {
  return access == Access::Write || access == Access::Rewrite;
}

static std::string describeRace(const Use &earlier) {
  switch (earlier.access) {
  case Access::TensorWrite:
    return "a TMA load to it has not been waited for";
  case Access::TensorRead:
    return "a TMA store from it has not been waited for";
  case Access::MatrixRead:
    return "a wgmma that reads it has not been waited for";
  default:
    return concat("a race: warp ", earlier.warp,
                  isRead(earlier.access) ? " read" : " wrote",
                  " there with no barrier since");
  }
}

/// Empty if there is none.
std::string SharedMemory::findHazard(uint32_t history, const Use &use,
                                     const Clock &clock) const {
  if (use.access == Access::CompletedWrite)
    return {};
  if (history == 0 && !overwrites(use.access))
    return "it was never written";
  for (uint32_t i = 0; i < histories[history].count; ++i) {
    const Use &earlier = uses[histories[history].first + i];
    if ((isRead(use.access) && isRead(earlier.access)) ||
        (use.access == Access::Atomic && earlier.access == Access::Atomic) ||
        (use.access == Access::Rewrite && isPlainWrite(earlier.access)))
      continue;
    if (earlier.access == Access::AsyncWrite)
      return "a cp.async to it has not been waited for";
    if (!clock.hasSeen(earlier.end))
      return describeRace(earlier);
    // Triton's kernels have no fence between a `cp.async` and a `wgmma`.
    if (isAsyncRead(use.access) && !clock.hasFenced(earlier.end) &&
        (isPlainWrite(earlier.access) || earlier.access == Access::Atomic))
      return concat("warp ", earlier.warp,
                    " wrote there with no fence.proxy.async since");
  }
  return {};
}

/// Sets the successor of `history`, unless `use` is a hazard. Clocks only
/// advance, so the same use will be allowed again.
bool SharedMemory::extend(uint32_t history, const Use &use,
                          const Clock &clock) {
  if (!findHazard(history, use, clock).empty())
    return false;
  uint32_t first = uses.size(), successor = histories.size();
  uint32_t kept = overwrites(use.access) ? 0 : histories[history].count;
  for (uint32_t i = 0; i < kept; ++i) {
    Use earlier = uses[histories[history].first + i];
    if (earlier.access != use.access || earlier.end.agent != use.end.agent)
      uses.push_back(earlier);
  }
  uses.push_back(use);
  histories.push_back({first, uint32_t(uses.size() - first), use, successor});
  histories[history].latest = use;
  histories[history].successor = successor;
  // Repeating a use changes nothing, but two copies to one byte are a hazard.
  if (use.access == Access::AsyncWrite || use.access == Access::TensorWrite)
    histories.back().latest = {};
  return true;
}

void SharedMemory::dropUnusedHistories() {
  std::vector<History> keptHistories(1);
  std::vector<Use> keptUses;
  std::vector<uint32_t> renamed(histories.size());
  for (uint32_t &history : historyOfByte) {
    if (history != 0 && renamed[history] == 0) {
      const History &old = histories[history];
      renamed[history] = keptHistories.size();
      keptHistories.push_back({uint32_t(keptUses.size()), old.count});
      keptUses.insert(keptUses.end(), uses.data() + old.first,
                      uses.data() + old.first + old.count);
    }
    history = renamed[history];
  }
  histories = std::move(keptHistories);
  uses = std::move(keptUses);
}

void SharedMemory::startBlock() {
  historyOfByte.assign(historyOfByte.size(), 0);
  histories.assign(1, {});
  uses.clear();
}

template <unsigned Bytes>
bool SharedMemory::recordBytes(const Use &use, const Clock &clock,
                               uint32_t offset) {
  uint32_t *own = &historyOfByte[offset], history = own[0], differences = 0;
  for (unsigned i = 0; i < Bytes; ++i)
    differences |= own[i] ^ history;
  if (differences) {
    for (unsigned i = 0; i < Bytes; ++i)
      if (!recordBytes<1>(use, clock, offset + i))
        return false;
    return true;
  }
  if (!(histories[history].latest == use) && !extend(history, use, clock))
    return false;
  std::fill_n(own, Bytes, uint32_t(histories[history].successor));
  return true;
}

bool SharedMemory::record(const Use &use, const Clock &clock, uint32_t offset,
                          unsigned bytes) {
  if (histories.size() > kMostHistories)
    dropUnusedHistories();
  switch (bytes) {
  case 1:
    return recordBytes<1>(use, clock, offset);
  case 2:
    return recordBytes<2>(use, clock, offset);
  case 4:
    return recordBytes<4>(use, clock, offset);
  case 8:
    return recordBytes<8>(use, clock, offset);
  default:
    return recordBytes<16>(use, clock, offset);
  }
}

std::string SharedMemory::describeHazard(const Use &use, const Clock &clock,
                                         uint32_t offset) const {
  std::string hazard;
  while (hazard.empty())
    hazard = findHazard(historyOfByte[offset++], use, clock);
  return hazard;
}
