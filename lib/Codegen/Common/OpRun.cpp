//===- OpRun.cpp - Neighbouring ops that may occur many times -------------===//

#include "OpRun.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "qops/Dialect/IR/Checks.h"
#include "qops/Dialect/IR/Ops.h"
#include "qops/Dialect/IR/StepAttributes.h"

#include <map>

using namespace mlir;
using namespace mlir::qops;

/// Attributes and types are unique, so their addresses tell them apart.
template <typename Handle>
static uintptr_t identify(Handle handle) {
  return reinterpret_cast<uintptr_t>(handle.getAsOpaquePointer());
}

/// The code of a check depends only on where its message has values, counted
/// from the end.
static Attribute describeAttributes(Operation *op) {
  if (auto check = dyn_cast<AssertOp>(op))
    return StringAttr::get(
        op->getContext(),
        check.getMessage().drop_until([](char c) { return c == '{'; }));
  return isCheck(op) ? Attribute() : op->getAttrDictionary();
}

OpRun::OpRun(ArrayRef<Operation *> ops, MayVary mayVary) : ops(ops) {
  DenseMap<Value, uintptr_t> numbers;
  for (Operation *op : ops)
    describe(op, numbers, mayVary);
}

void OpRun::describe(Operation *op, DenseMap<Value, uintptr_t> &numbers,
                     MayVary mayVary) {
  auto define = [&](ValueRange values) {
    form.push_back(values.size());
    for (Value value : values) {
      form.push_back(identify(value.getType()));
      numbers.try_emplace(value, numbers.size());
    }
  };
  llvm::append_values(form, identify(op->getName()),
                      identify(describeAttributes(op)), op->getNumOperands(),
                      op->getNumRegions());
  for (OpOperand &use : op->getOpOperands()) {
    if (auto found = numbers.find(use.get()); found != numbers.end()) {
      form.push_back(found->second);
      continue;
    }
    // A message spells its constants out.
    Attribute constant;
    if (matchPattern(use.get(), m_Constant(&constant)) && !isCheck(op) &&
        mayVary(use))
      constant = {};
    llvm::append_values(form, identify(use.get().getType()),
                        identify(constant));
    inputs.push_back(&use);
  }
  for (Region &region : op->getRegions()) {
    // Branches between blocks are not described, so such an op equals no other.
    if (!region.empty() && !region.hasOneBlock())
      form.push_back(reinterpret_cast<uintptr_t>(op));
    for (Block &block : region) {
      define(block.getArguments());
      for (Operation &nested : block)
        describe(&nested, numbers, mayVary);
    }
    form.push_back(UINTPTR_MAX);
  }
  define(op->getResults());
}

SmallVector<EqualRuns> qops::findEqualRuns(ArrayRef<OpRun> runs) {
  llvm::MapVector<ArrayRef<uintptr_t>, EqualRuns> byForm;
  for (const OpRun &run : runs)
    byForm[run.getForm()].push_back(&run);
  return llvm::filter_to_vector(
      llvm::make_second_range(byForm),
      [](const EqualRuns &equal) { return equal.size() > 1; });
}

bool qops::isConstantOrGlobal(Operation *op) {
  return op && (op->hasTrait<OpTrait::ConstantLike>() ||
                isa<memref::GetGlobalOp>(op));
}

namespace {
/// What equal runs take and give.
struct Interface {
  explicit Interface(const EqualRuns &runs);

  /// For each input, its argument; none if it is one constant in all runs.
  SmallVector<std::optional<unsigned>> arguments;
  /// For each argument, the first input that is it.
  SmallVector<size_t> inputs;
  /// For each result, the position of its op and its number there.
  SmallVector<std::pair<size_t, unsigned>> results;
};
} // namespace

static bool isSameConstant(Value lhs, Value rhs) {
  Operation *left = lhs.getDefiningOp(), *right = rhs.getDefiningOp();
  return isConstantOrGlobal(left) && isConstantOrGlobal(right) &&
         (left == right ||
          (left->getName() == right->getName() &&
           left->getAttrDictionary() == right->getAttrDictionary()));
}

static bool isUsedAfter(Value value, Operation *last) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    Operation *sibling = last->getBlock()->findAncestorOpInBlock(*user);
    return !sibling || last->isBeforeInBlock(sibling);
  });
}

