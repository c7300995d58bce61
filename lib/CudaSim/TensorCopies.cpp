//===- TensorCopies.cpp - TMA: `cp.async.bulk.tensor` ---------------------===//
//
// A copy moves rows of a tensor's innermost dimension, which lie one after
// another in shared memory. Tiled rows fill a box. Im2col rows are one tap of
// consecutive windows, across the lines of an image and across images. Outside
// the tensor, a load gives zeros and a store does nothing.
//
// The bytes move at once, but nothing may touch them until the wait.
//
//===----------------------------------------------------------------------===//

#include "MemoryBarriers.h"
#include "Request.h"
#include "Statement.h"
#include "TensorMap.h"

#include <cstring>

using namespace mlir::qops::sim;

constexpr uint32_t kTileAlignment = 128;

namespace {
class TensorCopy {
public:
  /// `operands` are the map's address and then the coordinates.
  TensorCopy(Warp &warp, unsigned lane, const Instruction &instruction,
             const Operand *operands);

  /// `taps` are the offsets of an im2col load. Returns the bytes of the box.
  int64_t run(const Use &use, uint32_t sharedAddress, const Operand *taps);

private:
  using Position = std::array<int64_t, TensorMap::kMostDims>;

  void readMap(Operand operand);
  int64_t getSize(unsigned dim) const { return map.lastIndices[dim] + 1LL; }
  void copyRow(const Use &use, uint32_t sharedAddress, const Position &at);
  void advance(Position &at) const;

  Warp &warp;
  unsigned lane;
  TensorMap map = {};
  Position start = {};
};
} // namespace

TensorCopy::TensorCopy(Warp &warp, unsigned lane,
                       const Instruction &instruction, const Operand *operands)
    : warp(warp), lane(lane) {
  readMap(operands[0]);
  if (map.kind != (instruction.flag ? TensorMap::kIm2col : TensorMap::kTiled) ||
      map.rank != instruction.count)
    warp.fault(Result::IllegalInstruction, lane, "the address is not that of ",
               instruction.flag ? "an im2col" : "a tiled",
               " tensor map of rank ", instruction.count);
  for (unsigned dim = 0; dim < map.rank; ++dim)
    start[dim] = int32_t(warp.getRow(operands[1 + dim])[lane]);
  if (start[0] * map.elementBytes % kChunkBytes)
    warp.fault(Result::MisalignedAddress, lane, "the box starts at byte ",
               start[0] * map.elementBytes,
               " of a row, expected a multiple of 16");
}

void TensorCopy::readMap(Operand operand) {
  if (warp.read(operand)[lane] % TensorMap::kAlignment)
    warp.fault(Result::MisalignedAddress, lane,
               "the tensor map is not aligned to 64 bytes");
  uint8_t bytes[TensorMap::kBytes];
  for (unsigned offset = 0; offset < sizeof(bytes); offset += kChunkBytes) {
    Request request(warp, Access::Read, Space::Generic, kChunkBytes, operand,
                    offset);
    request.lanes = 1u << lane;
    request.resolve();
    std::memcpy(bytes + offset, request.data[lane], kChunkBytes);
  }
  std::memcpy(&map, bytes, sizeof(map));
}

void TensorCopy::copyRow(const Use &use, uint32_t sharedAddress,
                         const Position &at) {
  const Launch &launch = warp.block.launch;
  bool isLoad = use.access == Access::TensorWrite, isInside = true;
  uint64_t row = map.address;
  for (unsigned dim = 1; dim < map.rank; ++dim) {
    isInside &= at[dim] >= 0 && at[dim] < getSize(dim);
    row += at[dim] * map.strides[dim - 1];
  }
  TrafficCounters &traffic =
      isLoad ? warp.block.counters.fetched : warp.block.counters.stored;
  Allocation allocation;
  uint64_t lastSector = 0;
  for (uint32_t byte = 0; byte < uint32_t(map.box[0]) * map.elementBytes;
       byte += kChunkBytes) {
    uint8_t *shared = accessShared(
        warp, lane, use, swizzle(sharedAddress + byte, map.span), kChunkBytes);
    if (isLoad)
      std::memset(shared, 0, kChunkBytes);
    int64_t column = at[0] * map.elementBytes + byte;
    int64_t count =
        std::min<int64_t>(getSize(0) * map.elementBytes - column, kChunkBytes);
    if (!isInside || column < 0 || count <= 0)
      continue;
    uint64_t address = row + column;
    if (!allocation.contains(address, count)) {
      const Allocation *found = launch.memory.find(address);
      if (!found || !found->contains(address, count) ||
          (found->device != launch.device && !found->isHost))
        warp.fault(Result::IllegalAddress, lane, "out-of-bounds TMA ",
                   isLoad ? "load" : "store", " at ",
                   launch.memory.describe(address));
      allocation = *found;
    }
    uint8_t *global = allocation.at(address);
    std::memcpy(isLoad ? shared : global, isLoad ? global : shared, count);
    uint64_t sector = address / TrafficCounters::kSectorBytes;
    traffic.sectors += sector != lastSector;
    traffic.usedBytes += count;
    lastSector = sector;
  }
}

/// To the next row.
void TensorCopy::advance(Position &at) const {
  bool isTiled = map.kind == TensorMap::kTiled;
  for (unsigned dim = 1; dim < map.rank; ++dim) {
    at[dim] += map.steps[dim];
    if (dim + 1 == map.rank ||
        at[dim] < (isTiled ? start[dim] + map.box[dim]
                           : getSize(dim) + map.upper[dim - 1]))
      return;
    at[dim] = isTiled ? start[dim] : map.lower[dim - 1];
  }
}

