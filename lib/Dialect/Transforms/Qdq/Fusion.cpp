//===- Fusion.cpp - Float ops between dequantize and quantize -------------===//

#include "Fusion.h"

#include "Bias.h"
#include "Dialect/Transforms/Rewriting.h"
#include "Matchers.h"
#include "Moves.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "qops/Reference/StaticParams.h"

using namespace mlir;
using namespace mlir::qops;

static void setElementType(Value value, Type element) {
  value.setType(cast<RankedTensorType>(value.getType()).clone(element));
}

//===----------------------------------------------------------------------===//
// Dequantized operands
//===----------------------------------------------------------------------===//

static void skipDequantize(OpOperand &operand) {
  Operation *dequantize = operand.get().getDefiningOp();
  operand.set(dequantize->getOperand(0));
  eraseWithDeadProducers(dequantize);
}

/// Gives the result of `op` the quantized type `element`, and dequantizes it
/// for its users.
static void dequantizeResult(Operation *op, Type element) {
  Value result = op->getResult(0);
  ImplicitLocOpBuilder b(op->getLoc(), op->getContext());
  b.setInsertionPointAfter(op);
  auto dequantize = DequantizeOp::create(b, result.getType(), result);
  setElementType(result, element);
  result.replaceAllUsesExcept(dequantize, dequantize);
}

/// A window of padding alone gives the lowest code, not minus infinity. Only a
/// quantize to the same type hides the difference.
static bool couldShowEmptyWindow(MaxPool2DOp op, Type element) {
  auto canMissInput = [](const WindowAxis &axis) {
    return axis.dilation > 1 && axis.padBefore > 0;
  };
  auto hides = [&](Operation *user) {
    return isa<QuantizeOp>(user) && !isa<DynamicType>(element) &&
           getElementTypeOrSelf(user->getResult(0)) == element;
  };
  return llvm::any_of(op.getWindow(), canMissInput) &&
         !llvm::all_of(op->getUsers(), hides);
}

/// Moves the dequantize of `source` from before `op` to after it. Returns why
/// it cannot, or nothing.
static std::string sinkDequantize(ParamsPreservingOpInterface op,
                                  Value source) {
  Type element = op.inferElementType(getElementTypeOrSelf(source));
  if (!element)
    return isa<RowwiseType, BlockedType>(getElementTypeOrSelf(source))
               ? "its input has parameters for each row"
               : findOperandObstacle("input", op->getOperand(0));
  if (auto pool = dyn_cast<MaxPool2DOp>(*op);
      pool && couldShowEmptyWindow(pool, element))
    return "a window of padding alone would no longer give minus infinity";
  skipDequantize(op->getOpOperand(0));
  dequantizeResult(op, element);
  return "";
}

/// Makes a lookup with an `f32` result read the quantized `table`. Returns why
/// it cannot, or nothing.
static std::string useRowwiseTable(Operation *op, Value table) {
  if (!isa<RowwiseType>(getElementTypeOrSelf(table)))
    return "its table is not quantized row-wise";
  skipDequantize(op->getOpOperand(0));
  return "";
}

/// Replaces the zero that a relu6 adds by a dequantized zero.
static void quantizeZero(AddOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  RankedTensorType type = op.getRhs().getType();
  Value storage =
      arith::ConstantOp::create(b, b.getZeroAttr(type.clone(b.getI8Type())));
  Value zero =
      joinParts(b, type.clone(getUnscaledType(b.getContext(), 0)), storage);
  Operation *old = op.getRhs().getDefiningOp();
  op.getRhsMutable().assign(DequantizeOp::create(b, type, zero));
  eraseWithDeadProducers(old);
}

static std::string findArithmeticObstacle(ArithmeticOpInterface op) {
  if (StringRef why = op.getReasonToStayFloat(); !why.empty())
    return why.str();
  if (auto weighted = dyn_cast<WeightedOpInterface>(*op))
    return findProductObstacle(weighted.getInput(), weighted.getWeights(),
                               weighted.getWeightChannelAxis(),
                               weighted.getDepth());
  for (OpOperand &operand : getOperandsToQuantize(op))
    if (std::string why = findOperandObstacle(
            "operand " + std::to_string(operand.getOperandNumber()),
            operand.get());
        !why.empty())
      return why;
  return "";
}

