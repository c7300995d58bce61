//===- Provenance.cpp - Where values come from ----------------------------===//

#include "Provenance.h"

#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "qops/Dialect/IR/Ops.h"

using namespace mlir;
using namespace mlir::qops;

bool qops::preservesParams(Operation *op) {
  return isa<ParamsPreservingOpInterface, tensor::CastOp>(op);
}

ArrayRef<func::CallOp> Provenance::getCalls(func::FuncOp function) {
  auto [entry, isNew] = calls.try_emplace(function);
  if (!isNew || !function.isPrivate() || function.isExternal())
    return entry->second;
  auto uses = SymbolTable::getSymbolUses(function, function->getParentOp());
  if (uses && llvm::all_of(*uses, [&](const SymbolTable::SymbolUse &use) {
        auto call = dyn_cast<func::CallOp>(use.getUser());
        return call && call.getCallee() == function.getSymName();
      }))
    for (const SymbolTable::SymbolUse &use : *uses)
      entry->second.push_back(cast<func::CallOp>(use.getUser()));
  return entry->second;
}

static OpOperand *getYielded(Block &block, unsigned index) {
  return &block.getTerminator()->getOpOperand(index);
}

static Junction getCarried(scf::ForOp loop, unsigned index) {
  return {
      {&loop.getInitArgsMutable()[index], getYielded(*loop.getBody(), index)},
      {loop.getRegionIterArg(index), loop.getResult(index)},
      /*function=*/{}};
}

/// What the condition of a `while` forwards, after the condition itself.
static Junction getForwarded(scf::WhileOp loop, unsigned index) {
  return {{getYielded(*loop.getBeforeBody(), index + 1)},
          {loop.getAfterArguments()[index], loop.getResult(index)},
          /*function=*/{}};
}

std::optional<Junction> Provenance::getJunction(BlockArgument argument) {
  Operation *owner = argument.getOwner()->getParentOp();
  unsigned index = argument.getArgNumber();
  if (auto loop = dyn_cast<scf::ForOp>(owner); loop && index > 0)
    return getCarried(loop, index - 1);
  if (auto loop = dyn_cast<scf::WhileOp>(owner)) {
    if (argument.getOwner() == loop.getAfterBody())
      return getForwarded(loop, index);
    return Junction{
        {&loop->getOpOperand(index), getYielded(*loop.getAfterBody(), index)},
        {argument},
        /*function=*/{}};
  }
  auto function = dyn_cast<func::FuncOp>(owner);
  if (!function || !argument.getOwner()->isEntryBlock())
    return std::nullopt;
  Junction junction{/*sources=*/{}, {argument}, function};
  for (func::CallOp call : getCalls(function))
    junction.sources.push_back(&call->getOpOperand(index));
  return junction;
}

std::optional<Junction> Provenance::getJunction(OpResult result) {
  Operation *op = result.getOwner();
  unsigned index = result.getResultNumber();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return getCarried(loop, index);
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return getForwarded(loop, index);
  Junction junction;
  if (isa<scf::IfOp, scf::IndexSwitchOp>(op)) {
    junction.targets = {result};
    for (Region &region : op->getRegions())
      junction.sources.push_back(getYielded(region.front(), index));
  } else if (auto call = dyn_cast<func::CallOp>(op)) {
    junction.function =
        symbols.lookupNearestSymbolFrom<func::FuncOp>(op, call.getCalleeAttr());
    for (func::CallOp other : getCalls(junction.function))
      junction.targets.push_back(other.getResult(index));
    for (func::ReturnOp exit : junction.function.getOps<func::ReturnOp>())
      junction.sources.push_back(&exit->getOpOperand(index));
  }
  return junction;
}

std::optional<Junction> Provenance::getJunction(Value value) {
  std::optional<Junction> junction =
      isa<OpResult>(value) ? getJunction(cast<OpResult>(value))
                           : getJunction(cast<BlockArgument>(value));
  if (junction && (junction->sources.empty() || junction->targets.empty()))
    return std::nullopt;
  return junction;
}

bool Provenance::appendSources(Part of, SmallVectorImpl<Part> &sources) {
  auto [value, part] = of;
  if (std::optional<Junction> junction = getJunction(value)) {
    for (OpOperand *source : junction->sources)
      sources.emplace_back(source->get(), part);
    return true;
  }
  Operation *op = value.getDefiningOp();
  if (!op)
    return false;
  bool isParam = part > 0 && isa<DynamicType>(getElementTypeOrSelf(value));
  auto quantizing = dyn_cast<QuantizingOpInterface>(op);
  if (isa<WrapOp>(op))
    sources.emplace_back(op->getOperand(part), 0);
  else if (isa<UnwrapOp>(op))
    sources.emplace_back(op->getOperand(0),
                         cast<OpResult>(value).getResultNumber());
  else if (isa<tensor::CastOp, quant::StorageCastOp>(op) ||
           (isParam && preservesParams(op)))
    sources.emplace_back(op->getOperand(0), part);
  else if (isParam && quantizing && quantizing.getScale())
    sources.emplace_back(part == kScalePart ? quantizing.getScale()
                                            : quantizing.getZeroPoint(),
                         0);
  else
    return false;
  return true;
}

Attribute Provenance::findConstant(Value value, unsigned part) {
  Attribute found;
  SmallVector<Part> worklist = {{value, part}};
  llvm::SmallDenseSet<Part> seen;
  while (!worklist.empty()) {
    Part next = worklist.pop_back_val();
    if (!seen.insert(next).second || appendSources(next, worklist))
      continue;
    Attribute constant;
    if (!matchPattern(next.first, m_Constant(&constant)) ||
        !isa<ElementsAttr, IntegerAttr, FloatAttr>(constant) ||
        (found && found != constant))
      return {};
    found = constant;
  }
  return found;
}
