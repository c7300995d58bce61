//===- KernelCalls.cpp - From loops of tasks to calls of the pool ---------===//
//
// A loop of tasks becomes a function of a range, and then a call to the pool:
//
//   scf.forall (%i) in (%n) {...} {qops.kernel = "k"}
//     =>  call @k(0, %n, captured values)
//     =>  llvm.call @qopsParallelFor(@k.task, pointer to them, %n, cycles)
//
// The first step is done on memrefs, whose static sizes then stay known. Equal
// loops, as layers of one shape have, share their function.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/PassDialects.h"
#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/TimeSteps.h"
#include "Codegen/Common/Regions.h"
#include "InlineWork.h"
#include "VaryingConstants.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::qops {
#define GEN_PASS_DEF_OUTLINEKERNELSPASS
#define GEN_PASS_DEF_LAUNCHKERNELSPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

namespace {
/// The kernels of a module, deduplicated.
class Kernels {
public:
  Kernels(ModuleOp module, DenseSet<Value> varying)
      : symbols(module), varying(std::move(varying)) {}

  /// Whether a kernel has its own copy of `value`, and no argument for it.
  bool isBuiltIn(Value value) const {
    return matchPattern(value, m_Constant()) && !varying.contains(value);
  }

  /// Adds `kernel`, or erases it and returns an existing equal one.
  func::FuncOp intern(func::FuncOp kernel);

private:
  SymbolTable symbols;
  DenseSet<Value> varying;
  DenseMap<llvm::hash_code, SmallVector<func::FuncOp>> byHash;
};
} // namespace

func::FuncOp Kernels::intern(func::FuncOp kernel) {
  using Equivalence = OperationEquivalence;
  llvm::hash_code hash = llvm::hash_value(kernel.getName());
  kernel.getBody().walk([&](Operation *op) {
    hash = llvm::hash_combine(
        hash, Equivalence::computeHash(op, Equivalence::ignoreHashValue,
                                       Equivalence::ignoreHashValue,
                                       Equivalence::IgnoreLocations));
  });
  SmallVector<func::FuncOp> &candidates = byHash[hash];
  for (func::FuncOp other : candidates)
    if (other->getAttr(kCyclesAttrName) == kernel->getAttr(kCyclesAttrName) &&
        Equivalence::isRegionEquivalentTo(&other.getBody(), &kernel.getBody(),
                                          Equivalence::IgnoreLocations)) {
      kernel.erase();
      return other;
    }
  symbols.insert(kernel);
  return candidates.emplace_back(kernel);
}

/// Creates a private function for the work of `op`, and a call to it before
/// `op`. The function takes `leading`, and then the `used` values except for
/// constants, which it clones. `emitBody` returns its results.
static func::CallOp outline(
    Operation *op, StringRef name, ValueRange leading, ValueRange used,
    Kernels &kernels,
    function_ref<SmallVector<Value>(ScalarBuilder &, func::FuncOp, IRMapping &)>
        emitBody) {
  SmallVector<Value> constants, arguments(leading);
  for (Value value : used)
    (kernels.isBuiltIn(value) ? constants : arguments).push_back(value);

  ScalarBuilder b(op->getLoc(), op);
  auto kernel = func::FuncOp::create(
      op->getLoc(), name,
      b.getFunctionType(ValueRange(arguments).getTypes(), {}));
  kernel.setPrivate();
  b.setInsertionPointToStart(kernel.addEntryBlock());
  IRMapping mapping;
  mapping.map(llvm::drop_begin(arguments, leading.size()),
              kernel.getArguments().drop_front(leading.size()));
  for (Value constant : constants)
    b.clone(*constant.getDefiningOp(), mapping);
  auto exit = func::ReturnOp::create(b, emitBody(b, kernel, mapping));
  kernel.setType(
      b.getFunctionType(kernel.getArgumentTypes(), exit.getOperandTypes()));
  b.setInsertionPoint(op);
  return func::CallOp::create(b, kernels.intern(kernel), arguments);
}