int64_t TensorCopy::run(const Use &use, uint32_t sharedAddress,
                        const Operand *taps) {
  // A tile that starts inside the pattern of the swizzle is not confirmed.
  uint32_t alignment = std::max(kTileAlignment, kSwizzleRows * map.span);
  if (sharedAddress % alignment)
    warp.fault(Result::MisalignedAddress, lane, "the tile is not aligned to ",
               alignment, " bytes");
  bool isTiled = map.kind == TensorMap::kTiled;
  int64_t rows = 1, rowBytes = int64_t(map.box[0]) * map.elementBytes;
  for (unsigned dim = 1; dim < (isTiled ? map.rank : 2); ++dim)
    rows *= map.box[dim];
  for (unsigned dim = 1; !isTiled && dim + 1 < map.rank; ++dim)
    if (start[dim] < map.lower[dim - 1] ||
        start[dim] >= getSize(dim) + map.upper[dim - 1] ||
        (taps && uint16_t(warp.getRow(taps[dim - 1])[lane]) > UINT8_MAX))
      warp.fault(Result::IllegalInstruction, lane,
                 "the first window must lie between the map's corners, and its "
                 "offsets be at most 255");
  Position corner = start;
  for (int64_t row = 0; row < rows; ++row, advance(corner)) {
    Position at = corner;
    for (unsigned dim = 1; taps && dim + 1 < map.rank; ++dim)
      at[dim] += uint16_t(warp.getRow(taps[dim - 1])[lane]);
    copyRow(use, sharedAddress + row * rowBytes, at);
  }
  return rows * rowBytes;
}

/// For both directions, `count` is the rank and `flag` means im2col.
static void executeTensorLoad(Warp &warp, const Instruction &instruction) {
  const Operand *operands = instruction.operands.data(),
                *barrierAddress = operands + 2 + instruction.count;
  forEachLane(warp.mask, [&](unsigned lane) {
    MemoryBarrier &barrier =
        findMemoryBarrier(warp, lane, *barrierAddress, instruction.offsets[1]);
    Use use = {Access::TensorWrite,
               uint8_t(warp.index),
               {barrier.agent, barrier.phase + 1}};
    int64_t bytes =
        TensorCopy(warp, lane, instruction, operands + 1)
            .run(use, warp.getRow(operands[0])[lane] + instruction.offsets[0],
                 instruction.flag ? barrierAddress + 1 : nullptr);
    completeBytes(warp.block, barrier, bytes);
  });
}

static void executeTensorStore(Warp &warp, const Instruction &instruction) {
  const Operand *operands = instruction.operands.data();
  forEachLane(warp.mask, [&](unsigned lane) {
    BulkStores &stores = warp.bulkStores[lane];
    if (!stores.latest.time)
      stores.latest.agent = warp.block.addAgent();
    stores.latest.time = stores.committed + 1;
    TensorCopy(warp, lane, instruction, operands)
        .run({Access::TensorRead, uint8_t(warp.index), stores.latest},
             warp.getRow(operands[1 + instruction.count])[lane] +
                 instruction.offsets[0],
             nullptr);
  });
}

static void executeCommitStores(Warp &warp, const Instruction &) {
  forEachLane(warp.mask,
              [&](unsigned lane) { ++warp.bulkStores[lane].committed; });
}

/// The first offset is how many of the latest groups may stay pending.
static void executeWaitForStores(Warp &warp, const Instruction &instruction) {
  forEachLane(warp.mask, [&](unsigned lane) {
    const BulkStores &stores = warp.bulkStores[lane];
    if (stores.latest.time && stores.committed > instruction.offsets[0])
      warp.clock.see({stores.latest.agent,
                      uint32_t(stores.committed - instruction.offsets[0])});
  });
}

Handler mlir::qops::sim::decodeTensorCopy(Statement &s) {
  Instruction &instruction = s.instruction;
  if (s.is("prefetch")) {
    s.require(90, 80);
    s.expectOneOf("tensormap");
    s.addAddress(s.takeSpace());
    return [](Warp &, const Instruction &) {};
  }
  if (!s.is("cp") || !s.take("bulk"))
    return nullptr;
  s.require(90, 80);
  s.expectOneOf("async");
  if (s.take("commit_group"))
    return executeCommitStores;
  if (s.take("wait_group")) {
    s.take("read");
    instruction.offsets[0] = s.takeCount();
    return executeWaitForStores;
  }

  s.expectOneOf("tensor");
  unsigned rank = instruction.count = 1 + s.expectOneOf("1d 2d 3d 4d 5d");
  bool isLoad = s.expectOneOf("bulk_group mbarrier::complete_tx::bytes");
  s.expectOneOf("global");
  if (!s.expectOneOf(isLoad ? "shared::cta shared::cluster" : "shared::cta") &&
      isLoad)
    s.require(90, 86);
  instruction.flag =
      !s.take("tile") && s.take(isLoad ? "im2col" : "im2col_no_offs");
  if (instruction.flag && rank < 3)
    s.reject("needs at least 3 dimensions");
  if (isLoad)
    instruction.offsets[0] = s.addAddress(Space::Shared);
  s.addTensorAddress(rank);
  instruction.offsets[isLoad] = s.addAddress(Space::Shared);
  if (isLoad && instruction.flag)
    s.addSources(rank - 2, {Type::Bits, 16});
  if (s.take("L2::cache_hint"))
    s.addSource({Type::Bits, 64});
  return isLoad ? executeTensorLoad : executeTensorStore;
}
