//===- CacheOps.cpp - Appending to a cache --------------------------------===//
//
// Rows before the earliest start are the past's in every sequence. In place,
// only the rest, the tail, is written.
//
//                 first
//   sequence 0    p p p | p p n
//   sequence 1    p p p | n 0 0
//
//===----------------------------------------------------------------------===//

#include "OpLowering.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Dialect/IR/CacheChecks.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
/// A range of rows, as the operands of a slice.
struct Box {
  SmallVector<OpFoldResult> offsets, sizes, steps;
};

/// The checked operands of either op.
class Appending {
public:
  template <typename Op>
  Appending(OpLowering &b, Op op)
      : b(b), axis(op.getAxis()), past(b.read(op.getPast()).data),
        rows(b.read(op.getRows()).data), kept(b.size(past, axis)),
        added(b.size(rows, axis)), first(kept), sizes(b.sizes(past)) {
    unifySizes(op.getStarts() ? b.read(op.getStarts()).data : Value());
    if (starts)
      checkStarts(b.getParts(op.getLength()).front());
    else
      sizes[axis] = b.add(kept, added);
  }

  Value getLength() const { return sizes[axis]; }
  Box getRows(Value begin, Value count) const;
  Box getTail() const {
    return getRows(first, starts ? b.sub(getLength(), first) : added);
  }

  /// In the body of a loop nest over the result or its tail.
  SmallVector<Value> getPosition() const;

  /// The element of `rows` at `position`, but in `row`; or `other` if there is
  /// no such row.
  Value readAdded(SmallVector<Value> position, Value row, Value other) const;

  /// The result's tail, given one that holds the past's rows.
  Value updateTail(Value tail) const;

  OpLowering &b;
  int64_t axis;
  Value past, rows, starts;
  /// The rows of `past` and of `rows`, and the first row of the tail.
  Value kept, added, first;
  /// The result's.
  Sizes sizes;

private:
  void unifySizes(Value givenStarts);
  void checkStarts(Value length);
};
} // namespace

void Appending::unifySizes(Value givenStarts) {
  for (auto [dim, size] : llvm::enumerate(b.sizes(rows)))
    if (dim != static_cast<size_t>(axis))
      sizes[dim] = b.unify(sizes[dim], size,
                           "past and rows disagree in dimension " + Twine(dim) +
                               ": {0} and {1}");
  if (givenStarts) {
    sizes.front() = b.unify(sizes.front(), b.size(givenStarts, 0),
                            "past and at disagree in dimension 0: {0} and {1}");
    starts = b.refine(givenStarts, sizes.front());
  }
  past = b.refine(past, sizes);
  sizes[axis] = added;
  rows = b.refine(rows, sizes);
}

void Appending::checkStarts(Value length) {
  // These depend on nothing but `starts`, so all layers share them.
  auto findExtreme = [&](Value initial, auto pick) {
    return b.toIndex(b.extract(b.reduce(
        {b.each(starts)}, {b.fill({}, initial), {}}, [&](ValueRange v) {
          return (b.*pick)(b.convert(v[0], b.getI64Type()), v[1]);
        })));
  };
  Value earliest = findExtreme(arith::ConstantIntOp::create(b, INT64_MAX, 64),
                               &ScalarBuilder::min);
  Value latest =
      findExtreme(b.constant(b.getI64Type(), 0), &ScalarBuilder::max);
  Value isNegative = b.less(earliest, b.index(0));
  b.require(
      b.both(b.lessEqual(b.index(0), earliest), b.lessEqual(latest, kept)),
      "starts at {0}, expected 0 to the past's length {1}",
      {b.select(isNegative, earliest, latest), kept});
  Value least = b.add(latest, added);
  b.require(b.lessEqual(least, length),
            "has the length {0}, expected at least {1}", {length, least});
  // A GPU's host may go on after a check of device data, and needs sane sizes.
  sizes[axis] = b.max(length, b.index(0));
  first =
      b.max(b.min(b.min(earliest, latest), b.min(kept, length)), b.index(0));
}

