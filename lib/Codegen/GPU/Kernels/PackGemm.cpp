//===- PackGemm.cpp - A GEMM's operands, ready for a kernel ---------------===//

#include "PackGemm.h"

#include "Codegen/Common/Halo.h"
#include "qops/Dialect/IR/Constants.h"
#include "qops/Dialect/IR/StepAttributes.h"
#include "qops/Numerics/HalfFloats.h"

using namespace mlir;
using namespace mlir::qops;

/// The weight of a spare input, which is +0. Their product is -0, the one term
/// that changes no float sum, not even one of -0.
constexpr float kSpareWeight = -0.0F;

namespace {
class GemmPacker {
public:
  GemmPacker(TensorBuilder &b, const Gemm &g, const GemmSchedule &schedule,
             ArrayRef<Value> sizes)
      : b(b), g(g), schedule(schedule), sizes(sizes),
        chunk(schedule.getChunk()),
        chunkCounts(schedule.getChunkCounts(b, g, sizes)),
        isInterleaved(schedule.readsWords()) {
    if (hasStaticWeights())
      constant = ConstantData::of(g.weights.data.value);
  }

  PackedOperands pack();

private:
  SmallVector<unsigned> getWeightDims() const {
    return llvm::to_vector(llvm::concat<const unsigned>(
        g.batchDims, g.columnDims, g.tapDims, ArrayRef(g.contiguousDim)));
  }
  bool hasStaticWeights() const {
    return cast<ShapedType>(g.weights.data.value.getType()).hasStaticShape() &&
           ShapedType::isStatic(g.getSize(getWeightDims()));
  }
  bool fillsWholeChunks() const {
    int64_t length = g.getSize(g.contiguousDim);
    return chunk == 1 || (ShapedType::isStatic(length) && length % chunk == 0);
  }
  Value narrow(Value tensor);
  int64_t getLineOfColumn(int64_t column) const;
  Value getColumnOfLine(Value line);

  void stageInput();
  bool areWeightsInPlace() const;
  Value packConstant(ArrayRef<int64_t> shape);
  Value packOnDevice(ArrayRef<Value> shape);
  Value packWeights();
  Access sumNegatedColumns();

  TensorBuilder &b;
  const Gemm &g;
  const GemmSchedule &schedule;
  ArrayRef<Value> sizes;
  int64_t chunk;
  Sizes chunkCounts;
  bool isInterleaved;
  std::optional<ConstantData> constant;
  PackedOperands operands;
};
} // namespace

Value GemmPacker::narrow(Value tensor) {
  if (getElementTypeOrSelf(tensor) == schedule.element)
    return tensor;
  return b.map(b.sizes(tensor), schedule.element, b.each(tensor),
               [&](ValueRange v) { return b.convert(v[0], schedule.element); });
}

int64_t GemmPacker::getLineOfColumn(int64_t column) const {
  int64_t span = schedule.span, inGroup = column % schedule.getColumnGroup();
  return span ? column - inGroup + inGroup % span / 2 * 8 + inGroup / span * 2 +
                    inGroup % 2
              : column;
}

Value GemmPacker::getColumnOfLine(Value line) {
  if (!schedule.span)
    return line;
  Value inGroup = b.rem(line, b.index(schedule.getColumnGroup()));
  Value thread = b.div(b.rem(line, b.index(8)), 2);
  Value inSpan = b.add(b.mul(b.div(inGroup, 8), 2), b.rem(line, b.index(2)));
  return b.add(b.sub(line, inGroup),
               b.add(b.mul(thread, schedule.span), inSpan));
}