Interface::Interface(const EqualRuns &runs) {
  // Two inputs are one argument if they are one value in each run.
  std::map<std::vector<const void *>, unsigned> byValues;
  for (auto [position, first] : llvm::enumerate(runs.front()->getInputs())) {
    std::vector<const void *> values;
    bool isFixed = true;
    for (const OpRun *run : runs) {
      Value value = run->getInputs()[position]->get();
      values.push_back(value.getAsOpaquePointer());
      isFixed = isFixed && isSameConstant(first->get(), value);
    }
    if (isFixed) {
      arguments.emplace_back();
      continue;
    }
    auto [entry, isNew] = byValues.try_emplace(values, inputs.size());
    if (isNew)
      inputs.push_back(position);
    arguments.push_back(entry->second);
  }
  for (size_t position : llvm::seq(runs.front()->getOps().size()))
    for (unsigned number :
         llvm::seq(runs.front()->getOps()[position]->getNumResults()))
      if (llvm::any_of(runs, [&](const OpRun *run) {
            return isUsedAfter(run->getOps()[position]->getResult(number),
                               run->getOps().back());
          }))
        results.emplace_back(position, number);
}

static SmallVector<Value> getArguments(const OpRun &run,
                                       const Interface &interface) {
  return llvm::map_to_vector(interface.inputs, [&](size_t position) {
    return run.getInputs()[position]->get();
  });
}

static SmallVector<Value> getResults(const OpRun &run,
                                     const Interface &interface) {
  return llvm::map_to_vector(interface.results, [&](auto place) -> Value {
    return run.getOps()[place.first]->getResult(place.second);
  });
}

/// Puts a call in the place of `run`, whose ops are then unused.
static func::CallOp callInstead(const OpRun &run, const Interface &interface,
                                func::FuncOp function) {
  Operation *last = run.getOps().back();
  OpBuilder b(last->getBlock(), std::next(last->getIterator()));
  auto call = func::CallOp::create(b, run.getOps().front()->getLoc(), function,
                                   getArguments(run, interface));
  SmallVector<Attribute> messages;
  DenseSet<Operation *> inside;
  for (Operation *root : run.getOps())
    root->walk([&](Operation *op) {
      inside.insert(op);
      if (isCheck(op))
        messages.push_back(b.getStringAttr(getCheckMessage(op).text));
    });
  if (!messages.empty())
    call->setDiscardableAttr(kCheckMessagesAttrName, b.getArrayAttr(messages));
  for (auto [result, returned] :
       llvm::zip_equal(getResults(run, interface), call.getResults()))
    result.replaceUsesWithIf(returned, [&](OpOperand &use) {
      return !inside.contains(use.getOwner());
    });
  return call;
}

static void moveInto(func::FuncOp function, const OpRun &run,
                     const Interface &interface) {
  Block *body = function.addEntryBlock();
  auto b = OpBuilder::atBlockEnd(body);
  IRMapping constants;
  for (auto [use, argument] :
       llvm::zip_equal(run.getInputs(), interface.arguments)) {
    if (!argument && !constants.contains(use->get()))
      b.clone(*use->get().getDefiningOp(), constants);
    use->set(argument ? body->getArgument(*argument)
                      : constants.lookup(use->get()));
  }
  for (Operation *op : run.getOps())
    op->moveBefore(body, body->end());
  func::ReturnOp::create(b, function.getLoc(), getResults(run, interface));
}

SmallVector<func::CallOp> qops::shareRuns(const EqualRuns &runs, StringRef name,
                                          SymbolTable &symbols) {
  Interface interface(runs);
  const OpRun &first = *runs.front();
  Builder b(first.getOps().front());
  FunctionType type =
      b.getFunctionType(ValueRange(getArguments(first, interface)).getTypes(),
                        ValueRange(getResults(first, interface)).getTypes());
  auto canBePassed = [](Type passed) {
    return passed.isIntOrIndexOrFloat() || isa<MemRefType, VectorType>(passed);
  };
  if (!llvm::all_of(type.getInputs(), canBePassed) ||
      !llvm::all_of(type.getResults(), canBePassed))
    return {};

  auto function =
      func::FuncOp::create(first.getOps().front()->getLoc(), name, type);
  function.setPrivate();
  function->setDiscardableAttr(kSharedAttrName, b.getUnitAttr());
  // The conversion to LLVM keeps `passthrough`, but drops `no_inline`.
  function->setDiscardableAttr("passthrough", b.getStrArrayAttr({"noinline"}));
  symbols.insert(function);
  auto calls = llvm::map_to_vector(runs, [&](const OpRun *run) {
    return callInstead(*run, interface, function);
  });
  moveInto(function, first, interface);
  for (const OpRun *run : llvm::drop_begin(runs))
    for (Operation *op : llvm::reverse(run->getOps()))
      op->erase();
  return calls;
}
