//===- PackWeights.cpp - Weights in the order of a kernel's loads ---------===//

#include "PackWeights.h"

#include "Codegen/CPU/ToLLVM/DotInstructions.h"
#include "Codegen/Common/KernelFamily.h"
#include "WeightMatrix.h"
#include "mlir/IR/Threading.h"
#include "qops/Dialect/IR/AdoptedConstants.h"
#include "qops/Numerics/HalfFloats.h"
#include "llvm/Support/Endian.h"

using namespace mlir;
using namespace mlir::qops;

Value qops::convertElement(ScalarBuilder &b, DotOperands operands, Value value,
                           Value zeroPoint, bool isSigned, bool wantsSigned) {
  if (operands == DotOperands::S16) {
    Value wide = b.convert(value, b.getI16Type(), isSigned);
    return b.sub(wide, b.convert(zeroPoint, b.getI16Type()));
  }
  if (operands == DotOperands::F32 || isSigned == wantsSigned)
    return value;
  return b.createOrFold<arith::XOrIOp>(value, b.like(value, -128));
}

Value qops::countStepsPerTap(TensorBuilder &b, const MatrixProduct &c,
                             const Panels &panels, ArrayRef<Value> sizes) {
  Value length = b.product(pick(sizes, c.contiguousDims));
  // AMX takes a first step even if there is nothing to sum.
  if (panels.dot->takesTiles())
    length = b.max(length, b.index(1));
  return b.mul(b.ceilDiv(length, panels.dot->depth * panels.stepsPerTile),
               panels.stepsPerTile);
}

Value qops::getFirstPanel(TensorBuilder &b, const MatrixProduct &c,
                          const Panels &panels, ArrayRef<Value> sizes,
                          ArrayRef<Value> outer) {
  Value batch = b.index(0);
  for (auto [dim, index] : llvm::zip(c.outerDims, outer))
    if (moves(c.weights.data, dim))
      batch = b.add(b.mul(batch, sizes[dim]), index);
  return b.mul(batch, b.ceilDiv(sizes[c.columnDim], panels.getColumns()));
}

int64_t qops::getLastStepOverlap(const MatrixProduct &c, const Panels &panels) {
  const DotInstruction &dot = *panels.dot;
  int64_t length = c.getSize(c.contiguousDims);
  bool overlaps = dot.takesBytes() && dot.accumulates && !dot.takesTiles() &&
                  dot.stepsPerLoad == 1 && c.tapDims.empty() &&
                  length >= dot.depth;
  return overlaps ? llvm::mod(-length, dot.depth) : 0;
}

Value qops::getReadLength(TensorBuilder &b, const MatrixProduct &c,
                          const Panels &panels, ArrayRef<Value> sizes) {
  // A slot can start at any input, so the last one need not pass the end of the
  // contiguous part.
  if (panels.dot->saturates)
    return b.index(std::max(c.getSize(c.contiguousDims), kSlotInputs));
  return b.add(b.mul(countStepsPerTap(b, c, panels, sizes), panels.dot->depth),
               -getLastStepOverlap(c, panels));
}

qkernel::LayoutAttr qops::getGroupLayout(const MatrixProduct &c,
                                         const Panels &panels) {
  return getLayout(c,
                   panels.flips ? qkernel::LayoutKind::FlippedGroups
                                : qkernel::LayoutKind::SafeGroups,
                   {panels.getColumns(), panels.groupSize});
}

namespace {
class WeightPacker {
public:
  WeightPacker(TensorBuilder &b, const MatrixProduct &c, const Panels &panels,
               ArrayRef<Value> sizes, const Access &input)
      : b(b), c(c), panels(panels), sizes(sizes), input(input),
        width(panels.getColumns()), depth(panels.dot->depth),
        element(getElementType(b, panels.dot->operands)) {}

