//===- Codes.cpp - The codes behind a float operand -----------------------===//

#include "Codes.h"

#include "Dialect/Transforms/Rewriting.h"
#include "Matchers.h"
#include "Moves.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "qops/Builders/TensorBuilder.h"

using namespace mlir;
using namespace mlir::qops;

/// The tensor that `op` makes its result from, with nothing else but zeros.
static Value getMovedTensor(Operation *op) {
  SmallVector<OpOperand *> moved = getMovedOperands(op);
  if (moved.empty() || isa<ComputeOpInterface>(op))
    return {};
  auto pad = dyn_cast<tensor::PadOp>(op);
  bool addsOnlyZeros =
      isa<tensor::InsertSliceOp>(op)
          ? isZero(moved[1]->get())
          : moved.size() == 1 &&
                (!pad || isZero(pad.getConstantPaddingValue()));
  Value source = moved[0]->get();
  return addsOnlyZeros && isFloatTensor(source) &&
                 !cast<RankedTensorType>(source.getType()).getEncoding()
             ? source
             : Value();
}

Codes::Codes(const LetteredTensor &real) : real(real), start(real.value) {
  while (Value source = getMovedTensor(start.getDefiningOp())) {
    moves.insert(moves.begin(), start.getDefiningOp());
    start = source;
  }
  // Upstream ops cannot carry parameters that come with the tensor.
  if (Value codes = getDequantized(start);
      codes && !moves.empty() &&
      !isa<quant::QuantizedType>(getElementTypeOrSelf(codes))) {
    moves.clear();
    start = real.value;
  }
}

bool Codes::isDequantized() const {
  return static_cast<bool>(getDequantized(start));
}

static ArrayRef<int64_t> getShapeOf(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

/// The loop of `op` that each dimension of its source runs with, if one does.
static SmallVector<std::optional<int64_t>> getSourceLoops(linalg::LinalgOp op) {
  OpOperand *source = getMovedOperands(op)[0];
  using Loop = std::optional<int64_t>;
  if (auto read = dyn_cast<tensor::ExtractOp>(source->getOwner()))
    return llvm::map_to_vector(read.getIndices(), [](Value index) {
      auto position = index.getDefiningOp<linalg::IndexOp>();
      return position ? Loop(position.getDim()) : std::nullopt;
    });
  return llvm::map_to_vector(
      op.getMatchingIndexingMap(source).getResults(), [](AffineExpr index) {
        auto loop = dyn_cast<AffineDimExpr>(index);
        return loop ? Loop(loop.getPosition()) : std::nullopt;
      });
}

std::optional<Codes::Strides> Codes::follow(Operation *move, Strides strides) {
  ArrayRef<int64_t> from = getShapeOf(getMovedTensor(move));
  ArrayRef<int64_t> to = getShapeOf(move->getResult(0));
  if (ShapedType::isDynamicShape(from) || ShapedType::isDynamicShape(to))
    return std::nullopt;
  Strides next = {SmallVector<int64_t>(to.size()), strides.offset};
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(move)) {
    for (auto [group, step] :
         llvm::zip(expand.getReassociationIndices(), strides.steps))
      for (int64_t dim : llvm::reverse(group))
        next.steps[dim] = std::exchange(step, step * to[dim]);
  } else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(move)) {
    for (auto [group, step] :
         llvm::zip(collapse.getReassociationIndices(), next.steps)) {
      int64_t inner = 1;
      for (int64_t dim : llvm::reverse(group)) {
        if (inner == 1)
          step = strides.steps[dim];
        if (from[dim] > 1 && strides.steps[dim] != step * inner)
          return std::nullopt;
        inner *= from[dim];
      }
    }
  } else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(move)) {
    if (!slice.getOffsets().empty() || !slice.getStrides().empty())
      return std::nullopt;
    next.steps.clear();
    for (auto [dim, step] : llvm::enumerate(strides.steps)) {
      next.offset += slice.getStaticOffsets()[dim] * step;
      if (!slice.getDroppedDims().test(dim))
        next.steps.push_back(slice.getStaticStrides()[dim] * step);
    }
  } else if (auto loops = dyn_cast<linalg::LinalgOp>(move)) {
    AffineMap written = loops.getIndexingMapsArray().back();
    for (auto [loop, step, size] :
         llvm::zip(getSourceLoops(loops), strides.steps, from)) {
      if (loop)
        next.steps[*written.getResultPosition(
            getAffineDimExpr(*loop, move->getContext()))] += step;
      else if (step != 0 && size > 1)
        return std::nullopt;
    }
  } else {
    return std::nullopt;
  }
  return next;
}