/// Makes `op` read the tensors that its operands dequantize. Returns why it
/// cannot, or nothing.
static std::string useIntegerForm(ArithmeticOpInterface op) {
  if (std::string why = findArithmeticObstacle(op); !why.empty())
    return why;
  if (Clamp::of(op))
    quantizeZero(cast<AddOp>(*op));
  for (OpOperand &operand : op.getDataOperands())
    skipDequantize(operand);
  if (auto weighted = dyn_cast<WeightedOpInterface>(*op)) {
    useIntegerBias(weighted);
    preventWrapping(weighted);
  }

  // A concat of tensors with the same parameters keeps them, and rounds
  // nothing.
  Type element = getElementTypeOrSelf(op->getOperand(0));
  if (isa<ConcatOp>(*op) && !isa<DynamicType>(element) &&
      llvm::all_of(op->getOperands(), [&](Value input) {
        return getElementTypeOrSelf(input) == element;
      }))
    dequantizeResult(op, element);
  return "";
}

/// Makes `op` read the blocked tensors that its operands dequantize. Returns
/// why it cannot, or nothing.
static std::string useBlockedWeights(WeightedOpInterface op, Value weights) {
  auto type = cast<RankedTensorType>(weights.getType());
  auto blocked = dyn_cast<BlockedType>(type.getElementType());
  if (StringRef why = cast<ArithmeticOpInterface>(*op).getReasonToStayFloat();
      !why.empty())
    return why.str();
  if (isa<ConvOpInterface>(*op) || type.getRank() != 2 ||
      !type.hasStaticShape())
    return "its blocked weights are not one static matrix";
  if (!blocked || blocked.getIsTransposed() != isa<MatmulOp>(op))
    return "the blocks of its weights are not along the sum";
  skipDequantize(op->getOpOperand(1));
  if (Value input = getDequantized(op.getInput());
      input && getElementTypeOrSelf(input) == blocked.getActivationType())
    skipDequantize(op->getOpOperand(0));
  return "";
}

/// The blocked weights that `op`, a float product, dequantizes; or null.
static Value findBlockedWeights(Operation *op) {
  auto weighted = dyn_cast<WeightedOpInterface>(op);
  Value weights = weighted ? getDequantized(weighted.getWeights()) : Value();
  return weights && isBlocked(weights.getType()) ? weights : Value();
}

/// Rows of a blocked table do not count: they are meant to be used as floats.
static bool hasDequantizedOperand(ArithmeticOpInterface op) {
  return llvm::any_of(op.getDataOperands(), [](OpOperand &operand) {
    auto dequantize = operand.get().getDefiningOp<DequantizeOp>();
    return dequantize && !isBlocked(dequantize.getInput().getType());
  });
}

static void fuseOperands(Operation *op, PassReport &report) {
  if (!isa<ComputeOpInterface>(op) || hasBlockedWeights(op))
    return;
  Value source = getDequantized(op->getOperand(0));
  std::string why;
  if (Value weights = findBlockedWeights(op))
    why = useBlockedWeights(cast<WeightedOpInterface>(op), weights);
  else if (auto arithmetic = dyn_cast<ArithmeticOpInterface>(op);
           arithmetic && hasDequantizedOperand(arithmetic))
    why = useIntegerForm(arithmetic);
  else if (auto preserving = dyn_cast<ParamsPreservingOpInterface>(op);
           preserving && source)
    why = sinkDequantize(preserving, source);
  else if (op->hasTrait<TableLookup>() && source)
    why = useRowwiseTable(op, source);
  else
    return;

  if (why.empty())
    report.count("ops made integer");
  else
    report.remark(op, "stays float: " + why);
}

//===----------------------------------------------------------------------===//
// Float ops after an integer one
//===----------------------------------------------------------------------===//

static bool fuseClamp(Operation *op, PassReport &report) {
  std::optional<Clamp> clamp = Clamp::of(op);
  if (!clamp)
    return false;
  // A clamp gives the same before a selection as after it.
  auto producer = dyn_cast_if_present<FusedActivationOpInterface>(
      findFusableSource(clamp->input).getOperation());
  if (!producer)
    return false;
  producer.setActivation(std::max(producer.getActivation(), clamp->activation));
  replaceAndErase(op, clamp->input);
  report.count("activations fused");
  return true;
}

static bool fuseBias(AddOp op, PassReport &report) {
  for (auto [sum, other] : {std::pair(op.getLhs(), op.getRhs()),
                            std::pair(op.getRhs(), op.getLhs())}) {
    auto producer = dyn_cast_if_present<WeightedOpInterface>(
        getFusableProducer(sum).getOperation());
    if (!producer || !canTakeBias(producer) || sum.getType() != op.getType() ||
        !producer.getResultChannelAxis())
      continue;
    int64_t axis = *producer.getResultChannelAxis();
    RankedTensorType type = other.getType();
    int64_t dim = axis - (sum.getType().getRank() - type.getRank());
    if (dim < 0 || !type.hasStaticShape() ||
        type.getNumElements() != type.getDimSize(dim) ||
        type.getDimSize(dim) != sum.getType().getDimSize(axis))
      continue;

    producer->moveBefore(op);
    ImplicitLocOpBuilder b(op.getLoc(), producer);
    LayerOpInterface layer =
        addBias(producer, reshape(b, other, type.clone(type.getNumElements())));
    layer.setActivation(op.getActivation());
    replaceAndErase(op, layer->getResult(0));
    if (auto flatten = layer.getBias().getDefiningOp<ReshapeOp>();
        flatten && type.getRank() > 1)
      fuseOperands(flatten, report);
    useIntegerBias(layer);
    report.count("biases fused");
    return true;
  }
  return false;
}