  Value packPanels(const WeightMatrix &constant);
  Value emitPanels();
  PackedWeights packGroups(const WeightMatrix &constant);
  PackedWeights emitGroups();

private:
  Access getMatrix();
  Value getConvertedMatrix();
  bool canTranspose() const;
  Value transposeToPanels();
  Value convert(Value weight, Value zeroPoint) {
    return convertElement(b, panels.dot->operands, weight, zeroPoint,
                          c.weights.isSigned(), panels.dot->areWeightsSigned());
  }

  /// Maps the `inputs` of `SafeGroups` to offsets: the sizes of the tap loops
  /// and of the contiguous part of K, and the input's stride along each.
  struct InputGrid {
    Sizes counts, strides;
  };
  InputGrid getInputGrid();
  Value emitOffsets(Value inputs);

  TensorBuilder &b;
  const MatrixProduct &c;
  const Panels &panels;
  ArrayRef<Value> sizes;
  const Access &input;
  int64_t width, depth;
  Type element;
};
} // namespace

//===----------------------------------------------------------------------===//
// Whole steps
//===----------------------------------------------------------------------===//

/// A vector of `element`s, which takes over the memory of `words`.
template <typename T>
static Value getPackedConstant(TensorBuilder &b, Type element,
                               std::vector<T> words) {
  auto type = RankedTensorType::get(
      words.size() * sizeof(T) / getStorageBytes(element), element);
  return arith::ConstantOp::create(
      b, adoptConstantAttr(type, std::move(words), "packed"));
}

Value WeightPacker::packPanels(const WeightMatrix &constant) {
  std::vector<char> words;
  std::vector<uint16_t> halves;
  Type half = panels.areHalvesBFloat ? b.getBF16Type() : b.getF16Type();
  const auto &format = half.isF16() ? numerics::kF16 : numerics::kBF16;
  int64_t numPanels = constant.countPanels(width);
  for (int64_t index : llvm::seq(numPanels)) {
    std::vector<char> panel = constant.getPanel(index, width);
    if (!panels.hasHalfWeights) {
      words.reserve(numPanels * panel.size());
      llvm::append_range(words, panel);
      continue;
    }
    halves.reserve(numPanels * panel.size() / sizeof(float));
    for (size_t i = 0; i < panel.size(); i += sizeof(float))
      halves.push_back(format.encode(llvm::support::endian::read<float>(
          &panel[i], llvm::endianness::native)));
  }
  return panels.hasHalfWeights
             ? getPackedConstant(b, half, std::move(halves))
             : getPackedConstant(b, element, std::move(words));
}

/// The weights as `[batches..., column, taps..., contiguous]`, where the last
/// contiguous loop stands for all of them. For NHWC weights the copy folds
/// away.
Access WeightPacker::getMatrix() {
  SmallVector<unsigned> dims = c.getColumnDims();
  llvm::append_range(dims,
                     llvm::concat<const unsigned>(c.tapDims, c.contiguousDims));
  Indices replacements(sizes.size(), b.getAffineConstantExpr(0)), indices;
  for (auto [loop, dim] : llvm::enumerate(dims)) {
    replacements[dim] = b.getAffineDimExpr(loop);
    if (!llvm::is_contained(ArrayRef(c.contiguousDims).drop_back(), dim))
      indices.push_back(b.getAffineDimExpr(dim));
  }
  const Access &weights = c.weights.data;
  Value matrix = b.map(pick(sizes, dims), getElementTypeOrSelf(weights.value),
                       replaceLoops(weights, replacements),
                       [](ValueRange v) { return v[0]; });
  for (size_t i = 1; i < c.contiguousDims.size(); ++i)
    matrix = b.merge(matrix, indices.size() - 1);
  return {matrix, indices};
}