std::optional<Codes::Strides> Codes::findStrides() const {
  Value codes = getDequantized(start);
  std::optional<Strides> strides =
      Strides{SmallVector<int64_t>(getShapeOf(codes).size())};
  strides->steps[*getQuantizedAxis(codes.getType())] = 1;
  for (Operation *move : moves)
    if (strides)
      strides = follow(move, *strides);
  return strides;
}

int64_t Codes::findAxisAlong(StringRef channels, const LoopSizes &sizes) const {
  constexpr int64_t kNoAxis = -1;
  Value codes = getDequantized(start);
  auto q = codes ? Quantization::of(codes.getType()) : std::nullopt;
  std::optional<Strides> strides = q && q->axis ? findStrides() : std::nullopt;
  if (!strides)
    return kNoAxis;
  for (auto [letters, step, size] :
       llvm::zip(real.dims, strides->steps, real.getShape())) {
    bool isChannel = !letters.empty() && channels.contains(letters);
    if (step != 0 && size != 1 && !isChannel)
      return kNoAxis;
  }
  // Parameters that come with the tensor cannot be repeated.
  int64_t count = getShapeOf(codes)[*q->axis];
  if (channels.empty() || (getMergedSize(channels, sizes) != count &&
                           (q->isDynamic || ShapedType::isDynamic(count) ||
                            ShapedType::isDynamicShape(real.getShape()))))
    return kNoAxis;
  return *q->axis;
}

SmallVector<int64_t> Codes::listParameters(StringRef channels,
                                           const LoopSizes &sizes) const {
  Strides strides = *findStrides();
  SmallVector<int64_t> indices = {strides.offset};
  for (char loop : channels) {
    int64_t step = strides.steps[*real.find(std::string(1, loop))];
    for (int64_t outer : std::exchange(indices, {}))
      for (int64_t inner : llvm::seq(sizes.at(loop)))
        indices.push_back(outer + inner * step);
  }
  return indices;
}

/// `move` on `codes`, where a real zero is the zero point.
static Value repeatMove(Operation *move, Value codes) {
  SmallVector<Value> sources = {codes};
  Type element = getElementTypeOrSelf(codes);
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(move)) {
    TensorBuilder b(move->getLoc(), move);
    auto zero = static_cast<int8_t>(Quantization::of(element)->getZeroPoint());
    Value zeros =
        b.fill(b.sizes(insert.getDest()), b.constant(b.getI8Type(), zero));
    sources.push_back(joinParts(
        b, cast<RankedTensorType>(zeros.getType()).clone(element), zeros));
  }
  return copyMoveForCodes(move, sources);
}

Value Codes::emit(ImplicitLocOpBuilder &b, const Dimensions &to,
                  const LoopSizes &sizes, StringRef channels) const {
  Value codes = getDequantized(start);
  auto type = cast<RankedTensorType>(codes.getType());
  Quantization q = *Quantization::of(type);
  bool keepsAxis = q.axis && moves.empty() && real.isPermutationOf(to) &&
                   real.dims[*q.axis] == channels;
  // No reshape takes a tensor with an axis, so its storage goes ahead alone.
  SmallVector<Value> parts;
  if (q.axis && !keepsAxis) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointAfterValue(start);
    parts = splitIntoParts(b, codes);
    codes =
        joinParts(b, type.clone(getUnscaledType(b.getContext(), 0)), parts[0]);
  }
  for (Operation *move : moves)
    codes = repeatMove(move, codes);
  LetteredTensor moved = {codes, real.dims};
  codes = moved.rearrange(b, to, moved, sizes);
  if (parts.empty())
    return codes;

  if (q.isStatic() && ShapedType::isStatic(getMergedSize(channels, sizes))) {
    SmallVector<int64_t> indices = listParameters(channels, sizes);
    q.scales = llvm::map_to_vector<1>(indices,
                                      [&](int64_t i) { return q.getScale(i); });
    q.zeroPoints = llvm::map_to_vector<1>(
        indices, [&](int64_t i) { return q.getZeroPoint(i); });
  }
  q.axis = llvm::find(to, channels) - to.begin();
  parts[0] = splitIntoParts(b, codes)[0];
  return joinParts(b,
                   cast<RankedTensorType>(codes.getType())
                       .clone(q.getElementType(b.getContext())),
                   parts);
}
