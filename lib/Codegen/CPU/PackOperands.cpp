//===- PackOperands.cpp - A contraction's operands, ready for a kernel ----===//

#include "PackOperands.h"

#include "LaneEmitter.h"
#include "Threads.h"
#include "WeightMatrix.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Dialect/IR/Constants.h"

using namespace mlir;
using namespace mlir::qops;

Sizes qops::pick(ArrayRef<Value> values, ArrayRef<unsigned> dims) {
  return llvm::map_to_vector(dims, [&](unsigned dim) { return values[dim]; });
}

Value qops::countRunSteps(TensorBuilder &b, const Contraction &c,
                          const Schedule &schedule, ArrayRef<Value> sizes) {
  return b.ceilDiv(b.product(pick(sizes, c.runDims)), schedule.dot->getDepth());
}

namespace {
class OperandPacker {
public:
  OperandPacker(TensorBuilder &b, const Contraction &c,
                const Schedule &schedule, ArrayRef<Value> sizes)
      : b(b), c(c), schedule(schedule), sizes(sizes),
        operands(schedule.dot->operands), depth(schedule.dot->getDepth()),
        element(c.isFloat() ? Type(b.getF32Type())
                            : b.getIntegerType(32 / depth)) {
    if (WeightMatrix::isAvailable(c))
      constant.emplace(c, operands);
  }

  PackedOperands pack();

private:
  Value getZeroPoint(const Factor &factor) {
    return factor.zeroPoint.value ? factor.zeroPoint.value : b.i32(0);
  }
  Value convert(Value value, Value zeroPoint, bool isSigned, bool wantsSigned);

  Value getReadLength();
  Value stageInput();
  Value packConstantWeights();
  void groupConstantWeights(PackedOperands &packed);
  Value getSlotOffsets(const Access &input, ArrayRef<int64_t> inputs);
  Value packWeightsOnEachCall();

  Access sumOverReductions(const Access &access,
                           function_ref<Value(Value)> term);
  void addZeroPointTerms(SmallVector<Term> &terms);

  TensorBuilder &b;
  const Contraction &c;
  const Schedule &schedule;
  ArrayRef<Value> sizes;
  DotOperands operands;
  int64_t depth;
  Type element;
  std::optional<WeightMatrix> constant;
};
} // namespace

/// An element of either operand, as the instruction takes it.
Value OperandPacker::convert(Value value, Value zeroPoint, bool isSigned,
                             bool wantsSigned) {
  if (operands == DotOperands::S16) {
    Value wide = b.convert(value, element, isSigned);
    return b.sub(wide, b.convert(zeroPoint, element));
  }
  if (operands == DotOperands::F32 || isSigned == wantsSigned)
    return value;
  return b.createOrFold<arith::XOrIOp>(value, b.like(value, -128));
}

/// How many inputs the kernel reads for one run. A slot can start anywhere, so
/// the last one ends with the run.
Value OperandPacker::getReadLength() {
  if (schedule.dot->saturates)
    return b.index(std::max(c.getSize(c.runDims), kSlotInputs));
  return b.mul(countRunSteps(b, c, schedule, sizes), depth);
}