/// `getMatrix`, with the elements that the instruction takes.
Value WeightPacker::getConvertedMatrix() {
  Access matrix = getMatrix(), zeroPoint = {b.i32(0), {}};
  if (panels.dot->operands == DotOperands::S16 && c.weights.zeroPoint.value) {
    Indices replacements(sizes.size(), b.getAffineConstantExpr(0));
    for (auto [loop, dim] : llvm::enumerate(c.getColumnDims()))
      replacements[dim] = b.getAffineDimExpr(loop);
    zeroPoint = replaceLoops(c.weights.zeroPoint, replacements);
  }
  return b.map(b.sizes(matrix.value), element,
               {b.each(matrix.value), zeroPoint},
               [&](ValueRange v) { return convert(v[0], v[1]); });
}

/// Whether packing is a transpose of whole steps, which has a fast kernel.
bool WeightPacker::canTranspose() const {
  constexpr int64_t kLeastColumns = 8;
  const Access &weights = c.weights.data;
  return width >= kLeastColumns &&
         cast<ShapedType>(weights.value.getType()).hasStaticShape() &&
         (c.contiguousDims.size() > 1 ||
          weights.indices.back() == b.getAffineDimExpr(c.contiguousDims[0]));
}

Value WeightPacker::transposeToPanels() {
  int64_t batches = c.getSize(c.getBatchDims()), taps = c.getSize(c.tapDims),
          columns = c.getSize(c.columnDim),
          length = c.getSize(c.contiguousDims);
  int64_t panelCount = llvm::divideCeilSigned(columns, width);
  int64_t steps = *getConstantIntValue(countStepsPerTap(b, c, panels, sizes));
  Value matrix = getConvertedMatrix();
  Sizes before(b.sizes(matrix).size(), b.index(0)), after = before;
  after[c.getBatchDims().size()] = b.index(panelCount * width - columns);
  after.back() = b.index(steps * depth - length);
  matrix = b.pad(matrix, before, after, b.constant(element, 0));
  SmallVector<int64_t> shape = {batches * panelCount, width, taps * steps},
                       order = {0, 2, 1};
  if (depth > 1) {
    shape.push_back(depth);
    order.push_back(3);
  }
  return b.transpose(b.reshape(matrix, shape), order);
}

Value WeightPacker::emitPanels() {
  if (canTranspose())
    return transposeToPanels();
  // The loops: batches, the panel, taps, the step, and the place in a step.
  Sizes packedSizes;
  Indices replacements(sizes.size(), b.getAffineConstantExpr(0));
  auto addLoop = [&](Value size) {
    packedSizes.push_back(size);
    return b.getAffineDimExpr(packedSizes.size() - 1);
  };
  unsigned contiguousDim = c.contiguousDims.back();
  Value contiguousLength = b.product(pick(sizes, c.contiguousDims));
  Value panelCount = b.ceilDiv(sizes[c.columnDim], width);
  Value steps = countStepsPerTap(b, c, panels, sizes);
  for (unsigned dim : c.getBatchDims())
    replacements[dim] = addLoop(sizes[dim]);
  AffineExpr panel = addLoop(panelCount);
  for (unsigned dim : c.tapDims)
    replacements[dim] = addLoop(sizes[dim]);
  AffineExpr step = addLoop(steps), place = addLoop(b.index(width * depth));
  replacements[c.columnDim] = panel * width + place.floorDiv(depth);
  replacements[contiguousDim] = step * depth + place % depth;

  Value spareColumns = b.sub(b.mul(panelCount, width), sizes[c.columnDim]);
  Value spareDepth = b.sub(b.mul(steps, depth), contiguousLength);
  auto readPadded = [&](Access access) {
    if (access.indices.empty())
      return access;
    Sizes before(access.indices.size(), b.index(0)), after;
    for (AffineExpr index : access.indices)
      after.push_back(
          b.add(b.mul(spareColumns, index.isFunctionOfDim(c.columnDim)),
                b.mul(spareDepth, index.isFunctionOfDim(contiguousDim))));
    access.value = b.pad(access.value, before, after,
                         b.constant(getElementTypeOrSelf(access.value), 0));
    return replaceLoops(access, replacements);
  };
  Access weights =
      readPadded(c.contiguousDims.size() == 1 ? c.weights.data : getMatrix());
  bool needsZeroPoint =
      panels.dot->operands == DotOperands::S16 && c.weights.zeroPoint.value;
  Access zeroPoint =
      needsZeroPoint ? readPadded(c.weights.zeroPoint) : Access{b.i32(0), {}};
  return b.map(packedSizes, element, {weights, zeroPoint}, [&](ValueRange v) {
    Value weight = convert(v[0], v[1]);
    if (isZeroInteger(spareDepth))
      return weight;
    Value first = b.mul(b.position(packedSizes.size() - 2), depth);
    Value k =
        b.add(b.rem(b.position(packedSizes.size() - 1), b.index(depth)), first);
    return b.select(b.less(k, contiguousLength), weight,
                    b.constant(element, 0));
  });
}

