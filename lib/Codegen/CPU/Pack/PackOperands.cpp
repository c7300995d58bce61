//===- PackOperands.cpp - A contraction's operands, ready for a kernel ----===//

#include "PackOperands.h"

#include "Codegen/CPU/ToLLVM/DotInstructions.h"
#include "Codegen/Common/Halo.h"
#include "WeightMatrix.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "qops/Dialect/IR/Constants.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
class OperandPacker {
public:
  OperandPacker(TensorBuilder &b, const MatrixProduct &c, const Panels &panels,
                ArrayRef<Value> sizes)
      : b(b), c(c), panels(panels), sizes(sizes),
        operands(panels.dot->operands), element(getElementType(b, operands)) {
    if (WeightMatrix::isAvailable(c, operands))
      constant.emplace(c, *panels.dot, panels.stepsPerTile);
  }

  PackedOperands pack();
  PackedOperands packOnlyInput();

private:
  Value getZeroPoint(const Factor &factor) {
    return factor.zeroPoint.value ? factor.zeroPoint.value : b.i32(0);
  }
  bool hasRowZeroPoints() const { return !c.input.zeroPoint.indices.empty(); }
  Access locateInputZeroPoint();
  Access stageInput();

  Access sumWindows();
  Access sumRows(Value factor);
  void addZeroPointTerms(SmallVector<Term> &terms);
  void addRowTerms(SmallVector<Term> &terms, bool wantsSigned);
  void addPairTerms(SmallVector<Term> &terms, const Access &staged);
  Access tabulateColumns(ArrayRef<int32_t> values, StringRef name);

  TensorBuilder &b;
  const MatrixProduct &c;
  const Panels &panels;
  ArrayRef<Value> sizes;
  DotOperands operands;
  Type element;
  std::optional<WeightMatrix> constant;
};
} // namespace

/// The input's zero point, in loops over the input's own dimensions.
Access OperandPacker::locateInputZeroPoint() {
  const Indices &dims = c.input.data.indices;
  Access zeroPoint = {getZeroPoint(c.input), c.input.zeroPoint.indices};
  for (AffineExpr &index : zeroPoint.indices)
    if (isa<AffineDimExpr>(index))
      index = b.getAffineDimExpr(llvm::find(dims, index) - dims.begin());
  return zeroPoint;
}

/// Takes the loops over a window of one pixel out of `indices`.
static Indices dropUnitTaps(const MatrixProduct &c, Indices indices) {
  for (unsigned dim : c.getReductionDims())
    if (c.loopSizes[dim] == 1 && !llvm::is_contained(c.contiguousDims, dim))
      for (AffineExpr &index : indices)
        index = index.replace(getAffineDimExpr(dim, index.getContext()),
                              getAffineConstantExpr(0, index.getContext()));
  return indices;
}

/// If `indices` step over pixels that no window reads, as those of a 1x1 conv
/// with a stride do, gives the loops that visit only the others.
static std::optional<SmallVector<unsigned>>
findStridedLoops(ArrayRef<AffineExpr> indices) {
  SmallVector<unsigned> loops;
  bool skips = false;
  for (AffineExpr index : indices) {
    if (index.getKind() == AffineExprKind::Mul) {
      skips = true;
      index = cast<AffineBinaryOpExpr>(index).getLHS();
    }
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (!loop)
      return std::nullopt;
    loops.push_back(loop.getPosition());
  }
  return skips ? std::optional(loops) : std::nullopt;
}

