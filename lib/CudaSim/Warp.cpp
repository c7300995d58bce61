//===- Warp.cpp - 32 threads that execute together ------------------------===//

#include "Warp.h"

using namespace mlir::qops::sim;

/// A table, because baseline x86-64 cannot shift each element by its own count.
static constexpr Row kLaneBits = [] {
  Row bits = {};
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    bits[lane] = 1u << lane;
  return bits;
}();

Warp::Warp(Block &block, unsigned index)
    : block(block), index(index),
      localMemory(block.launch.kernel.localBytes * kWarpSize),
      rows(block.launch.kernel.rows) {
  const Launch &launch = block.launch;
  fillWithGarbage(rows.data(), rows.size() * sizeof(Row), index);
  for (auto [operand, value] : launch.kernel.constants) {
    rows[operand.row].fill(value);
    if (operand.isWide)
      rows[operand.row + 1].fill(value >> 32);
  }
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    unsigned thread = index * kWarpSize + lane;
    threads |= thread < getVolume(launch.block) ? kLaneBits[lane] : 0;
    Dim3 position = delinearize(thread, launch.block);
    for (unsigned axis = 0; axis < 3; ++axis) {
      rows[ThreadRow + axis][lane] = position[axis];
      rows[BlockSizeRow + axis][lane] = launch.block[axis];
      rows[GridSizeRow + axis][lane] = launch.grid[axis];
    }
    rows[LaneRow][lane] = lane;
    rows[DynamicSharedBytesRow][lane] = launch.dynamicSharedBytes;
  }
}

void Warp::start() {
  for (unsigned axis = 0; axis < 3; ++axis)
    rows[BlockRow + axis].fill(block.index[axis]);
  fillWithGarbage(localMemory.data(), localMemory.size(), index);
  copies.clear();
  clock.clear();
  clock.see({index, 1});
  bulkStores.fill({});
  registers = 0;
  products = {};
  if (block.launch.program.target.isHopperOnly)
    products.groupOfRow.resize(rows.size());
  active = live = threads;
  pc = 1;
}

void Warp::run() {
  const Instruction *code = block.launch.kernel.code.data();
  isYielding = false;
  while (live && !barrier && !isYielding) {
    if (active != live && (!active || code[pc].startsBlock))
      chooseLanes();
    current = &code[pc++];
    count(&IssueCounters::instructions);
    mask = active;
    if (current->guard) {
      Mask holds = readPredicate(*current->guard);
      mask &= current->isGuardNegated ? ~holds : holds;
    }
    if (!mask)
      continue;
    if (products.latest > products.completed)
      checkPendingSums();
    current->execute(*this, *current);
  }
}

/// LLVM moves sums between registers at the edges of a loop, and `ptxas` gives
/// both the same place. So a move only passes the restriction on.
void Warp::checkPendingSums() {
  std::vector<uint32_t> &groups = products.groupOfRow;
  const auto &operands = current->operands;
  if (current->isMove) {
    groups[operands[0].row] = groups[operands[1].row];
    return;
  }
  for (unsigned i = 0; i < current->operandCount; ++i)
    if (groups[operands[i].row] > products.completed)
      fault(Result::LaunchFailed, getFirstLane(mask),
            "it uses the sums of a wgmma that has not been waited for");
}

void Warp::retry() {
  --pc;
  yield();
}

void Warp::release(Clock &other) {
  other.join(clock);
  clock.see({index, clock.getLatest(index).time + 1});
}

void Warp::fenceAsyncProxy() {
  clock.fence();
  clock.see({index, clock.getLatest(index).time + 1});
}

