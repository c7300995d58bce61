//===- MemoryBarriers.cpp - `mbarrier` ------------------------------------===//
//
// A barrier's eight bytes are opaque. Here they hold a mark and its place in
// the block's list, so that one that is stale or overwritten is noticed.
//
//===----------------------------------------------------------------------===//

#include "MemoryBarriers.h"

#include "Request.h"
#include "Statement.h"

#include <cstring>

using namespace mlir::qops::sim;

constexpr uint64_t kBarrierMark = uint64_t(0x6D626172) << 32;
/// The limit of both the arrivals and the bytes of a phase.
constexpr int64_t kMostPending = (1 << 20) - 1;

static uint8_t *accessBarrier(Warp &warp, unsigned lane, Access access,
                              Operand address, int64_t offset) {
  return accessShared(warp, lane, warp.getUse(access),
                      warp.getRow(address)[lane] + uint32_t(offset),
                      sizeof(uint64_t));
}

MemoryBarrier &mlir::qops::sim::findMemoryBarrier(Warp &warp, unsigned lane,
                                                  Operand address,
                                                  int64_t offset) {
  uint64_t word;
  std::memcpy(&word, accessBarrier(warp, lane, Access::Read, address, offset),
              sizeof(word));
  if (word - kBarrierMark >= warp.block.memoryBarriers.size())
    warp.fault(Result::LaunchFailed, lane,
               "the address is not that of an initialized mbarrier");
  return warp.block.memoryBarriers[word - kBarrierMark];
}

void mlir::qops::sim::completeBytes(Block &block, MemoryBarrier &barrier,
                                    int64_t bytes) {
  block.hasProgressed = true;
  barrier.pendingBytes -= bytes;
  if (barrier.pendingArrivals != 0 || barrier.pendingBytes != 0)
    return;
  barrier.arrived.see({barrier.agent, ++barrier.phase});
  barrier.completed = barrier.arrived;
  barrier.pendingArrivals = barrier.arrivals;
}

/// With `flag` it is `inval`.
static void executeInitBarrier(Warp &warp, const Instruction &instruction) {
  Block &block = warp.block;
  forEachLane(warp.mask, [&](unsigned lane) {
    uint64_t word = 0;
    if (!instruction.flag) {
      uint32_t arrivals = warp.getRow(instruction.operands[1])[lane];
      if (arrivals == 0 || arrivals > kMostPending)
        warp.fault(Result::IllegalInstruction, lane, "an mbarrier for ",
                   arrivals, " arrivals");
      word = kBarrierMark + block.memoryBarriers.size();
      block.memoryBarriers.push_back({block.addAgent(), arrivals, arrivals});
    }
    std::memcpy(accessBarrier(warp, lane, Access::Write,
                              instruction.operands[0], instruction.offsets[0]),
                &word, sizeof(word));
  });
}

/// The last operand counts arrivals, or with `flag` the bytes to expect.
static void executeArrive(Warp &warp, const Instruction &instruction) {
  forEachLane(warp.mask, [&](unsigned lane) {
    MemoryBarrier &barrier = findMemoryBarrier(
        warp, lane, instruction.operands[1], instruction.offsets[0]);
    int64_t count = warp.getRow(instruction.operands[2])[lane];
    if (count > kMostPending)
      warp.fault(Result::IllegalInstruction, lane, "an mbarrier cannot count ",
                 count);
    barrier.pendingArrivals -= instruction.flag ? 1 : count;
    if (barrier.pendingArrivals < 0)
      warp.fault(Result::LaunchFailed, lane, "more than the mbarrier's ",
                 barrier.arrivals, " arrivals in one phase");
    warp.release(barrier.arrived);
    completeBytes(warp.block, barrier, instruction.flag ? -count : 0);
  });
}

/// A parity names the current phase or the one before. So on a new barrier, a
/// wait for parity 1 passes.
static void executeTryWait(Warp &warp, const Instruction &instruction) {
  Mask passed = 0;
  forEachLane(warp.mask, [&](unsigned lane) {
    const MemoryBarrier &barrier = findMemoryBarrier(
        warp, lane, instruction.operands[1], instruction.offsets[0]);
    uint32_t parity = warp.getRow(instruction.operands[2])[lane];
    if (parity > 1)
      warp.fault(Result::IllegalInstruction, lane, "the parity is ", parity);
    if (barrier.phase % 2 == parity)
      return;
    passed |= 1u << lane;
    warp.clock.join(barrier.completed);
  });
  warp.writePredicate(instruction.operands[0], passed);
  if (passed != warp.mask)
    warp.yield();
}

/// Every cluster is one block.
static void executeMapAddress(Warp &warp, const Instruction &instruction) {
  forEachLane(warp.mask, [&](unsigned lane) {
    if (uint32_t rank = warp.getRow(instruction.operands[2])[lane])
      warp.fault(Result::IllegalAddress, lane, "the cluster has no block ",
                 rank);
  });
  warp.write(instruction.operands[0], warp.getRow(instruction.operands[1]));
}

Handler mlir::qops::sim::decodeMemoryBarrier(Statement &s) {
  if (!s.is("mbarrier mapa"))
    return nullptr;
  Instruction &instruction = s.instruction;
  s.require(90, 80);
  s.expectOneOf("shared shared::cta shared::cluster");
  if (s.is("mapa")) {
    s.addOperands(s.takeType("u32"), 2);
    return executeMapAddress;
  }
  s.takeType("b64");
  enum Operation { Init, Invalidate, Arrive, TryWait, TestWait };
  unsigned operation = s.expectOneOf("init inval arrive try_wait test_wait");
  if (operation == Arrive) {
    s.take("release");
    s.take("cta");
    instruction.flag = s.take("expect_tx");
    s.addResult({Type::Bits, 64});
  } else if (operation >= TryWait) {
    s.take("acquire");
    s.take("cta");
    s.expectOneOf("parity");
    s.addResult(kPredicate);
  } else {
    instruction.flag = operation == Invalidate;
  }
  instruction.offsets[0] = s.addAddress(Space::Shared);
  if (operation == Arrive && !instruction.flag && s.isAt(";"))
    s.addConstant(1, kU32);
  else if (operation != Invalidate)
    s.addSource(kU32);
  // How long the thread may sleep.
  if (operation == TryWait && !s.isAt(";"))
    s.addSource(kU32);
  return operation < Arrive    ? executeInitBarrier
         : operation == Arrive ? executeArrive
                               : executeTryWait;
}