static void outlineTasks(scf::ForallOp loop, Kernels &kernels) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(loop.getRegion(), used);
  ScalarBuilder outside(loop.getLoc(), loop);
  Value range[] = {outside.index(0), loop.getUpperBound(outside).front()};
  outline(loop, loop->getAttrOfType<StringAttr>(kKernelAttrName), range,
          used.getArrayRef(), kernels,
          [&](ScalarBuilder &b, func::FuncOp kernel, IRMapping &mapping) {
            kernel->setDiscardableAttr(kCyclesAttrName,
                                       loop->getAttr(kCyclesAttrName));
            b.loop(kernel.getArgument(0), kernel.getArgument(1), 1,
                   [&](Value task) {
                     mapping.map(loop.getInductionVar(0), task);
                     for (Operation &op : loop.getBody()->without_terminator())
                       b.clone(op, mapping);
                   });
            return SmallVector<Value>();
          });
  loop.erase();
}

static void outlineGroup(const OpGroup &group, Kernels &kernels) {
  Block *block = group.front()->getBlock();
  SetVector<Value> used;
  SmallVector<Value> results;
  for (Operation *op : group) {
    for (Value value : getValuesUsedBy(op))
      if (!group.contains(value.getDefiningOp()))
        used.insert(value);
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !group.contains(block->findAncestorOpInBlock(*user));
          }))
        results.push_back(result);
  }
  func::CallOp call =
      outline(group.back(), "loops", {}, used.getArrayRef(), kernels,
              [&](ScalarBuilder &b, func::FuncOp callee, IRMapping &mapping) {
                // The conversion to LLVM keeps `passthrough`, but drops
                // `no_inline`.
                callee->setAttr("passthrough", b.getStrArrayAttr({"noinline"}));
                for (Operation *op : group)
                  b.clone(*op, mapping);
                return llvm::map_to_vector(results, [&](Value result) {
                  return mapping.lookup(result);
                });
              });
  for (auto [result, returned] : llvm::zip(results, call.getResults()))
    result.replaceAllUsesWith(returned);
  for (Operation *op : llvm::reverse(group))
    op->erase();
}

/// Work that is too small for tasks stays inline, unless there is much of it:
/// compile time in both MLIR and LLVM is quadratic in a function's length.
static void outlineInlineWork(func::FuncOp function, Kernels &kernels) {
  constexpr size_t kMostInlineGroups = 16;
  std::vector<OpGroup> groups = findInlineWork(function);
  if (groups.size() > kMostInlineGroups)
    for (const OpGroup &group : groups)
      outlineGroup(group, kernels);
}

/// Moves static allocas to the function's entry. LLVM frees them only when it
/// returns, so one in a loop of tasks would overflow the stack.
static void hoistStackBuffers(func::FuncOp function) {
  function.walk([&](memref::AllocaOp buffer) {
    if (buffer->getNumOperands() == 0 && buffer->getParentOp() != function)
      buffer->moveBefore(&function.front().front());
  });
}

namespace {
/// `void task(void *captures, int64_t begin, int64_t end)`.
struct Task {
  LLVM::LLVMFuncOp function;
  Type capturesType;
  /// For each field of the captures, the kernel's argument that it is.
  SmallVector<unsigned> captured;
};
} // namespace

static Value getCaptureAddress(ImplicitLocOpBuilder &b, Type capturesType,
                               Value captures, size_t field) {
  return LLVM::GEPOp::create(
      b, captures.getType(), capturesType, captures,
      ArrayRef<LLVM::GEPArg>{0, static_cast<int32_t>(field)});
}

