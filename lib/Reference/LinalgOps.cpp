//===- LinalgOps.cpp - Structured ops, one point at a time ----------------===//

#include "Operands.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

/// The value of `expr` at `point`, which holds dimensions and then symbols.
/// None for a divisor that is not positive.
static std::optional<int64_t> apply(AffineExpr expr, ArrayRef<int64_t> point,
                                    size_t numDims) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return point[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return point[numDims + symbol.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  auto binary = cast<AffineBinaryOpExpr>(expr);
  std::optional<int64_t> lhs = apply(binary.getLHS(), point, numDims);
  std::optional<int64_t> rhs = apply(binary.getRHS(), point, numDims);
  if (!lhs || !rhs)
    return std::nullopt;
  if (expr.getKind() == AffineExprKind::Add)
    return static_cast<uint64_t>(*lhs) + *rhs;
  if (expr.getKind() == AffineExprKind::Mul)
    return static_cast<uint64_t>(*lhs) * *rhs;
  if (*rhs < 1)
    return std::nullopt;
  if (expr.getKind() == AffineExprKind::Mod)
    return llvm::mod(*lhs, *rhs);
  return expr.getKind() == AffineExprKind::FloorDiv
             ? llvm::divideFloorSigned(*lhs, *rhs)
             : llvm::divideCeilSigned(*lhs, *rhs);
}

namespace {
/// An operand of a structured op, and the element of it that a point reaches.
struct Access {
  /// None outside the tensor.
  std::optional<int64_t> locate(ArrayRef<int64_t> point) const {
    int64_t position = 0;
    for (auto [expr, size] : llvm::zip(map.getResults(), tensor.getShape())) {
      std::optional<int64_t> index = apply(expr, point, point.size());
      if (!index || *index < 0 || *index >= size)
        return std::nullopt;
      position = position * size + *index;
    }
    return position;
  }

  /// Ends a step that yields `value` for this output.
  void store(Evaluator &evaluator, Value value) {
    if (!term)
      return storeElement(tensor, position, evaluator.getScalar(value));
    sums[position] += decodeFloat(evaluator.getScalar(term), term.getType());
    storeElement(tensor, position, encodeFloat(sums[position], term.getType()));
  }

  Tensor tensor;
  AffineMap map;
  /// Null if the body has no argument for this operand.
  Value argument;
  int64_t position = 0;
  /// For a float sum, what each step adds. It is added in `f64`, so that it
  /// does not drift.
  Value term = nullptr;
  std::vector<double> sums = {};
};
} // namespace

/// The size of each loop: that of every dimension which it alone indexes.
static FailureOr<Shape> getLoopSizes(Evaluator &evaluator, unsigned numLoops,
                                     ArrayRef<Access> accesses) {
  Shape loops(numLoops, ShapedType::kDynamic);
  for (const Access &access : accesses)
    for (auto [expr, size] :
         llvm::zip(access.map.getResults(), access.tensor.getShape())) {
      auto dim = dyn_cast<AffineDimExpr>(expr);
      if (!dim)
        continue;
      int64_t &loop = loops[dim.getPosition()];
      if (!mayBeEqual(loop, size))
        return evaluator.fail("has dimensions of {0} and {1} for loop {2}",
                              loop, size, dim.getPosition());
      loop = size;
    }
  return loops;
}

static FailureOr<SmallVector<Access>> getAccesses(Evaluator &evaluator,
                                                  linalg::LinalgOp op) {
  SmallVector<Access> accesses;
  for (auto [operand, map] :
       llvm::zip(op->getOpOperands(), op.getIndexingMapsArray())) {
    Value value = operand.get();
    FailureOr<Tensor> tensor;
    if (!isa<TensorType>(value.getType())) {
      tensor = evaluator.allocate(getStoredType(value), {});
      if (succeeded(tensor))
        storeElement(*tensor, 0, evaluator.getScalar(value));
    } else {
      tensor = op.isDpsInit(&operand) ? evaluator.getWritable(value)
                                      : evaluator.get(value);
    }
    if (failed(tensor))
      return failure();
    accesses.push_back({*tensor, map, /*argument=*/{}});
  }
  for (auto [operand, argument] : llvm::zip(op.getOpOperandsMatchingBBargs(),
                                            op.getBlock()->getArguments()))
    accesses[operand->getOperandNumber()].argument = argument;
  return accesses;
}

/// What each step of a reduction adds to output `index`, if that is a float sum
/// that nothing else in the body reads; else null.
static Value findFloatTerm(linalg::LinalgOp op, unsigned index) {
  Value carried = op.getRegionOutputArgs()[index];
  auto sum = op.getBlock()
                 ->getTerminator()
                 ->getOperand(index)
                 .getDefiningOp<arith::AddFOp>();
  if (op.getNumReductionLoops() == 0 || !sum || !sum.getType().isF32() ||
      !sum->hasOneUse() || !carried.hasOneUse() || *carried.user_begin() != sum)
    return {};
  return sum.getLhs() == carried ? sum.getRhs() : sum.getLhs();
}

static LogicalResult runLoops(Evaluator &evaluator, linalg::LinalgOp op) {
  FailureOr<SmallVector<Access>> accesses = getAccesses(evaluator, op);
  if (failed(accesses))
    return failure();
  FailureOr<Shape> loops = getLoopSizes(evaluator, op.getNumLoops(), *accesses);
  if (failed(loops))
    return failure();
  auto outputs = MutableArrayRef(*accesses).take_back(op.getNumDpsInits());
  Block &body = *op.getBlock();
  auto indexOps = llvm::to_vector(body.getOps<linalg::IndexOp>());
  for (auto [index, output] : llvm::enumerate(outputs)) {
    output.term = findFloatTerm(op, index);
    if (output.term)
      llvm::append_range(output.sums, output.tensor.getElements<float>());
  }

  if (failed(tryEachIndex(*loops, [&](ArrayRef<int64_t> point) {
        for (Access &access : *accesses) {
          std::optional<int64_t> position = access.locate(point);
          if (!position)
            return evaluator.fail("point {0} has an index outside the "
                                  "dimensions {1}",
                                  formatShape(point),
                                  formatShape(access.tensor.getShape()));
          access.position = *position;
          if (access.argument)
            evaluator.setScalar(access.argument,
                                loadElement(access.tensor, *position));
        }
        for (linalg::IndexOp index : indexOps)
          evaluator.setScalar(index, point[index.getDim()]);
        if (failed(evaluator.evaluateBody(body)))
          return failure();
        for (auto [output, value] :
             llvm::zip(outputs, body.getTerminator()->getOperands()))
          output.store(evaluator, value);
        return success();
      })))
    return failure();
  return evaluator.set(
      op->getResults(),
      llvm::map_to_vector(outputs, [](Access &out) { return out.tensor; }));
}

static LogicalResult softmax(Evaluator &evaluator, linalg::SoftmaxOp op) {
  Tensor input = evaluator.get(op.getInput());
  Type type = input.getElementType();
  if (!isa<FloatType>(type) || getStoredType(op.getOutput()) != type)
    return evaluator.fail("is known to the reference only on one float type");
  FailureOr<Tensor> result = evaluator.getWritable(op.getOutput());
  if (failed(result) || failed(evaluator.expectShape(
                            "output", result->getShape(), input.getShape())))
    return failure();
  Shape lines(input.getShape());
  View view = View::of(lines);
  int64_t stride = view.strides[op.getDimension()];
  int64_t length = std::exchange(lines[op.getDimension()], 1);
  forEachIndex(lines, [&](ArrayRef<int64_t> index) {
    auto at = [&](int64_t i) { return view.at(index) + i * stride; };
    auto x = [&](int64_t i) {
      return decodeFloat(loadElement(input, at(i)), type);
    };
    double largest = -INFINITY, sum = 0;
    for (int64_t i : llvm::seq(length))
      largest = numerics::maximum(largest, x(i));
    for (int64_t i : llvm::seq(length))
      sum += std::exp(x(i) - largest);
    for (int64_t i : llvm::seq(length))
      storeElement(*result, at(i),
                   encodeFloat(std::exp(x(i) - largest) / sum, type));
  });
  return evaluator.set(op->getResults(), *result);
}

/// `affine.apply`, which structured ops compute their indices with.
static LogicalResult applyMap(Evaluator &evaluator, affine::AffineApplyOp op) {
  AffineMap map = op.getAffineMap();
  std::optional<int64_t> value =
      apply(map.getResult(0), evaluator.getIntegers(op.getOperands()),
            map.getNumDims());
  if (!value)
    return evaluator.fail("divides by a number that is not positive");
  evaluator.setScalar(op.getResult(), *value);
  return success();
}

Outcome reference::evaluateLinalgOp(Evaluator &evaluator, Operation *op) {
  // The loops have already given this its value.
  if (isa<linalg::IndexOp>(op))
    return success();
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return runLoops(evaluator, structured);
  if (auto softmaxOp = dyn_cast<linalg::SoftmaxOp>(op))
    return softmax(evaluator, softmaxOp);
  if (auto applyOp = dyn_cast<affine::AffineApplyOp>(op))
    return applyMap(evaluator, applyOp);
  return std::nullopt;
}
