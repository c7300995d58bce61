//===- RotaryOps.cpp - Lowering rotary embedding --------------------------===//
//
// One linalg op, in which each feature reads its partner and its angle. The
// features are cut into runs that are contiguous in all three, and that either
// turn or do not, so that the loop through a run vectorizes. For halves, with
// 2 pairs and 6 features:
//
//   features   0 1 | 2 3 | 4 5
//   partners   2 3 | 0 1 |
//   angles     0 1 | 0 1 |
//
//===----------------------------------------------------------------------===//

#include "SizedOperands.h"

#include <numeric>

using namespace mlir;
using namespace mlir::qops;

namespace {
/// The part that one feature plays in its pair.
struct PairMember {
  Value pair, isSecond;
};
} // namespace

/// For feature `place` of run `run`, which is one of those that turn.
static PairMember findPair(OpLowering &b, RotaryOp op, int64_t runLength,
                           Value run, Value place) {
  int64_t pairs = op.getCos().getType().getShape().back();
  if (op.getInterleaved()) {
    // Whole pairs are counted apart, so that the lanes see a fixed shuffle.
    Value two = b.index(2), pair = b.mul(run, runLength / 2);
    if (runLength % 2 != 0)
      place = b.add(place, run);
    pair = b.add(pair, b.div(place, two));
    return {pair, b.equal(b.rem(place, two), b.index(1))};
  }
  Value half = b.index(pairs / runLength);
  return {b.add(b.mul(b.rem(run, half), runLength), place),
          b.lessEqual(half, run)};
}

static Parts lowerRotary(OpLowering &b, RotaryOp op) {
  Value input = b.read(op.getInput()).data, positions;
  Sizes sizes = b.sizes(input);
  auto positionAxis = static_cast<int64_t>(3 - op.getHeadAxis());
  int64_t pairs = op.getCos().getType().getShape().back();
  Sizes tableSizes = {sizes[0], sizes[positionAxis], b.index(pairs)};
  if (op.getPositions())
    tableSizes = b.sizes(b.read(op.getCos()).data);
  size_t stretching = op.getPositions() ? 0 : 1;
  Value cos = readWithSizes(b, "cos", op.getCos(), tableSizes, stretching);
  Value sin = readWithSizes(b, "sin", op.getSin(), tableSizes, stretching);
  if (op.getPositions()) {
    positions = readWithSizes(b, "positions", op.getPositions(),
                              {sizes[0], sizes[positionAxis]}, 1);
    b.requireAll(
        positions,
        [&](ValueRange v) {
          return b.isWithin(b.toIndex(v[0]), tableSizes[0]);
        },
        "index {0} is outside the table's {1} rows", tableSizes[0]);
  }

  int64_t width = op.getInput().getType().getShape().back();
  int64_t runLength = std::gcd(width, op.getInterleaved() ? 2 * pairs : pairs);
  int64_t turningRuns = 2 * pairs / runLength;
  sizes.back() = b.index(width / runLength);
  sizes.push_back(b.index(runLength));
  Type element = op.getType().getElementType();
  Value runs = b.map(sizes, element, {}, [&](ValueRange) {
    auto getFeature = [&](Value feature) {
      return b.toF32(b.extract(
          input, {b.position(0), b.position(1), b.position(2), feature}));
    };
    auto lookUp = [&](Value table, Value pair) {
      Value sample = b.position(0), token = b.position(positionAxis);
      if (!positions)
        return b.toF32(extractBroadcast(b, table, {sample, token, pair}));
      Value row = b.toIndex(extractBroadcast(b, positions, {sample, token}));
      return b.toF32(b.extract(table, {row, pair}));
    };
    Value run = b.position(3), place = b.position(4);
    Value last = b.index(turningRuns - 1);
    bool isPartial = 2 * pairs < width;
    PairMember member =
        findPair(b, op, runLength, isPartial ? b.min(run, last) : run, place);
    Value x = getFeature(b.add(b.mul(run, runLength), place));
    Value along = b.mul(x, lookUp(cos, member.pair));
    Value first = b.mul(member.pair, op.getInterleaved() ? 2 : 1);
    Value second = b.add(first, op.getInterleaved() ? 1 : pairs);
    Value ofFirst = getFeature(first), ofSecond = getFeature(second);
    Value across = b.mul(b.select(member.isSecond, ofFirst, ofSecond),
                         lookUp(sin, member.pair));
    Value y =
        b.select(member.isSecond, b.add(along, across), b.sub(along, across));
    return b.convert(isPartial ? b.select(b.lessEqual(run, last), y, x) : y,
                     element);
  });
  return {b.merge(runs, 3)};
}

void qops::addRotaryLowerings(LoweringPatterns &patterns) {
  patterns.add<RotaryOp>(lowerRotary);
}
