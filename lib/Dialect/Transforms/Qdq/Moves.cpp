//===- Moves.cpp - Ops that only move elements, on the codes --------------===//

#include "Moves.h"

#include "Dialect/Transforms/Rewriting.h"
#include "Matchers.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "qops/Reference/StaticParams.h"

using namespace mlir;
using namespace mlir::qops;

static int32_t getCode(float real, const Quantization &q) {
  return numerics::quantize(real, getAffineParams(q), getCodeRange(q));
}

/// Whether each byte comes back from its real value. Not so in a narrow type,
/// which saturates, or with a scale so large that the value is infinite.
static bool survivesRoundTrip(const Quantization &q) {
  return q.coversEveryByte() &&
         llvm::all_of(llvm::seq_inclusive(q.min, q.max), [&](int64_t code) {
           return getCode(numerics::rescale(code, getAffineParams(q), 1), q) ==
                  code;
         });
}

static std::optional<float> getPaddingValue(tensor::PadOp op) {
  FloatAttr real;
  Value value = op.getConstantPaddingValue();
  if (!value || !matchPattern(value, m_Constant(&real)))
    return std::nullopt;
  return real.getValue().convertToFloat();
}

/// The tensor that `op` fills its result from, if that is all that it does: an
/// input, or one that its body looks an element up in.
static OpOperand *getCopiedOperand(linalg::LinalgOp op) {
  if (op.getNumDpsInits() != 1 || op.getNumReductionLoops() != 0 ||
      !op.getIndexingMapsArray().back().isPermutation() ||
      !op.hasPureTensorSemantics())
    return nullptr;
  Value element = op.getBlock()->getTerminator()->getOperand(0);
  if (!element.hasOneUse() || element.getParentBlock() != op.getBlock())
    return nullptr;
  OpOperand *copied = nullptr;
  if (auto extract = element.getDefiningOp<tensor::ExtractOp>();
      extract && extract.getTensor().getParentBlock() != op.getBlock())
    copied = &extract.getTensorMutable();
  for (auto [operand, argument] : llvm::zip(op.getOpOperandsMatchingBBargs(),
                                            op.getBlock()->getArguments())) {
    if (op.isDpsInit(operand) && !argument.use_empty())
      return nullptr;
    if (argument == element)
      copied = operand;
  }
  return copied;
}

SmallVector<OpOperand *> qops::getMovedOperands(Operation *op) {
  if (!op || op->hasAttr(kKeepFloatAttrName))
    return {};
  if (auto loops = dyn_cast<linalg::LinalgOp>(op)) {
    OpOperand *copied = getCopiedOperand(loops);
    return SmallVector<OpOperand *>(copied ? 1 : 0, copied);
  }
  auto pad = dyn_cast<tensor::PadOp>(op);
  size_t count = 0;
  if (isa<ConcatOp, tensor::ConcatOp>(op))
    count = op->getNumOperands();
  else if (isa<tensor::InsertSliceOp>(op))
    count = 2;
  else if (isSelection(op) || (pad && getPaddingValue(pad)) ||
           isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
               tensor::ExtractSliceOp, tensor::ReshapeOp>(op))
    count = 1;
  return llvm::to_vector(
      llvm::make_pointer_range(op->getOpOperands().take_front(count)));
}

/// The moves that make `value` from tensors dequantized from `element`, or
/// nothing if anything else has a part in it.
static SetVector<Operation *> findMoves(Value value, Type element) {
  SetVector<Operation *> moves;
  for (SmallVector<Value> pending = {value}; !pending.empty();) {
    value = pending.pop_back_val();
    if (Value codes = getDequantized(value);
        codes && getElementTypeOrSelf(codes) == element)
      continue;
    SmallVector<OpOperand *> moved = getMovedOperands(value.getDefiningOp());
    if (moved.empty() || !isFloatTensor(value) ||
        cast<RankedTensorType>(value.getType()).getEncoding())
      return {};
    if (moves.insert(value.getDefiningOp()))
      for (OpOperand *operand : moved)
        pending.push_back(operand->get());
  }
  return moves;
}

