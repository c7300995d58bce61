//===- Profile.cpp - The time of each step of a call ----------------------===//

#include "qops/Runtime/Cpu/Profile.h"

#include "qops/Runtime/Symbols.h"

using namespace mlir::qops;
using Clock = std::chrono::steady_clock;

static thread_local std::vector<runtime::Lap> *recordedLaps = nullptr;
static thread_local Clock::time_point lapStart;

void runtime::recordLaps(std::vector<Lap> *laps) { recordedLaps = laps; }

void qopsBeginStep() { lapStart = Clock::now(); }

void qopsEndStep(int64_t step, int64_t work) {
  if (recordedLaps)
    recordedLaps->push_back({step, Clock::now() - lapStart, work});
}
