//===- Checks.cpp - What TOSA requires of operands ------------------------===//
//
// TOSA calls the result of a bad index, divisor or size unpredictable. Here
// each is an error.
//
//===----------------------------------------------------------------------===//

#include "qops/Dialect/IR/Checks.h"
#include "Steps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"
#include "mlir/IR/Matchers.h"
#include "qops/Dialect/IR/Locations.h"
#include "qops/Dialect/IR/Ops.h"

#include <numeric>

using namespace mlir;
using namespace mlir::qops;

static void require(TensorBuilder &b, Operation *op, Value condition,
                    StringRef problem, ValueRange values = {}) {
  if (matchPattern(condition, m_One()))
    return;
  std::string subject = getLocationPrefix(op->getLoc()) + "'" +
                        op->getName().getStringRef().str() + "' op ";
  AssertOp::create(b, condition, CheckMessage::escape(subject) + problem.str(),
                   values);
}

/// The largest `measure` of an element of `tensor`, or `least`.
static Value findLargest(TensorBuilder &b, Value tensor, Value least,
                         function_ref<Value(Value)> measure) {
  return b.extract(
      b.reduce(b.each(tensor), {b.fill({}, least), {}},
               [&](ValueRange v) { return b.max(v[1], measure(v[0])); }));
}

/// Checks that `indices` are rows of `table`, and returns them clamped: an op
/// on constants may run ahead of the check.
static Value checkIndices(TensorBuilder &b, Operation *op, Value indices,
                          Value table) {
  Type i64 = b.getI64Type();
  Value rows = b.convert(b.size(table, 1), i64);
  Value none = arith::ConstantIntOp::create(b, INT64_MIN, 64);
  Value culprit = findLargest(b, indices, none, [&](Value element) {
    Value index = b.convert(element, i64);
    return b.select(b.isWithin(index, rows), none, index);
  });
  require(b, op, b.equal(culprit, none),
          "has the index {0}, expected one of {1} rows", {culprit, rows});
  Type element = getElementTypeOrSelf(indices);
  Value last = b.convert(b.add(rows, -1), element);
  return b.map(b.sizes(indices), element, b.each(indices), [&](ValueRange v) {
    return b.max(b.min(v[0], last), b.like(last, 0));
  });
}

/// Returns `divisors` with 1 in place of 0, for the same reason.
static Value checkDivisors(TensorBuilder &b, Operation *op, Value divisors) {
  if (auto known = getConstantIntegers(divisors);
      known && !llvm::is_contained(*known, 0))
    return divisors;
  auto isZero = [&](Value v) { return b.equal(v, b.like(v, 0)); };
  Value hasZero = findLargest(b, divisors, b.i32(0), [&](Value v) {
    return b.select(isZero(v), b.i32(1), b.i32(0));
  });
  require(b, op, isZero(hasZero), "divides by zero");
  return b.map(b.sizes(divisors), getElementTypeOrSelf(divisors),
               b.each(divisors), [&](ValueRange v) {
                 return b.select(isZero(v[0]), b.like(v[0], 1), v[0]);
               });
}

static void checkBroadcast(TensorBuilder &b, Operation *op) {
  int64_t rank = cast<ShapedType>(op->getResult(0).getType()).getRank();
  // The last operand of a multiplication is its shift.
  ValueRange operands = op->getOperands().drop_back(isa<tosa::MulOp>(op));
  for (int64_t dim : llvm::seq(rank)) {
    Value one = b.index(1), size = one;
    for (Value operand : operands) {
      Value next = b.size(operand, dim);
      Value isOne = b.equal(size, one);
      require(
          b, op,
          b.either(isOne, b.either(b.equal(next, one), b.equal(next, size))),
          "cannot broadcast the sizes {0} and {1}", {size, next});
      size = b.select(isOne, next, size);
    }
  }
}

static void requireEqual(TensorBuilder &b, Operation *op, Value size,
                         Value expected) {
  require(b, op, b.equal(size, expected), "has the size {0}, expected {1}",
          {size, expected});
}

