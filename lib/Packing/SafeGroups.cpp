//===- SafeGroups.cpp - Weights that cannot saturate 16 bits --------------===//
//
// Vector bin packing, first fit decreasing: a group starts from the heaviest
// quad left, and takes the heaviest that fit beside it.
//
//===----------------------------------------------------------------------===//

#include "qops/Packing/SafeGroups.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>

using namespace mlir::qops;

/// The most that the weights of one sign may put on a 16-bit lane.
constexpr int kLaneLimit = 128;

/// Quads are only reordered within this many, which bounds the search and
/// keeps the inputs that a kernel revisits in its first cache.
constexpr int64_t kWindow = 256;

namespace {
/// For each lane, the sum of its positive weights and of its negative ones.
using Load = std::vector<int16_t>;

struct Quad {
  Quad(int32_t source, std::vector<int8_t> values)
      : source(source), weights(std::move(values)), load(weights.size()) {
    for (size_t i = 0; i < weights.size(); ++i)
      load[getLoadIndex(i)] += std::abs(weights[i]);
    for (int16_t amount : load)
      weight += amount * amount;
  }

  size_t getLoadIndex(size_t i) const { return i / 2 * 2 + (weights[i] < 0); }

  int32_t source;
  std::vector<int8_t> weights;
  Load load;
  /// How hard it is to place.
  int64_t weight = 0;
};

class WindowPacker {
public:
  WindowPacker(std::vector<Quad> quads, int64_t groupSize, GroupedQuads &result)
      : pending(std::move(quads)), groupSize(groupSize), result(result) {}

  /// Packs groups until at most `keep` quads are left, and returns those.
  std::vector<Quad> pack(size_t keep);

private:
  size_t findBestFit() const;
  void place(size_t index);

  /// From the lightest to the heaviest.
  std::vector<Quad> pending;
  int64_t groupSize;
  GroupedQuads &result;
  /// What the current group can still take.
  Load room;
};
} // namespace

static bool isLighter(const Quad &lhs, const Quad &rhs) {
  return std::tie(lhs.weight, lhs.source) < std::tie(rhs.weight, rhs.source);
}

/// The heaviest quad that fits, or else the one that overflows least.
size_t WindowPacker::findBestFit() const {
  size_t best = 0;
  int leastExcess = INT32_MAX;
  for (size_t index = pending.size(); index-- > 0 && leastExcess > 0;) {
    const Load &load = pending[index].load;
    int excess = 0;
    for (size_t lane = 0; lane < room.size(); ++lane)
      excess += std::max<int16_t>(load[lane] - room[lane], 0);
    if (excess < leastExcess) {
      leastExcess = excess;
      best = index;
    }
  }
  return best;
}

/// Gives a quad the next slot, and keeps pending what there is no room for.
void WindowPacker::place(size_t index) {
  Quad quad = std::move(pending[index]);
  pending.erase(pending.begin() + static_cast<std::ptrdiff_t>(index));
  bool isSplit = false;
  for (size_t i = 0; i < quad.weights.size(); ++i) {
    int16_t &free = room[quad.getLoadIndex(i)];
    int8_t placed = std::clamp<int>(quad.weights[i], -free, free);
    free -= std::abs(placed);
    result.weights.push_back(placed);
    quad.weights[i] -= placed;
    isSplit |= quad.weights[i] != 0;
  }
  result.sources.push_back(quad.source);
  if (!isSplit)
    return;
  Quad rest(quad.source, std::move(quad.weights));
  pending.insert(
      std::upper_bound(pending.begin(), pending.end(), rest, isLighter),
      std::move(rest));
}

std::vector<Quad> WindowPacker::pack(size_t keep) {
  std::sort(pending.begin(), pending.end(), isLighter);
  while (pending.size() > keep) {
    size_t size = pending.back().weights.size();
    room.assign(size, kLaneLimit);
    place(pending.size() - 1);
    for (int64_t slot = 1; slot < groupSize; ++slot) {
      if (pending.empty())
        pending.emplace_back(result.sources.back(), std::vector<int8_t>(size));
      place(findBestFit());
    }
  }
  return std::move(pending);
}

void mlir::qops::appendSafeGroups(const int8_t *quads, int64_t count,
                                  int64_t columns, int64_t groupSize,
                                  GroupedQuads &result) {
  int64_t size = columns * 4;
  std::vector<Quad> window;
  for (int64_t begin = 0; begin < count; begin += kWindow) {
    int64_t end = std::min(begin + kWindow, count);
    for (int64_t source = begin; source < end; ++source) {
      const int8_t *first = quads + source * size;
      if (std::any_of(first, first + size, [](int8_t w) { return w != 0; }))
        window.emplace_back(source, std::vector<int8_t>(first, first + size));
    }
    // The lightest quads fill the next window's gaps, not slots of their own.
    size_t keep = end == count ? 0 : kWindow / 8;
    window = WindowPacker(std::move(window), groupSize, result).pack(keep);
  }
}
