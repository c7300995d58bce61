//===- SplitLongSums.cpp - Widening long sums to 64 bits ------------------===//
//
// Kernels add in 32 bits, where a long float sum drifts and a long integer one
// wraps. So a sum is added up in 64 bits if it is long, and only then:
//
//   %s = sum of K terms          %y = scf.if (K <= 4096)
//   %y = epilogue %s       =>      epilogue of the sum in f32 or i32
//                                else
//                                  epilogue of the sum in f64 or i64
//
// If K is static, only one branch is emitted. A long contraction keeps its
// kernel, which then runs on one block of K at a time. For integers, this pass
// handles `i64` sums of small terms; an `i32` sum is defined to wrap.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "Halo.h"
#include "LinalgFactors.h"
#include "LoopForms.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"

namespace mlir::qops {
#define GEN_PASS_DEF_SPLITLONGSUMSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// The most terms that are added one after another in 32 bits. In `f32` their
/// rounding errors add up to at most 1.2e-4 of the sum, and usually to a
/// hundredth of that. In `i32`, this many products of bytes minus zero points
/// cannot wrap.
constexpr int64_t kBlockTerms = 4096;

/// The limit for a float sum that is spread over vector lanes, and for a float
/// contraction with a static K, whose constant weights stay packed only if it
/// is not split.
constexpr int64_t kLongestUnsplitTerms = 32768;

/// The limit for a sum of single bytes minus a zero point.
constexpr int64_t kLongestByteTerms = 1 << 22;

namespace {
/// A `linalg.generic` that only adds terms to its one result.
class Sum {
public:
  static std::optional<Sum> match(linalg::GenericOp op);

  void split();

private:
  Sum(linalg::GenericOp op, Value term) : op(op), term(term) {}

  bool isFloat() const { return term.getType().isF32(); }
  Value getInitial() { return op.getOutputs().front(); }

  Value getZeros(TensorBuilder &b, Type element);
  linalg::GenericOp addUp(TensorBuilder &b, ValueRange inputs, Value initial);
  Value addInBlocks(TensorBuilder &b, Value totals, bool isFallback);
  Value addWide(TensorBuilder &b, bool isContraction, bool isFallback);

  linalg::GenericOp op;
  /// What each step adds, as an `f32` or an `i32`.
  Value term;
};
} // namespace

/// Whether `value` is a byte minus a zero point, or the product of two such.
static bool isSmallInteger(linalg::GenericOp op, Value value) {
  if (auto product = value.getDefiningOp<arith::MulIOp>())
    return matchFactor(op, product.getLhs()) &&
           matchFactor(op, product.getRhs());
  return matchFactor(op, value).has_value();
}

static bool isFilledWithZeros(Value tensor) {
  auto fill = tensor.getDefiningOp<linalg::GenericOp>();
  if (!fill || fill->getNumResults() != 1 ||
      !fill.getIndexingMapsArray().back().isIdentity())
    return false;
  Value element = fill.getBody()->getTerminator()->getOperand(0);
  if (auto argument = dyn_cast<BlockArgument>(element);
      argument && argument.getOwner() == fill.getBody())
    element = fill.getMatchingOpOperand(argument)->get();
  return isZeroInteger(element);
}

std::optional<Sum> Sum::match(linalg::GenericOp op) {
  if (!op.hasPureTensorSemantics() || op.getNumDpsInits() != 1 ||
      op.getNumReductionLoops() == 0 || !hasIndependentResults(op))
    return std::nullopt;
  Operation *add = findCombiner(op, 0);
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(add))
    return std::nullopt;
  Value term =
      add->getOperand(add->getOperand(0) == op.getRegionOutputArgs().front());
  if (term.getType().isF32())
    return Sum(op, term);
  auto widened = term.getDefiningOp<arith::ExtSIOp>();
  if (widened && term.getType().isInteger(64) &&
      isSmallInteger(op, widened.getIn()) &&
      isFilledWithZeros(op.getOutputs().front()))
    return Sum(op, widened.getIn());
  return std::nullopt;
}

static Value convertTensor(TensorBuilder &b, Value tensor, Type element) {
  if (getElementTypeOrSelf(tensor) == element)
    return tensor;
  return b.map(b.sizes(tensor), element, b.each(tensor),
               [&](ValueRange v) { return b.convert(v[0], element); });
}