//===----------------------------------------------------------------------===//
// Safe groups
//===----------------------------------------------------------------------===//

/// Tables are read along with the weights, so they use the narrowest type.
static IntegerType getTableType(Builder &b, int64_t largest) {
  return b.getIntegerType(largest <= UINT16_MAX   ? 16
                          : largest <= UINT32_MAX ? 32
                                                  : 64);
}

namespace {
/// Collects numbers up to a known bound, in the narrowest type.
class Table {
public:
  Table(Builder &b, int64_t largest, int64_t mostEntries)
      : type(getTableType(b, largest)), width(type.getWidth() / 8) {
    bytes.reserve(mostEntries * width);
  }

  void append(int64_t value) {
    for (unsigned byte : llvm::seq(width))
      bytes.push_back(static_cast<char>(value >> 8 * byte));
  }

  Value finish(TensorBuilder &b, StringRef name) {
    auto tensor = RankedTensorType::get(bytes.size() / width, type);
    return arith::ConstantOp::create(
        b, adoptConstantAttr(tensor, std::move(bytes), name));
  }

private:
  IntegerType type;
  unsigned width;
  /// Little-endian, as every target is.
  std::vector<char> bytes;
};
} // namespace

WeightPacker::InputGrid WeightPacker::getInputGrid() {
  InputGrid grid = {pick(sizes, c.tapDims), {}};
  for (unsigned dim : c.tapDims)
    grid.strides.push_back(getStride(b, input, dim));
  grid.counts.push_back(getReadLength(b, c, panels, sizes));
  grid.strides.push_back(b.index(1));
  return grid;
}

Value WeightPacker::emitOffsets(Value inputs) {
  InputGrid grid = getInputGrid();
  Value span = b.dot(grid.counts, grid.strides);
  Type type = getTableType(b, getConstantIntValue(span).value_or(INT64_MAX));
  // An offset is `k`, plus the gap that each whole run before it leaves.
  auto computeIn = [&](Type word) {
    return b.map(b.sizes(inputs), type, b.each(inputs), [&](ValueRange v) {
      Value runs = b.convert(v[0], word, /*isSigned=*/false), offset = runs;
      for (size_t dim = grid.counts.size() - 1; dim > 0; --dim) {
        Value gap = b.sub(grid.strides[dim - 1],
                          b.mul(grid.counts[dim], grid.strides[dim]));
        runs = b.div(runs, b.convert(grid.counts[dim], word));
        offset = b.add(offset, b.mul(runs, b.convert(gap, word)));
      }
      return b.convert(offset, type, /*isSigned=*/false);
    });
  };
  if (getConstantIntValue(span))
    return computeIn(b.getI64Type());
  // With `?` sizes this runs on each call, and 32 bits are twice as fast.
  Value largest = b.max(span, b.product(grid.counts));
  return b.branch(
      b.less(largest, b.index(INT32_MAX)),
      [&] { return computeIn(b.getI32Type()); },
      [&] { return computeIn(b.getI64Type()); });
}

