//===- Elements.cpp - Formulas that span elementwise ops ------------------===//

#include "Elements.h"

#include "Matchers.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "qops/Dialect/IR/Constants.h"

using namespace mlir;
using namespace mlir::qops;

Value qops::getElement(Operation *op) {
  if (!op || op->getNumResults() != 1 ||
      !isa<RankedTensorType>(op->getResult(0).getType()) ||
      op->hasAttr(kKeepFloatAttrName))
    return {};
  auto loops = dyn_cast<linalg::LinalgOp>(op);
  if (!loops)
    return op->hasTrait<OpTrait::Elementwise>() ? op->getResult(0) : Value();
  if (!loops.hasPureTensorSemantics() || !isMemoryEffectFree(op) ||
      loops.getNumReductionLoops() != 0 ||
      !loops.getIndexingMapsArray().back().isIdentity())
    return {};
  return loops.getBlock()->getTerminator()->getOperand(0);
}

/// The input that `element` is read from, and where.
static std::pair<Value, AffineMap> getRead(Value element) {
  auto argument = dyn_cast<BlockArgument>(element);
  auto loops =
      argument ? dyn_cast<linalg::LinalgOp>(argument.getOwner()->getParentOp())
               : nullptr;
  if (!loops)
    return {};
  OpOperand *operand =
      loops.getOpOperandsMatchingBBargs()[argument.getArgNumber()];
  if (!loops.isDpsInput(operand))
    return {};
  return {operand->get(), loops.getMatchingIndexingMap(operand)};
}

Value qops::getAligned(Value element) {
  if (isa<RankedTensorType>(element.getType()))
    return element;
  auto [input, map] = getRead(element);
  return input && isa<RankedTensorType>(input.getType()) && map.isIdentity()
             ? input
             : Value();
}

/// `element`, in the earliest body in which it appears.
static Value findOrigin(Value element) {
  while (Value tensor = getAligned(element)) {
    Value earlier = getElement(tensor.getDefiningOp());
    if (!earlier || earlier == tensor)
      return tensor;
    element = earlier;
  }
  return element;
}

Operation *qops::getMaker(Value element) {
  Operation *op = findOrigin(element).getDefiningOp();
  return op && op->hasTrait<OpTrait::Elementwise>() ? op : nullptr;
}