/// Zeros in the shape of the result. They are a `linalg.generic`, so that
/// `--qops-form-contractions` can see the initial value.
Value Sum::getZeros(TensorBuilder &b, Type element) {
  Value zero = b.constant(element, 0);
  return b.createOrFold<tensor::CastOp>(
      cast<ShapedType>(getInitial().getType()).clone(element),
      b.map(b.sizes(getInitial()), element, {},
            [&](ValueRange) { return zero; }));
}

/// A copy of the op on other operands, which adds in the type of `initial`.
linalg::GenericOp Sum::addUp(TensorBuilder &b, ValueRange inputs,
                             Value initial) {
  IRMapping mapping;
  auto copy = cast<linalg::GenericOp>(b.clone(*op, mapping));
  copy.getInputsMutable().assign(inputs);
  copy.getOutputsMutable().assign(initial);
  copy.getResult(0).setType(initial.getType());

  Operation *yield = copy.getBody()->getTerminator();
  Operation *oldAdd = yield->getOperand(0).getDefiningOp();
  Value carried = copy.getRegionOutputArgs().front();
  Operation *oldTerm =
      oldAdd->getOperand(oldAdd->getOperand(0) == carried).getDefiningOp();
  carried.setType(getElementTypeOrSelf(initial));
  ScalarBuilder inner(oldAdd->getLoc(), yield);
  yield->setOperand(
      0, inner.add(carried, inner.convert(mapping.lookupOrDefault(term),
                                          carried.getType())));
  oldAdd->erase();
  if (!isFloat() && oldTerm->use_empty())
    oldTerm->erase();
  return copy;
}

/// Adds the 32-bit sum of each block of the reduction loops to `totals`.
Value Sum::addInBlocks(TensorBuilder &b, Value totals, bool isFallback) {
  Sizes sizes = getLoopSizes(b, op);
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  // A step of 0 leaves a loop untiled. Inner loops stay so while they fit in a
  // block.
  SmallVector<OpFoldResult> steps(sizes.size(), b.getIndexAttr(0));
  int64_t room = kBlockTerms;
  for (unsigned dim : llvm::reverse(dims)) {
    int64_t size = getConstantIntValue(sizes[dim]).value_or(INT64_MAX);
    if (size > room)
      steps[dim] = b.getIndexAttr(room);
    room /= std::min(size, room);
  }
  llvm::erase_if(dims, [&](unsigned dim) { return isZeroInteger(steps[dim]); });

  SmallVector<OpFoldResult> starts;
  std::function<Value(Value)> addBlocks = [&](Value carried) -> Value {
    if (starts.size() < dims.size()) {
      unsigned dim = dims[starts.size()];
      return b.loop(b.index(0), sizes[dim], *getConstantIntValue(steps[dim]),
                    carried, [&](Value start, ValueRange inner) {
                      starts.push_back(start);
                      return SmallVector<Value>{addBlocks(inner[0])};
                    })[0];
    }
    SmallVector<Value> inputs = linalg::makeTiledShapes(
        b, b.getLoc(), op, op.getInputs(), starts, steps,
        getAsOpFoldResult(sizes), /*omitPartialTileCheck=*/false);
    linalg::GenericOp block = addUp(b, inputs, getZeros(b, term.getType()));
    if (isFallback)
      block->setDiscardableAttr(kLongSumFallbackAttrName, b.getUnitAttr());
    return b.generic(b.each(block.getResult(0)), b.each(carried),
                     [&](ValueRange v) -> SmallVector<Value> {
                       return {b.add(v[1], b.convert(v[0], v[1].getType()))};
                     })[0];
  };
  return addBlocks(totals);
}

/// A copy of `tensor` at the builder's position, if it is a fill or a
/// broadcast. Used from the rare branch, the original would be computed on
/// every call.
static Value rematerializeFill(TensorBuilder &b, Value tensor) {
  auto fill = tensor.getDefiningOp<linalg::GenericOp>();
  bool isFill = fill && fill->getNumResults() == 1 &&
                fill.getNumReductionLoops() == 0 &&
                fill.getBody()->without_terminator().empty();
  return isFill ? b.clone(*fill)->getResult(0) : tensor;
}

/// The op's result, added up in 64 bits.
Value Sum::addWide(TensorBuilder &b, bool isContraction, bool isFallback) {
  Value totals =
      isFloat()
          ? convertTensor(b, rematerializeFill(b, getInitial()), b.getF64Type())
          : getZeros(b, b.getI64Type());
  totals = isContraction ? addInBlocks(b, totals, isFallback)
                         : addUp(b, op.getInputs(), totals).getResult(0);
  return b.createOrFold<tensor::CastOp>(
      getInitial().getType(),
      convertTensor(b, totals, getElementTypeOrSelf(getInitial())));
}

