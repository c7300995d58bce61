//===- CacheOps.cpp - Appending to a cache --------------------------------===//

#include "Shapes.h"
#include "qops/Dialect/IR/Ops.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

/// Where the new rows of each sequence go. They must fit a result of `length`.
static FailureOr<Shape> getStarts(Evaluator &evaluator, AppendOp op,
                                  int64_t length) {
  Shape past = evaluator.getShape(op.getPast());
  int64_t kept = past[op.getAxis()];
  int64_t added = evaluator.getShape(op.getRows())[op.getAxis()];
  Tensor given = evaluator.get(op.getStarts());
  if (failed(evaluator.expectShape("at", given.getShape(), past.front())))
    return failure();
  Shape starts;
  int64_t last = 0;
  for (int64_t sequence : llvm::seq(past.front())) {
    int64_t start = starts.emplace_back(loadInteger(given, sequence));
    if (start < 0 || start > kept)
      return evaluator.fail(
          "starts at {0}, expected 0 to the past's length {1}", start, kept);
    last = std::max(last, start);
  }
  if (length < last + added)
    return evaluator.fail("has the length {0}, expected at least {1}", length,
                          last + added);
  return starts;
}

static LogicalResult append(Evaluator &evaluator, AppendOp op) {
  auto axis = static_cast<int64_t>(op.getAxis());
  FailureOr<Shape> shape =
      getJoinedShape(evaluator, op->getOperands().take_front(2), axis);
  if (failed(shape))
    return failure();
  Tensor past = evaluator.get(op.getPast()), rows = evaluator.get(op.getRows());
  FailureOr<Shape> starts = Shape{past.getShape()[axis]};
  if (op.getStarts()) {
    (*shape)[axis] = evaluator.getInteger(Value(op.getLength()));
    starts = getStarts(evaluator, op, (*shape)[axis]);
    if (failed(starts))
      return failure();
  }
  FailureOr<Tensor> result = evaluator.allocate(past.getElementType(), *shape);
  if (failed(result))
    return failure();

  // Without `at`, the whole batch is copied at once.
  Shape box = *shape, corner(box.size(), 0);
  if (op.getStarts())
    box.front() = 1;
  for (auto [sequence, start] : llvm::enumerate(*starts)) {
    corner.front() = static_cast<int64_t>(sequence);
    View to = View::of(*shape).from(corner);
    box[axis] = start;
    copyElements(box, past, View::of(past.getShape()).from(corner), *result,
                 to);
    to.offset += start * to.strides[axis];
    box[axis] = rows.getShape()[axis];
    copyElements(box, rows, View::of(rows.getShape()).from(corner), *result,
                 to);
  }
  return evaluator.set(op->getResults(), *result);
}

Outcome reference::evaluateCacheOp(Evaluator &evaluator, Operation *op) {
  if (auto appendOp = dyn_cast<AppendOp>(op))
    return append(evaluator, appendOp);
  return std::nullopt;
}
