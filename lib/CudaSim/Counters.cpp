//===- Counters.cpp - What a simulated launch did -------------------------===//
//
// ## Counters
//
// A profile has a line for each launch, and `qops/CudaSim/Counters.h` gives the
// same to C++.
//
// - `instructions`, `mma` and `dp4a` count PTX instructions, once for each
//   warp. `mma` includes `wgmma`.
// - `wavefronts` counts passes over the 32 banks of shared memory, and
//   `conflicts` those that an access without conflicts would not have needed.
//   TMA and `wgmma` are not counted.
// - The fields that start with `loop-` count only the instructions inside a
//   loop.
// - `load-sectors` and `store-sectors` count the 32-byte sectors of each
//   request of a warp to global memory, with no cache. `load-used` and
//   `store-used` are the share of those bytes that lanes asked for.
//
//===----------------------------------------------------------------------===//

#include "qops/CudaSim/Counters.h"

#include "Error.h"
#include "Launch.h"

using namespace mlir::qops::sim;

static std::string describeIssue(const char *prefix,
                                 const IssueCounters &counters) {
  return concat(" ", prefix, "instructions=", counters.instructions, " ",
                prefix, "mma=", counters.mma, " ", prefix,
                "dp4a=", counters.dp4a, " ", prefix,
                "wavefronts=", counters.wavefronts, " ", prefix,
                "conflicts=", counters.bankConflicts);
}

static std::string describeTraffic(const char *prefix,
                                   const TrafficCounters &counters) {
  uint64_t bytes = counters.sectors * TrafficCounters::kSectorBytes;
  return concat(" ", prefix, "sectors=", counters.sectors, " ", prefix,
                "used=", bytes ? 100 * counters.usedBytes / bytes : 100, "%");
}

std::string LaunchProfile::describe() const {
  return concat(kernel, " grid=", describeSize(grid),
                " block=", describeSize(block), " shared=", sharedBytes,
                describeIssue("", counters.all),
                describeIssue("loop-", counters.loop),
                describeTraffic("load-", counters.fetched),
                describeTraffic("store-", counters.stored));
}
