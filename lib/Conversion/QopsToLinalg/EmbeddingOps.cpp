//===- EmbeddingOps.cpp - Lowering table lookups --------------------------===//
//
// All indices are checked first, so that the lookups themselves need no branch.
// A GPU would need a launch for that, so there a bag's sums keep within their
// operands whatever the data is, and the checks follow them.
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

constexpr StringLiteral kIndexProblem =
    "index {0} is outside the table's {1} rows";

/// The first index that is too large, as an unsigned number. So is each
/// negative one.
static Value getIndexLimit(OpLowering &b, Value indices, Value rows) {
  Type type = getElementTypeOrSelf(indices);
  return b.convert(
      type.isInteger(32) ? b.min(rows, b.index(int64_t(INT32_MAX) + 1)) : rows,
      type);
}

static void requireIndices(OpLowering &b, Value indices, Value rows) {
  Value limit = getIndexLimit(b, indices, rows);
  b.requireAll(
      indices, [&](ValueRange v) { return b.isWithin(v[0], limit); },
      kIndexProblem, rows);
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

/// How `count` indices are divided into bags: by their lengths or offsets.
struct Bags {
  /// `element` is that of `given` for `bag`, and `end` that of the step before.
  BagStep read(Value bag, Value element, Value end) const;

  /// Where the lengths end, whether all bags are valid, and then the values for
  /// `getProblem` of the first that is not.
  SmallVector<Value> findInvalid() const;
  std::string getProblem() const;
  void requireTotal(Value total) const;

  /// The `size + 1` positions among the indices at which bags meet, checked.
  Value getBounds() const;

  /// A length, or more than `count` if it is negative or too large.
  Value saturate(Value element) const;
  /// Where each bag starts, unchecked.
  Value getStarts() const;
  /// Whether all bags are valid, by a reduction.
  Value areValid() const;
  void require(Value isOk) const;

  OpLowering &b;
  Value given, size, count;
  bool areLengths;
};
} // namespace

