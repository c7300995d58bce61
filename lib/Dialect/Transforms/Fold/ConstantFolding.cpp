//===- ConstantFolding.cpp - Evaluating ops on constants ------------------===//
//
// An op is computable if its operands are constant or computable. Only the last
// of a chain becomes a constant, so what lies between never reaches the IR, and
// may be large where the end is not:
//
//   bytes -> dequantize -> transpose -> quantize -> conv     one new constant
//   bytes -> dequantize -> transpose ------------> conv      stays as it is
//
//===----------------------------------------------------------------------===//

#include "Dialect/Transforms/ConstantValues.h"
#include "Dialect/Transforms/Rewriting.h"
#include "Folding.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "qops/Dialect/IR/Limits.h"
#include "qops/Dialect/IR/NarrowFloats.h"
#include "qops/Reference/Interpreter.h"

using namespace mlir;
using namespace mlir::qops;

/// A result up to this size is always folded, however small its sources.
constexpr uint64_t kSmallBytes = 16384;
/// How much larger than its sources a value inside a chain may be: as much as
/// dequantizing 2-bit codes makes it.
constexpr uint64_t kLargestInnerGrowth = 16;
/// How much a layout conversion or a quantize may grow a constant, by padding
/// one channel to a block or adding parameters to short rows. Kernels need
/// their weights in that form.
constexpr uint64_t kLargestPaddingGrowth = 4;
/// A larger splat is not expanded, since as a splat it takes no memory.
constexpr uint64_t kLargestFoldedSplatBytes = uint64_t(1) << 27;

/// The bytes of a value of `type`, where each `?` is 1.
static uint64_t countBytes(Type type) {
  uint64_t total = 0;
  for (Type part : getPartTypes(type)) {
    uint64_t bytes = Tensor::getElementSize(getElementTypeOrSelf(part));
    if (auto tensor = dyn_cast<RankedTensorType>(part))
      bytes = multiplyKnownSizes(tensor.getShape(), bytes);
    total = llvm::SaturatingAdd(total, bytes);
  }
  return total;
}

/// Whether the interpreter gives `op` the bits that every target does, and a
/// constant can hold them. Casts stay, since a quantized constant is itself a
/// cast of plain ones.
static bool isFoldable(Operation *op) {
  if (isa<tensor::CastOp, tensor::EmptyOp>(op) || op->getNumOperands() == 0 ||
      op->getNumResults() == 0 || op->getNumRegions() != 0)
    return false;
  for (Type type : op->getResultTypes())
    if (auto tensor = dyn_cast<RankedTensorType>(type);
        tensor ? static_cast<bool>(tensor.getEncoding())
               : !type.isIntOrIndexOrFloat())
      return false;
  return isa<ComputeOpInterface, quant::QuantizeCastOp,
             quant::DequantizeCastOp>(op) ||
         isa_and_present<arith::ArithDialect, math::MathDialect,
                         tensor::TensorDialect>(op->getDialect());
}

/// Whether `--qops-fuse-qdq` might make an integer op of `op`, if its operands
/// stay dequantized.
static bool isFloatOp(Operation *op) {
  bool hasIntegerForm =
      isa<ArithmeticOpInterface, ParamsPreservingOpInterface>(op) ||
      op->hasTrait<TableLookup>();
  return isa<linalg::LinalgOp>(op) ||
         (hasIntegerForm && getElementTypeOrSelf(op->getOperand(0)).isF32());
}

namespace {
class ConstantFolder {
public:
  explicit ConstantFolder(FoldRound &round) : round(round) {}

  void run(func::FuncOp function);

private:
  struct Computable {
    /// Among the computable ops, in the order in which they run.
    size_t position = 0;
    /// How large the results may be, given the constants that they come from.
    uint64_t allowance = 0;
    bool isDequantized = false;
    /// Set once the op has been run: its results' parts, or else an error.
    std::optional<SmallVector<Tensor>> results;
    std::string error;
  };

  Computable *lookup(Value value) {
    auto entry = computable.find(value.getDefiningOp());
    return entry == computable.end() ? nullptr : &entry->second;
  }

  /// Empty unless every part is constant.
  SmallVector<Attribute, 3> findConstantParts(Value value);
  void classify(Operation *op);
  llvm::Error appendParts(Value value, SmallVectorImpl<Tensor> &parts);
  void evaluateWithProducers(Operation *root);
  void fold(Operation *op);

  FoldRound &round;
  DenseMap<Operation *, Computable> computable;
};
} // namespace

SmallVector<Attribute, 3> ConstantFolder::findConstantParts(Value value) {
  SmallVector<Attribute, 3> parts;
  for (unsigned part : llvm::seq(getPartTypes(value.getType()).size()))
    if (!parts.emplace_back(round.provenance.findConstant(value, part)))
      return {};
  return parts;
}

