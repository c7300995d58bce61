//===- Indexing.cpp - Scatter, and what TOSA requires of operands ---------===//
//
// TOSA calls the result of a bad index, divisor or size unpredictable. Here
// each is an error.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"
#include "mlir/IR/Matchers.h"
#include "qops/Dialect/IR/Checks.h"
#include "qops/Dialect/IR/Locations.h"
#include "qops/Dialect/IR/Ops.h"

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

void qops::addChecks(Operation *op) {
  TensorBuilder b(op->getLoc(), op);
  if (op->hasTrait<OpTrait::ResultsBroadcastableShape>() &&
      !isa<tosa::NegateOp>(op))
    checkBroadcast(b, op);
  if (isa<tosa::GatherOp, tosa::ScatterOp>(op))
    op->setOperand(1,
                   checkIndices(b, op, op->getOperand(1), op->getOperand(0)));
  if (isa<tosa::IntDivOp>(op))
    op->setOperand(1, checkDivisors(b, op, op->getOperand(1)));
}

/// Upstream's loop would be a launch for each row on a GPU. Here each row of
/// the result finds the row that is written to it.
void qops::lowerScatter(tosa::ScatterOp op) {
  TensorBuilder b(op.getLoc(), op);
  Value table = op.getValuesIn(), rows = op.getInput();
  Sizes sizes = b.sizes(table);
  Indices d = b.loops(3);
  Value writers = b.reduce(
      Access{op.getIndices(), {d[0], d[2]}},
      b.each(b.fill({sizes[0], sizes[1]}, b.i32(-1))), [&](ValueRange v) {
        Value isHit = b.equal(v[0], b.convert(b.position(1), v[0].getType()));
        Value writer = b.convert(b.position(2), b.getI32Type());
        return b.max(v[1], b.select(isHit, writer, b.i32(-1)));
      });
  auto write = [&] {
    return b.map(sizes, getElementTypeOrSelf(table),
                 {b.each(table), b.each(writers)}, [&](ValueRange v) {
                   Value writer = b.toIndex(b.max(v[1], b.i32(0)));
                   Value written =
                       b.extract(rows, {b.position(0), writer, b.position(2)});
                   return b.select(b.less(v[1], b.i32(0)), v[0], written);
                 });
  };
  replaceTosaOp(op,
                b.valueIf(b.less(b.index(0), b.size(rows, 1)), write, table));
}
