//===- EmbeddingOps.cpp - Lowering table lookups --------------------------===//
//
// All indices are checked first, so that the lookups themselves need no branch.
//
//===----------------------------------------------------------------------===//

#include "Blocks.h"
#include "Rows.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::qops;

/// Over more rows, the roundings of an `f32` total would add up to a drift. A
/// longer bag is cut into parts of this many, whose sums are added in `f64`.
constexpr int64_t kLongestShortBag = 512;

static void requireIndices(OpLowering &b, Value indices, Value rows) {
  Type type = getElementTypeOrSelf(indices);
  Value limit = b.convert(
      type.isInteger(32) ? b.min(rows, b.index(int64_t(INT32_MAX) + 1)) : rows,
      type);
  // As an unsigned number, a negative index is too large.
  b.requireAll(
      indices,
      [&](ValueRange v) -> Value {
        return arith::CmpIOp::create(b, arith::CmpIPredicate::ult, v[0], limit);
      },
      "index {0} is outside the table's {1} rows", rows);
}

static Value gatherRows(OpLowering &b, Value table, Value indices) {
  Sizes sizes = b.sizes(indices);
  int64_t leading = sizes.size();
  llvm::append_range(sizes, llvm::drop_begin(b.sizes(table)));
  return b.map(sizes, getElementTypeOrSelf(table), b.each(indices),
               [&](ValueRange v) {
                 SmallVector<Value> position = {b.toIndex(v[0])};
                 for (int64_t dim : llvm::seq<int64_t>(leading, sizes.size()))
                   position.push_back(b.position(dim));
                 return b.extract(table, position);
               });
}

static Parts lowerGather(OpLowering &b, GatherOp op) {
  Value indices = b.read(op.getIndices()).data;
  auto gatherEach = [&](const Parts &parts) {
    requireIndices(b, indices, b.size(parts.front(), 0));
    return llvm::map_to_vector(
        parts, [&](Value part) { return gatherRows(b, part, indices); });
  };
  if (isa<RowwiseType>(op.getType().getElementType()))
    return gatherEach(RowReader(b, op.getTable()).getParts());
  if (isBlocked(op.getType()))
    return gatherEach(Blocks::read(b, op.getTable()).getParts());
  Operand table = b.read(op.getTable());
  requireIndices(b, indices, b.size(table.data, 0));
  return withParametersOf(gatherRows(b, table.data, indices), table);
}

namespace {
/// What one bag's length or offset says, and the range that it must be in.
struct BagStep {
  Value given, lowest, highest;
  /// Where the bag starts, and where all lengths up to its own end.
  Value start, end;
  Value isValid;
};
} // namespace

/// `end` is that of the step before.
static BagStep readBag(OpLowering &b, Value given, bool areLengths, Value count,
                       Value bag, Value end) {
  Value value = b.toIndex(b.extract(given, bag)), zero = b.index(0);
  auto isBetween = [&](Value low, Value position, Value high) {
    Value isRising = b.lessEqual(low, position);
    return b.both(isRising, b.lessEqual(position, high));
  };
  if (areLengths) {
    // A sum that wraps is below `end`, as a negative length's is.
    Value next = b.add(end, value);
    return {value, zero, b.sub(count, end),
            end,   next, isBetween(end, next, count)};
  }
  // Read again rather than carried, so that only sums chain the steps.
  Value isFirst = b.equal(bag, zero);
  Value previous = b.select(
      isFirst, zero, b.toIndex(b.extract(given, b.max(b.add(bag, -1), zero))));
  Value limit = b.select(isFirst, zero, count);
  return {value, previous, limit,
          value, end,      isBetween(previous, value, limit)};
}

/// The `bags + 1` positions among `count` indices at which bags meet, checked.
static Value getBagBounds(OpLowering &b, Value given, bool areLengths,
                          Value count) {
  Value bags = b.size(given, 0), zero = b.index(0);
  // Sizes are checked on the host. Between two checks of data, that would cost
  // a GPU one more launch.
  if (!areLengths)
    b.require(b.either(b.less(zero, bags), b.equal(count, zero)),
              "has no offsets for its {0} indices", count);
  Value bounds = b.empty(b.add(bags, 1), b.getIndexType());
  SmallVector<Value> last =
      b.loop(zero, bags, 1, {bounds, zero, b.boolean(true)},
             [&](Value bag, ValueRange carried) -> SmallVector<Value> {
               BagStep step =
                   readBag(b, given, areLengths, count, bag, carried[1]);
               return {tensor::InsertOp::create(b, step.start, carried[0], bag),
                       step.end, b.both(carried[2], step.isValid)};
             });

  SmallVector<Value> none(4, zero), start = {zero, b.boolean(true)};
  start.append(none);
  auto keepFirstInvalid = [&](Value bag, ValueRange carried) {
    BagStep step = readBag(b, given, areLengths, count, bag, carried[0]);
    SmallVector<Value> next = {step.end, b.both(carried[1], step.isValid)};
    Value values[] = {bag, step.given, step.lowest, step.highest};
    for (auto [value, kept] : llvm::zip(values, carried.drop_front(2)))
      next.push_back(b.select(carried[1], value, kept));
    return next;
  };
  b.require(last[2],
            Twine(areLengths ? "length" : "offset") +
                " of bag {0} is {1}, expected {2} to {3}",
            b.findCulprit(last[2], none, [&] {
              return SmallVector<Value>(llvm::drop_begin(
                  b.loop(zero, bags, 1, start, keepFirstInvalid), 2));
            }));
  if (areLengths)
    b.unify(last[1], count, "lengths add up to {0}, expected the {1} indices");
  return tensor::InsertOp::create(b, count, last[0], bags);
}