void GemmPacker::stageInput() {
  Access &x = operands.input = g.input.data;
  Halo &halo = operands.halo = takeHalo(x.value, g.contiguousIndex);
  x.value = narrow(x.value);
  size_t position = g.contiguousIndex;
  if (position + 1 == x.indices.size() && fillsWholeChunks())
    return;

  AffineExpr contiguousLoop = b.getAffineDimExpr(g.contiguousDim);
  if (x.indices[position] != contiguousLoop) {
    unsigned group = *llvm::find_if(llvm::seq(g.columnDim), [&](unsigned dim) {
      return x.indices[position].isFunctionOfDim(dim);
    });
    x.value = b.split(x.value, position, sizes[group], sizes[g.contiguousDim]);
    x.indices[position] = contiguousLoop;
    x.indices.insert(x.indices.begin() + position, b.getAffineDimExpr(group));
    halo.before.insert(halo.before.begin() + position++, OpFoldResult());
  }
  auto permutation = llvm::to_vector(llvm::seq<int64_t>(x.indices.size()));
  auto moveToEnd = [&](auto &list) {
    std::rotate(list.begin() + position, list.begin() + position + 1,
                list.end());
  };
  moveToEnd(permutation);
  moveToEnd(x.indices);
  moveToEnd(halo.before);
  Sizes before(x.indices.size(), b.index(0)), after = before;
  if (!fillsWholeChunks())
    after.back() =
        b.sub(b.mul(chunkCounts.back(), chunk), sizes[g.contiguousDim]);
  x.value = b.pad(b.transpose(x.value, permutation), before, after,
                  halo.value ? halo.value : b.constant(schedule.element, 0));
}

bool GemmPacker::areWeightsInPlace() const {
  SaturatedInteger stride = SaturatedInteger::wrap(1);
  SmallVector<unsigned> dims = getWeightDims();
  for (unsigned dim : llvm::reverse(dims)) {
    if (g.loopSizes[dim] != 1 &&
        (stride.saturated ||
         getStaticStride(g.weights.data, dim) != stride.asInteger()))
      return false;
    stride = stride * SaturatedInteger::wrap(g.loopSizes[dim]);
  }
  return !isInterleaved && !schedule.isWgmma() && fillsWholeChunks();
}

Value GemmPacker::packConstant(ArrayRef<int64_t> shape) {
  const Access &w = g.weights.data;
  std::vector<int64_t> batches = getOffsets(g, w, g.batchDims),
                       columns = getOffsets(g, w, g.columnDims);
  std::vector<int64_t> taps = getOffsets(g, w, g.tapDims),
                       contiguousOffsets = getOffsets(g, w, g.contiguousDim);
  int64_t chunksPerTap = llvm::divideCeil(contiguousOffsets.size(), chunk);
  int64_t columnStride = isInterleaved ? chunk : shape[2] * chunk,
          chunkStride = isInterleaved ? shape[2] * chunk : chunk;
  auto gather = [&](auto source, auto convert) {
    using Packed = decltype(convert(source[0]));
    std::vector<Packed> packed(ShapedType::getNumElements(shape),
                               static_cast<Packed>(kSpareWeight));
    for (auto [batch, batchStart] : llvm::enumerate(batches))
      for (auto [column, columnStart] : llvm::enumerate(columns)) {
        auto *target = &packed[batch * shape[1] * shape[2] * chunk +
                               getLineOfColumn(column) * columnStride];
        for (int64_t tap : taps)
          for (int64_t step = 0; step < chunksPerTap;
               ++step, target += chunkStride)
            for (auto [place, offset] :
                 llvm::enumerate(ArrayRef(contiguousOffsets)
                                     .drop_front(step * chunk)
                                     .take_front(chunk)))
              target[place] =
                  convert(source[batchStart + columnStart + tap + offset]);
      }
    return b.constantTensor(shape, schedule.element, asBytes(packed), "packed");
  };
  if (schedule.element.isInteger())
    return gather(constant->getElements<int8_t>(), [](int8_t x) { return x; });
  if (schedule.element.isF32())
    return gather(constant->getElements<float>(), [](float x) { return x; });
  const auto &format =
      schedule.element.isF16() ? numerics::kF16 : numerics::kBF16;
  return gather(constant->getElements<float>(),
                [&](float x) { return format.encode(x); });
}