Box Appending::getRows(Value begin, Value count) const {
  Box box{SmallVector<OpFoldResult>(sizes.size(), b.getIndexAttr(0)),
          getAsOpFoldResult(sizes),
          SmallVector<OpFoldResult>(sizes.size(), b.getIndexAttr(1))};
  box.offsets[axis] = getAsOpFoldResult(begin);
  box.sizes[axis] = getAsOpFoldResult(count);
  return box;
}

SmallVector<Value> Appending::getPosition() const {
  return llvm::map_to_vector(llvm::seq(sizes.size()),
                             [&](size_t dim) { return b.position(dim); });
}

Value Appending::readAdded(SmallVector<Value> position, Value row,
                           Value other) const {
  position[axis] = row;
  return b.valueIf(
      b.isWithin(row, added), [&] { return b.extract(rows, position); }, other);
}

Value Appending::updateTail(Value tail) const {
  auto update = [&](ValueRange v) -> SmallVector<Value> {
    Value row = b.sub(b.add(first, b.position(axis)), b.toIndex(v[0]));
    return {readAdded(getPosition(), row,
                      b.select(b.less(row, b.index(0)), v[1],
                               b.constant(v[1].getType(), 0)))};
  };
  return b.generic({b.each(starts)}, {b.each(tail)}, update).front();
}

static Parts lowerAppend(OpLowering &b, AppendOp op) {
  Appending append(b, op);
  if (!append.starts)
    return {b.createOrFold<tensor::ConcatOp>(
        append.axis, ValueRange{append.past, append.rows})};
  // No size depends on the starts, so a GPU's host need not wait for them.
  auto choose = [&](ValueRange v) {
    SmallVector<Value> position = append.getPosition();
    Value row = position[append.axis], start = b.toIndex(v[0]);
    Value zero = b.constant(op.getType().getElementType(), 0);
    return b.branch(
        b.less(row, b.min(start, append.kept)),
        [&] { return b.extract(append.past, position); },
        [&] { return append.readAdded(position, b.sub(row, start), zero); });
  };
  return {b.map(append.sizes, op.getType().getElementType(),
                {b.each(append.starts)}, choose)};
}

static Parts lowerAppendInPlace(OpLowering &b, AppendInPlaceOp op) {
  Appending append(b, op);
  Value buffer = b.getParts(op.getBuffer()).front();
  Value length = append.getLength(), capacity = b.size(buffer, append.axis);
  b.require(b.lessEqual(length, capacity),
            Twine(kFullCacheMessage) + "{0}" + kCapacityMessage + "{1}",
            {length, capacity});
  if (op.getShared() && append.starts) {
    Value shared = b.getParts(op.getShared()).front();
    b.require(
        b.lessEqual(b.min(shared, b.min(append.kept, length)), append.first),
        Twine(kSharedRowsMessage) + "{0}", append.first);
  }

  auto getView = [&](const Box &box) -> Value {
    return memref::SubViewOp::create(b, buffer, box.offsets, box.sizes,
                                     box.steps);
  };
  auto asTensor = [&](Value view, bool isWritable) -> Value {
    return bufferization::ToTensorOp::create(
        b, memref::getTensorTypeFromMemRefType(view.getType()), view,
        /*restrict=*/true, isWritable);
  };
  Value tail = getView(append.getTail());
  bufferization::MaterializeInDestinationOp::create(
      b, /*result=*/Type(),
      append.starts ? append.updateTail(asTensor(tail, /*isWritable=*/true))
                    : append.rows,
      tail, /*restrict=*/false, /*writable=*/true);
  return {asTensor(getView(append.getRows(b.index(0), length)),
                   /*isWritable=*/false)};
}

void qops::addCacheLowerings(LoweringPatterns &patterns) {
  patterns.add<AppendOp>(lowerAppend);
  patterns.add<AppendInPlaceOp>(lowerAppendInPlace);
}
