//===- StaticTypes.cpp - Constant parameters, moved into types ------------===//
//
//   %y = qops.add %a, %b params(%s, %z) : ... -> tensor<4x!qops.dynamic<u8>>
//
// becomes, where `%s` and `%z` are constant,
//
//   %0 = qops.add %a, %b : ... -> tensor<4x!quant.uniform<u8:f32, 0.5:3>>
//   %1 = quant.scast %0
//   %y = qops.wrap %1, %s, %z
//
// Each user then takes `%0` in turn. The `wrap` stays only for those that
// cannot, such as the return from a public function.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Transforms/ConstantValues.h"
#include "Dialect/Transforms/Rewriting.h"
#include "Folding.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"

#include <thread>

using namespace mlir;
using namespace mlir::qops;

static bool isDynamic(Value value) {
  return isa<RankedTensorType>(value.getType()) &&
         isa<DynamicType>(getElementTypeOrSelf(value));
}

/// Runs `check` with its diagnostics hidden, and returns the first if it fails.
static std::optional<std::string>
findError(MLIRContext *context, function_ref<LogicalResult()> check) {
  std::string message;
  // Handlers are shared, and other threads may be running other passes.
  std::thread::id thread = std::this_thread::get_id();
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    if (std::this_thread::get_id() != thread)
      return failure();
    if (message.empty())
      message = diagnostic.str();
    return success();
  });
  return failed(check()) ? std::optional(message) : std::nullopt;
}

/// `value` as the static type `type`, whose parameters it has.
static Value toStatic(ImplicitLocOpBuilder &b, Value value, Type type) {
  return joinParts(b, type, splitIntoParts(b, value).front());
}

/// The static `value` as the dynamic type `type`.
static Value toDynamic(ImplicitLocOpBuilder &b, Value value, Type type) {
  Quantization q = *Quantization::of(value.getType());
  SmallVector<int64_t, 1> shape(q.axis ? 1 : 0,
                                static_cast<int64_t>(q.scales.size()));
  auto zeroPoints = llvm::to_vector_of<int32_t>(q.zeroPoints);
  SmallVector<Type, 3> types = getPartTypes(type);
  auto create = [&](unsigned part, const void *data) {
    return createConstant(
        b, types[part],
        Tensor::borrow(getElementTypeOrSelf(types[part]), shape, data),
        "params");
  };
  return WrapOp::create(b, type,
                        ValueRange{splitIntoParts(b, value).front(),
                                   create(kScalePart, q.scales.data()),
                                   create(kZeroPointPart, zeroPoints.data())});
}

namespace {
class StaticTypes {
public:
  explicit StaticTypes(FoldRound &round) : round(round) {}

  void visit(Operation *op);

private:
  std::optional<Quantization> findParams(Value value);
  Type getStaticType(Value value, const std::optional<Quantization> &q,
                     Operation *user);
  void rewriteOp(Operation *op);
  void rewriteJunction(Value value);
  void rewriteUnwrap(UnwrapOp op);

  FoldRound &round;
};
} // namespace

/// The parameters that a dynamic `value` always has, valid or not.
std::optional<Quantization> StaticTypes::findParams(Value value) {
  if (!isDynamic(value) || getPartTypes(value.getType()).size() == 1)
    return std::nullopt;
  auto scales =
      ConstantData::of(round.provenance.findConstant(value, kScalePart));
  auto zeroPoints =
      ConstantData::of(round.provenance.findConstant(value, kZeroPointPart));
  if (!scales || !zeroPoints || scales->getBytes().empty() ||
      scales->getBytes().size() != zeroPoints->getBytes().size())
    return std::nullopt;
  Quantization q = *Quantization::of(value.getType());
  q.isDynamic = false;
  llvm::append_range(q.scales, scales->getElements<float>());
  llvm::append_range(q.zeroPoints, zeroPoints->getElements<int32_t>());
  return q;
}

/// The parameters of a dynamic `i32` result, `sx * sw` and 0, where those of
/// the input and the weights are static.
static std::optional<Quantization> getAccumulatorParams(Operation *op) {
  auto weighted = dyn_cast<WeightedOpInterface>(op);
  if (!weighted || !isDynamic(op->getResult(0)))
    return std::nullopt;
  Quantization q = *Quantization::of(weighted.getResultType());
  Quantization x = *Quantization::of(weighted.getInput().getType());
  Quantization w = *Quantization::of(weighted.getWeights().getType());
  if (q.is8Bit() || x.isDynamic || w.isDynamic)
    return std::nullopt;
  q.isDynamic = false;
  for (float scale : w.scales)
    q.scales.push_back(x.getScale() * scale);
  q.zeroPoints.resize(q.scales.size());
  return q;
}

