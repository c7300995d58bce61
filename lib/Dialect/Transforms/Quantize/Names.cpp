//===- Names.cpp - What users call ops and tensors ------------------------===//

#include "Names.h"

#include "Dialect/Transforms/Qdq/Matchers.h"
#include "Dialect/Transforms/Rewriting.h"
#include "RowScales.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::qops;

bool qops::isLayerActivation(Operation *op) {
  if (!isa_and_present<ReluOp>(op) && !Clamp::of(op))
    return false;
  Value input = op->getOperand(0);
  return input.hasOneUse() && isArithmetic(input.getDefiningOp()) &&
         input.getParentBlock() == op->getBlock();
}

static bool isRounding(Operation *op) {
  return isa_and_present<DequantizeOp, QuantizeOp, RequantizeOp>(op);
}

bool qops::isMadeFromConstant(Value value) {
  while (isSelection(value.getDefiningOp()) ||
         isRounding(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return getConstantStorage(value).has_value();
}

/// The operands of `op` that are activations, not weights or tables.
static ValueRange getActivations(Operation *op) {
  if (isa<EmbeddingBagOp, GatherOp>(op))
    return {};
  bool hasOne = isSelection(op) || isa<ConvOpInterface, FullyConnectedOp>(op);
  return op->getOperands().take_front(
      hasOne ? 1 : getArithmeticOperands(op).size());
}

static SetVector<Value> findTensors(Operation *root) {
  SetVector<Value> tensors;
  auto add = [&](Value value) {
    while (isRounding(value.getDefiningOp()) ||
           isRowReshape(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    std::optional<Quantization> q = Quantization::of(value.getType());
    bool isLookedUp = isa_and_present<GatherOp>(value.getDefiningOp());
    if ((isFloatTensor(value) || (q && q->is8Bit()) || isLookedUp) &&
        !isMadeFromConstant(value))
      tensors.insert(value);
  };
  for (Operation *op : getOpsInOrder(root)) {
    if (!isArithmetic(op) && !isSelection(op) &&
        !isa<EmbeddingBagOp, GatherOp>(op))
      continue;
    for (Value activation : getActivations(op))
      add(activation);
    add(op->getResult(0));
  }
  return tensors;
}

/// A name for `value` that is not yet `taken`.
static StringAttr takeName(Value value, llvm::StringMap<unsigned> &taken) {
  Operation *op = value.getDefiningOp();
  auto given = value.getLoc()->findInstanceOf<NameLoc>();
  bool isNamed = given && !given.getName().empty();
  std::string stem = isNamed ? given.getName().str()
                     : op    ? op->getName().stripDialect().str()
                             : "arg";
  if (!llvm::json::isUTF8(stem))
    stem = llvm::json::fixUTF8(stem);

  std::string name;
  do {
    unsigned number = ++taken[stem];
    name = isNamed && number == 1 ? stem : stem + "#" + std::to_string(number);
  } while (name != stem && !taken.try_emplace(name, 1).second);

  auto attribute = StringAttr::get(value.getContext(), name);
  if (!given || given.getName() != attribute) {
    if (!op || op->getNumResults() == 1)
      value.setLoc(NameLoc::get(attribute, value.getLoc()));
  }
  return attribute;
}

llvm::MapVector<Value, StringAttr> qops::nameTensors(Operation *root) {
  llvm::MapVector<Value, StringAttr> names;
  for (Value value : findTensors(root))
    names[value] = {};

  // Where several ops came from one node, the one that computes gets its name.
  llvm::StringMap<unsigned> taken;
  for (bool computes : {true, false})
    for (auto &[value, name] : names)
      if (isArithmetic(value.getDefiningOp()) == computes)
        name = takeName(value, taken);

  for (auto &[value, name] : names)
    if (Operation *op = value.getDefiningOp(); isLayerActivation(op))
      if (auto *layer = names.find(op->getOperand(0)); layer != names.end())
        name = std::exchange(layer->second, {});
  names.remove_if([](const auto &entry) { return !entry.second; });
  return names;
}

SmallVector<StringRef> qops::getNames(Operation *op) {
  SmallVector<StringRef> names;
  op->getLoc()->walk([&](Location location) {
    if (auto named = dyn_cast<NameLoc>(location))
      names.push_back(named.getName());
    return WalkResult::advance();
  });
  return names;
}