Value GemmPacker::packOnDevice(ArrayRef<Value> shape) {
  Value packed = b.map(shape, schedule.element, {}, [&](ValueRange) {
    Sizes position(sizes.size(), b.index(0));
    auto spread = [&](Value flat, ArrayRef<unsigned> dims,
                      ArrayRef<Value> counts) {
      for (auto [dim, index] : llvm::zip(dims, b.delinearize(flat, counts)))
        position[dim] = index;
    };
    Value column = getColumnOfLine(b.position(isInterleaved ? 2 : 1));
    SmallVector<unsigned> reductions = g.tapDims;
    reductions.push_back(g.contiguousDim);
    spread(b.position(0), g.batchDims, pick(sizes, g.batchDims));
    spread(column, g.columnDims, pick(sizes, g.columnDims));
    spread(b.position(isInterleaved ? 1 : 2), reductions, chunkCounts);
    position[g.contiguousDim] =
        b.add(b.mul(position[g.contiguousDim], chunk), b.position(3));

    Value isWeight = fillsWholeChunks() ? b.boolean(true)
                                        : b.isWithin(position[g.contiguousDim],
                                                     sizes[g.contiguousDim]);
    if (isInterleaved || schedule.isWgmma())
      isWeight = b.both(
          b.isWithin(column, b.product(pick(sizes, g.columnDims))), isWeight);
    auto read = [&] {
      return b.convert(readElement(b, g.weights.data, position),
                       schedule.element);
    };
    return b.valueIf(isWeight, read,
                     b.constant(schedule.element, kSpareWeight));
  });
  if (auto op = packed.getDefiningOp<linalg::GenericOp>();
      op && hasStaticWeights())
    op->setDiscardableAttr(kInBoundsAttrName, b.getUnitAttr());
  return packed;
}

Value GemmPacker::packWeights() {
  Value weights = g.weights.data.value;
  if (areWeightsInPlace() &&
      (!constant || getElementTypeOrSelf(weights) == schedule.element))
    return narrow(weights);
  Value columns = b.product(pick(sizes, g.columnDims));
  int64_t group = schedule.getColumnGroup();
  Sizes shape = {b.product(pick(sizes, g.batchDims)),
                 b.mul(b.ceilDiv(columns, group), group),
                 b.product(chunkCounts), b.index(chunk)};
  if (isInterleaved) {
    shape[1] = shape[2];
    shape[2] =
        b.mul(b.ceilDiv(columns, schedule.tile.columns), schedule.tile.columns);
  }
  return constant ? packConstant(getStaticShape(shape)) : packOnDevice(shape);
}

Access GemmPacker::sumNegatedColumns() {
  const Access &w = g.weights.data;
  if (!constant)
    return sumOverReductions(b, g, sizes, w, [&](Value x) {
      return b.sub(b.i32(0),
                   b.convert(x, b.getI32Type(), g.weights.isSigned()));
    });

  SmallVector<unsigned> dims = getWeightDims();
  size_t outer = g.batchDims.size() + g.columnDims.size();
  std::vector<int64_t> column =
      getOffsets(g, w, ArrayRef(dims).drop_front(outer));
  dims.truncate(outer);
  llvm::sort(dims);
  ArrayRef<uint8_t> bytes = constant->getElements<uint8_t>();
  std::vector<uint32_t> sums;
  for (int64_t start : getOffsets(g, w, dims)) {
    uint32_t sum = 0;
    for (int64_t offset : column)
      sum -= g.weights.extend(bytes[start + offset]);
    sums.push_back(sum);
  }
  return {b.constantTensor(getStaticShape(pick(sizes, dims)), b.getI32Type(),
                           asBytes(sums), "sums"),
          llvm::map_to_vector(
              dims, [&](unsigned dim) { return b.getAffineDimExpr(dim); })};
}

PackedOperands GemmPacker::pack() {
  operands.contiguousDims = {g.contiguousDim};
  stageInput();
  operands.weights = packWeights();
  operands.terms = {{g.initial}};
  if (g.input.zeroPoint.value)
    operands.terms.push_back({sumNegatedColumns(), g.input.zeroPoint});
  if (g.weights.zeroPoint.value) {
    operands.inputZeroPoint = g.input.zeroPoint;
    operands.weightsZeroPoint = g.weights.zeroPoint;
  }
  return operands;
}

PackedOperands qops::packGemm(TensorBuilder &b, const Gemm &gemm,
                              const GemmSchedule &schedule) {
  Sizes sizes = gemm.getSizes(b);
  return GemmPacker(b, gemm, schedule, sizes).pack();
}