/// A copy of the elementwise `epilogue` that reads `sums` in place of `old`.
/// `sums` may be `i32` where `old` is `i64`.
static Value repeatEpilogue(TensorBuilder &b, linalg::GenericOp epilogue,
                            Value old, Value sums) {
  auto copy = cast<linalg::GenericOp>(b.clone(*epilogue));
  OpOperand &use = copy->getOpOperand(llvm::find(epilogue->getOperands(), old) -
                                      epilogue->operand_begin());
  use.set(sums);
  Value element = copy.getMatchingBlockArgument(&use);
  Type wide = element.getType();
  element.setType(getElementTypeOrSelf(sums));
  for (OpOperand &read : llvm::make_early_inc_range(element.getUses()))
    if (element.getType() != wide && !isa<arith::SIToFPOp>(read.getOwner()))
      read.set(
          ScalarBuilder(copy.getLoc(), read.getOwner()).convert(element, wide));
  return copy.getResult(0);
}

/// The elementwise op that is the only user of the result of `op`, and so would
/// become a kernel's epilogue; or null.
static linalg::GenericOp findOnlyReader(linalg::GenericOp op) {
  if (!op->hasOneUse())
    return {};
  auto reader = dyn_cast<linalg::GenericOp>(*op->user_begin());
  return reader && reader->getBlock() == op->getBlock() &&
                 reader.isDpsInput(&*op->use_begin()) &&
                 reader->getNumResults() == 1 &&
                 reader.getNumReductionLoops() == 0
             ? reader
             : linalg::GenericOp();
}

void Sum::split() {
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  SmallVector<int64_t> loopSizes = getStaticLoopSizes(op);
  if (llvm::is_contained(loopSizes, 0))
    return;
  SaturatedInteger length = SaturatedInteger::wrap(1);
  for (unsigned dim : dims)
    length = length * SaturatedInteger::wrap(loopSizes[dim]);
  bool isStatic = !length.saturated;
  // Blocking K slices the inputs, which would materialize a huge padding.
  bool isContraction =
      isa_and_present<arith::MulFOp, arith::MulIOp>(term.getDefiningOp()) &&
      op.getNumDpsInputs() > 1 && op.getNumParallelLoops() > 0 &&
      !op.hasIndexSemantics() && llvm::all_of(getAccesses(op), isLinear) &&
      llvm::none_of(op.getInputs(), hasHugePadding);
  bool mayBeLonger = isContraction ? isStatic : runsAcrossLanes(op);
  int64_t longest =
      isFloat() && mayBeLonger ? kLongestUnsplitTerms : kBlockTerms;
  if (!isFloat() && !isa<arith::MulIOp>(term.getDefiningOp()))
    longest = kLongestByteTerms;
  bool isShort = isStatic && length.asInteger() <= longest;
  if (isShort && isFloat())
    return;

  linalg::GenericOp epilogue = findOnlyReader(op);
  Value sums = op.getResult(0);
  Value replaced = epilogue ? epilogue.getResult(0) : sums;
  TensorBuilder b(op.getLoc(), replaced.getDefiningOp());
  auto finish = [&](Value result) {
    return epilogue ? repeatEpilogue(b, epilogue, sums, result)
                    : convertTensor(b, result, getElementTypeOrSelf(sums));
  };
  auto addNarrow = [&] {
    Value initial = isFloat() ? getInitial() : getZeros(b, term.getType());
    return finish(addUp(b, op.getInputs(), initial).getResult(0));
  };
  auto addLong = [&] { return finish(addWide(b, isContraction, !isStatic)); };
  Value result;
  if (isStatic)
    result = isShort ? addNarrow() : addLong();
  else
    result = b.branch(b.lessEqual(b.product(pick(getLoopSizes(b, op), dims)),
                                  b.index(longest)),
                      addNarrow, addLong);
  replaced.replaceAllUsesWith(
      b.createOrFold<tensor::CastOp>(replaced.getType(), result));
  if (epilogue)
    epilogue.erase();
  op.erase();
}

namespace {
struct SplitLongSumsPass
    : qops::impl::SplitLongSumsPassBase<SplitLongSumsPass> {
  void runOnOperation() override {
    SmallVector<linalg::GenericOp> reductions;
    getOperation().walk([&](linalg::GenericOp op) {
      if (op.getNumReductionLoops() > 0)
        reductions.push_back(op);
    });
    for (linalg::GenericOp op : reductions)
      if (std::optional<Sum> sum = Sum::match(op))
        sum->split();
  }
};
} // namespace