PackedWeights WeightPacker::packGroups(const WeightMatrix &constant) {
  InputGrid grid = getInputGrid();
  SmallVector<int64_t> counts = getStaticShape(grid.counts),
                       strides = getStaticShape(grid.strides);
  // With dynamic strides, the table holds `k`, and is mapped to offsets at run
  // time.
  bool hasStaticStrides = ShapedType::isStaticShape(strides);
  auto toEntry = [&](int64_t k) {
    if (!hasStaticStrides)
      return k;
    int64_t offset = 0;
    for (auto [count, stride] : llvm::reverse(llvm::zip(counts, strides))) {
      offset += k % count * stride;
      k /= count;
    }
    return offset;
  };

  // Reserve the worst case: growing would hold the weights twice, while
  // untouched pages take no memory.
  int64_t panelCount = constant.countPanels(width);
  int64_t mostSlots =
      panelCount *
      qopsGetMaxLines(panels.getGrouping(),
                      c.getSize(c.tapDims) * getMaxSlots(counts.back()));
  std::vector<int8_t> weights;
  weights.reserve(mostSlots * width * depth);
  Table entries(b, toEntry(llvm::product_of(counts) - kSlotInputs), mostSlots);
  std::vector<int64_t> starts = {0};
  for (int64_t done = 0; done < panelCount;) {
    SmallVector<PanelView> views = constant.viewPanels(done, width);
    std::vector<SafeGroups> grouped(views.size(),
                                    SafeGroups(panels.getGrouping()));
    parallelFor(b.getContext(), 0, views.size(),
                [&](size_t index) { grouped[index].append(views[index]); });
    for (const SafeGroups &groups : grouped) {
      llvm::append_range(weights, groups.weights);
      for (int64_t k : groups.inputs)
        entries.append(toEntry(k));
      int64_t first = starts.back();
      for (int64_t start : llvm::drop_begin(groups.starts))
        starts.push_back(first + start);
      ++done;
    }
  }
  Table startTable(b, starts.back(), static_cast<int64_t>(starts.size()));
  for (int64_t start : starts)
    startTable.append(start);
  return {getPackedConstant(b, element, std::move(weights)),
          startTable.finish(b, "starts"),
          hasStaticStrides ? entries.finish(b, "offsets")
                           : emitOffsets(entries.finish(b, "inputs"))};
}

PackedWeights WeightPacker::emitGroups() {
  Value matrix = getConvertedMatrix();
  int64_t length = *getConstantIntValue(getReadLength(b, c, panels, sizes));
  Sizes before(b.sizes(matrix).size(), b.index(0)), after = before;
  after.back() = b.index(length - c.getSize(c.contiguousDims));
  matrix = b.pad(matrix, before, after, b.constant(element, 0));

  matrix =
      b.reshape(matrix, {c.getSize(c.getBatchDims()), c.getSize(c.columnDim),
                         c.getSize(c.tapDims), length});
  qkernel::LayoutAttr layout = getGroupLayout(c, panels);
  auto grouped = qkernel::GroupWeightsOp::create(
      b,
      qkernel::GroupWeightsOp::getPackedTypes(
          cast<ShapedType>(matrix.getType()), layout),
      matrix, layout, /*outputs=*/ValueRange());
  return {grouped.getResult(0), grouped.getResult(2),
          emitOffsets(grouped.getResult(1))};
}

PackedWeights qops::packWeights(TensorBuilder &b,
                                const MatrixProduct &contraction,
                                const Panels &panels, ArrayRef<Value> sizes,
                                const Access &input,
                                const WeightMatrix *constant) {
  WeightPacker packer(b, contraction, panels, sizes, input);
  if (panels.dot->saturates)
    return constant ? packer.packGroups(*constant) : packer.emitGroups();
  return {
      constant ? packer.packPanels(*constant) : packer.emitPanels(), {}, {}};
}
