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
// kernel, which then runs on one block of K at a time. The blocks of a float
// sum are part of its defined order. For integers, this pass handles `i64` sums
// of small terms; an `i32` sum is defined to wrap.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "Halo.h"
#include "LinalgFactors.h"
#include "LongFloatSums.h"
#include "LoopForms.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qops/Dialect/IR/Constants.h"
#include "qops/Dialect/IR/FloatSums.h"

namespace mlir::qops {
#define GEN_PASS_DEF_SPLITLONGSUMSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// A float contraction of up to this many terms gets an op for each block, in
/// place of a loop, so that its weights are still packed only once.
constexpr int64_t kLongestUnrolledTerms = 32768;

/// The limit for a sum of single bytes minus a zero point.
constexpr int64_t kLongestByteTerms = 1 << 22;

namespace {
/// A `linalg.generic` that only adds terms to its one result.
class Sum {
public:
  static std::optional<Sum> match(linalg::GenericOp op);

  /// With `reorders`, a plain chain of floats need not keep its blocks.
  void split(bool reorders);

private:
  Sum(linalg::GenericOp op, Value term) : op(op), term(term) {}

  bool isFloat() const { return term.getType().isF32(); }
  Value getInitial() { return op.getOutputs().front(); }

  bool isContraction();
  Value getZeros(TensorBuilder &b, Type element);
  linalg::GenericOp addUp(TensorBuilder &b, ValueRange inputs, Value initial);
  Value addUnrolled(TensorBuilder &b);
  Value addInLoops(TensorBuilder &b, bool isFallback);
  Value addInF64(TensorBuilder &b);
  Value addWide(TensorBuilder &b, std::optional<int64_t> length);

  linalg::GenericOp op;
  /// What each step adds, as an `i32`; or an `f32` term or factor.
  Value term;
};

/// The blocks of a contraction, as tiles of its loops.
struct Tiling {
  Tiling(TensorBuilder &b, linalg::GenericOp op);

  /// What the block reads that starts at `starts` in the loops `dims`.
  SmallVector<Value> slice(TensorBuilder &b, ArrayRef<OpFoldResult> starts);

