//===- TensorOps.cpp - Tensor constants and the tensor dialect ------------===//

#include "Shapes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Dialect/IR/Geometry.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

/// Allocates the result of `op`, and sets it once `fill` has succeeded.
static LogicalResult make(Evaluator &evaluator, Operation *op,
                          ArrayRef<int64_t> shape,
                          function_ref<LogicalResult(Tensor &)> fill) {
  FailureOr<Tensor> result =
      evaluator.allocate(getStoredType(op->getResult(0)), shape);
  if (failed(result) || failed(fill(*result)))
    return failure();
  return evaluator.set(op->getResults(), *result);
}

/// The shape of `type`, with `dynamic` in place of each `?`.
static Shape getSizes(const Evaluator &evaluator, RankedTensorType type,
                      ValueRange dynamic) {
  Shape shape(type.getShape());
  auto next = dynamic.begin();
  for (int64_t &size : shape)
    if (ShapedType::isDynamic(size))
      size = evaluator.getInteger(*next++);
  return shape;
}

//===----------------------------------------------------------------------===//
// Making tensors
//===----------------------------------------------------------------------===//

static LogicalResult run(Evaluator &evaluator, arith::ConstantOp op) {
  FailureOr<Tensor> tensor = evaluator.check(Tensor::of(op.getValue()));
  return failed(tensor) ? failure() : evaluator.set(op.getResult(), *tensor);
}

static LogicalResult run(Evaluator &evaluator, tensor::EmptyOp op) {
  return make(evaluator, op,
              getSizes(evaluator, op.getType(), op.getDynamicSizes()),
              [](Tensor &) { return success(); });
}

static LogicalResult run(Evaluator &evaluator, tensor::SplatOp op) {
  return make(evaluator, op,
              getSizes(evaluator, op.getType(), op.getDynamicSizes()),
              [&](Tensor &result) {
                fillElements(result, evaluator.getScalar(op.getInput()));
                return success();
              });
}

static LogicalResult run(Evaluator &evaluator, tensor::FromElementsOp op) {
  return make(evaluator, op, op.getType().getShape(), [&](Tensor &result) {
    for (auto [i, element] : llvm::enumerate(op.getElements()))
      storeElement(result, static_cast<int64_t>(i),
                   evaluator.getScalar(element));
    return success();
  });
}

/// Sets an element to what `body` yields for its index.
static LogicalResult generate(Evaluator &evaluator, Block &body,
                              ArrayRef<int64_t> index, Tensor &result,
                              const View &view) {
  for (auto [argument, value] : llvm::zip(body.getArguments(), index))
    evaluator.setScalar(argument, value);
  if (failed(evaluator.evaluateBody(body)))
    return failure();
  storeElement(result, view.at(index),
               evaluator.getScalar(body.getTerminator()->getOperand(0)));
  return success();
}

static LogicalResult run(Evaluator &evaluator, tensor::GenerateOp op) {
  Shape shape = getSizes(evaluator, op.getType(), op.getDynamicExtents());
  return make(evaluator, op, shape, [&](Tensor &result) {
    View view = View::of(shape);
    return tryEachIndex(shape, [&](ArrayRef<int64_t> index) {
      return generate(evaluator, op.getBody().front(), index, result, view);
    });
  });
}

static LogicalResult run(Evaluator &evaluator, tensor::PadOp op) {
  Tensor source = evaluator.get(op.getSource());
  Shape low = evaluator.getIntegers(op.getMixedLowPad());
  Shape shape = evaluator.getIntegers(op.getMixedHighPad());
  for (auto [size, before, inner] : llvm::zip(shape, low, source.getShape()))
    if (size < 0 || before < 0 || llvm::AddOverflow(size, before, size) ||
        llvm::AddOverflow(size, inner, size))
      return evaluator.fail("pads a dimension by a negative or huge amount");
  return make(evaluator, op, shape, [&](Tensor &result) {
    View view = View::of(shape);
    copyElements(source.getShape(), source, View::of(source.getShape()), result,
                 view.from(low));
    return tryEachIndex(shape, [&](ArrayRef<int64_t> index) {
      for (auto [i, before, inner] : llvm::zip(index, low, source.getShape()))
        if (i < before || i >= before + inner)
          return generate(evaluator, op.getRegion().front(), index, result,
                          view);
      return success();
    });
  });
}

static LogicalResult run(Evaluator &evaluator, tensor::ConcatOp op) {
  auto axis = static_cast<int64_t>(op.getDim());
  FailureOr<Shape> shape = getJoinedShape(evaluator, op.getInputs(), axis);
  if (failed(shape))
    return failure();
  return make(evaluator, op, *shape, [&](Tensor &result) {
    View to = View::of(*shape);
    for (Value value : op.getInputs()) {
      Tensor input = evaluator.get(value);
      copyElements(input.getShape(), input, View::of(input.getShape()), result,
                   to);
      to.offset += input.getShape()[axis] * to.strides[axis];
    }
    return success();
  });
}

//===----------------------------------------------------------------------===//
// Elements and slices
//===----------------------------------------------------------------------===//

static LogicalResult run(Evaluator &evaluator, tensor::DimOp op) {
  Shape shape = evaluator.getShape(op.getSource());
  Bits dim = evaluator.getScalar(op.getIndex());
  if (dim >= shape.size())
    return evaluator.fail("asks for dimension {0} of a tensor of rank {1}",
                          evaluator.getInteger(op.getIndex()), shape.size());
  evaluator.setScalar(op.getResult(), shape[dim]);
  return success();
}