BagStep Bags::read(Value bag, Value element, Value end) const {
  Value value = b.toIndex(element), zero = b.index(0);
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

SmallVector<Value> Bags::findInvalid() const {
  Value zero = b.index(0);
  return b.loop(
      zero, size, 1, {zero, b.boolean(true), zero, zero, zero, zero},
      [&](Value bag, ValueRange carried) {
        BagStep step = read(bag, b.extract(given, bag), carried[0]);
        SmallVector<Value> next = {step.end, b.both(carried[1], step.isValid)};
        Value values[] = {bag, step.given, step.lowest, step.highest};
        for (auto [value, kept] : llvm::zip(values, carried.drop_front(2)))
          next.push_back(b.select(carried[1], value, kept));
        return next;
      });
}

std::string Bags::getProblem() const {
  return std::string(areLengths ? "length" : "offset") +
         " of bag {0} is {1}, expected {2} to {3}";
}

void Bags::requireTotal(Value total) const {
  if (areLengths)
    b.unify(total, count, "lengths add up to {0}, expected the {1} indices");
}

Value Bags::getBounds() const {
  Value zero = b.index(0), bounds = b.empty(b.add(size, 1), b.getIndexType());
  SmallVector<Value> last =
      b.loop(zero, size, 1, {bounds, zero, b.boolean(true)},
             [&](Value bag, ValueRange carried) -> SmallVector<Value> {
               BagStep step = read(bag, b.extract(given, bag), carried[1]);
               return {tensor::InsertOp::create(b, step.start, carried[0], bag),
                       step.end, b.both(carried[2], step.isValid)};
             });
  b.require(last[2], getProblem(),
            b.findCulprit(last[2], {zero, zero, zero, zero}, [&] {
              return SmallVector<Value>(llvm::drop_begin(findInvalid(), 2));
            }));
  requireTotal(last[1]);
  return tensor::InsertOp::create(b, count, last[0], size);
}

Value Bags::saturate(Value element) const {
  Value length = b.toIndex(element);
  return arith::MinUIOp::create(b, length, b.add(count, 1));
}

Value Bags::getStarts() const {
  if (!areLengths)
    return given;
  Value zero = b.index(0), starts = b.empty(size, b.getIndexType());
  return b.loop(zero, size, 1, {starts, zero},
                [&](Value bag, ValueRange carried) -> SmallVector<Value> {
                  return {
                      tensor::InsertOp::create(b, carried[1], carried[0], bag),
                      b.add(carried[1], saturate(b.extract(given, bag)))};
                })[0];
}

/// It adds the lengths, or counts the invalid offsets.
Value Bags::areValid() const {
  Type i64 = b.getI64Type();
  Value zero = b.index(0), start = b.fill({}, b.constant(i64, 0));
  Value total = b.reduce(b.each(given), {start, {}}, [&](ValueRange v) {
    Value term = areLengths ? saturate(v[0])
                            : b.select(read(b.position(0), v[0], zero).isValid,
                                       zero, b.index(1));
    return b.add(v[1], b.convert(term, i64));
  });
  return b.equal(b.toIndex(b.extract(total)), areLengths ? count : zero);
}

void Bags::require(Value isOk) const {
  Value zero = b.index(0);
  SmallVector<Value> found =
      b.findCulprit(isOk, {count, b.boolean(true), zero, zero, zero, zero},
                    [&] { return findInvalid(); });
  b.require(found[1], getProblem(), ArrayRef(found).drop_front(2));
  requireTotal(found[0]);
}

namespace {
/// The terms of a bag's sums.
struct Lookups {
  RowReader &table;
  /// `weights` may be null.
  Value indices, weights;
  /// If not null, a larger index reads this row.
  Value lastRow;
};
} // namespace

static int64_t getBlockRows(const Lookups &lookups) {
  // An `f32` holds the sum of 32 bytes times one `f16` scale exactly.
  return lookups.table.getBits() < 8 && !lookups.weights ? 32 : 16;
}

/// The sum at `column` of the rows that the indices name from `begin` to `end`.
/// Biases are the same in every column, so they are summed apart. They would
/// cancel more and more of the other sum, so the two meet after each block.
static Value sumRows(OpLowering &b, const Lookups &lookups, Value begin,
                     Value end, Value column, bool isOneBlock) {
  RowReader &table = lookups.table;
  Value weights = lookups.weights;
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
  int64_t blockRows = getBlockRows(lookups);
  // `sums` has that of the biases, and then one or two of codes.
  auto addRow = [&](Value i, ValueRange sums) -> SmallVector<Value> {
    Value row = b.extract(lookups.indices, i);
    if (lookups.lastRow)
      row = arith::MinUIOp::create(b, row, lookups.lastRow);
    row = b.toIndex(row);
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
  auto sumBlock = [&](Value first, Value last) {
    SmallVector<Value> sums =
        b.loop(first, last, 1, SmallVector<Value>(2 + isPacked, zero), addRow);
    Value codes = sums[1];
    if (isPacked) {
      Value above = b.sub(codes, sums[2]);
      above = b.div(above, b.toF32(unit));
      codes = b.select(b.equal(unit, b.i32(1)), codes, above);
    }
    return b.add(codes, sums[0]);
  };
  // Only a product with a weight can leave -0, which the total would make +0.
  if (isOneBlock)
    return weights ? b.add(zero, sumBlock(begin, end)) : sumBlock(begin, end);
  auto addBlock = [&](Value first, ValueRange total) {
    // Without overflow, LLVM can see that no block is empty.
    Value next = arith::AddIOp::create(b, first, b.index(blockRows),
                                       arith::IntegerOverflowFlags::nsw);
    return SmallVector<Value>{
        b.add(total[0], sumBlock(first, b.min(next, end)))};
  };
  return b.loop(begin, end, blockRows, zero, addBlock)[0];
}

/// `getRange` gives the positions at which a bag begins and ends.
static Value sumBags(OpLowering &b, const Lookups &lookups, const Bags &bags,
                     BagMode mode,
                     function_ref<std::pair<Value, Value>(Value)> getRange) {
  auto sumBag = [&](ValueRange) {
    Value bag = b.position(0), column = b.position(1);
    Value begin, end;
    std::tie(begin, end) = getRange(bag);
    Value length = b.sub(end, begin);
    auto sumPart = [&](Value first, Value last, bool isOneBlock = false) {
      return sumRows(b, lookups, first, last, column, isOneBlock);
    };
    // On a CPU, keeping a total is a third of the work for a bag of one row.
    // Narrower codes have no registers to spare for a second loop.
    auto sumShortBag = [&] {
      if (b.checksBagsLast() || lookups.table.getBits() < 8)
        return sumPart(begin, end);
      return b.branch(
          b.lessEqual(length, b.index(getBlockRows(lookups))),
          [&] { return sumPart(begin, end, /*isOneBlock=*/true); },
          [&] { return sumPart(begin, end); });
    };
    auto addPart = [&](Value first, ValueRange total) -> SmallVector<Value> {
      Value sum = sumPart(first, b.min(b.add(first, kLongestShortBag), end));
      return {b.add(total[0], b.convert(sum, b.getF64Type()))};
    };
    bool areAllShort =
        getConstantIntValue(bags.count).value_or(INT64_MAX) <= kLongestShortBag;
    Value sum = b.branch(
        areAllShort ? b.boolean(true)
                    : b.lessEqual(length, b.index(kLongestShortBag)),
        sumShortBag, [&] {
          return b.toF32(b.loop(begin, end, kLongestShortBag,
                                b.constant(b.getF64Type(), 0), addPart)[0]);
        });
    if (mode == BagMode::Sum)
      return sum;
    return b.div(sum, b.toF32(b.max(length, b.index(1))));
  };
  return b.map({bags.size, lookups.table.getSizes()[1]}, b.getF32Type(), {},
               sumBag);
}

static Value checkThenSum(OpLowering &b, const Lookups &lookups,
                          const Bags &bags, BagMode mode) {
  Value bounds = bags.getBounds();
  requireIndices(b, lookups.indices, lookups.table.getSizes()[0]);
  return sumBags(b, lookups, bags, mode, [&](Value bag) {
    Value begin = b.extract(bounds, bag);
    return std::pair(begin, b.extract(bounds, b.add(bag, 1)));
  });
}

/// A bag that does not lie within the indices is summed as an empty one, and so
/// is any bag of an empty table.
static Value sumThenCheck(OpLowering &b, Lookups lookups, const Bags &bags,
                          BagMode mode) {
  Value rows = lookups.table.getSizes()[0], zero = b.index(0);
  Value limit = getIndexLimit(b, lookups.indices, rows);
  lookups.lastRow = b.add(limit, -1);
  Value usable = b.select(b.equal(rows, zero), zero, bags.count);
  Value starts = bags.getStarts(), lastBag = b.add(bags.size, -1);
  Value sums = sumBags(b, lookups, bags, mode, [&](Value bag) {
    Value begin = b.toIndex(b.extract(starts, bag));
    Value next = b.toIndex(b.extract(
        bags.given, bags.areLengths ? bag : b.min(b.add(bag, 1), lastBag)));
    Value end = bags.areLengths
                    ? b.add(begin, next)
                    : b.select(b.equal(bag, lastBag), bags.count, next);
    Value isForward = b.isWithin(begin, end);
    Value isSafe = b.both(isForward, b.isWithin(end, b.add(usable, 1)));
    return std::pair(begin, b.select(isSafe, end, begin));
  });

  // Both reductions come before any check, which a later one would wait for.
  auto isRow = [&](ValueRange v) { return b.isWithin(v[0], limit); };
  Value areBagsValid = bags.areValid();
  Value areRows = b.holdsForAll(lookups.indices, isRow);
  bags.require(areBagsValid);
  b.requireAllHeld(areRows, lookups.indices, isRow, kIndexProblem, rows);
  return sums;
}

static Parts lowerEmbeddingBag(OpLowering &b, EmbeddingBagOp op) {
  RowReader table(b, op.getTable());
  Lookups lookups{table, b.read(op.getIndices()).data, {}, {}};
  Value count = b.size(lookups.indices, 0), zero = b.index(0);
  if (op.getWeights()) {
    lookups.weights = b.read(op.getWeights()).data;
    b.unify(count, b.size(lookups.weights, 0),
            "indices and weights disagree in dimension 0: {0} and {1}");
  }
  Value given =
      b.read(op.getLengths() ? op.getLengths() : op.getOffsets()).data;
  Bags bags{b, given, b.size(given, 0), count,
            static_cast<bool>(op.getLengths())};
  // Sizes are checked on the host. Between two checks of data, that would cost
  // a GPU one more launch.
  if (!bags.areLengths)
    b.require(b.either(b.less(zero, bags.size), b.equal(count, zero)),
              "has no offsets for its {0} indices", count);
  return {b.checksBagsLast() ? sumThenCheck(b, lookups, bags, op.getMode())
                             : checkThenSum(b, lookups, bags, op.getMode())};
}

void qops::addEmbeddingLowerings(LoweringPatterns &patterns) {
  patterns.add<GatherOp>(lowerGather);
  patterns.add<EmbeddingBagOp>(lowerEmbeddingBag);
}