void Warp::chooseLanes() {
  const std::vector<Instruction> &code = block.launch.kernel.code;
  forEachLane(active, [&](unsigned lane) { lanePcs[lane] = pc; });
  Mask ready = live & ~waiting;
  if (!ready) {
    unsigned lane = getFirstLane(live), other = lane;
    forEachLane(live, [&](unsigned candidate) {
      other = lanePcs[candidate] != lanePcs[lane] ? candidate : other;
    });
    current = &code[lanePcs[lane]];
    fault(Result::LaunchFailed, lane, "deadlock: it waits here for thread ",
          describeThread(other), ", which waits at line ",
          code[lanePcs[other]].line);
  }
  pc = lanePcs[getFirstLane(ready)];
  forEachLane(ready, [&](unsigned lane) {
    if (code[lanePcs[lane]].rank < code[pc].rank)
      pc = lanePcs[lane];
  });
  active = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    active |= lanePcs[lane] == pc ? kLaneBits[lane] : 0;
  active &= live;
  waiting &= ~active;
}

void Warp::jump(Mask lanes, uint32_t target) {
  if (lanes == active) {
    pc = target;
    return;
  }
  forEachLane(lanes, [&](unsigned lane) { lanePcs[lane] = target; });
  active &= ~lanes;
}

void Warp::exit() {
  forEachLane(mask, [&](unsigned lane) {
    if (!clock.hasSeen(bulkStores[lane].latest))
      fault(Result::LaunchFailed, lane,
            "it exits before its TMA store has been waited for");
  });
  block.hasProgressed = true;
  live &= ~mask;
  active &= ~mask;
  // They may have been waiting for these lanes.
  waiting = 0;
}

void Warp::wait(Mask lanes) {
  forEachLane(lanes, [&](unsigned lane) { lanePcs[lane] = pc - 1; });
  waiting |= lanes;
  active &= ~lanes;
  mask &= ~lanes;
}

bool Warp::gather(const Row &members) {
  Mask early = 0;
  forEachLane(mask, [&](unsigned lane) {
    if (!(members[lane] & kLaneBits[lane]))
      fault(Result::IllegalInstruction, lane,
            "the thread is not in its own member mask");
    early |= members[lane] & live & ~mask ? kLaneBits[lane] : 0;
  });
  wait(early);
  return mask;
}

bool Warp::gatherAll() {
  if (mask != live)
    wait(mask);
  return mask;
}

void Warp::enterBarrier() {
  barrier = current;
  // Even the last to arrive, so that warps keep their order.
  yield();
}

void Warp::leaveBarrier(uint32_t blockVotes) {
  barrierVotes = blockVotes;
  // The handler sees the barrier that it entered, and writes its results.
  barrier->execute(*this, *barrier);
  barrier = nullptr;
}

Lanes<uint64_t> Warp::read(Operand operand) const {
  Lanes<uint64_t> values;
  const Row &low = rows[operand.row],
            &high = rows[operand.row + operand.isWide];
  uint32_t highBits = operand.isWide ? UINT32_MAX : 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    values[lane] = low[lane] | uint64_t(high[lane] & highBits) << 32;
  return values;
}

Mask Warp::readPredicate(Operand operand) const {
  Mask values = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    values |= rows[operand.row][lane] & kLaneBits[lane];
  return values;
}

void Warp::blend(Row &row, const Row &values) const {
  Row blended;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    uint32_t chosen = mask & kLaneBits[lane] ? UINT32_MAX : 0;
    blended[lane] = (values[lane] & chosen) | (row[lane] & ~chosen);
  }
  row = blended;
}

void Warp::write(Operand operand, const Lanes<uint64_t> &values) {
  Row row;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    row[lane] = values[lane];
  write(operand, row);
  if (!operand.isWide)
    return;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    row[lane] = values[lane] >> 32;
  write({operand.row + 1u, false}, row);
}

void Warp::writePredicate(Operand operand, Mask values) {
  Row row;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    row[lane] = values & kLaneBits[lane] ? UINT32_MAX : 0;
  write(operand, row);
}

static std::string describeIndex(Dim3 index) {
  return concat("(", index[0], ",", index[1], ",", index[2], ")");
}

std::string Warp::describeThread(unsigned lane) const {
  return describeIndex(
      delinearize(index * kWarpSize + lane, block.launch.block));
}

std::string Warp::locate(unsigned lane) const {
  return concat("kernel ", block.launch.kernel.name, ", PTX line ",
                current->line, ", block ", describeIndex(block.index),
                ", thread ", describeThread(lane), ": ");
}