void ConstantFolder::classify(Operation *op) {
  if (!isFoldable(op))
    return;
  Computable info;
  info.isDequantized = isa<DequantizeOp, quant::DequantizeCastOp>(op);
  for (Value operand : op->getOperands()) {
    if (const Computable *producer = lookup(operand)) {
      info.allowance = llvm::SaturatingAdd(info.allowance, producer->allowance);
      info.isDequantized |= producer->isDequantized;
      continue;
    }
    SmallVector<Attribute, 3> parts = findConstantParts(operand);
    if (parts.empty())
      return;
    for (Attribute part : parts) {
      uint64_t bytes = countBytes(cast<TypedAttr>(part).getType());
      if (isa<SplatElementsAttr>(part) && bytes > kLargestFoldedSplatBytes)
        return;
      info.allowance = llvm::SaturatingAdd(info.allowance, bytes);
    }
  }
  Type result = op->getResult(0).getType();
  if (isa<QuantizeOp, ConvertLayoutOp>(op))
    info.allowance = std::max(
        info.allowance, std::min(countBytes(result),
                                 llvm::SaturatingMultiply(
                                     info.allowance, kLargestPaddingGrowth)));
  // Kernels take their weights as `f32`, and narrow them again as they pack.
  if (isa<arith::ExtFOp>(op) && isNarrowFloat(op->getOperand(0).getType()))
    info.allowance = llvm::SaturatingAdd(info.allowance, info.allowance);
  info.isDequantized &= getElementTypeOrSelf(result).isF32();
  if (countBytes(result) / kLargestInnerGrowth >
      std::max(info.allowance, kSmallBytes))
    return round.decline(op, "is not folded: its result is much larger than "
                             "the constants that it comes from");
  info.position = computable.size();
  computable[op] = std::move(info);
}

llvm::Error ConstantFolder::appendParts(Value value,
                                        SmallVectorImpl<Tensor> &parts) {
  if (const Computable *producer = lookup(value)) {
    if (!producer->error.empty())
      return llvm::createStringError(producer->error);
    // Where an op has several results, each is one part.
    llvm::append_range(parts,
                       ArrayRef(*producer->results)
                           .slice(cast<OpResult>(value).getResultNumber(),
                                  getPartTypes(value.getType()).size()));
    return llvm::Error::success();
  }
  for (Attribute part : findConstantParts(value))
    if (llvm::Error error =
            Tensor::of(cast<TypedAttr>(part)).moveInto(parts.emplace_back()))
      return llvm::createStringError("an operand " +
                                     toString(std::move(error)));
  return llvm::Error::success();
}

void ConstantFolder::evaluateWithProducers(Operation *root) {
  SetVector<Operation *> found;
  if (!computable[root].results)
    found.insert(root);
  for (size_t i = 0; i < found.size(); ++i)
    for (Value operand : found[i]->getOperands())
      if (const Computable *info = lookup(operand); info && !info->results)
        found.insert(operand.getDefiningOp());
  SmallVector<Operation *, 0> ops = found.takeVector();
  llvm::sort(ops, [&](Operation *a, Operation *b) {
    return computable[a].position < computable[b].position;
  });

  for (Operation *op : ops) {
    auto run = [&]() -> llvm::Expected<SmallVector<Tensor>> {
      SmallVector<Tensor> operands;
      for (Value operand : op->getOperands())
        if (llvm::Error error = appendParts(operand, operands))
          return error;
      return evaluate(op, operands);
    };
    Computable &info = computable[op];
    if (llvm::Error error = run().moveInto(info.results.emplace()))
      info.error = toString(std::move(error));
  }
}

void ConstantFolder::fold(Operation *op) {
  const Computable &info = computable[op];
  auto isTooLarge = [&](uint64_t bytes) {
    if (bytes <= std::max(info.allowance, kSmallBytes))
      return false;
    round.decline(op, "is not folded: " + Twine(info.allowance) +
                          " bytes of constants would become " + Twine(bytes));
    return true;
  };
  if (info.isDequantized && llvm::any_of(op->getUsers(), isFloatOp))
    return round.decline(op, "is not folded: a float op uses it, and may yet "
                             "be fused with its quantized source");
  if (isTooLarge(countBytes(op->getResult(0).getType())))
    return;
  evaluateWithProducers(op);
  if (!info.error.empty())
    return round.decline(op, "is not folded: " + info.error);
  ArrayRef<Tensor> parts = *info.results;
  if (isTooLarge(parts.front().getBytes().size()))
    return;

  ImplicitLocOpBuilder b(op->getLoc(), op);
  for (Value result : op->getResults()) {
    size_t count = getPartTypes(result.getType()).size();
    result.replaceAllUsesWith(
        createConstant(b, result.getType(), parts.take_front(count), "folded"));
    parts = parts.drop_front(count);
  }
  round.didChange("constant ops folded");
}

void ConstantFolder::run(func::FuncOp function) {
  SmallVector<Operation *> ops = getOpsInOrder(function);
  for (Operation *op : ops)
    classify(op);
  // Users come first, so an op that only folded ops used is dead by its turn.
  for (Operation *op : llvm::reverse(ops)) {
    if (!computable.contains(op))
      continue;
    if (!op->use_empty())
      fold(op);
    computable.erase(op);
    if (op->use_empty())
      op->erase();
  }
}

/// Code generation takes `i1`, `i4`, `index` and the like only as `dense`.
static void inlineOddResource(arith::ConstantOp op, FoldRound &round) {
  if (!isa<DenseResourceElementsAttr>(op.getValue()) ||
      !isa<RankedTensorType>(op.getType()) || ConstantData::of(op.getValue()))
    return;
  std::optional<Tensor> tensor = expectedToOptional(Tensor::of(op.getValue()));
  if (!tensor)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  op.replaceAllUsesWith(createConstant(b, op.getType(), *tensor, "inlined"));
  op.erase();
  round.didChange("constant ops folded");
}

void qops::foldConstants(func::FuncOp function, FoldRound &round) {
  ConstantFolder(round).run(function);
  function.walk([&](arith::ConstantOp op) { inlineOddResource(op, round); });
}