/// The dimensions that `op` takes to be one, for the ops that upstream lowers
/// to slices and lookups. A letter stands for a size, in each operand.
static void checkSharedSizes(TensorBuilder &b, Operation *op) {
  SmallVector<std::string> operands;
  if (auto concat = dyn_cast<tosa::ConcatOp>(op)) {
    std::string letters(concat.getType().getRank(), 'a');
    std::iota(letters.begin(), letters.end(), 'a');
    letters[concat.getAxis()] = '_';
    operands.assign(op->getNumOperands(), letters);
  } else if (isa<tosa::GatherOp>(op)) {
    operands = {"n__", "n_"};
  } else if (isa<tosa::ScatterOp>(op)) {
    operands = {"n_c", "nw", "nwc"};
  }
  DenseMap<char, Value> sizes;
  for (auto [operand, letters] : llvm::zip(op->getOperands(), operands))
    for (auto [dim, letter] : llvm::enumerate(letters))
      if (letter != '_') {
        Value size = b.size(operand, static_cast<int64_t>(dim));
        requireEqual(b, op, size,
                     sizes.try_emplace(letter, size).first->second);
      }
}

static void checkSlice(TensorBuilder &b, tosa::SliceOp op) {
  SmallVector<int64_t> starts, lengths;
  if (!tosa::getConstShapeValues(op.getStart().getDefiningOp(), starts) ||
      !tosa::getConstShapeValues(op.getSize().getDefiningOp(), lengths))
    return;
  for (auto [start, length, size] :
       llvm::zip(starts, lengths, b.sizes(op.getInput1()))) {
    Value end = b.index(start + std::max<int64_t>(length, 0));
    require(b, op, b.lessEqual(end, size), "ends at {0}, past the size {1}",
            {end, size});
  }
}

static void checkReshape(TensorBuilder &b, tosa::ReshapeOp op) {
  SmallVector<int64_t> shape;
  if (!tosa::getConstShapeValues(op.getShape().getDefiningOp(), shape))
    return;
  // A size of -1 is open, unless the result's type has it.
  int64_t known = 1;
  bool isOpen = false;
  for (auto [size, typed] : llvm::zip(shape, op.getType().getShape())) {
    isOpen |= size < 0 && typed < 0;
    known *= std::max({size, typed, int64_t{1}});
  }
  Value count = b.product(b.sizes(op.getInput1())), unit = b.index(known);
  if (isOpen)
    require(b, op, b.equal(b.rem(count, unit), b.index(0)),
            "has {0} elements, expected a multiple of {1}", {count, unit});
  else
    require(b, op, b.equal(count, unit), "has {0} elements, expected {1}",
            {count, unit});
}

static bool hasOpenSize(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && !tensor.hasStaticShape();
  });
}

void qops::checkLoopSizes(linalg::LinalgOp op) {
  if (!hasOpenSize(op))
    return;
  TensorBuilder b(op.getLoc(), op);
  SmallVector<Value> loops(op.getNumLoops());
  auto forEachIndex = [&](function_ref<void(AffineExpr, Value)> visit) {
    for (OpOperand &operand : llvm::reverse(op->getOpOperands()))
      if (isa<RankedTensorType>(operand.get().getType()))
        for (auto [index, size] :
             llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                       b.sizes(operand.get())))
          visit(index, size);
  };
  forEachIndex([&](AffineExpr index, Value size) {
    if (auto loop = dyn_cast<AffineDimExpr>(index)) {
      Value &known = loops[loop.getPosition()];
      known = known ? known : size;
      requireEqual(b, op, size, known);
    }
  });
  auto last = llvm::map_to_vector(loops, [&](Value v) { return b.add(v, -1); });
  forEachIndex([&](AffineExpr index, Value size) {
    if (!isa<AffineBinaryOpExpr>(index))
      return;
    Value end =
        b.add(affine::expandAffineExpr(b, b.getLoc(), index, last, {}), 1);
    require(b, op, b.lessEqual(end, size),
            "has windows up to {0}, past the size {1}", {end, size});
  });
}

void qops::addChecks(Operation *op) {
  TensorBuilder b(op->getLoc(), op);
  if (hasOpenSize(op)) {
    checkSharedSizes(b, op);
    if (auto slice = dyn_cast<tosa::SliceOp>(op))
      checkSlice(b, slice);
    if (auto reshape = dyn_cast<tosa::ReshapeOp>(op))
      checkReshape(b, reshape);
  }
  if (op->hasTrait<OpTrait::ResultsBroadcastableShape>() &&
      !isa<tosa::NegateOp>(op))
    checkBroadcast(b, op);
  if (isa<tosa::GatherOp, tosa::ScatterOp>(op))
    op->setOperand(1,
                   checkIndices(b, op, op->getOperand(1), op->getOperand(0)));
  if (isa<tosa::IntDivOp>(op))
    op->setOperand(1, checkDivisors(b, op, op->getOperand(1)));
}
