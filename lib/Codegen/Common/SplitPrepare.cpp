//===- SplitPrepare.cpp - Moving load-time work to its own function -------===//
//
// See Prepared.h. This runs once packing is explicit, as ops on tensors like
// any other; `LoadTimeAnalysis` says which may move.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "LoadTime.h"
#include "Regions.h"
#include "qops/Codegen/Prepared.h"
#include "qops/Dialect/IR/Checks.h"
#include "qops/Dialect/IR/Constants.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SHA256.h"

namespace mlir::qops {
#define GEN_PASS_DEF_SPLITPREPAREPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// A dictionary from function names to `[key, types...]`.
constexpr StringLiteral kPreparedAttrName = "qops.prepared";

std::optional<PreparedInterface> PreparedInterface::lookup(ModuleOp module,
                                                           StringRef function) {
  auto all = module->getAttrOfType<DictionaryAttr>(kPreparedAttrName);
  auto entry = all ? all.getAs<ArrayAttr>(function) : ArrayAttr();
  if (!entry)
    return std::nullopt;
  PreparedInterface result;
  result.key = cast<StringAttr>(entry[0]).str();
  for (Attribute type : entry.getValue().drop_front())
    result.types.push_back(
        cast<RankedTensorType>(cast<TypeAttr>(type).getValue()));
  return result;
}

/// A digest of what `function` computes: not of names, locations or messages.
static std::string getKey(func::FuncOp function) {
  std::string text;
  llvm::raw_string_ostream os(text);
  DenseMap<Value, size_t> numbers;
  auto print = [&](ValueRange values) {
    for (Value value : values)
      os << numbers.try_emplace(value, numbers.size()).first->second
         << value.getType();
    os << ';';
  };
  print(function.getArguments());
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    os << op->getName();
    print(op->getOperands());
    print(op->getResults());
    for (Region &region : op->getRegions())
      print(region.getArguments());
    if (isCheck(op))
      return;
    for (NamedAttribute attribute : op->getAttrDictionary()) {
      if (std::optional<ConstantData> data =
              ConstantData::of(attribute.getValue()))
        os << StringRef(data->getBytes().data(), data->getBytes().size());
      else
        os << attribute.getValue();
    }
  });
  return llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(text)));
}

/// Clones `op`, after the constant computations that it needs.
static void cloneWithConstants(OpBuilder &b, Operation *op,
                               IRMapping &mapping) {
  for (Value value : getValuesUsedBy(op))
    if (!mapping.contains(value))
      cloneWithConstants(b, value.getDefiningOp(), mapping);
  b.clone(*op, mapping);
}

/// The load-time values that the rest of the function uses.
static SetVector<Value> findPacked(func::FuncOp function,
                                   const LoadTimeAnalysis &analysis) {
  DenseSet<Operation *> moved(llvm::from_range, analysis.getOps());
  SetVector<Value> packed;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (moved.contains(op))
      return WalkResult::skip();
    for (Value operand : op->getOperands())
      if (analysis.isLoadTime(operand))
        packed.insert(operand);
    return WalkResult::advance();
  });
  return packed;
}

/// Returns the prepare function, which is in no module yet.
static func::FuncOp split(func::FuncOp function,
                          const llvm::BitVector &isConstant) {
  LoadTimeAnalysis analysis(function);
  SetVector<Value> packed = findPacked(function, analysis);

  ImplicitLocOpBuilder b(function.getLoc(), function.getContext());
  auto prepare = func::FuncOp::create(
      b, PreparedInterface::getPrepareName(function.getName()),
      b.getFunctionType({}, {}));
  Block *body = prepare.addEntryBlock();
  IRMapping mapping;
  for (unsigned index : isConstant.set_bits()) {
    BlockArgument argument = function.getArgument(index);
    mapping.map(argument,
                body->addArgument(argument.getType(), argument.getLoc()));
  }
  b.setInsertionPointToStart(body);
  for (Operation *op : analysis.getOps())
    cloneWithConstants(b, op, mapping);
  auto results = llvm::map_to_vector(packed, [&](Value value) -> Value {
    Value result = mapping.lookup(value);
    if (isa<TensorType>(result.getType()))
      return result;
    return tensor::FromElementsOp::create(
        b, RankedTensorType::get({}, result.getType()), result);
  });
  func::ReturnOp::create(b, results);
  prepare.setType(b.getFunctionType(body->getArgumentTypes(),
                                    ValueRange(results).getTypes()));

  b.setInsertionPointToStart(&function.front());
  (void)function.insertArguments(
      SmallVector<unsigned>(packed.size(), 0), ValueRange(results).getTypes(),
      /*argAttrs=*/{},
      llvm::map_to_vector(packed, [](Value value) { return value.getLoc(); }));
  for (auto [index, value] : llvm::enumerate(packed)) {
    Value argument = function.getArgument(index);
    if (argument.getType() != value.getType())
      argument = tensor::ExtractOp::create(b, argument, ValueRange());
    Value(value).replaceAllUsesWith(argument);
  }
  for (Operation *op : llvm::reverse(analysis.getOps()))
    op->erase();
  llvm::BitVector erased(function.getNumArguments());
  for (unsigned index : isConstant.set_bits())
    erased.set(packed.size() + index);
  (void)function.eraseArguments(erased);
  return prepare;
}

namespace {
struct SplitPreparePass : qops::impl::SplitPreparePassBase<SplitPreparePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    Builder b(module);
    NamedAttrList interfaces;
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>())) {
      llvm::BitVector isConstant(function.getNumArguments());
      for (unsigned index : llvm::seq(function.getNumArguments()))
        isConstant[index] =
            function.getArgAttr(index, kConstantAttrName) != nullptr;
      if (isConstant.none() || function.isExternal() || !function.isPublic())
        continue;
      if (llvm::any_of(isConstant.set_bits(), [&](unsigned index) {
            return isa<BaseMemRefType>(function.getArgumentTypes()[index]);
          })) {
        function.emitOpError("has a buffer that is qops.constant; run "
                             "--qops-split-prepare before --qops-bufferize");
        return signalPassFailure();
      }
      std::string name = PreparedInterface::getPrepareName(function.getName());
      if (symbols.lookup(name) ||
          !SymbolTable::symbolKnownUseEmpty(function, module)) {
        function.emitOpError()
            << "has qops.constant arguments, so nothing may call it "
               "recursively or be named @"
            << name;
        return signalPassFailure();
      }

      func::FuncOp prepare = split(function, isConstant);
      symbols.insert(prepare, function->getIterator());
      SmallVector<Attribute> entry = {b.getStringAttr(getKey(prepare))};
      for (Type type : prepare.getResultTypes())
        entry.push_back(TypeAttr::get(type));
      interfaces.set(function.getName(), b.getArrayAttr(entry));
    }
    if (!interfaces.empty())
      module->setAttr(kPreparedAttrName,
                      interfaces.getDictionary(&getContext()));
  }
};
} // namespace
