//===- Scope.cpp - Which ops of a float graph are quantized ---------------===//

#include "Scope.h"

#include "Dialect/Transforms/Qdq/Bias.h"
#include "Dialect/Transforms/Qdq/Matchers.h"
#include "Dialect/Transforms/Rewriting.h"
#include "Names.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"
#include "qops/Dialect/IR/AttributeNames.h"

using namespace mlir;
using namespace mlir::qops;

/// Whether `op` is from upstream, and computes floats from an activation.
static bool isUpstreamFloatOp(Operation *op) {
  SmallVector<Value> inputs;
  if (isa<linalg::LinalgOp, linalg::SoftmaxOp>(op))
    inputs = cast<DestinationStyleOpInterface>(op).getDpsInputs();
  else if (op->hasTrait<OpTrait::Elementwise>())
    inputs = op->getOperands();
  return llvm::any_of(op->getResults(), isFloatTensor) &&
         llvm::any_of(inputs, [](Value input) {
           return isFloatTensor(input) && !isMadeFromConstant(input);
         });
}

static bool isFloatReduction(Operation *op) {
  auto loops = dyn_cast<linalg::LinalgOp>(op);
  return isUpstreamFloatOp(op) && (isa<linalg::SoftmaxOp>(op) ||
                                   (loops && loops.getNumReductionLoops() > 0));
}

/// The tensor that `value` is selected from.
static Value skipSelections(Value value) {
  while (isSelection(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// Whether `holds` for an op that reads the elements of `value`, directly or
/// through selections and activations.
static bool hasReader(Value value, function_ref<bool(Operation *)> holds) {
  SmallVector<Operation *> users(value.getUsers());
  while (!users.empty()) {
    Operation *user = users.pop_back_val();
    if (isSelection(user) || isLayerActivation(user))
      llvm::append_range(users, user->getUsers());
    else if (!isa<tensor::DimOp>(user) && holds(user))
      return true;
  }
  return false;
}

/// Null unless `value` is an argument of a function.
static func::FuncOp getFunctionOfArgument(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  return argument && argument.getOwner()->isEntryBlock()
             ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp())
             : func::FuncOp();
}

/// Whether `value` is computed from constants and `qops.constant` arguments.
static bool isSameOnEachCall(Value value) {
  DenseSet<Value> seen;
  SmallVector<Value> pending = {value};
  while (!pending.empty()) {
    Value next = pending.pop_back_val();
    if (!seen.insert(next).second)
      continue;
    if (Operation *op = next.getDefiningOp()) {
      llvm::append_range(pending, op->getOperands());
      visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
        pending.push_back(use->get());
      });
      continue;
    }
    func::FuncOp function = getFunctionOfArgument(next);
    if (!function ||
        !function.getArgAttr(cast<BlockArgument>(next).getArgNumber(),
                             kConstantAttrName))
      return false;
  }
  return true;
}

bool qops::isWeights(OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (operand.getOperandNumber() != 1 || !isa<WeightedOpInterface>(op))
    return false;
  if (isa<LayerOpInterface>(op) || isSameOnEachCall(operand.get()))
    return true;
  // A matrix without a batch that the caller passes in.
  return cast<ShapedType>(operand.get().getType()).getRank() <= 2 &&
         getFunctionOfArgument(skipSelections(operand.get())) &&
         !isSameOnEachCall(op->getOperand(0));
}

bool qops::isBiasAdd(Operation *op) {
  if (!isa<AddOp>(op) || Clamp::of(op))
    return false;
  return llvm::any_of(llvm::seq(2), [&](int side) {
    auto layer = op->getOperand(side).getDefiningOp<WeightedOpInterface>();
    Value bias = op->getOperand(1 - side);
    ArrayRef<int64_t> shape = cast<ShapedType>(bias.getType()).getShape();
    return layer && layer->hasOneUse() && canTakeBias(layer) &&
           llvm::count_if(shape, [](int64_t size) { return size != 1; }) <= 1 &&
           isSameOnEachCall(bias);
  });
}

static bool hasFiniteConstants(ArithmeticOpInterface op) {
  return llvm::all_of(op.getDataOperands(), [](OpOperand &operand) {
    std::optional<ConstantData> data =
        getConstantStorage(skipSelections(operand.get()));
    return !data || llvm::all_of(data->getElements<float>(), [](float value) {
      return std::isfinite(value);
    });
  });
}

static StringRef findWeightedObstacle(WeightedOpInterface op) {
  if (!isWeights(op->getOpOperand(1)) && !isSameOnEachCall(op.getInput()))
    return "it multiplies two activations";
  MLIRContext *context = op->getContext();
  Type anyCode = DynamicType::get(context, Storage::U8, std::nullopt);
  Type weights = getConstantStorage(op.getWeights())
                     ? getUnscaledType(context, 0)
                     : anyCode;
  if (getLargestSum(anyCode, weights, op.getDepth()) > INT32_MAX)
    return "its sums could overflow i32";
  return "";
}

bool Scope::isNextToConv(Value operand) const {
  Value source = skipSelections(operand);
  return convolved.contains(operand) || source.getDefiningOp<DequantizeOp>() ||
         hasReader(source, llvm::IsaPred<ConvOpInterface>);
}

StringRef Scope::findObstacle(ArithmeticOpInterface op) const {
  if (!hasFiniteConstants(op))
    return "a constant operand is not finite";
  if (StringRef why = op.getReasonToStayFloat(); !why.empty())
    return why;
  if (auto weighted = dyn_cast<WeightedOpInterface>(*op))
    return findWeightedObstacle(weighted);
  if (hasReader(op->getResult(0), isUpstreamFloatOp))
    return "a float op reads its result";
  for (OpOperand &operand : getOperandsToQuantize(op))
    if (!isNextToConv(operand.get()))
      return "an operand neither comes from a conv nor goes to one";
  return "";
}

void Scope::decide(Operation *op) {
  if (isUpstreamFloatOp(op))
    obstacles[op] = "it has no quantized form";
  if (!isArithmetic(op) || !isFloatTensor(op->getOperand(0)) ||
      hasBlockedWeights(op) || op->hasAttr(kKeepFloatAttrName) ||
      isLayerActivation(op) || isBiasAdd(op))
    return;
  if (StringRef why = findObstacle(cast<ArithmeticOpInterface>(op));
      why.empty())
    members.insert(op);
  else
    obstacles[op] = why;
}

void Scope::traceOrigins(Operation *op) {
  auto reads = [&](const DenseSet<Value> &tensors) {
    return llvm::any_of(op->getOperands(),
                        [&](Value input) { return tensors.contains(input); });
  };
  auto results = llvm::make_filter_range(op->getResults(), isFloatTensor);
  if (isa<ConvOpInterface>(op))
    return convolved.insert_range(results);
  if (isFloatReduction(op) || reads(normalized))
    normalized.insert_range(results);
  else if (reads(convolved) && !isa<WeightedOpInterface>(op))
    convolved.insert_range(results);
}

Scope::Scope(Operation *root) {
  for (Operation *op : getOpsInOrder(root)) {
    decide(op);
    traceOrigins(op);
  }
}

OpOperand &Scope::findUseToRound(OpOperand &operand) const {
  auto isOutside = [&](Operation *reader) { return !contains(reader); };
  OpOperand *use = &operand;
  for (Operation *op = use->get().getDefiningOp();
       isSelection(op) && !isLayerActivation(op) &&
       !op->hasAttr(kKeepFloatAttrName) && !hasReader(use->get(), isOutside);
       op = use->get().getDefiningOp())
    use = &op->getOpOperand(0);
  return *use;
}
