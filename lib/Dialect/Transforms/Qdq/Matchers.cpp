//===- Matchers.cpp - The parts of a quantize-dequantize graph ------------===//

#include "Matchers.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::qops;

bool qops::isFloatTensor(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && type.getElementType().isF32();
}

InFlightDiagnostic qops::discardError(MLIRContext *context) {
  InFlightDiagnostic error = emitError(UnknownLoc::get(context));
  error.abandon();
  return error;
}

Value qops::skipFill(Value value) {
  Operation *op = value.getDefiningOp();
  if (auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
      generic && op->getNumResults() == 1 &&
      generic.getNumReductionLoops() == 0 &&
      generic.getIndexingMapsArray().back().isPermutation()) {
    Value yielded = generic.getBody()->getTerminator()->getOperand(0);
    return yielded.getParentBlock() == generic.getBody() ? value : yielded;
  }
  return isa_and_present<linalg::FillOp, tensor::SplatOp>(op)
             ? op->getOperand(0)
             : value;
}

bool qops::isZero(Value value) {
  value = skipFill(value);
  return matchPattern(value, m_Zero()) || matchPattern(value, m_AnyZeroFloat());
}

Value qops::getDequantized(Value value) {
  auto op = value.getDefiningOp<DequantizeOp>();
  // One that turns a `?` into a static size, or back, checks that size at run
  // time, and so must stay.
  if (!op || op.getInput().getType().getShape() != op.getType().getShape())
    return {};
  return op.getInput();
}

bool qops::isArithmetic(Operation *op) {
  return isa_and_present<ArithmeticOpInterface>(op);
}

bool qops::hasBlockedWeights(Operation *op) {
  auto weighted = dyn_cast<WeightedOpInterface>(op);
  return weighted && isBlocked(weighted.getWeights().getType());
}

bool qops::isSelection(Operation *op) {
  return isa_and_present<ParamsPreservingOpInterface>(op) &&
         !op->hasTrait<TableLookup>();
}

ArithmeticOpInterface qops::getFusableProducer(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isArithmetic(op) || isFloatTensor(op->getOperand(0)) ||
      hasBlockedWeights(op) || op->hasAttr(kPinnedAttrName) ||
      !isFloatTensor(value) || !value.hasOneUse() ||
      value.user_begin()->getBlock() != op->getBlock())
    return {};
  return cast<ArithmeticOpInterface>(op);
}

ArithmeticOpInterface qops::findFusableSource(Value value) {
  while (!getFusableProducer(value)) {
    Operation *selection = value.getDefiningOp();
    if (!isSelection(selection) || selection->hasAttr(kKeepFloatAttrName) ||
        !value.hasOneUse() ||
        value.user_begin()->getBlock() != selection->getBlock())
      return {};
    value = selection->getOperand(0);
  }
  return getFusableProducer(value);
}

bool qops::isFromIntegers(Value value) {
  while (isSelection(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return getDequantized(value) || getFusableProducer(value);
}

std::optional<Clamp> Clamp::of(Operation *op) {
  if (auto relu = dyn_cast_if_present<ReluOp>(op);
      relu && isFloatTensor(relu) &&
      relu.getInput().getType() == relu.getType())
    return Clamp{relu.getInput(), Activation::Relu};
  auto add = dyn_cast_if_present<AddOp>(op);
  if (add && add.getActivation() != Activation::None &&
      add.getLhs().getType() == add.getType() && isFloatTensor(add) &&
      add.getRhs().getType().getRank() == 0 && isZero(add.getRhs()))
    return Clamp{add.getLhs(), add.getActivation()};
  return std::nullopt;
}

MutableArrayRef<OpOperand>
qops::getOperandsToQuantize(ArithmeticOpInterface op) {
  return op.getDataOperands().drop_back(Clamp::of(op) ? 1 : 0);
}

std::string qops::findOperandObstacle(StringRef name, Value operand,
                                      std::optional<int64_t> axis) {
  Value source = getDequantized(operand);
  if (!source)
    return ("its " + name + " does not come from a dequantize").str();
  std::optional<Quantization> q = Quantization::of(source.getType());
  if (!q || !q->is8Bit())
    return ("its " + name + " is not quantized to a uniform i8 or u8").str();
  if (q->axis && q->axis != axis)
    return ("its " + name + " is quantized along axis " + Twine(*q->axis) +
            (axis ? ", not the output channel" : ""))
        .str();
  return "";
}

/// The largest distance of a code from its zero point.
static double getLargestOffset(Type type) {
  Quantization q = *Quantization::of(type);
  int64_t largest = q.isDynamic ? q.max - q.min : 0;
  for (int64_t zeroPoint : q.zeroPoints)
    largest = std::max({largest, q.max - zeroPoint, zeroPoint - q.min});
  return static_cast<double>(largest);
}

double qops::getLargestSum(Type input, Type weights, int64_t depth) {
  if (ShapedType::isDynamic(depth))
    return 0;
  return static_cast<double>(depth) * getLargestOffset(input) *
         getLargestOffset(weights);
}

void qops::preventWrapping(WeightedOpInterface op) {
  // Only a matmul can have a depth that is not static.
  if (ShapedType::isDynamic(op.getDepth()))
    cast<MatmulOp>(op).setWideSums(true);
}

std::string qops::findProductObstacle(Value input, Value weights,
                                      std::optional<int64_t> channelAxis,
                                      int64_t depth) {
  std::string why = findOperandObstacle("input", input);
  if (why.empty())
    why = findOperandObstacle("weight tensor", weights, channelAxis);
  if (why.empty() &&
      getLargestSum(getDequantized(input).getType(),
                    getDequantized(weights).getType(), depth) > INT32_MAX)
    why = ("a sum of " + Twine(depth) + " products could overflow i32").str();
  return why;
}