  linalg::GenericOp op;
  Sizes sizes;
  /// For each loop; 0 leaves it whole.
  SmallVector<int64_t> steps;
  /// The loops that are cut.
  SmallVector<unsigned> dims;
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
  if (std::optional<FloatSum> sum = FloatSum::of(op, 0))
    return sum->hasBlocks() ? std::optional(Sum(op, sum->term)) : std::nullopt;
  auto add = dyn_cast_if_present<arith::AddIOp>(findCombiner(op, 0));
  if (!add)
    return std::nullopt;
  Value term =
      add->getOperand(add->getOperand(0) == op.getRegionOutputArgs().front());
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
  if (getElementTypeOrSelf(initial).isF32())
    return copy;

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

Tiling::Tiling(TensorBuilder &b, linalg::GenericOp op)
    : op(op), sizes(getLoopSizes(b, op)), steps(sizes.size()) {
  op.getReductionDims(dims);
  // Inner loops stay whole while they fit in a block.
  int64_t room = kBlockTerms;
  for (unsigned dim : llvm::reverse(dims)) {
    int64_t size = getConstantIntValue(sizes[dim]).value_or(INT64_MAX);
    if (size > room)
      steps[dim] = room;
    room /= std::min(size, room);
  }
  llvm::erase_if(dims, [&](unsigned dim) { return steps[dim] == 0; });
}

/// `value`, as a constant if it is a static slice of one.
static Value foldSlice(TensorBuilder &b, Value value) {
  auto slice = value.getDefiningOp<tensor::ExtractSliceOp>();
  if (!slice || slice->getNumOperands() > 1 || !slice.hasUnitStride() ||
      !slice.getSourceType().hasStaticShape() ||
      slice.getType().getRank() != slice.getSourceType().getRank())
    return value;
  std::optional<ConstantData> data = ConstantData::of(slice.getSource());
  if (!data)
    return value;
  ArrayRef<int64_t> shape = slice.getType().getShape();
  SmallVector<int64_t> strides =
      computeStrides(slice.getSourceType().getShape());
  SmallVector<int64_t> rowStrides = computeStrides(shape.drop_back());
  int64_t first = linearize(slice.getStaticOffsets(), strides);
  int64_t size = getElementBytes(value);
  std::vector<char> bytes;
  for (int64_t row : llvm::seq(llvm::product_of(shape.drop_back()))) {
    int64_t start = first + linearize(delinearize(row, rowStrides),
                                      ArrayRef(strides).drop_back());
    llvm::append_range(
        bytes, data->getBytes().slice(start * size, shape.back() * size));
  }
  return b.constantTensor(shape, getElementTypeOrSelf(value), bytes, "block");
}

SmallVector<Value> Tiling::slice(TensorBuilder &b,
                                 ArrayRef<OpFoldResult> starts) {
  SmallVector<Value> inputs = linalg::makeTiledShapes(
      b, b.getLoc(), op, op.getInputs(), starts,
      getAsIndexOpFoldResult(b.getContext(), steps), getAsOpFoldResult(sizes),
      /*omitPartialTileCheck=*/false);
  return llvm::map_to_vector(inputs,
                             [&](Value input) { return foldSlice(b, input); });
}

static void markAsFallback(linalg::GenericOp op) {
  op->setDiscardableAttr(kLongSumFallbackAttrName,
                         UnitAttr::get(op.getContext()));
}

/// The result of a float contraction of static depth.
Value Sum::addUnrolled(TensorBuilder &b) {
  Tiling tiling(b, op);
  auto counts = llvm::map_to_vector(tiling.dims, [&](unsigned dim) {
    return llvm::divideCeilSigned(*getConstantIntValue(tiling.sizes[dim]),
                                  tiling.steps[dim]);
  });
  SmallVector<Access> blocks;
  for (int64_t number : llvm::seq(llvm::product_of(counts))) {
    SmallVector<int64_t> starts = delinearize(number, computeStrides(counts));
    for (auto [start, dim] : llvm::zip(starts, tiling.dims))
      start *= tiling.steps[dim];
    SmallVector<Value> inputs =
        tiling.slice(b, getAsIndexOpFoldResult(b.getContext(), starts));
    linalg::GenericOp block = addUp(
        b, inputs, number == 0 ? getInitial() : getZeros(b, term.getType()));
    if (number > 0)
      markAsFallback(block);
    blocks.push_back(b.each(block.getResult(0)));
  }
  return b.map(b.sizes(getInitial()), term.getType(), blocks,
               [&](ValueRange sums) {
                 Value total = b.convert(sums.front(), b.getF64Type());
                 for (Value sum : sums.drop_front())
                   total = b.add(total, b.convert(sum, b.getF64Type()));
                 return b.toF32(total);
               });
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

/// The 64-bit total of the 32-bit sums of a contraction's blocks.
Value Sum::addInLoops(TensorBuilder &b, bool isFallback) {
  Tiling tiling(b, op);
  SmallVector<Value> starts;
  // The first block of a float sum starts from the initial value.
  auto getStart = [&] {
    if (!isFloat())
      return getZeros(b, term.getType());
    Value isFirst = b.boolean(true);
    for (Value start : starts)
      isFirst = b.both(b.equal(start, b.index(0)), isFirst);
    Value initial = rematerializeFill(b, getInitial());
    return b.createOrFold<tensor::CastOp>(
        initial.getType(),
        b.map(b.sizes(initial), term.getType(), b.each(initial),
              [&](ValueRange v) { return b.select(isFirst, v[0], b.f32(0)); }));
  };
  std::function<Value(Value)> addBlocks = [&](Value carried) -> Value {
    if (starts.size() < tiling.dims.size()) {
      unsigned dim = tiling.dims[starts.size()];
      return b.loop(b.index(0), tiling.sizes[dim], tiling.steps[dim], carried,
                    [&](Value start, ValueRange inner) {
                      starts.push_back(start);
                      return SmallVector<Value>{addBlocks(inner[0])};
                    })[0];
    }
    SmallVector<Value> inputs = tiling.slice(b, getAsOpFoldResult(starts));
    linalg::GenericOp block = addUp(b, inputs, getStart());
    if (isFallback)
      markAsFallback(block);
    return b.generic(b.each(block.getResult(0)), b.each(carried),
                     [&](ValueRange v) -> SmallVector<Value> {
                       return {b.add(v[1], b.convert(v[0], v[1].getType()))};
                     })[0];
  };
  // Adding to -0 changes nothing, not even -0.
  return addBlocks(isFloat() ? b.fill(b.sizes(getInitial()),
                                      b.constant(b.getF64Type(), -0.0))
                             : getZeros(b, b.getI64Type()));
}

/// Whether this is a sum of products whose blocks are slices of its inputs.
bool Sum::isContraction() {
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  SmallVector<int64_t> sizes = getStaticLoopSizes(op);
  // The blocks of a float sum depend on the sizes of its inner loops.
  bool multiplies =
      isFloat() ? isa<math::FmaOp>(FloatSum::of(op, 0)->combiner) &&
                      llvm::all_of(llvm::drop_begin(dims),
                                   [&](unsigned dim) {
                                     return ShapedType::isStatic(sizes[dim]);
                                   })
                : isa<arith::MulIOp>(term.getDefiningOp()) &&
                      op.getNumParallelLoops() > 0;
  // Slicing an input would materialize a huge padding.
  return multiplies && op.getNumDpsInputs() > 1 && !op.hasIndexSemantics() &&
         llvm::all_of(getAccesses(op), isLinear) &&
         llvm::none_of(op.getInputs(), hasHugePadding);
}

/// The op's result, added up in 64 bits. `length` counts its terms, if static.
Value Sum::addWide(TensorBuilder &b, std::optional<int64_t> length) {
  Value totals;
  if (isContraction())
    totals = isFloat() && length && *length <= kLongestUnrolledTerms
                 ? addUnrolled(b)
                 : addInLoops(b, /*isFallback=*/!length);
  else if (!isFloat())
    totals = addUp(b, op.getInputs(), getZeros(b, b.getI64Type())).getResult(0);
  else if (isInterleaved(op))
    totals = addInterleavedBlocks(b, op);
  else
    totals = addChainedBlocks(b, op, rematerializeFill(b, getInitial()));
  return b.createOrFold<tensor::CastOp>(
      getInitial().getType(),
      convertTensor(b, totals, getElementTypeOrSelf(getInitial())));
}

/// The result of a plain chain of floats, from one op that threads can share.
Value Sum::addInF64(TensorBuilder &b) {
  Value initial =
      convertTensor(b, rematerializeFill(b, getInitial()), b.getF64Type());
  Value totals = addUp(b, op.getInputs(), initial).getResult(0);
  return b.createOrFold<tensor::CastOp>(
      getInitial().getType(), convertTensor(b, totals, term.getType()));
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

void Sum::split(bool reorders) {
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  SmallVector<int64_t> loopSizes = getStaticLoopSizes(op);
  if (llvm::is_contained(loopSizes, 0))
    return;
  SaturatedInteger length = SaturatedInteger::wrap(1);
  for (unsigned dim : dims)
    length = length * SaturatedInteger::wrap(loopSizes[dim]);
  bool isStatic = !length.saturated;
  int64_t longest = kLongestByteTerms;
  bool staysWhole =
      reorders && isFloat() && getBlockTerms(op) == kPlainBlockTerms;
  if (isFloat() && !staysWhole)
    longest = getBlockTerms(op);
  else if (staysWhole || isa<arith::MulIOp>(term.getDefiningOp()))
    longest = kBlockTerms;
  bool isShort = isStatic && length.asInteger() <= longest;
  if (isShort && isFloat())
    return;

  // An interleaved sum never fuses with its reader.
  linalg::GenericOp epilogue =
      isInterleaved(op) ? linalg::GenericOp() : findOnlyReader(op);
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
  auto addLong = [&] {
    if (staysWhole)
      return finish(addInF64(b));
    return finish(addWide(b, isStatic ? std::optional(length.asInteger())
                                      : std::nullopt));
  };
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
  using Base::Base;

  void runOnOperation() override {
    SmallVector<linalg::GenericOp> reductions;
    getOperation().walk([&](linalg::GenericOp op) {
      if (op.getNumReductionLoops() > 0)
        reductions.push_back(op);
    });
    for (linalg::GenericOp op : reductions)
      if (std::optional<Sum> sum = Sum::match(op))
        sum->split(reorderSums);
  }
};
} // namespace