/// Makes the init and the body of `op`, whose source is now bytes, fit that.
static void copyBytes(ImplicitLocOpBuilder &b, linalg::LinalgOp op) {
  OpOperand *init = op.getDpsInitOperand(0);
  init->set(tensor::EmptyOp::create(
      b, tensor::getMixedSizes(b, b.getLoc(), init->get()), b.getI8Type()));
  for (auto [operand, argument] : llvm::zip(op.getOpOperandsMatchingBBargs(),
                                            op.getBlock()->getArguments()))
    argument.setType(getElementTypeOrSelf(operand->get()));
  op.getBlock()->getTerminator()->getOperand(0).setType(b.getI8Type());
}

static void padWithCode(ImplicitLocOpBuilder &b, tensor::PadOp op,
                        const Quantization &q) {
  auto code = static_cast<int8_t>(getCode(*getPaddingValue(op), q));
  OpOperand &yielded = op.getBody()->getTerminator()->getOpOperand(0);
  Operation *real = yielded.get().getDefiningOp();
  yielded.set(arith::ConstantOp::create(b, b.getI8IntegerAttr(code)));
  eraseWithDeadProducers(real);
}

Value qops::copyMoveForCodes(Operation *move, ValueRange codes) {
  Type element = getElementTypeOrSelf(codes[0]);
  ImplicitLocOpBuilder b(move->getLoc(), move);
  Operation *copy = b.clone(*move);
  b.setInsertionPoint(copy);
  bool takesStorage = !isa<ComputeOpInterface>(move);
  for (auto [operand, source] : llvm::zip_equal(getMovedOperands(copy), codes))
    operand->set(takesStorage ? splitIntoParts(b, source)[0] : source);
  Value result = copy->getResult(0);
  auto type = cast<RankedTensorType>(result.getType()).clone(element);
  result.setType(takesStorage ? getPartTypes(type)[0] : type);
  if (auto loops = dyn_cast<linalg::LinalgOp>(copy))
    copyBytes(b, loops);
  if (auto pad = dyn_cast<tensor::PadOp>(copy))
    padWithCode(b, pad, *Quantization::of(element));
  b.setInsertionPointAfter(copy);
  return joinParts(b, type, result);
}

bool qops::moveCodes(QuantizeOp op) {
  Type element = op.getType().getElementType();
  std::optional<Quantization> q = Quantization::of(element);
  if (!q || q->isDynamic || q->axis)
    return false;
  SetVector<Operation *> moves = findMoves(op.getInput(), element);
  if (moves.empty() || !survivesRoundTrip(*q))
    return false;

  // The float ops may have other users, so those on codes are copies.
  DenseMap<Value, Value> codes;
  SmallVector<Operation *> leftovers;
  for (Operation *move : topologicalSort(moves)) {
    auto sources =
        llvm::map_to_vector(getMovedOperands(move), [&](OpOperand *operand) {
          Value source = getDequantized(operand->get());
          return source ? source : codes.at(operand->get());
        });
    Value result = copyMoveForCodes(move, sources);
    codes[move->getResult(0)] = result;
    if (move != op.getInput().getDefiningOp())
      leftovers.push_back(result.getDefiningOp());
  }
  op.replaceAllUsesWith(codes.at(op.getInput()));
  leftovers.push_back(op);
  eraseWithDeadProducers(leftovers);
  return true;
}

QuantizeOp qops::hoistQuantize(QuantizeOp op) {
  Type element = op.getType().getElementType();
  std::optional<Quantization> q = Quantization::of(element);
  if (!q || q->isDynamic || q->axis)
    return {};
  OpOperand *source = &op.getInputMutable();
  while (!getFusableProducer(source->get())) {
    Value value = source->get();
    SmallVector<OpOperand *> moved = getMovedOperands(value.getDefiningOp());
    if (moved.size() != 1 || !value.hasOneUse() ||
        cast<RankedTensorType>(value.getType()).getEncoding())
      return {};
    source = moved.front();
  }
  if (!survivesRoundTrip(*q))
    return {};

  Value reals = source->get();
  auto type = cast<RankedTensorType>(reals.getType());
  ImplicitLocOpBuilder b(op.getLoc(), source->getOwner());
  auto hoisted = QuantizeOp::create(b, type.clone(element), reals,
                                    /*scale=*/Value(), /*zero_point=*/Value());
  source->set(DequantizeOp::create(b, type, hoisted));
  [[maybe_unused]] bool isMoved = moveCodes(op);
  assert(isMoved && "only moves lie between the two quantizes");
  return hoisted;
}
