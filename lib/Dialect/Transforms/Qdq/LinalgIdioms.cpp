//===- LinalgIdioms.cpp - How front ends write small ops ------------------===//

#include "LinalgIdioms.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::qops;

namespace {
/// One element of an elementwise op's result, and the means to trace it back to
/// tensors. An `arith` op on tensors counts as its own body.
class Elementwise {
public:
  static std::optional<Elementwise> of(Operation *op) {
    if (!op || op->getNumResults() != 1 ||
        !isa<RankedTensorType>(op->getResult(0).getType()))
      return std::nullopt;
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    if (!structured)
      return op->hasTrait<OpTrait::Elementwise>()
                 ? std::optional(Elementwise(nullptr, op->getResult(0)))
                 : std::nullopt;
    if (!structured.hasPureTensorSemantics() || !isMemoryEffectFree(op) ||
        structured.getNumReductionLoops() != 0 ||
        !structured.getIndexingMapsArray().back().isIdentity())
      return std::nullopt;
    return Elementwise(structured,
                       structured.getBlock()->getTerminator()->getOperand(0));
  }

  Value getElement() const { return element; }

  /// The input that `value` is an element of, wherever in it; or `value`.
  Value getSource(Value value) const {
    OpOperand *input = getInput(value);
    return input ? input->get() : value;
  }

  /// The tensor that has `value` where the result has its element, or null.
  Value getAligned(Value value) {
    if (!op)
      return value;
    OpOperand *input = getInput(value);
    return input && op.getMatchingIndexingMap(input).isIdentity() ? input->get()
                                                                  : Value();
  }

  /// The vector that has `value` at the index of the result's `axis`, or null.
  Value getVector(Value value, int64_t axis) {
    if (Value aligned = getAligned(value))
      return getBroadcastVector(aligned, axis);
    OpOperand *input = getInput(value);
    if (!input)
      return {};
    AffineMap map = op.getMatchingIndexingMap(input);
    bool isAlongAxis =
        map.getNumResults() == 1 &&
        map.getResult(0) == getAffineDimExpr(axis, map.getContext());
    return isAlongAxis ? input->get() : Value();
  }

private:
  Elementwise(linalg::LinalgOp op, Value element) : op(op), element(element) {}

  OpOperand *getInput(Value value) const {
    linalg::LinalgOp structured = op;
    auto argument = dyn_cast<BlockArgument>(value);
    if (!structured || !argument ||
        argument.getOwner() != structured.getBlock())
      return nullptr;
    OpOperand *operand = structured.getMatchingOpOperand(argument);
    return structured.isDpsInput(operand) ? operand : nullptr;
  }

  linalg::LinalgOp op;
  Value element;
};

/// `value`, limited to an interval.
struct Limited {
  Value value;
  float low = -FLT_MAX, high = FLT_MAX;
};
} // namespace

Value qops::getBroadcastVector(Value value, int64_t axis) {
  if (!value.getDefiningOp<linalg::LinalgOp>())
    return {};
  std::optional<Elementwise> body = Elementwise::of(value.getDefiningOp());
  return body ? body->getVector(body->getElement(), axis) : Value();
}

static std::optional<float> getConstant(Value value) {
  value = skipFill(value);
  APFloat number(0.0F);
  if (!getElementTypeOrSelf(value).isF32() ||
      !matchPattern(value, m_ConstantFloat(&number)) || number.isNaN())
    return std::nullopt;
  return number.convertToFloat();
}

/// The operands of a maximum or a minimum, and whether it is the former.
static std::optional<std::tuple<Value, Value, bool>>
matchExtremum(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::MaximumFOp, arith::MaxNumFOp, arith::MinimumFOp,
                      arith::MinNumFOp>(op))
    return {{op->getOperand(0), op->getOperand(1),
             isa<arith::MaximumFOp, arith::MaxNumFOp>(op)}};
  auto select = dyn_cast_if_present<arith::SelectOp>(op);
  auto compare =
      select ? select.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  if (!compare)
    return std::nullopt;
  using Predicate = arith::CmpFPredicate;
  bool isGreater = llvm::is_contained(
      {Predicate::OGT, Predicate::OGE, Predicate::UGT, Predicate::UGE},
      compare.getPredicate());
  bool isLess = llvm::is_contained(
      {Predicate::OLT, Predicate::OLE, Predicate::ULT, Predicate::ULE},
      compare.getPredicate());
  std::pair<Value, Value> compared = {compare.getLhs(), compare.getRhs()};
  Value chosen = select.getTrueValue(), other = select.getFalseValue();
  if ((!isGreater && !isLess) || (compared != std::pair(chosen, other) &&
                                  compared != std::pair(other, chosen)))
    return std::nullopt;
  return {{chosen, other, isGreater == (chosen == compared.first)}};
}

static Limited findLimits(const Elementwise &body, Value value) {
  auto extremum = matchExtremum(value);
  if (!extremum)
    return {value};
  auto [operand, limit, isMaximum] = *extremum;
  if (getConstant(body.getSource(operand)))
    std::swap(operand, limit);
  std::optional<float> bound = getConstant(body.getSource(limit));
  if (!bound)
    return {value};
  Limited inner = findLimits(body, operand);
  for (float *end : {&inner.low, &inner.high})
    *end = isMaximum ? std::max(*end, *bound) : std::min(*end, *bound);
  return inner;
}

std::optional<Clamp> qops::matchUpstreamClamp(Operation *op) {
  std::optional<Elementwise> body = Elementwise::of(op);
  if (!body || !isFloatTensor(op->getResult(0)))
    return std::nullopt;
  auto [value, low, high] = findLimits(*body, body->getElement());
  Value input = body->getAligned(value);
  if (!input || input.getType() != op->getResult(0).getType() || low != 0 ||
      (high != 6 && high != FLT_MAX))
    return std::nullopt;
  return Clamp{input, high == 6 ? Activation::Relu6 : Activation::Relu};
}

std::optional<VectorSum> VectorSum::of(Operation *op) {
  std::optional<Elementwise> body = Elementwise::of(op);
  auto add = body ? body->getElement().getDefiningOp<arith::AddFOp>() : nullptr;
  if (!add || !isFloatTensor(op->getResult(0)))
    return std::nullopt;
  auto type = cast<RankedTensorType>(op->getResult(0).getType());
  for (unsigned side : {0, 1}) {
    Value tensor = body->getAligned(add->getOperand(side));
    if (!tensor || tensor.getType() != type)
      continue;
    for (int64_t axis = 0; axis < type.getRank(); ++axis)
      if (Value vector = body->getVector(add->getOperand(1 - side), axis))
        return VectorSum{tensor, vector, axis};
  }
  return std::nullopt;
}

PaddedImage PaddedImage::of(Value image, std::array<int64_t, 2> spatial,
                            function_ref<bool(Value)> isRealZero) {
  auto pad = image.getDefiningOp<tensor::PadOp>();
  Value value = pad ? pad.getConstantPaddingValue() : Value();
  if (!value || !isRealZero(value))
    return {image};
  PaddedImage result = {pad.getSource()};
  for (auto [dim, low, high] :
       llvm::enumerate(pad.getStaticLow(), pad.getStaticHigh())) {
    size_t side = llvm::find(spatial, dim) - spatial.begin();
    if (low == 0 && high == 0)
      continue;
    if (side == spatial.size() || std::min(low, high) < 0 ||
        std::max(low, high) > INT16_MAX)
      return {image};
    result.padding[side] = low;
    result.padding[side + 2] = high;
  }
  return result;
}