/// Converts the input, and pads it so that the kernel's last load is in bounds.
/// Both are merged with any padding that it already has, so that all this is
/// one pass.
Access OperandPacker::stageInput() {
  Value source = c.input.data.value, halo;
  Sizes before(c.input.data.indices.size(), b.index(0)), after = before;
  if (tensor::PadOp pad = findUniformPad(source); pad && !hasRowZeroPoints()) {
    source = pad.getSource();
    halo = pad.getConstantPaddingValue();
    before =
        getValueOrCreateConstantIndexOp(b, b.getLoc(), pad.getMixedLowPad());
    after =
        getValueOrCreateConstantIndexOp(b, b.getLoc(), pad.getMixedHighPad());
  }

  Value excess = b.sub(getReadLength(b, c, panels, sizes),
                       b.product(pick(sizes, c.contiguousDims)));
  if (!isZeroInteger(excess)) {
    // Padding the outermost dimension of the contiguous part keeps it
    // contiguous.
    size_t dim =
        llvm::find_if(c.input.data.indices,
                      [&](AffineExpr index) {
                        return llvm::any_of(c.contiguousDims, [&](unsigned d) {
                          return index.isFunctionOfDim(d);
                        });
                      }) -
        c.input.data.indices.begin();
    Sizes inner = b.sizes(c.input.data.value);
    Value stride = b.product(ArrayRef(inner).drop_front(dim + 1));
    after[dim] =
        b.add(after[dim], b.div(b.add(excess, b.add(stride, -1)), stride));
  }

  Access zeroPoint = locateInputZeroPoint();
  auto convertInput = [&](ValueRange v) {
    return convertElement(b, operands, v[0], v[1], c.input.isSigned(),
                          panels.dot->isInputSigned());
  };
  bool converts = operands == DotOperands::S16 ||
                  (panels.dot->takesBytes() &&
                   c.input.isSigned() != panels.dot->isInputSigned());
  if (!converts && isZeroInteger(excess))
    return c.input.data;
  Indices indices = dropUnitTaps(c, c.input.data.indices);
  std::optional<SmallVector<unsigned>> loops = findStridedLoops(indices);
  if (operands == DotOperands::S16 && loops && !halo && !hasRowZeroPoints()) {
    Access read = {source, b.loops(loops->size())};
    for (auto [loop, index, own] :
         llvm::zip_equal(*loops, indices, read.indices)) {
      AffineExpr dim = b.getAffineDimExpr(loop);
      own = index.replace(dim, own);
      index = dim;
    }
    source =
        b.map(pick(sizes, *loops), element, {read, zeroPoint}, convertInput);
  } else if (converts) {
    source = b.map(b.sizes(source), element, {b.each(source), zeroPoint},
                   convertInput);
  }
  return {b.pad(source, before, after,
                halo ? convertInput({halo, zeroPoint.value})
                     : b.constant(element, 0)),
          indices};
}

/// Where windows overlap, each pixel's channels are summed only once. Zero
/// points that vary by row are left to a term of their own.
Access OperandPacker::sumWindows() {
  Value zeroPoint = hasRowZeroPoints() ? b.i32(0) : getZeroPoint(c.input);
  auto center = [&](Value x) {
    return b.sub(b.convert(x, b.getI32Type(), c.input.isSigned()), zeroPoint);
  };
  const Access &x = c.input.data;
  unsigned channel = c.contiguousDims.back();
  if (c.tapDims.empty() || channel + 1 != sizes.size() ||
      x.indices.back() != b.getAffineDimExpr(channel))
    return sumOverReductions(b, c, sizes, x, center);
  Sizes pixels = b.sizes(x.value);
  pixels.pop_back();
  Value sums =
      b.reduce(b.each(x.value), b.each(b.fill(pixels, b.i32(0))),
               [&](ValueRange v) { return b.add(v[1], center(v[0])); });
  return sumOverReductions(b, c, sizes.drop_back(),
                           {sums, Indices(ArrayRef(x.indices).drop_back())},
                           [](Value sum) { return sum; });
}

/// `sum(x - zx)` for each row, or zeros if `factor` turns out to be all zero:
/// weights with run-time parameters are still mostly symmetric.
Access OperandPacker::sumRows(Value factor) {
  if (matchPattern(factor, m_Constant()))
    return sumWindows();
  if (isa<TensorType>(factor.getType()))
    factor =
        b.extract(b.reduce(b.each(factor), {b.fill({}, b.i32(0)), {}},
                           [&](ValueRange v) { return b.either(v[1], v[0]); }));
  Value isZero = b.equal(factor, b.i32(0));
  Access sums;
  Sizes rows;
  for (unsigned dim : llvm::seq(c.columnDim))
    if (moves(c.input.data, dim))
      rows.push_back(sizes[dim]);
  sums.value = b.branch(
      isZero, [&] { return b.fill(rows, b.i32(0)); },
      [&] { return (sums = sumWindows()).value; });
  return sums;
}

/// What `convertElement` subtracts from a byte's value.
static int64_t getShift(bool isSigned, bool wantsSigned) {
  return (wantsSigned ? 128 : 0) - (isSigned ? 128 : 0);
}

Access OperandPacker::tabulateColumns(ArrayRef<int32_t> values,
                                      StringRef name) {
  SmallVector<unsigned> dims = c.getColumnDims();
  return {b.constantTensor(getStaticShape(pick(sizes, dims)), b.getI32Type(),
                           asBytes(values), name),
          llvm::map_to_vector(
              dims, [&](unsigned dim) { return b.getAffineDimExpr(dim); })};
}