//===----------------------------------------------------------------------===//
// Quantized results
//===----------------------------------------------------------------------===//

/// Whether saturating to `y` already clamps as `activation` does.
static bool isImplied(Activation activation, const Quantization &y) {
  if (y.isDynamic || y.getZeroPoint() != y.min)
    return false;
  return activation != Activation::Relu6 ||
         numerics::quantize(6, getAffineParams(y), getCodeRange(y)) == y.max;
}

static void requantize(QuantizeOp op, Value source, const Quantization &y,
                       PassReport &report) {
  // The codes of a narrow type may still need saturating.
  if (source.getType() == op.getType() && !hasRunTimeParams(op.getType()) &&
      y.coversEveryByte()) {
    report.count("round trips removed");
    return replaceAndErase(op, source);
  }
  ImplicitLocOpBuilder b(op.getLoc(), op);
  replaceAndErase(op, RequantizeOp::create(b, op.getType(), source,
                                           op.getScale(), op.getZeroPoint()));
  report.count("requantizes made");
}

/// The integer op that could quantize in place of `op`, then the selections
/// between the two; nothing if there is none.
static SmallVector<Operation *> findChain(QuantizeOp op, bool choosesParams) {
  SmallVector<Operation *> chain;
  Value value = op.getInput();
  while (!getFusableProducer(value)) {
    Operation *selection = value.getDefiningOp();
    // Parameters chosen before some elements are dropped would differ.
    if (!isSelection(selection) || selection->hasAttr(kKeepFloatAttrName) ||
        !value.hasOneUse() || selection->getBlock() != op->getBlock() ||
        (choosesParams &&
         !cast<ParamsPreservingOpInterface>(selection).keepsEveryElement()))
      return {};
    chain.push_back(selection);
    value = selection->getOperand(0);
  }
  chain.push_back(value.getDefiningOp());
  std::reverse(chain.begin(), chain.end());
  return chain;
}

void qops::fuseQuantize(QuantizeOp op, PassReport &report, bool roundsBias) {
  std::optional<Quantization> y = Quantization::of(op.getType());
  if (!y || !y->is8Bit() ||
      op.getInput().getType().getShape() != op.getType().getShape())
    return;
  if (Value source = getDequantized(op.getInput());
      source && Quantization::of(source.getType()))
    return requantize(op, source, *y, report);
  if (moveCodes(op))
    return report.count("round trips removed");

  SmallVector<Operation *> chain =
      findChain(op, y->isDynamic && !op.getScale());
  if (chain.empty()) {
    if (QuantizeOp hoisted = hoistQuantize(op))
      fuseQuantize(hoisted, report, roundsBias);
    return;
  }
  auto producer = cast<QuantizingOpInterface>(chain.front());
  if (y->axis)
    return report.remark(op, "stays apart from its producer, whose result "
                             "cannot be quantized along an axis");
  for (Operation *link : chain) {
    setElementType(link->getResult(0), op.getType().getElementType());
    if (op.getScale())
      link->moveBefore(op);
  }
  if (op.getScale())
    producer.setParams(op.getScale(), op.getZeroPoint());
  op.replaceAllUsesWith(op.getInput());
  op.erase();
  report.count("quantizes fused");

  if (auto weighted = dyn_cast<WeightedOpInterface>(chain.front());
      weighted && roundsBias)
    quantizeBias(weighted, report);
  if (auto activated = dyn_cast<FusedActivationOpInterface>(chain.front());
      activated && isImplied(activated.getActivation(), *y))
    activated.setActivation(Activation::None);
  for (Operation *link : chain)
    if (isa<ReluOp>(link) && isImplied(Activation::Relu, *y) &&
        link->getOperand(0).getType() == link->getResult(0).getType())
      replaceAndErase(link, link->getOperand(0));
}

void qops::fuseWithProducers(Operation *op, PassReport &report) {
  if (op->hasAttr(kKeepFloatAttrName))
    return;
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    return fuseQuantize(quantize, report);
  if (fuseClamp(op, report))
    return;
  if (auto add = dyn_cast<AddOp>(op); add && fuseBias(add, report))
    return;
  fuseOperands(op, report);
}