/// The type of `value` with the parameters `q`; null if there are none, or if
/// they are ones that `user` must refuse at run time.
Type StaticTypes::getStaticType(Value value,
                                const std::optional<Quantization> &q,
                                Operation *user) {
  if (!q)
    return {};
  auto type = cast<RankedTensorType>(value.getType());
  if (std::optional<std::string> error = findError(type.getContext(), [&] {
        return q->verify(type.getShape(),
                         [&] { return emitError(user->getLoc()); });
      })) {
    round.decline(user, "keeps a dynamic type, which " + *error);
    return {};
  }
  return type.clone(q->getElementType(type.getContext()));
}

void StaticTypes::rewriteOp(Operation *op) {
  SmallVector<Type> operandTypes;
  for (Value operand : op->getOperands())
    operandTypes.push_back(getStaticType(operand, findParams(operand), op));
  Value result = op->getResult(0);
  std::optional<Quantization> params = findParams(result);
  Type resultType =
      getStaticType(result, params ? params : getAccumulatorParams(op), op);
  bool hasStaticOperand =
      llvm::any_of(operandTypes, [](Type t) { return !!t; });
  if (preservesParams(op) ? !(hasStaticOperand && resultType)
                          : !(hasStaticOperand || resultType))
    return;

  ImplicitLocOpBuilder b(op->getLoc(), op);
  SmallVector<Value> operands = op->getOperands();
  for (auto [operand, type] : llvm::zip(operands, operandTypes))
    if (type)
      operand = toStatic(b, operand, type);
  Operation *rewritten = b.clone(*op);
  rewritten->setOperands(operands);
  if (resultType) {
    rewritten->getResult(0).setType(resultType);
    if (auto quantizing = dyn_cast<QuantizingOpInterface>(rewritten))
      quantizing.setParams(/*scale=*/Value(), /*zeroPoint=*/Value());
  }
  // A run-time error, which needs the op to run, must not become a verifier
  // error.
  if (std::optional<std::string> error =
          findError(op->getContext(), [&] { return verify(rewritten); })) {
    rewritten->erase();
    return round.decline(op, "keeps its dynamic types: with static ones, " +
                                 *error);
  }
  Value replacement = rewritten->getResult(0);
  result.replaceAllUsesWith(
      resultType ? toDynamic(b, replacement, result.getType()) : replacement);
  op->erase();
  round.didChange("ops made static");
}

void StaticTypes::rewriteJunction(Value value) {
  std::optional<Junction> junction = round.provenance.getJunction(value);
  if (!junction || !isDynamic(value))
    return;
  Type dynamicType = value.getType();
  Type type = getStaticType(value, findParams(value),
                            junction->sources.front()->getOwner());
  if (!type)
    return;

  ImplicitLocOpBuilder b(value.getLoc(), value.getContext());
  for (OpOperand *source : junction->sources) {
    b.setInsertionPoint(source->getOwner());
    source->set(toStatic(b, source->get(), type));
  }
  for (Value target : junction->targets) {
    auto uses = llvm::to_vector(llvm::make_pointer_range(target.getUses()));
    target.setType(type);
    b.setInsertionPointAfterValue(target);
    Value dynamic = toDynamic(b, target, dynamicType);
    for (OpOperand *use : uses)
      use->set(dynamic);
  }
  if (func::FuncOp function = junction->function) {
    Operation *user = junction->sources.front()->getOwner();
    function.setType(b.getFunctionType(function.front().getArgumentTypes(),
                                       isa<func::ReturnOp>(user)
                                           ? TypeRange(user->getOperands())
                                           : function.getResultTypes()));
  }
  round.didChange("arguments and carried values made static");
}

void StaticTypes::rewriteUnwrap(UnwrapOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (OpResult part : op.getParts().drop_front()) {
    auto constant =
        dyn_cast_if_present<ElementsAttr>(round.provenance.findConstant(part));
    if (part.use_empty() || !constant ||
        failed(verifyCompatibleShape(constant.getType(), part.getType())))
      continue;
    part.replaceAllUsesWith(createConstant(b, part.getType(), constant));
    round.didChange("unwrapped parameters made constant");
  }
}

void StaticTypes::visit(Operation *op) {
  for (Region &region : op->getRegions())
    if (!region.empty())
      for (Value argument : region.getArguments())
        rewriteJunction(argument);
  for (Value result : op->getResults())
    rewriteJunction(result);
  if (auto unwrap = dyn_cast<UnwrapOp>(op))
    rewriteUnwrap(unwrap);
  else if (isa<ComputeOpInterface, tensor::CastOp, tensor::DimOp>(op))
    rewriteOp(op);
}

void qops::makeTypesStatic(func::FuncOp function, FoldRound &round) {
  StaticTypes rewriter(round);
  rewriter.visit(function);
  for (Operation *op : getOpsInOrder(function))
    rewriter.visit(op);
}