/// The sum at `column` of the rows that `indices` name from `begin` to `end`.
/// Biases are the same in every column, so they are summed apart. They would
/// cancel more and more of the other sum, so the two meet after each block.
static Value sumRows(OpLowering &b, RowReader &table, Value indices,
                     Value weights, Value begin, Value end, Value column) {
  // A code narrower than a byte is summed in place, with the bits below it,
  // whose own sum is taken off after each block. See UnpackRows.cpp for why.
  bool isPacked = table.getBits() < 8;
  Value unit;
  SmallVector<Value> masks;
  if (isPacked) {
    unit = arith::ShLIOp::create(b, b.i32(1), table.getShift(column));
    masks.push_back(b.add(b.mul(unit, int64_t(1) << table.getBits()), -1));
    masks.push_back(b.add(unit, -1));
  }
  // An `f32` holds the sum of 32 bytes times one `f16` scale exactly.
  int64_t blockRows = isPacked && !weights ? 32 : 16;
  // `sums` has that of the biases, and then one or two of codes.
  auto addRow = [&](Value i, ValueRange sums) -> SmallVector<Value> {
    Value row = b.toIndex(b.extract(indices, i));
    Value weight = weights ? b.extract(weights, i) : Value();
    auto addTimes = [&](Value sum, Value x, Value factor) -> Value {
      return factor ? math::FmaOp::create(b, x, factor, sum) : b.add(sum, x);
    };
    Value code =
        isPacked ? table.readByte(row, column) : table.readCode(row, column);
    auto [scale, bias] = table.readParameters(row);
    if (!scale)
      return {sums[0], addTimes(sums[1], code, weight)};
    Value factor = weight ? b.mul(scale, weight) : scale;
    SmallVector<Value> next = {addTimes(sums[0], bias, weight)};
    if (!isPacked)
      next.push_back(addTimes(sums[1], code, factor));
    for (auto [sum, mask] : llvm::zip(sums.drop_front(), masks))
      next.push_back(addTimes(sum, b.toF32(b.both(code, mask)), factor));
    return next;
  };
  Value zero = b.f32(0);
  auto addBlock = [&](Value first, ValueRange total) {
    // Without overflow, LLVM can see that no block is empty.
    Value next = arith::AddIOp::create(b, first, b.index(blockRows),
                                       arith::IntegerOverflowFlags::nsw);
    SmallVector<Value> sums =
        b.loop(first, b.min(next, end), 1,
               SmallVector<Value>(2 + isPacked, zero), addRow);
    Value codes = sums[1];
    if (isPacked) {
      Value above = b.sub(codes, sums[2]);
      above = b.div(above, b.toF32(unit));
      codes = b.select(b.equal(unit, b.i32(1)), codes, above);
    }
    return SmallVector<Value>{b.add(total[0], b.add(codes, sums[0]))};
  };
  return b.loop(begin, end, blockRows, zero, addBlock)[0];
}

static Parts lowerEmbeddingBag(OpLowering &b, EmbeddingBagOp op) {
  RowReader table(b, op.getTable());
  Value indices = b.read(op.getIndices()).data;
  Value count = b.size(indices, 0), weights;
  if (op.getWeights()) {
    weights = b.read(op.getWeights()).data;
    b.unify(count, b.size(weights, 0),
            "indices and weights disagree in dimension 0: {0} and {1}");
  }
  Value given =
      b.read(op.getLengths() ? op.getLengths() : op.getOffsets()).data;
  Value bounds =
      getBagBounds(b, given, static_cast<bool>(op.getLengths()), count);
  requireIndices(b, indices, table.getSizes()[0]);

  auto sumBag = [&](ValueRange) {
    Value bag = b.position(0), column = b.position(1);
    Value begin = b.extract(bounds, bag),
          end = b.extract(bounds, b.add(bag, 1));
    Value length = b.sub(end, begin);
    auto sumPart = [&](Value first, Value last) {
      return sumRows(b, table, indices, weights, first, last, column);
    };
    auto addPart = [&](Value first, ValueRange total) -> SmallVector<Value> {
      Value sum = sumPart(first, b.min(b.add(first, kLongestShortBag), end));
      return {b.add(total[0], b.convert(sum, b.getF64Type()))};
    };
    bool areAllShort =
        getConstantIntValue(count).value_or(INT64_MAX) <= kLongestShortBag;
    Value sum = b.branch(
        areAllShort ? b.boolean(true)
                    : b.lessEqual(length, b.index(kLongestShortBag)),
        [&] { return sumPart(begin, end); },
        [&] {
          return b.toF32(b.loop(begin, end, kLongestShortBag,
                                b.constant(b.getF64Type(), 0), addPart)[0]);
        });
    if (op.getMode() == BagMode::Sum)
      return sum;
    return b.div(sum, b.toF32(b.max(length, b.index(1))));
  };
  return {b.map({b.size(given, 0), table.getSizes()[1]}, b.getF32Type(), {},
                sumBag)};
}

void qops::addEmbeddingLowerings(LoweringPatterns &patterns) {
  patterns.add<GatherOp>(lowerGather);
  patterns.add<EmbeddingBagOp>(lowerEmbeddingBag);
}
