//===- Block.cpp - The warps that run together, and their barriers --------===//
//
// Warps take turns. Each runs until it ends, reaches a barrier, or finds that
// what it waits for has not happened yet.
//
//===----------------------------------------------------------------------===//

#include "Warp.h"

using namespace mlir::qops::sim;

/// A warp may look at an `mbarrier` and go on, so it takes many turns in which
/// nothing changes to be sure of a deadlock.
constexpr unsigned kMostIdleTurns = 256;

Block::Block(const Launch &launch)
    : launch(launch),
      shared(launch.kernel.staticSharedBytes + launch.dynamicSharedBytes) {
  for (unsigned warp = 0; warp * kWarpSize < getVolume(launch.block); ++warp)
    warps.emplace_back(*this, warp);
}

Block::~Block() = default;

uint32_t Block::getTensorCores(const Warp &warp) const {
  return warps.size() + warp.index / kWarpgroupWarps;
}

/// An aligned barrier for all threads is one instruction, which all reach.
void Block::checkWholeBlock(const Warp &first) const {
  for (const Warp &warp : warps) {
    if (Mask missing = warp.threads & ~warp.live)
      first.fault(Result::LaunchFailed, 0, "barrier divergence: thread ",
                  warp.describeThread(getFirstLane(missing)),
                  " has exited without reaching this barrier");
    if (warp.barrier && warp.barrier != first.barrier &&
        first.barrier->isAligned)
      first.fault(Result::LaunchFailed, 0, "barrier divergence: thread ",
                  warp.describeThread(0), " waits at line ",
                  warp.barrier->line);
  }
}

void Block::arrive(Warp &warp, uint32_t number, uint32_t threads,
                   uint32_t votes) {
  unsigned lane = getFirstLane(warp.mask);
  if (number >= kNamedBarriers || threads % kWarpSize)
    warp.fault(Result::IllegalInstruction, lane, "barrier ", number, " for ",
               threads, " threads: expected one up to 15, for whole warps");
  NamedBarrier &barrier = barriers[number];
  if (barrier.arrivals && barrier.threads != threads)
    warp.fault(Result::LaunchFailed, lane, "barrier ", number,
               " is in use with another number of threads");
  hasProgressed = true;
  barrier.threads = threads;
  barrier.votes += votes;
  warp.release(barrier.clock);
  if (warp.barrier)
    barrier.waiting.push_back(&warp);
  if (++barrier.arrivals < (threads ? threads / kWarpSize : warps.size()))
    return;

  if (!threads)
    checkWholeBlock(*barrier.waiting.front());
  for (Warp *waiting : barrier.waiting) {
    waiting->clock.join(barrier.clock);
    waiting->leaveBarrier(barrier.votes);
  }
  barrier.arrivals = barrier.votes = 0;
  barrier.waiting.clear();
  barrier.clock.clear();
}

void Block::reportDeadlock() const {
  auto stuck = std::find_if(warps.begin(), warps.end(), [](const Warp &warp) {
    return warp.live && !warp.barrier;
  });
  if (stuck != warps.end())
    stuck->fault(Result::LaunchFailed, getFirstLane(stuck->mask),
                 "deadlock: what it waits for here never happens");
  const NamedBarrier &barrier =
      *std::find_if(barriers.begin(), barriers.end(),
                    [](const auto &one) { return !one.waiting.empty(); });
  const Warp &first = *barrier.waiting.front();
  if (!barrier.threads)
    checkWholeBlock(first);
  first.fault(Result::LaunchFailed, 0, "deadlock: only ",
              barrier.arrivals * kWarpSize, " threads reach this barrier");
}

void Block::run(Dim3 position) {
  index = position;
  shared.startBlock();
  memoryBarriers.clear();
  barriers.fill({});
  agents = getTensorCores(warps.back()) + 1;
  for (Warp &warp : warps)
    warp.start();
  for (unsigned idleTurns = 0;;) {
    hasProgressed = false;
    bool isRunning = false;
    for (Warp &warp : warps) {
      warp.run();
      isRunning |= warp.live != 0;
    }
    if (!isRunning)
      break;
    idleTurns = hasProgressed ? 0 : idleTurns + 1;
    if (idleTurns > kMostIdleTurns)
      reportDeadlock();
  }
}