/// Converts the input and gives its last run room, inside any padding that it
/// has, so that all of this is one pass.
Value OperandPacker::stageInput() {
  Value source = c.input.data.value, halo;
  Sizes before(c.input.data.indices.size(), b.index(0)), after = before;
  auto pad = source.getDefiningOp<tensor::PadOp>();
  if (pad && pad.getConstantPaddingValue() &&
      !pad->isAncestor(
          pad.getConstantPaddingValue().getParentBlock()->getParentOp())) {
    source = pad.getSource();
    halo = pad.getConstantPaddingValue();
    before =
        getValueOrCreateConstantIndexOp(b, b.getLoc(), pad.getMixedLowPad());
    after =
        getValueOrCreateConstantIndexOp(b, b.getLoc(), pad.getMixedHighPad());
  }

  Value excess = b.sub(getReadLength(), b.product(pick(sizes, c.runDims)));
  if (!isZeroInteger(excess)) {
    // Growing the run's outermost dimension leaves it contiguous.
    size_t dim =
        llvm::find_if(c.input.data.indices,
                      [&](AffineExpr index) {
                        return llvm::any_of(c.runDims, [&](unsigned d) {
                          return index.isFunctionOfDim(d);
                        });
                      }) -
        c.input.data.indices.begin();
    Sizes inner = b.sizes(c.input.data.value);
    Value stride = b.product(ArrayRef(inner).drop_front(dim + 1));
    after[dim] =
        b.add(after[dim], b.div(b.add(excess, b.add(stride, -1)), stride));
  }

  Value zeroPoint = getZeroPoint(c.input);
  auto convertInput = [&](ValueRange v) {
    return convert(v[0], zeroPoint, c.input.isSigned, /*wantsSigned=*/false);
  };
  if (operands == DotOperands::S16 ||
      (operands == DotOperands::U8S8 && c.input.isSigned))
    source = b.map(b.sizes(source), element, b.each(source), convertInput);
  return b.pad(source, before, after,
               halo ? convertInput(halo) : b.constant(element, 0));
}

Value OperandPacker::packConstantWeights() {
  std::vector<uint32_t> words;
  for (int64_t panel : llvm::seq(constant->countPanels(schedule.getColumns())))
    llvm::append_range(words, constant->getPanel(panel, schedule.getColumns()));
  return b.constantTensor(words.size() * depth, element, asBytes(words),
                          "packed");
}

template <typename T>
static Value getTable(TensorBuilder &b, ArrayRef<int64_t> values,
                      StringRef name) {
  std::vector<T> narrow(values.begin(), values.end());
  return b.constantTensor(narrow.size(), b.getIntegerType(8 * sizeof(T)),
                          asBytes(narrow), name);
}

/// A table of the narrowest unsigned type that holds `values`, since it is read
/// along with the weights.
static Value getNarrowTable(TensorBuilder &b, ArrayRef<int64_t> values,
                            StringRef name) {
  int64_t largest = *llvm::max_element(values);
  return largest <= UINT16_MAX   ? getTable<uint16_t>(b, values, name)
         : largest <= UINT32_MAX ? getTable<uint32_t>(b, values, name)
                                 : getTable<int64_t>(b, values, name);
}

/// `inputs` are as in `SafeGroups`.
Value OperandPacker::getSlotOffsets(const Access &input,
                                    ArrayRef<int64_t> inputs) {
  Sizes counts = pick(sizes, c.tapDims), strides;
  for (unsigned dim : c.tapDims)
    strides.push_back(getStride(b, input, dim));
  counts.push_back(getReadLength());
  strides.push_back(b.index(1));

  SmallVector<int64_t> staticCounts = getStaticShape(counts);
  SmallVector<int64_t> staticStrides = getStaticShape(strides);
  if (ShapedType::isStaticShape(staticStrides)) {
    SmallVector<int64_t> offsets(inputs);
    for (int64_t &offset : offsets) {
      int64_t rest = std::exchange(offset, 0);
      for (auto [count, stride] :
           llvm::reverse(llvm::zip(staticCounts, staticStrides))) {
        offset += rest % count * stride;
        rest /= count;
      }
    }
    return getNarrowTable(b, offsets, "offsets");
  }
  Value table = getNarrowTable(b, inputs, "inputs");
  return b.map(
      b.sizes(table), b.getIndexType(), b.each(table), [&](ValueRange v) {
        Value flat = b.convert(v[0], b.getIndexType(), /*isSigned=*/false);
        return b.dot(delinearize(b, flat, counts), strides);
      });
}