/// `tensor` before any reshape.
static Value skipReshapes(Value tensor) {
  while (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

/// The tensor that `element` is read from, if only one loop moves in it, and
/// that loop.
static std::optional<std::pair<Value, int64_t>> getReadAlong(Value element) {
  auto [input, map] = getRead(findOrigin(element));
  if (!input || !isa<RankedTensorType>(input.getType()))
    return std::nullopt;
  ArrayRef<int64_t> shape = cast<ShapedType>(input.getType()).getShape();
  SmallVector<AffineExpr> moving;
  for (auto [index, size] : llvm::zip(map.getResults(), shape))
    if (size != 1 || shape.size() == 1)
      moving.push_back(index);
  if (moving.size() != 1 || !isa<AffineDimExpr>(moving[0]))
    return std::nullopt;
  return {{input, cast<AffineDimExpr>(moving[0]).getPosition()}};
}

Value qops::getVector(Value element, int64_t axis) {
  auto read = getReadAlong(element);
  return read && read->second == axis ? read->first : Value();
}

template <typename Number>
static SmallVector<double> toDoubles(const ConstantData &data) {
  return llvm::to_vector_of<double>(data.getElements<Number>());
}

static SmallVector<double> readNumbers(Value tensor) {
  Type type = getElementTypeOrSelf(tensor);
  std::optional<ConstantData> data = ConstantData::of(tensor);
  if (data && type.isF32())
    return toDoubles<float>(*data);
  if (data && type.isF64())
    return toDoubles<double>(*data);
  if (data && type.isSignlessInteger(8))
    return toDoubles<int8_t>(*data);
  if (data && type.isSignlessInteger(32))
    return toDoubles<int32_t>(*data);
  if (data && type.isSignlessInteger(64))
    return toDoubles<int64_t>(*data);
  return {};
}

/// `element`, if it is read from a scalar, a splat or a tensor of one element.
static std::optional<double> readUniform(Value element) {
  if (Value input = getRead(element).first)
    element = input;
  element = skipFill(skipReshapes(element));
  if (APFloat real(0.0); matchPattern(element, m_ConstantFloat(&real)))
    return real.convertToDouble();
  if (APInt integer; matchPattern(element, m_ConstantInt(&integer)) &&
                     integer.isSignedIntN(64))
    return static_cast<double>(integer.getSExtValue());
  auto type = dyn_cast<RankedTensorType>(element.getType());
  if (!type || !type.hasStaticShape() || type.getNumElements() != 1)
    return std::nullopt;
  SmallVector<double> numbers = readNumbers(element);
  return numbers.empty() ? std::nullopt : std::optional(numbers[0]);
}

/// The parameter that the cast `op` makes of another, or none.
static std::optional<Parameter> castParameter(Operation *op) {
  bool isUnsigned = isa<arith::ExtUIOp, arith::UIToFPOp>(op);
  Type result = getElementTypeOrSelf(op->getResult(0));
  if (!isUnsigned && !isa<arith::ExtSIOp, arith::SIToFPOp, arith::TruncFOp>(op))
    return std::nullopt;
  std::optional<Parameter> parameter = Parameter::of(op->getOperand(0));
  if (!parameter || (isa<FloatType>(result) && !result.isF32()))
    return std::nullopt;
  unsigned width =
      getElementTypeOrSelf(op->getOperand(0)).getIntOrFloatBitWidth();
  for (double &value : parameter->values) {
    if (isUnsigned && value < 0)
      value += std::ldexp(1.0, static_cast<int>(width));
    if (result.isF32())
      value = static_cast<float>(value);
  }
  return parameter;
}

std::optional<Parameter> Parameter::of(Value element) {
  element = findOrigin(element);
  if (std::optional<double> value = readUniform(element))
    return Parameter{{*value}, std::nullopt};
  if (Operation *maker = getMaker(element))
    return castParameter(maker);
  Value vector = getAligned(element);
  auto read = vector && cast<ShapedType>(vector.getType()).getRank() == 1
                  ? std::pair<Value, int64_t>(vector, 0)
                  : getReadAlong(element);
  SmallVector<double> values =
      read ? readNumbers(read->first) : SmallVector<double>();
  if (values.empty())
    return std::nullopt;
  return Parameter{values, read->second};
}

std::optional<double> qops::getUniformConstant(Value element) {
  std::optional<Parameter> parameter = Parameter::of(element);
  if (!parameter || parameter->axis || std::isnan(parameter->values[0]))
    return std::nullopt;
  return parameter->values[0];
}

std::optional<WithParameter> WithParameter::of(Operation *op) {
  if (!op)
    return std::nullopt;
  // A vector of constant codes looks like a parameter too, so a uniform
  // operand is tried first.
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  if (op->hasTrait<OpTrait::IsCommutative>() && !getUniformConstant(rhs) &&
      (getUniformConstant(lhs) || !Parameter::of(rhs)))
    std::swap(lhs, rhs);
  std::optional<Parameter> parameter = Parameter::of(rhs);
  if (!parameter)
    return std::nullopt;
  return WithParameter{lhs, *parameter};
}

/// The operands of a maximum or a minimum, and whether it is the former.
static std::optional<std::tuple<Value, Value, bool>>
matchExtremum(Operation *op) {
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

/// Whether the extremum `op` gives NaN where `operand` is NaN.
static bool passesNaN(Operation *op, Value operand) {
  auto select = dyn_cast<arith::SelectOp>(op);
  if (!select)
    return isa<arith::MaximumFOp, arith::MinimumFOp>(op);
  APFloat nan = APFloat::getNaN(APFloat::IEEEsingle());
  bool holds = arith::applyCmpPredicate(
      select.getCondition().getDefiningOp<arith::CmpFOp>().getPredicate(), nan,
      nan);
  return operand == (holds ? select.getTrueValue() : select.getFalseValue());
}

Limited Limited::of(Value element) {
  Operation *op = getMaker(element);
  auto extremum = matchExtremum(op);
  if (!extremum)
    return {element};
  auto [operand, limit, isMaximum] = *extremum;
  if (getUniformConstant(operand))
    std::swap(operand, limit);
  std::optional<double> bound = getUniformConstant(limit);
  if (!bound)
    return {element};
  Limited inner = of(operand);
  for (double *end : {&inner.low, &inner.high})
    *end = isMaximum ? std::max(*end, *bound) : std::min(*end, *bound);
  inner.keepsNaN &= passesNaN(op, operand);
  return inner;
}