/// Takes off the products of two inputs, and of two weights, that pairing adds.
void OperandPacker::addPairTerms(SmallVector<Term> &terms,
                                 const Access &staged) {
  terms.push_back({tabulateColumns(constant->getColumnPairs(), "pairs")});
  Sizes rows = b.sizes(staged.value);
  int64_t half = c.getSize(c.contiguousDims) / 2;
  rows.back() = b.index(half);
  auto getHalf = [&](int64_t first) {
    SmallVector<OpFoldResult> offsets(rows.size(), b.getIndexAttr(0)),
        steps(rows.size(), b.getIndexAttr(1));
    offsets.back() = b.getIndexAttr(first);
    return b.each(tensor::ExtractSliceOp::create(
        b, staged.value, offsets, getAsOpFoldResult(rows), steps));
  };
  Type i32 = b.getI32Type();
  Value zeros = b.fill(ArrayRef(rows).drop_back(), b.i32(0));
  Value sums =
      b.reduce({getHalf(0), getHalf(half)}, b.each(zeros), [&](ValueRange v) {
        return b.add(v[2], b.mul(b.convert(v[0], i32), b.convert(v[1], i32)));
      });
  terms.push_back(
      {{sums, Indices(ArrayRef(staged.indices).drop_back())}, {b.i32(-1), {}}});
}

void OperandPacker::addZeroPointTerms(SmallVector<Term> &terms) {
  Type i32 = b.getI32Type();
  bool wantsSigned = panels.dot->areWeightsSigned();
  Value inputZero = getZeroPoint(c.input);
  Value columnFactor = b.mapChannels(inputZero, i32, [&](ValueRange v) {
    return b.sub(
        b.like(v[0], getShift(c.input.isSigned(), panels.dot->isInputSigned())),
        v[0]);
  });
  Indices rows = c.input.zeroPoint.indices;
  if (constant && !isZeroInteger(columnFactor)) {
    std::vector<int32_t> sums = constant->getColumnSums();
    if (std::optional<int64_t> factor = getConstantIntValue(columnFactor)) {
      for (int32_t &sum : sums)
        sum = static_cast<int32_t>(sum * *factor);
      columnFactor = {};
    }
    terms.push_back({tabulateColumns(sums, "sums")});
    if (columnFactor)
      terms.back().push_back({columnFactor, rows});
  } else if (!isZeroInteger(columnFactor)) {
    Access sums = sumOverReductions(b, c, sizes, c.weights.data, [&](Value w) {
      return b.convert(
          convertElement(b, operands, w, {}, c.weights.isSigned(), wantsSigned),
          i32, wantsSigned);
    });
    terms.push_back({sums, {columnFactor, rows}});
  }

  if (!constant || !constant->isCentered())
    addRowTerms(terms, wantsSigned);
}

/// Corrects for the weights' zero point, if the kernel reads them as
/// `wantsSigned`.
void OperandPacker::addRowTerms(SmallVector<Term> &terms, bool wantsSigned) {
  Type i32 = b.getI32Type();
  Value rowFactor =
      b.mapChannels(getZeroPoint(c.weights), i32, [&](ValueRange v) {
        return b.sub(b.like(v[0], getShift(c.weights.isSigned(), wantsSigned)),
                     v[0]);
      });
  if (matchPattern(rowFactor, m_Zero()))
    return;
  terms.push_back(
      {sumRows(rowFactor), {rowFactor, c.weights.zeroPoint.indices}});
  if (hasRowZeroPoints()) {
    Value depth = b.convert(b.product(pick(sizes, c.getReductionDims())), i32);
    terms.push_back({c.input.zeroPoint,
                     {b.sub(b.i32(0), depth), {}},
                     {rowFactor, c.weights.zeroPoint.indices}});
  }
}

/// If `input` is a part of each row of a tensor, as a block of a long sum is,
/// makes it read that tensor, which saves a copy.
static void readSliceInPlace(Access &input) {
  auto slice = input.value.getDefiningOp<tensor::ExtractSliceOp>();
  if (!slice || !slice.hasUnitStride() ||
      slice.getType().getRank() != slice.getSourceType().getRank() ||
      ShapedType::isDynamicShape(slice.getStaticOffsets()))
    return;
  ArrayRef<int64_t> offsets = slice.getStaticOffsets();
  for (auto [dim, size] : llvm::enumerate(slice.getMixedSizes())) {
    auto known = dyn_cast<Value>(size);
    auto whole = known ? known.getDefiningOp<tensor::DimOp>() : nullptr;
    bool isWhole =
        whole ? whole.getSource() == slice.getSource() &&
                    whole.getConstantIndex() == static_cast<int64_t>(dim)
              : isConstantIntValue(size, slice.getSourceType().getDimSize(dim));
    // No stride depends on the size of the first dimension.
    if (dim + 1 < offsets.size() &&
        (offsets[dim] != 0 || (dim > 0 && !isWhole)))
      return;
  }
  input.value = slice.getSource();
  input.indices.back() = input.indices.back() + offsets.back();
}