void OperandPacker::groupConstantWeights(PackedOperands &packed) {
  SafeGroups groups(schedule.getColumns(), schedule.groupSize);
  for (int64_t panel : llvm::seq(constant->countPanels(groups.width)))
    groups.append(constant->viewPanel(panel, groups.width));
  packed.weights = b.constantTensor(groups.weights.size(), element,
                                    asBytes(groups.weights), "packed");
  packed.groupStarts = getNarrowTable(b, groups.starts, "starts");
  packed.slotOffsets = getSlotOffsets(packed.input, groups.inputs);
}

Value OperandPacker::packWeightsOnEachCall() {
  // The loops: batches, the panel, taps, the step, and the place in a step.
  Sizes packedSizes;
  Indices replacements(sizes.size(), b.getAffineConstantExpr(0));
  auto addLoop = [&](Value size) {
    packedSizes.push_back(size);
    return b.getAffineDimExpr(packedSizes.size() - 1);
  };
  int64_t width = schedule.getColumns();
  unsigned runDim = llvm::getSingleElement(c.runDims);
  Value panels = b.ceilDiv(sizes[c.columnDim], width);
  Value steps = countRunSteps(b, c, schedule, sizes);
  for (unsigned dim : c.getBatchDims())
    replacements[dim] = addLoop(sizes[dim]);
  AffineExpr panel = addLoop(panels);
  for (unsigned dim : c.tapDims)
    replacements[dim] = addLoop(sizes[dim]);
  AffineExpr step = addLoop(steps), place = addLoop(b.index(width * depth));
  replacements[c.columnDim] = panel * width + place.floorDiv(depth);
  replacements[runDim] = step * depth + place % depth;

  Value spareColumns = b.sub(b.mul(panels, width), sizes[c.columnDim]);
  Value spareDepth = b.sub(b.mul(steps, depth), sizes[runDim]);
  auto readPadded = [&](const Access &access) -> Access {
    if (access.indices.empty())
      return access;
    Sizes before(access.indices.size(), b.index(0)), after;
    Indices indices;
    for (AffineExpr index : access.indices) {
      after.push_back(index.isFunctionOfDim(c.columnDim) ? spareColumns
                      : index.isFunctionOfDim(runDim)    ? spareDepth
                                                         : b.index(0));
      indices.push_back(index.replaceDims(replacements));
    }
    Value zero = b.constant(getElementTypeOrSelf(access.value), 0);
    return {b.pad(access.value, before, after, zero), indices};
  };
  bool needsZeroPoint =
      operands == DotOperands::S16 && c.weights.zeroPoint.value;
  Access zeroPoint =
      needsZeroPoint ? readPadded(c.weights.zeroPoint) : Access{b.i32(0), {}};
  return b.map(
      packedSizes, element, {readPadded(c.weights.data), zeroPoint},
      [&](ValueRange v) {
        Value weight =
            convert(v[0], v[1], c.weights.isSigned, /*wantsSigned=*/true);
        if (isZeroInteger(spareDepth))
          return weight;
        Value first = b.mul(b.position(packedSizes.size() - 2), depth);
        Value k = b.add(
            b.rem(b.position(packedSizes.size() - 1), b.index(depth)), first);
        return b.select(b.less(k, sizes[runDim]), weight,
                        b.constant(element, 0));
      });
}

/// The sum of `term` of `access` over taps and run, for each position of the
/// result's loops that move it.
Access OperandPacker::sumOverReductions(const Access &access,
                                        function_ref<Value(Value)> term) {
  Access result;
  Sizes resultSizes, reductionSizes;
  Indices replacements(sizes.size()), reductions;
  unsigned loops = 0;
  for (unsigned dim : llvm::seq<unsigned>(sizes.size())) {
    bool isReduction = dim > c.columnDim;
    if (!isReduction && !moves(access, dim))
      continue;
    replacements[dim] = b.getAffineDimExpr(loops++);
    (isReduction ? reductionSizes : resultSizes).push_back(sizes[dim]);
    if (isReduction)
      reductions.push_back(replacements[dim]);
    else
      result.indices.push_back(b.getAffineDimExpr(dim));
  }
  Indices indices = llvm::map_to_vector(access.indices, [&](AffineExpr index) {
    return index.replaceDims(replacements);
  });
  // The second operand is never read; it gives the windows their sizes.
  result.value = b.reduce(
      {{access.value, indices}, {b.empty(reductionSizes, element), reductions}},
      b.each(b.fill(resultSizes, b.i32(0))),
      [&](ValueRange v) { return b.add(v[2], term(v[0])); });
  return result;
}

