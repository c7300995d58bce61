//===- Names.cpp - What users call ops and tensors ------------------------===//

#include "Names.h"

#include "Dialect/Transforms/Qdq/Matchers.h"
#include "Dialect/Transforms/Rewriting.h"
#include "RowScales.h"
#include "llvm/ADT/StringExtras.h"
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

static bool isQuantizationCast(Operation *op) {
  return op && op->hasTrait<QuantizationCast>();
}

bool qops::isMadeFromConstant(Value value) {
  while (isSelection(value.getDefiningOp()) ||
         isQuantizationCast(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return getConstantStorage(value).has_value();
}

/// The data operands of `op` that are activations, not weights or tables.
static MutableArrayRef<OpOperand> getActivations(ComputeOpInterface op) {
  if (op->hasTrait<TableLookup>())
    return {};
  return op.getDataOperands().drop_back(isa<LayerOpInterface>(*op) ? 1 : 0);
}

static SetVector<Value> findTensors(Operation *root) {
  SetVector<Value> tensors;
  auto add = [&](Value value) {
    while (isQuantizationCast(value.getDefiningOp()) ||
           isRowReshape(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    std::optional<Quantization> q = Quantization::of(value.getType());
    bool isLookedUp = isa_and_present<GatherOp>(value.getDefiningOp());
    if ((isFloatTensor(value) || (q && q->is8Bit()) || isLookedUp) &&
        !isMadeFromConstant(value))
      tensors.insert(value);
  };
  for (Operation *op : getOpsInOrder(root)) {
    if (!isArithmetic(op) && !isSelection(op) && !op->hasTrait<TableLookup>())
      continue;
    for (OpOperand &activation : getActivations(cast<ComputeOpInterface>(op)))
      add(activation.get());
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

  // Where several ops have one name, as those imported from one ONNX node do,
  // the arithmetic op gets it without a suffix.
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

/// Reads `\2C` as a comma and so on, since a pass option cannot hold some
/// characters.
static std::string unescape(StringRef text) {
  std::string result, byte;
  while (!text.empty()) {
    bool isEscape = text.size() >= 3 && text.front() == '\\' &&
                    llvm::tryGetFromHex(text.substr(1, 2), byte);
    result += isEscape ? byte.front() : text.front();
    text = text.drop_front(isEscape ? 3 : 1);
  }
  return result;
}

LogicalResult qops::markExcluded(ModuleOp module, ArrayRef<std::string> names) {
  llvm::StringMap<SmallVector<Operation *>> ops;
  module.walk([&](Operation *op) {
    if (op->getNumResults() == 0)
      return;
    ops[op->getName().getStringRef()].push_back(op);
    for (StringRef name : getNames(op))
      ops[name].push_back(op);
    if (auto marks = op->getAttrOfType<ArrayAttr>(kKeepFloatAttrName))
      for (Attribute mark : marks)
        if (auto name = dyn_cast<StringAttr>(mark))
          ops[name].push_back(op);
  });

  for (const std::string &name : llvm::map_range(names, unescape)) {
    if (!ops.contains(name)) {
      InFlightDiagnostic error = emitError(module.getLoc())
                                 << "cannot exclude '" << name
                                 << "': no op has that name";
      auto distance = [&](StringRef other) {
        return other.edit_distance(name);
      };
      auto nearest =
          llvm::min_element(ops.keys(), [&](StringRef a, StringRef b) {
            return std::pair(distance(a), a) < std::pair(distance(b), b);
          });
      if (!ops.empty())
        error << "; the nearest is '" << *nearest << "'";
      return error;
    }
    for (Operation *op : ops[name]) {
      SetVector<Attribute> marks;
      if (auto old = op->getAttrOfType<ArrayAttr>(kKeepFloatAttrName))
        marks.insert_range(old);
      marks.insert(StringAttr::get(module.getContext(), name));
      if (isa<ComputeOpInterface>(op) ||
          isa_and_present<QopsDialect>(op->getDialect()))
        op->setAttr(kKeepFloatAttrName,
                    ArrayAttr::get(module.getContext(), marks.getArrayRef()));
    }
  }
  return success();
}