PackedOperands OperandPacker::pack() {
  PackedOperands packed;
  packed.input = stageInput();
  if (operands == DotOperands::F32 && c.getReductionDims().size() == 1)
    readSliceInPlace(packed.input);
  packed.contiguousDims = c.contiguousDims;
  PackedWeights weights = packWeights(b, c, panels, sizes, packed.input,
                                      constant ? &*constant : nullptr);
  packed.weights = weights.data;
  if (weights.groupStarts)
    packed.tables = {weights.groupStarts, weights.slotOffsets};
  packed.terms.push_back({c.initial});
  if (panels.dot->takesBytes())
    addZeroPointTerms(packed.terms);
  if (panels.isPaired)
    addPairTerms(packed.terms, packed.input);
  return packed;
}

PackedOperands OperandPacker::packOnlyInput() {
  const DotInstruction &dot = *panels.dot;
  PackedOperands packed;
  packed.input = stageInput();
  packed.contiguousDims = c.contiguousDims;
  packed.weights = c.weights.data.value;
  packed.terms.push_back({c.initial});
  addRowTerms(packed.terms, dot.takesBytes() || c.weights.isSigned());
  if (!dot.takesBytes())
    return packed;
  Value zeroPoint = b.add(getZeroPoint(c.input),
                          -getShift(c.input.isSigned(), dot.isInputSigned()));
  if (!isZeroInteger(zeroPoint))
    packed.inputZeroPoint = {zeroPoint, {}};
  return packed;
}

PackedOperands qops::packOnlyInput(TensorBuilder &b, const MatrixProduct &c,
                                   const DotInstruction &dot) {
  Sizes sizes = c.getSizes(b);
  return OperandPacker(b, c, {&dot, /*lanes=*/1, /*vectors=*/1}, sizes)
      .packOnlyInput();
}

PackedOperands qops::packOperands(TensorBuilder &b, const MatrixProduct &c,
                                  const Panels &panels) {
  Sizes sizes = c.getSizes(b);
  return OperandPacker(b, c, panels, sizes).pack();
}

/// The inputs of one tap in whole steps; dynamic if that is unknown.
static int64_t getStaticReadLength(const MatrixProduct &c,
                                   const Panels &panels) {
  int64_t length = c.getSize(c.contiguousDims);
  if (ShapedType::isDynamic(length))
    return length;
  return panels.dot->saturates
             ? std::max(length, kSlotInputs)
             : llvm::alignTo(length, panels.dot->depth * panels.stepsPerTile);
}

PackedForm qops::getPanelForm(const MatrixProduct &c, const Panels &panels) {
  const DotInstruction &dot = *panels.dot;
  Builder b(c.op);
  Type element = getElementType(b, dot.operands);
  PackedForm form;
  form.input = qkernel::FormatAttr::get(element, dot.isInputSigned());
  Type half = panels.areHalvesBFloat ? b.getBF16Type() : b.getF16Type();
  form.weights = qkernel::FormatAttr::get(
      panels.hasHalfWeights ? half : element, dot.areWeightsSigned());
  form.takesTerms = true;
  form.takesOffset = dot.operands == DotOperands::F32;
  int64_t width = panels.getColumns();
  if (dot.saturates) {
    form.layout = getGroupLayout(c, panels);
    form.tables = 2;
    return form;
  }
  form.layout = getLayout(c, qkernel::LayoutKind::Panels,
                          {width, dot.depth, panels.stepsPerTile});
  int64_t batches = c.getSize(c.getBatchDims()),
          columns = c.getSize(c.columnDim),
          length = getStaticReadLength(c, panels);
  if (ShapedType::isStaticShape({batches, columns, length}))
    form.weightCount = batches * llvm::divideCeilSigned(columns, width) *
                       width * c.getSize(c.tapDims) * length;
  return form;
}

LogicalResult qops::verifyInputRoom(const MatrixProduct &c,
                                    const Panels &panels) {
  auto input = cast<ShapedType>(c.input.data.value.getType());
  if (!c.isPacked() || !input.hasStaticShape() ||
      ShapedType::isDynamicShape(c.loopSizes))
    return success();
  int64_t end = c.inputOffset + getStaticReadLength(c, panels) -
                getLastStepOverlap(c, panels);
  for (unsigned dim :
       llvm::concat<const unsigned>(c.outerDims, c.rowDims, c.tapDims))
    end += (c.loopSizes[dim] - 1) * getStaticStride(c.input.data, dim);
  if (end <= input.getNumElements())
    return success();
  return refuseSchedule(c) << "its last step reads up to element " << end
                           << " of an input that has "
                           << input.getNumElements();
}

Value qops::getFlatView(TensorBuilder &b, Value buffer, Value offset,
                        Value size) {
  return memref::ReinterpretCastOp::create(
      b, buffer, getAsOpFoldResult(offset), ArrayRef(getAsOpFoldResult(size)),
      ArrayRef<OpFoldResult>(b.getIndexAttr(1)));
}

Value qops::getFlatView(TensorBuilder &b, Value buffer) {
  Value start = b.index(0);
  return getFlatView(b, buffer, start, b.product(b.sizes(buffer)));
}
