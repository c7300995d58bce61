//===- Clock.h - What happens before what, in a block -----------*- C++ -*-===//
//
// Vector clocks. An agent is anything whose work others wait for, and its time
// counts the pieces of that work:
//
//   agent                       its time advances at
//   a warp                      each barrier, arrival and proxy fence
//   an mbarrier                 each phase, which covers the copies sent to it
//   a warpgroup's tensor cores  each group of `wgmma`s
//   a thread's bulk stores      each group of them
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CUDASIM_CLOCK_H
#define QOPS_LIB_CUDASIM_CLOCK_H

#include <algorithm>
#include <cstdint>
#include <vector>

namespace mlir::qops::sim {

/// Times start at 1. A warp's agent is its number in the block.
struct Moment {
  bool operator==(Moment other) const {
    return agent == other.agent && time == other.time;
  }

  uint32_t agent = 0, time = 0;
};

/// The moments that are known to have passed.
class Clock {
public:
  bool hasSeen(Moment moment) const { return get(moment).seen >= moment.time; }
  /// Whether a `fence.proxy.async` lies between `moment` and now.
  bool hasFenced(Moment moment) const {
    return get(moment).fenced >= moment.time;
  }
  Moment getLatest(uint32_t agent) const { return {agent, get({agent}).seen}; }

  void see(Moment moment) {
    times.resize(std::max<size_t>(times.size(), moment.agent + 1));
    times[moment.agent].seen = std::max(times[moment.agent].seen, moment.time);
  }
  void join(const Clock &other) {
    times.resize(std::max(times.size(), other.times.size()));
    for (size_t i = 0; i < other.times.size(); ++i)
      times[i] = {std::max(times[i].seen, other.times[i].seen),
                  std::max(times[i].fenced, other.times[i].fenced)};
  }
  void fence() {
    for (Times &agent : times)
      agent.fenced = agent.seen;
  }
  void clear() { times.clear(); }

private:
  struct Times {
    uint32_t seen = 0, fenced = 0;
  };

  Times get(Moment moment) const {
    return moment.agent < times.size() ? times[moment.agent] : Times();
  }

  std::vector<Times> times;
};

} // namespace mlir::qops::sim

#endif // QOPS_LIB_CUDASIM_CLOCK_H