void OperandPacker::addZeroPointTerms(SmallVector<Term> &terms) {
  Type i32 = b.getI32Type();
  Value inputZero = getZeroPoint(c.input);
  Value columnFactor = b.sub(b.i32(c.input.isSigned ? -128 : 0), inputZero);
  if (constant && !isZeroInteger(columnFactor)) {
    std::vector<int32_t> sums = constant->getColumnSums();
    if (std::optional<int64_t> factor = getConstantIntValue(columnFactor)) {
      for (int32_t &sum : sums)
        sum = static_cast<int32_t>(sum * *factor);
      columnFactor = b.i32(1);
    }
    SmallVector<unsigned> dims = c.getBatchDims();
    dims.push_back(c.columnDim);
    Value table = b.constantTensor(getStaticShape(pick(sizes, dims)), i32,
                                   asBytes(sums), "sums");
    Indices indices = llvm::map_to_vector(
        dims, [&](unsigned dim) { return b.getAffineDimExpr(dim); });
    terms.push_back({{table, indices}, {columnFactor, {}}});
  } else if (!isZeroInteger(columnFactor)) {
    Access sums = sumOverReductions(c.weights.data, [&](Value w) {
      return b.convert(convert(w, {}, c.weights.isSigned, /*wantsSigned=*/true),
                       i32);
    });
    terms.push_back({sums, {columnFactor, {}}});
  }

  Value rowFactor =
      b.mapChannels(getZeroPoint(c.weights), i32, [&](ValueRange v) {
        return b.sub(b.like(v[0], c.weights.isSigned ? 0 : 128), v[0]);
      });
  if (matchPattern(rowFactor, m_Zero()))
    return;
  Access sums = sumOverReductions(c.input.data, [&](Value x) {
    return b.sub(b.convert(x, i32, c.input.isSigned), inputZero);
  });
  terms.push_back({sums, {rowFactor, c.weights.zeroPoint.indices}});
}

/// The sums' initial value, seen through a fill or a broadcast.
static Access getInitial(TensorBuilder &b, const Contraction &c) {
  Value initial = linalg::GenericOp(c.op).getOutputs().front();
  auto producer = initial.getDefiningOp<linalg::GenericOp>();
  if (!producer || producer->getNumResults() != 1 ||
      !producer.getIndexingMapsArray().back().isIdentity())
    return b.each(initial);
  Value yielded = producer.getBody()->getTerminator()->getOperand(0);
  if (yielded.getParentBlock() != producer.getBody())
    return {yielded, {}};
  for (auto [argument, access] :
       llvm::zip(producer.getRegionInputArgs(), getAccesses(producer)))
    if (argument == yielded && isColumnwise(access, c.columnDim))
      return access;
  return b.each(initial);
}

PackedOperands OperandPacker::pack() {
  PackedOperands packed;
  packed.input = {stageInput(), c.input.data.indices};
  if (schedule.dot->saturates)
    groupConstantWeights(packed);
  else
    packed.weights = constant ? packConstantWeights() : packWeightsOnEachCall();
  packed.terms.push_back({getInitial(b, c)});
  if (operands == DotOperands::U8S8)
    addZeroPointTerms(packed.terms);
  return packed;
}

PackedOperands qops::packOperands(TensorBuilder &b,
                                  const Contraction &contraction,
                                  const Schedule &schedule,
                                  ArrayRef<Value> sizes) {
  return OperandPacker(b, contraction, schedule, sizes).pack();
}