/// Moves the body of `kernel` to a task. Only the arguments that it uses are
/// captured, which leaves out the static sizes of its buffers.
static Task createTask(LLVM::LLVMFuncOp kernel, SymbolTable &symbols) {
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel.getContext());
  Task task;
  SmallVector<Type> fields;
  for (BlockArgument argument : kernel.getArguments().drop_front(2))
    if (!argument.use_empty()) {
      task.captured.push_back(argument.getArgNumber());
      fields.push_back(argument.getType());
    }
  task.capturesType = LLVM::LLVMStructType::getLiteral(b.getContext(), fields);

  Type pointer = b.getType<LLVM::LLVMPointerType>(), i64 = b.getI64Type();
  task.function = LLVM::LLVMFuncOp::create(
      b, (kernel.getName() + ".task").str(),
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                  {pointer, i64, i64}),
      LLVM::Linkage::Internal);
  symbols.insert(task.function);
  task.function.getBody().takeBody(kernel.getBody());
  Block &entry = task.function.front();
  b.setInsertionPointToStart(&entry);
  unsigned numArguments = entry.getNumArguments();
  Value captures = entry.addArgument(pointer, b.getLoc());
  for (auto [field, number] : llvm::enumerate(task.captured))
    entry.getArgument(number).replaceAllUsesWith(LLVM::LoadOp::create(
        b, fields[field],
        getCaptureAddress(b, task.capturesType, captures, field)));
  for (unsigned bound : {0, 1}) {
    Value moved = entry.addArgument(i64, b.getLoc());
    entry.getArgument(bound).replaceAllUsesWith(moved);
  }
  entry.eraseArguments(0, numArguments);
  return task;
}

static void launch(LLVM::CallOp call, LLVM::LLVMFuncOp kernel, const Task &task,
                   LLVM::LLVMFuncOp parallelFor) {
  auto b = ImplicitLocOpBuilder::atBlockBegin(
      call.getLoc(), &call->getParentOfType<LLVM::LLVMFuncOp>().front());
  Value one = LLVM::ConstantOp::create(b, b.getI64IntegerAttr(1));
  Value captures = LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(),
                                          task.capturesType, one);

  b.setInsertionPoint(call);
  for (auto [field, number] : llvm::enumerate(task.captured))
    LLVM::StoreOp::create(
        b, call.getArgOperands()[number],
        getCaptureAddress(b, task.capturesType, captures, field));
  Value body = LLVM::AddressOfOp::create(b, task.function);
  Value cycles = LLVM::ConstantOp::create(
      b, kernel->getAttrOfType<IntegerAttr>(kCyclesAttrName));
  LLVM::CallOp::create(
      b, parallelFor,
      ValueRange{body, captures, call.getArgOperands()[1], cycles});
  call.erase();
}

namespace {
struct OutlineKernelsPass
    : qops::impl::OutlineKernelsPassBase<OutlineKernelsPass> {
  void runOnOperation() override {
    SmallVector<scf::ForallOp> loops;
    getOperation().walk<WalkOrder::PreOrder>([&](scf::ForallOp loop) {
      if (!isTaskLoop(loop))
        return WalkResult::advance();
      loops.push_back(loop);
      return WalkResult::skip();
    });
    Kernels kernels(getOperation(), extractVaryingConstants(loops));
    auto functions = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    for (scf::ForallOp loop : loops)
      outlineTasks(loop, kernels);
    getOperation().walk(hoistStackBuffers);
    listSteps(getOperation());
    for (func::FuncOp function : functions)
      outlineInlineWork(function, kernels);
  }
};

struct LaunchKernelsPass
    : qops::impl::LaunchKernelsPassBase<LaunchKernelsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    SmallVector<std::pair<LLVM::CallOp, LLVM::LLVMFuncOp>> launches;
    module.walk([&](LLVM::CallOp call) {
      auto kernel =
          symbols.lookup<LLVM::LLVMFuncOp>(call.getCallee().value_or(""));
      if (kernel && kernel->hasAttr(kCyclesAttrName))
        launches.emplace_back(call, kernel);
    });
    if (launches.empty())
      return;

    OpBuilder b(&getContext());
    Type pointer = b.getType<LLVM::LLVMPointerType>(), i64 = b.getI64Type();
    FailureOr<LLVM::LLVMFuncOp> parallelFor = LLVM::lookupOrCreateFn(
        b, module, "qopsParallelFor", {pointer, pointer, i64, i64},
        b.getType<LLVM::LLVMVoidType>());
    if (failed(parallelFor))
      return signalPassFailure();
    DenseMap<Operation *, Task> tasks;
    for (auto [call, kernel] : launches) {
      Task &task = tasks[kernel];
      if (!task.function)
        task = createTask(kernel, symbols);
      launch(call, kernel, task, *parallelFor);
    }
    for (Operation *kernel : llvm::make_first_range(tasks))
      symbols.erase(kernel);
  }
};
} // namespace
