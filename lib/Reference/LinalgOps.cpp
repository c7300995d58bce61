//===- LinalgOps.cpp - Structured ops, one point at a time ----------------===//

#include "FloatSums.h"
#include "Operands.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "qops/Numerics/Math.h"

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

  Tensor tensor;
  AffineMap map;
  /// Null if the body has no argument for this operand.
  Value argument;
  int64_t position = 0;
};

/// One element of an output whose terms are not simply combined in turn.
class RunningSum {
public:
  RunningSum(const FloatSum &form, ArrayRef<int64_t> loopSizes, Bits initial)
      : form(form), type(form.term.getType()),
        chain(Blocks(loopSizes, form.getBlockTerms()),
              static_cast<float>(decodeFloat(initial, type))),
        interleaved(type, form.multiplies(), decodeFloat(initial, type)) {}

  /// Takes the term that the body has just computed.
  void add(Evaluator &evaluator) {
    auto read = [&](Value value) {
      return decodeFloat(evaluator.getScalar(value), type);
    };
    if (form.isInterleaved)
      return interleaved.add(read(form.term));
    auto term = static_cast<float>(read(form.term));
    if (form.factor)
      chain.add(count++, term, static_cast<float>(read(form.factor)));
    else
      chain.add(count++, term);
  }

  Bits get() const {
    return encodeFloat(form.isInterleaved ? interleaved.get() : chain.get(),
                       type);
  }

private:
  FloatSum form;
  Type type;
  Chain chain;
  Interleaved interleaved;
  int64_t count = 0;
};

/// Runs the body of a structured op at each point of its loops.
class LoopSpace {
public:
  LoopSpace(Evaluator &evaluator, linalg::LinalgOp op,
            MutableArrayRef<Access> accesses, Shape sizes)
      : evaluator(evaluator), op(op), accesses(accesses),
        outputs(accesses.take_back(op.getNumDpsInits())),
        sizes(std::move(sizes)),
        indexOps(op.getBlock()->getOps<linalg::IndexOp>()) {}

  LogicalResult run();

private:
  LogicalResult step(ArrayRef<int64_t> point);
  LogicalResult runSums(ArrayRef<std::optional<FloatSum>> forms);

  Evaluator &evaluator;
  linalg::LinalgOp op;
  MutableArrayRef<Access> accesses, outputs;
  Shape sizes;
  SmallVector<linalg::IndexOp> indexOps;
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

LogicalResult LoopSpace::step(ArrayRef<int64_t> point) {
  for (Access &access : accesses) {
    std::optional<int64_t> position = access.locate(point);
    if (!position)
      return evaluator.fail("point {0} has an index outside the dimensions {1}",
                            formatShape(point),
                            formatShape(access.tensor.getShape()));
    access.position = *position;
    if (access.argument)
      evaluator.setScalar(access.argument,
                          loadElement(access.tensor, *position));
  }
  for (linalg::IndexOp index : indexOps)
    evaluator.setScalar(index, point[index.getDim()]);
  Block &body = *op.getBlock();
  if (failed(evaluator.evaluateBody(body)))
    return failure();
  for (auto [output, value] :
       llvm::zip(outputs, body.getTerminator()->getOperands()))
    storeElement(output.tensor, output.position, evaluator.getScalar(value));
  return success();
}

/// Runs the reduction loops innermost. `forms` has an entry for each output.
LogicalResult LoopSpace::runSums(ArrayRef<std::optional<FloatSum>> forms) {
  Shape outer = sizes, inner = sizes, point(sizes.size());
  for (auto [dim, iterator] : llvm::enumerate(op.getIteratorTypesArray()))
    (iterator == utils::IteratorType::parallel ? inner : outer)[dim] = 1;
  return tryEachIndex(outer, [&](ArrayRef<int64_t> first) {
    SmallVector<std::pair<Access *, RunningSum>, 1> sums;
    for (auto [output, form] : llvm::zip_equal(outputs, forms))
      if (std::optional<int64_t> position = output.locate(first);
          position && form) {
        output.position = *position;
        sums.push_back(
            {&output, {*form, inner, loadElement(output.tensor, *position)}});
      }
    LogicalResult result = tryEachIndex(inner, [&](ArrayRef<int64_t> offsets) {
      for (size_t dim : llvm::seq(point.size()))
        point[dim] = first[dim] + offsets[dim];
      if (failed(step(point)))
        return failure();
      for (auto &[output, sum] : sums)
        sum.add(evaluator);
      return success();
    });
    for (auto &[output, sum] : sums)
      storeElement(output->tensor, output->position, sum.get());
    return result;
  });
}

LogicalResult LoopSpace::run() {
  SmallVector<std::optional<FloatSum>, 1> forms;
  bool hasSums = false;
  for (unsigned index : llvm::seq<unsigned>(outputs.size())) {
    std::optional<FloatSum> form = FloatSum::of(op, index);
    // Any other chain is just what the body computes.
    bool isSpecial = form && (form->isInterleaved || form->hasBlocks());
    forms.push_back(isSpecial ? form : std::nullopt);
    hasSums |= isSpecial;
  }
  if (hasSums)
    return runSums(forms);
  return tryEachIndex(sizes,
                      [&](ArrayRef<int64_t> point) { return step(point); });
}

static LogicalResult runLoops(Evaluator &evaluator, linalg::LinalgOp op) {
  FailureOr<SmallVector<Access>> accesses = getAccesses(evaluator, op);
  if (failed(accesses))
    return failure();
  FailureOr<Shape> sizes = getLoopSizes(evaluator, op.getNumLoops(), *accesses);
  if (failed(sizes) ||
      failed(LoopSpace(evaluator, op, *accesses, *sizes).run()))
    return failure();
  return evaluator.set(
      op->getResults(),
      llvm::map_to_vector(ArrayRef(*accesses).take_back(op.getNumDpsInits()),
                          [](const Access &out) { return out.tensor; }));
}

/// The sum of `terms`, which lie along the last dimension if `isRow`.
static double addUp(ArrayRef<double> terms, Type type, bool isRow) {
  if (isRow) {
    Interleaved sum(type, /*multiplies=*/false, 0);
    for (double term : terms)
      sum.add(term);
    return sum.get();
  }
  if (type.isF32()) {
    Chain sum(Blocks(static_cast<int64_t>(terms.size()), kPlainBlockTerms), 0);
    for (auto [i, term] : llvm::enumerate(terms))
      sum.add(static_cast<int64_t>(i), static_cast<float>(term));
    return sum.get();
  }
  double sum = 0;
  for (double term : terms)
    sum = decodeFloat(encodeFloat(sum + term, type), type);
  return sum;
}

/// `exp(x - max) / sum`, in which each step is rounded to the op's type.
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
    auto round = [&](double value) {
      return decodeFloat(encodeFloat(value, type), type);
    };
    double largest = -INFINITY;
    for (int64_t i : llvm::seq(length))
      largest = numerics::maximum(largest, x(i));
    auto terms = llvm::map_to_vector(llvm::seq(length), [&](int64_t i) {
      double shifted = round(x(i) - largest);
      return round(type.isF64() ? numerics::exp(shifted)
                                : numerics::exp(static_cast<float>(shifted)));
    });
    double sum = addUp(terms, type, op.getDimension() + 1 == lines.size());
    for (int64_t i : llvm::seq(length))
      storeElement(*result, at(i), encodeFloat(terms[i] / sum, type));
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