static FailureOr<int64_t> locate(Evaluator &evaluator, const Tensor &tensor,
                                 ValueRange indices) {
  Shape index = evaluator.getIntegers(indices);
  for (auto [i, size] : llvm::zip(index, tensor.getShape()))
    if (i < 0 || i >= size)
      return evaluator.fail("index {0} is outside the dimensions {1}",
                            formatShape(index), formatShape(tensor.getShape()));
  return View::of(tensor.getShape()).at(index);
}

static LogicalResult run(Evaluator &evaluator, tensor::ExtractOp op) {
  Tensor source = evaluator.get(op.getTensor());
  FailureOr<int64_t> position = locate(evaluator, source, op.getIndices());
  if (succeeded(position))
    evaluator.setScalar(op.getResult(), loadElement(source, *position));
  return position;
}

static LogicalResult run(Evaluator &evaluator, tensor::InsertOp op) {
  FailureOr<Tensor> result = evaluator.getWritable(op.getDest());
  if (failed(result))
    return failure();
  FailureOr<int64_t> position = locate(evaluator, *result, op.getIndices());
  if (failed(position))
    return failure();
  storeElement(*result, *position, evaluator.getScalar(op.getScalar()));
  return evaluator.set(op.getResult(), *result);
}

namespace {
struct Slice {
  View view;
  Shape sizes;
  /// `sizes`, less the dimensions that the op drops.
  Shape reduced;
};
} // namespace

template <typename SliceOp>
static FailureOr<Slice> getSlice(Evaluator &evaluator, SliceOp op,
                                 ArrayRef<int64_t> shape) {
  Shape offsets = evaluator.getIntegers(op.getMixedOffsets());
  Shape steps = evaluator.getIntegers(op.getMixedStrides());
  Slice slice{View::of(shape), evaluator.getIntegers(op.getMixedSizes()), {}};
  llvm::SmallBitVector dropped = op.getDroppedDims();
  for (auto [dim, first, size, step] :
       llvm::enumerate(offsets, slice.sizes, steps)) {
    int64_t last = 0;
    if (size < 0 || (size > 0 && (llvm::MulOverflow(size - 1, step, last) ||
                                  llvm::AddOverflow(last, first, last) ||
                                  std::min(first, last) < 0 ||
                                  std::max(first, last) >= shape[dim])))
      return evaluator.fail("has {0} elements from index {1} in steps of {2}, "
                            "outside a dimension of {3}",
                            size, first, step, shape[dim]);
    slice.view.offset += size > 0 ? first * slice.view.strides[dim] : 0;
    slice.view.strides[dim] *= size > 1 ? step : 1;
    if (!dropped[dim])
      slice.reduced.push_back(size);
  }
  return slice;
}

static LogicalResult run(Evaluator &evaluator, tensor::ExtractSliceOp op) {
  Tensor source = evaluator.get(op.getSource());
  FailureOr<Slice> slice = getSlice(evaluator, op, source.getShape());
  if (failed(slice))
    return failure();
  return make(evaluator, op, slice->reduced, [&](Tensor &result) {
    copyElements(slice->sizes, source, slice->view, result,
                 View::of(slice->sizes));
    return success();
  });
}

static LogicalResult run(Evaluator &evaluator, tensor::InsertSliceOp op) {
  Tensor source = evaluator.get(op.getSource());
  FailureOr<Tensor> result = evaluator.getWritable(op.getDest());
  if (failed(result))
    return failure();
  FailureOr<Slice> slice = getSlice(evaluator, op, result->getShape());
  if (failed(slice) || failed(evaluator.expectShape("source", source.getShape(),
                                                    slice->reduced)))
    return failure();
  copyElements(slice->sizes, source, View::of(slice->sizes), *result,
               slice->view);
  return evaluator.set(op.getResult(), *result);
}

//===----------------------------------------------------------------------===//
// Reshapes
//===----------------------------------------------------------------------===//

/// The products of the groups of `shape`.
static Shape collapse(ArrayRef<int64_t> shape,
                      ArrayRef<ReassociationIndices> groups) {
  return llvm::map_to_vector<5>(groups, [&](const ReassociationIndices &group) {
    return llvm::product_of(shape.slice(group.front(), group.size()));
  });
}

static LogicalResult run(Evaluator &evaluator, tensor::CollapseShapeOp op) {
  return setReshaped(
      evaluator, op,
      collapse(evaluator.getShape(op.getSrc()), op.getReassociationIndices()));
}

static LogicalResult run(Evaluator &evaluator, tensor::ExpandShapeOp op) {
  Shape shape = evaluator.getIntegers(op.getMixedOutputShape());
  if (failed(setReshaped(evaluator, op, shape)))
    return failure();
  return evaluator.expectShape("source", evaluator.getShape(op.getSrc()),
                               collapse(shape, op.getReassociationIndices()));
}

static LogicalResult run(Evaluator &evaluator, tensor::ReshapeOp op) {
  Tensor sizes = evaluator.get(op.getShape());
  Shape shape;
  for (int64_t i : llvm::seq(sizes.getNumElements()))
    shape.push_back(loadInteger(sizes, i));
  return setReshaped(evaluator, op, shape);
}

Outcome reference::evaluateTensorOp(Evaluator &evaluator, Operation *op) {
  if (isa<arith::ConstantOp>(op) &&
      !isa<TensorType>(op->getResult(0).getType()))
    return std::nullopt;
  return TypeSwitch<Operation *, Outcome>(op)
      .Case<arith::ConstantOp, tensor::EmptyOp, tensor::SplatOp,
            tensor::FromElementsOp, tensor::GenerateOp, tensor::PadOp,
            tensor::ConcatOp, tensor::DimOp, tensor::ExtractOp,
            tensor::InsertOp, tensor::ExtractSliceOp, tensor::InsertSliceOp,
            tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ReshapeOp>(
          [&](auto typed) { return run(evaluator, typed); })
      .Default(Outcome());
}
